// Saving results. A download is for the settings as they were when its button was pressed.

import { element, enable, isCancellation, save, select } from "./dom.js";
import { orderAsCurl } from "./restore.js";
import { hasPages } from "./stack.js";
import { suffixOf, viewOrder } from "./views.js";
import { counted, messageOf, stemOf } from "./words.js";
import { Task } from "./work.js";
import { MOST_ZIP_BYTES, zip } from "./zip.js";

/**
 * @typedef {import("./picture.js").Picture} Picture
 * @typedef {import("./settings.js").Mode} Mode
 * @typedef {{picture: Picture, order: import("./restore.js").Order, stem: string}} Download
 */

/** @type {Record<string, string>} By the subtype of a content type, where that is not the extension itself. */
const EXTENSIONS = { jpeg: "jpg", tiff: "tif", "x-adobe-dng": "dng" };
/** HEIC and camera raw come back in another format. */
const WRITTEN_EXTENSION = /\.(jpe?g|png|tiff?|webp|avif|dng|fits?)$/i;
const FORMATS_WITH_PAGES = ["tiff", "fits"];

/**
 * @param {string} stem
 * @param {Blob} blob
 */
export function fileName(stem, blob) {
  const subtype = blob.type.split(/[/;]/)[1];
  return `${stem}.${EXTENSIONS[subtype] ?? subtype}`;
}

/**
 * Empty for a picture that has not been filled in yet.
 * @param {Picture} picture
 * @param {Mode} mode
 * @param {string} view
 * @returns {Download[]}
 */
function downloadOf(picture, mode, view = picture.view) {
  const order = mode === "denoise"
    ? viewOrder({ ...picture, view })
    : picture.ifStillPainted(picture.fill);
  if (!order) return [];
  const format = Object.fromEntries(new URLSearchParams(select("format").value));
  let stem = `${stemOf(picture.file.name)}-${suffixOf(order.route, view)}`;
  if (format.depth === "8" && picture.needsPreview) format.levels = "screen";
  if (format.format && !FORMATS_WITH_PAGES.includes(format.format) && hasPages(picture)) {
    format.page = String(picture.place.page);
    stem += `-page-${picture.place.page + 1}`;
  }
  return [{ picture, order: { ...order, parameters: { ...order.parameters, ...format } }, stem }];
}

/**
 * @param {Picture[]} pictures
 * @param {Mode} mode
 */
const resultsOf = (pictures, mode) => pictures.flatMap((picture) => downloadOf(picture, mode, "image"));

/**
 * @param {Picture} picture
 * @param {Picture[]} pictures
 * @param {Mode} mode
 */
export function showDownloads(picture, pictures, mode) {
  const [chosen] = downloadOf(picture, mode);
  enable("download", chosen);
  element("download-all").hidden = resultsOf(pictures, mode).length < 2;
  if (!chosen) return;
  const { format } = chosen.order.parameters;
  const extension = format ? EXTENSIONS[format] ?? format : WRITTEN_EXTENSION.exec(picture.file.name)?.[1];
  const name = extension ? `${chosen.stem}.${extension}` : null;
  element("result-curl").replaceChildren(orderAsCurl(picture.file, chosen.order, name));
}

/**
 * @param {Picture} picture
 * @param {Mode} mode
 */
export async function download(picture, mode) {
  const [{ order, stem }] = downloadOf(picture, mode);
  const { blob } = await picture.deliver(order, `Saving ${picture.file.name}`);
  save(blob, fileName(stem, blob));
}

/**
 * Some file systems take names that differ only in case for the same.
 * @param {string} stem
 * @param {Blob} blob
 * @param {Set<string>} taken
 */
function distinctName(stem, blob, taken) {
  let name = fileName(stem, blob);
  for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = fileName(`${stem}-${copy}`, blob);
  taken.add(name.toLowerCase());
  return name;
}

/**
 * @param {File[]} files
 * @param {string} name
 */
async function saveTogether(files, name) {
  if (files.reduce((bytes, file) => bytes + file.size, 0) > MOST_ZIP_BYTES) {
    for (const file of files) save(file, file.name);
  } else if (files.length) {
    const packing = new Task("", () => zip(files));
    packing.keep(`Packing ${name}`);
    save(await packing.done, name);
  }
}

/**
 * One zip, since browsers hold back a run of downloads. A picture that fails keeps no other from being saved.
 * @param {Picture[]} pictures
 * @param {Mode} mode
 */
export async function downloadAll(pictures, mode) {
  const downloads = resultsOf(pictures, mode);
  /** @type {File[]} */ const files = [];
  /** @type {string[]} */ const failures = [];
  const taken = new Set();
  for (const [index, { picture, order, stem }] of downloads.entries()) {
    try {
      const { blob } = await picture.deliver(order, `Saving ${index + 1} of ${downloads.length}: ${picture.file.name}`);
      files.push(new File([blob], distinctName(stem, blob, taken)));
    } catch (error) {
      if (isCancellation(error)) throw error;
      failures.push(messageOf(error));
    }
  }
  await saveTogether(files, mode === "denoise" ? "denoised.zip" : "mended.zip");
  if (failures.length) throw new Error(`${counted(failures.length, "picture")} not saved. ${failures.join(" ")}`);
}
