// Uploading a dataset, starting a training, and watching it learn.

import { call, cancel, follow, isActive, listModels, outcome, read } from "./api.js";
import { drawCurve } from "./chart.js";
import { curlBox } from "./curl.js";
import { duration, element, find, input, make, offer, on, select, terms } from "./dom.js";

/**
 * @typedef {import("./api.js").Job} Job
 * @typedef {{step?: number, loss_curve?: [number, number][], psnr_before?: number, psnr?: number}} Metrics
 * @typedef {{name: string, reason: string}} Note
 * @typedef {{kind: string, images: number, skipped: Note[], unused: Note[]}} Dataset
 */

const KINDS = ["cascade", "rd", "foe", "gsm"];

/** @type {{job: Job, watching: AbortController} | null} */
let watched = null;

/** @param {string} [chosen] */
async function offerDatasets(chosen) {
  /** @type {{datasets: {name: string}[]}} */
  const { datasets } = await read("v1/datasets");
  offer(select("training-dataset"), datasets.map(({ name }) => [name, name]), chosen);
}

/** A choice is the part of the recipe that it stands for. */
async function offerStarts() {
  const starts = [
    ...(await listModels()).map(({ name, kind }) => ({ label: name, recipe: { kind, from: name } })),
    ...KINDS.map((kind) => ({ label: `Nothing: a new ${kind}`, recipe: { kind } })),
  ];
  const chosen = select("training-from").value || JSON.stringify({ kind: "cascade", from: "fast" });
  offer(select("training-from"), starts.map(({ label, recipe }) => [JSON.stringify(recipe), label]), chosen);
}

async function uploadDataset() {
  const name = input("dataset-name").value;
  const body = new FormData();
  for (const file of input("dataset-files").files ?? []) body.append("image", file);
  const send = find("dataset-upload", HTMLButtonElement);
  element("dataset-status").textContent = "";
  element("dataset-skipped").replaceChildren();
  Object.assign(send, { disabled: true, textContent: "Uploading…" });
  try {
    /** @type {Dataset} */
    const dataset = await (await call("POST", `v1/datasets/${name}`, { body })).json();
    const noun = (dataset.kind === "pairs" ? "pair" : "clean picture") + (dataset.images === 1 ? "" : "s");
    element("dataset-status").textContent = `${name} now holds ${dataset.images} ${noun}.`;
    const notes = [...dataset.skipped, ...dataset.unused];
    element("dataset-skipped").append(...notes.map((note) => make("li", "", `Left out ${note.name}: ${note.reason}`)));
  } finally {
    Object.assign(send, { disabled: false, textContent: "Upload" });
  }
  await offerDatasets(name);
}

/** @param {Job} job */
function showTrainingState(job) {
  const metrics = /** @type {Metrics} */ (job.metrics);
  const decibels = (/** @type {number | undefined} */ value) => (value ? `${value.toFixed(2)} dB` : null);
  const progress = find("training-progress", HTMLProgressElement);
  const remaining = job.eta_seconds ? `, about ${duration(job.eta_seconds)} left` : "";
  element("training-title").textContent = `Training ${job.parameters.name}`;
  element("training-status").textContent = job.state === "succeeded"
    ? "Done. The model is ready under Denoise."
    : outcome(job) + (isActive(job) ? remaining : "");
  progress.value = job.progress;
  progress.hidden = element("training-cancel").hidden = !isActive(job);
  drawCurve(find("loss-chart", SVGSVGElement), metrics.loss_curve ?? []);
  element("training-figures").replaceChildren(...terms({
    Step: metrics.step?.toLocaleString(),
    "PSNR before": decibels(metrics.psnr_before),
    "PSNR now": decibels(metrics.psnr),
  }));
}

/** @param {Job} job */
export async function watchTraining(job) {
  watched?.watching.abort();
  watched = { job, watching: new AbortController() };
  location.hash = "#train";
  element("training-curl").replaceChildren(curlBox(["-d", JSON.stringify(job.parameters)], "v1/trainings"));
  await follow(job, showTrainingState, watched.watching.signal);
}

async function startTraining() {
  const recipe = {
    name: input("training-name").value,
    dataset: select("training-dataset").value,
    ...JSON.parse(select("training-from").value),
    max_seconds: input("training-seconds").valueAsNumber,
  };
  const body = new Blob([JSON.stringify(recipe)], { type: "application/json" });
  const job = await (await call("POST", "v1/trainings", { body })).json();
  element("training-title").scrollIntoView({ block: "nearest" });
  await watchTraining(job);
}

export const showTraining = () => Promise.all([offerDatasets(), offerStarts()]);

drawCurve(find("loss-chart", SVGSVGElement), []);
on("dataset-form", "submit", uploadDataset);
on("training-form", "submit", startTraining);
on("training-cancel", "click", () => watched && cancel(watched.job));
