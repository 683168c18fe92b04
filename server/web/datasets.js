// Uploading, viewing and deleting datasets.

import { call, jsonOf, read } from "./api.js";
import { button, confirmed, element, enable, find, input, make, offer, on, reporting, select } from "./dom.js";
import { thumbnailOf } from "./filmstrip.js";
import { keepReading, post } from "./follow.js";
import { sharedName, sortedUploads, tally } from "./pairs.js";
import { byteSize, counted, withoutApiAdvice } from "./words.js";
import { Task } from "./work.js";

/**
 * @typedef {{name: string, reason: string}} Note
 * @typedef {{name: string, width: number, height: number, channels: number}} Member
 * @typedef {{name: string, kind: string, images: number, files: Member[], unused: Note[], skipped?: Note[]}} Dataset
 */

const SHOWN_AT_ONCE = 12;

const chosenFiles = (/** @type {string} */ id) => [...(input(id).files ?? [])];
const chosenUploads = () => sortedUploads(chosenFiles("dataset-files"), chosenFiles("dataset-noisy"));

/** @param {Dataset} dataset */
const contentsOf = ({ kind, images }) => counted(images, kind === "pairs" ? "pair" : "clean picture");

/** @param {Note[]} notes */
const leftOut = (notes) =>
  notes.map(({ name, reason }) => make("li", "", `Left out ${name}: ${withoutApiAdvice(reason)}`));

/**
 * @param {Dataset} dataset
 * @param {Member} member
 * @param {AbortSignal} signal
 */
export async function fetchMember(dataset, { name }, signal) {
  const { blob } = await call("GET", `v1/datasets/${dataset.name}/file`, { parameters: { path: name }, signal });
  return new File([blob], name);
}

/** @param {string} name */
async function view(name) {
  /** @type {Dataset} */
  const dataset = await read(`v1/datasets/${name}`);
  const dialog = find("dataset-dialog", HTMLDialogElement);
  const gallery = element("dataset-gallery");
  const open = new AbortController();
  element("dataset-title").textContent = `${name}: ${contentsOf(dataset)}`;
  element("dataset-unused").replaceChildren(...leftOut(dataset.unused));
  gallery.replaceChildren();
  dialog.onclose = () => open.abort();
  dialog.showModal();

  async function showMore() {
    const members = dataset.files.slice(gallery.children.length).slice(0, SHOWN_AT_ONCE);
    const frames = members.map((member) => make("figure", "",
      make("figcaption", "hint", member.name, make("br", ""), `${member.width} × ${member.height}`)));
    gallery.append(...frames);
    element("dataset-more").hidden = gallery.children.length === dataset.files.length;
    for (const [index, member] of members.entries()) {
      frames[index].prepend(await thumbnailOf(await fetchMember(dataset, member, open.signal), true, open.signal));
    }
  }
  element("dataset-more").onclick = reporting(showMore);
  await showMore();
}

/** @param {string} name */
async function remove(name) {
  if (!(await confirmed(`Delete the dataset “${name}”? Models that were trained on it stay.`, "Delete it"))) return;
  await call("DELETE", `v1/datasets/${name}`);
  await showDatasets();
}

/**
 * @param {AbortSignal} [signal]
 * @param {string} [chosen]
 */
export async function showDatasets(signal, chosen) {
  /** @type {{datasets: {name: string, files: number, bytes: number}[]}} */
  const { datasets } = await keepReading("v1/datasets", { signal });
  element("dataset-list").replaceChildren(...datasets.map(({ name, files, bytes }) => make("li", "heading",
    make("div", "", make("b", "", name), make("p", "hint", `${counted(files, "file")}, ${byteSize(bytes)}`)),
    make("div", "row", button("View", () => view(name)), button("Delete", () => remove(name), "quiet")))));
  offer(select("training-dataset"), datasets.map(({ name }) => [name, name]), chosen);
  enable("training-start", datasets.length);
  element("needs-dataset").hidden = datasets.length > 0;
}

function showChoice() {
  const uploads = chosenUploads();
  const twice = sharedName(uploads);
  const sorts = tally(uploads).map(([noun, count]) => counted(count, noun));
  const fault = twice ? `Two files are called ${twice}. If one is the noisy shot, choose it under Noisy shots.` : "";
  input("dataset-files").setCustomValidity(fault || (uploads.length ? "" : "Choose or drop some pictures."));
  element("dataset-status").textContent = fault || (uploads.length ? `Chosen: ${sorts.join(", ")}.` : "");
  element("dataset-skipped").replaceChildren();
}

/**
 * Adds to those that are chosen already, so that the halves of pairs can be dropped in turn.
 * @param {File[]} files
 * @param {EventTarget | null} target
 */
export function chooseDatasetFiles(files, target) {
  const areNoisy = target instanceof Node && element("dataset-noisy-field").contains(target);
  const id = areNoisy ? "dataset-noisy" : "dataset-files";
  const transfer = new DataTransfer();
  for (const file of [...chosenFiles(id), ...files]) transfer.items.add(file);
  input(id).files = transfer.files;
  showChoice();
}

async function upload() {
  const name = input("dataset-name").value;
  const body = new FormData();
  for (const { field, file, name: path } of chosenUploads()) body.append(field, file, path);
  const sending = new Task("", (signal) => post(`v1/datasets/${name}`, { body, signal }));
  sending.keep(`Uploading to ${name}`);
  enable("dataset-upload", false);
  /** @type {Dataset} */
  const dataset = await jsonOf(await sending.done.finally(() => enable("dataset-upload", true)));
  input("dataset-files").value = input("dataset-noisy").value = "";
  showChoice();
  element("dataset-status").textContent = `${name} now holds ${contentsOf(dataset)}.`;
  element("dataset-skipped").append(...leftOut([...(dataset.skipped ?? []), ...dataset.unused]));
  await showDatasets(undefined, name);
}

on("dataset-files", "change", showChoice);
on("dataset-noisy", "change", showChoice);
on("dataset-form", "submit", upload);
showChoice();
