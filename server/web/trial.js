// A piece of a held-out picture, before and after a training.

import { read } from "./api.js";
import { fetchMember } from "./datasets.js";
import { canvasOf, drawing, make, pngFile } from "./dom.js";
import { UNCHANGED, restore } from "./restore.js";
import { addNoise } from "./sample.js";

/**
 * @typedef {import("./api.js").Parameters} Parameters
 * @typedef {import("./verdict.js").Metrics} Metrics
 */

const SIDE = 160;

/**
 * A training always holds out the first picture that it can use.
 * @param {import("./datasets.js").Dataset} dataset
 * @param {Metrics} metrics
 */
function heldOut({ kind, files, unused }, { part }) {
  return files.filter(({ name, channels }) => !unused.some((note) => note.name === name)
    && (kind !== "pairs" || /(^|\/)noisy\//i.test(name))
    && (part !== "colour" || channels >= 3)).sort((one, other) => (one.name < other.name ? -1 : 1)).at(0);
}

/**
 * @param {Blob} clean
 * @param {Metrics} metrics
 */
async function withNoise(clean, { part, held_out_sigma = 0 }) {
  const context = drawing(await canvasOf(clean));
  const isGrey = part !== "colour";
  if (isGrey) {
    Object.assign(context, { globalCompositeOperation: "saturation", fillStyle: "#000" });
    context.fillRect(0, 0, SIDE, SIDE);
  }
  addNoise(context, held_out_sigma, isGrey);
  return pngFile(context.canvas, "noisy.png");
}

/**
 * @param {import("./verdict.js").Recipe} recipe
 * @param {Metrics} metrics
 * @param {AbortSignal} signal
 */
export async function trialFigures({ name = "", from, dataset: datasetName }, metrics, signal) {
  /** @type {import("./datasets.js").Dataset} */
  const dataset = await read(`v1/datasets/${datasetName}`, { signal });
  const member = heldOut(dataset, metrics);
  if (!member) return [];
  /** @type {(file: File, parameters: Parameters) => Promise<Blob>} */
  const solve = async (file, parameters) => (await restore(file, { route: "denoise", parameters }, signal)).blob;

  // A square on the diagonal is inside the picture whichever way that is turned.
  const shorter = Math.min(member.width, member.height);
  const side = Math.min(SIDE, shorter);
  const corner = (shorter - side) >> 1;
  const piece = { preview: "true", region: [corner, corner, side, side].join() };
  const stored = await fetchMember(dataset, member, signal);
  const original = await solve(stored, { ...UNCHANGED, ...piece });
  const added = dataset.kind === "pairs" ? null : await withNoise(original, metrics);
  const denoised = (/** @type {string} */ model) =>
    (added ? solve(added, { model, sigma: String(metrics.held_out_sigma) }) : solve(stored, { model, ...piece }));

  const pictures = new Map([[added ? `${member.name} with noise` : member.name, added ?? original]]);
  if (from && from !== name) pictures.set(`Before: ${from}`, await denoised(from));
  pictures.set(`After: ${name}`, await denoised(name));
  return Promise.all([...pictures].map(async ([caption, blob]) =>
    make("figure", "", await canvasOf(blob), make("figcaption", "hint", caption))));
}
