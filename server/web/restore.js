// Sends a picture to be restored: as a plain request when that is quick, and else as a job.

import { Refusal, call, cancel, follow, outcome } from "./api.js";
import { curlBox, formFile } from "./curl.js";

/**
 * @typedef {import("./api.js").Parameters} Parameters
 * @typedef {import("./api.js").Job} Job
 * @typedef {object} Order
 * @property {File} file
 * @property {File | null} mask
 * @property {Parameters} parameters
 * @property {boolean} slow
 * @typedef {{blob: Blob, headers: Headers, seconds: number, job: Job | null}} Result
 */

/** @param {Order} order */
const route = (order) => (order.mask ? "v1/inpaint" : "v1/denoise");

/** @param {Order} order */
function requestBody({ file, mask }) {
  if (!mask) return file;
  const form = new FormData();
  form.append("image", file);
  form.append("mask", mask);
  return form;
}

/**
 * @param {Order} order
 * @param {AbortSignal} signal cancels the job too
 * @param {(job: Job) => void} watch
 */
async function runJob(order, signal, watch) {
  const parameters = { ...order.parameters, async: "true" };
  // Without the signal, so that a job that the server has accepted is always known here.
  /** @type {Job} */
  const job = await (await call("POST", route(order), { parameters, body: requestBody(order) })).json();
  const ended = await follow(job, watch, signal).catch(async (error) => {
    if (signal.aborted) await cancel(job).catch(() => null); // it may have ended meanwhile
    throw error;
  });
  if (ended.state !== "succeeded") throw new Error(outcome(ended));
  return ended;
}

/**
 * @param {Order} order
 * @param {AbortSignal} signal
 * @param {(job: Job) => void} watch
 * @returns {Promise<Result>}
 */
export async function restore(order, signal, watch) {
  const start = performance.now();
  const job = order.slow ? await runJob(order, signal, watch) : null;
  const reply = job
    ? await call("GET", `v1/jobs/${job.id}/result`, { signal })
    : await call("POST", route(order), { parameters: order.parameters, body: requestBody(order), signal });
  const blob = await reply.blob();
  return { blob, headers: reply.headers, seconds: (performance.now() - start) / 1000, job };
}

/**
 * Another view from the job behind an earlier result, or null if none holds it.
 * @param {Result[]} earlier
 * @param {string} output
 * @param {AbortSignal} signal
 * @returns {Promise<Result | null>}
 */
export async function storedView(earlier, output, signal) {
  const source = earlier.find((result) => result.job);
  if (!source?.job) return null;
  try {
    const reply = await call("GET", `v1/jobs/${source.job.id}/result`, { parameters: { output }, signal });
    return { ...source, blob: await reply.blob(), headers: reply.headers };
  } catch (error) {
    if (error instanceof Refusal) return null;
    throw error;
  }
}

/**
 * The upload as the screen shows it. For a file that the browser can't read, or might show at the wrong
 * scale as it does TIFF, the server makes a preview or says what is wrong.
 * @param {File} file
 * @param {AbortSignal} [signal]
 */
export async function original(file, signal) {
  const isTiff = ["II", "MM"].includes(await file.slice(0, 2).text());
  const bitmap = isTiff ? null : await createImageBitmap(file).catch(() => null);
  if (bitmap) return { bitmap, needsPreview: false };
  const parameters = { preview: "true", strength: "0" };
  const reply = await call("POST", "v1/denoise", { parameters, body: file, signal });
  return { bitmap: await createImageBitmap(await reply.blob()), needsPreview: true };
}

/**
 * @param {Order} order
 * @param {string} outputName
 */
export function orderAsCurl(order, outputName) {
  const upload = order.mask
    ? [...formFile("image", order.file.name), ...formFile("mask", order.mask.name)]
    : ["--data-binary", `@${order.file.name}`];
  return curlBox([...upload, "-o", outputName], route(order), order.parameters);
}
