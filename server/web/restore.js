// Sends a picture to the server: as a plain request when that is quick, and else as a job.

import { Refusal, call } from "./api.js";
import { curlBox, formFile } from "./curl.js";
import { cancel, follow, persistently, post, standing, submit } from "./follow.js";
import { MASK_NAME, maskFile } from "./mask.js";

/**
 * @typedef {import("./api.js").Parameters} Parameters
 * @typedef {import("./follow.js").Job} Job
 * @typedef {object} Order
 * @property {"denoise" | "merge" | "inpaint" | "noise"} route
 * @property {Parameters} parameters
 * @property {import("./mask.js").Marks} [mask]
 * @property {File[]} [burst] all the files of a merge
 * @typedef {import("./api.js").Reply & {seconds: number, uncertainty?: import("./api.js").Reply}} Result
 */

/** @type {Parameters} The upload as the server reads it, for a screen. */
export const UNCHANGED = { preview: "true", sigma: "0" };

/** @param {Order} order */
export const isSampled = (order) => order.parameters.method === "mmse";

/** @param {Order} order */
export const isSlow = (order) => order.route === "inpaint" || isSampled(order);

/**
 * @param {File} file
 * @param {Order} order
 */
async function formOf(file, { mask, burst }) {
  const form = new FormData();
  for (const frame of burst ?? [file]) form.append("image", frame);
  if (mask) form.append("mask", await maskFile(mask));
  return form;
}

/**
 * @param {Order} order
 * @param {FormData} body
 * @param {AbortSignal} signal cancels the job too
 * @param {(job: Job) => void} watch
 */
async function runJob(order, body, signal, watch) {
  const job = await submit(`v1/${order.route}`, { ...order.parameters, async: "true" }, body);
  const ended = await follow(job, watch, signal).catch(async (error) => {
    if (signal.aborted) await cancel(job);
    throw error;
  });
  if (ended.state !== "succeeded") throw new Error(standing(ended) || "its job was cancelled");
  const stored = (parameters = {}) =>
    persistently(() => call("GET", `v1/jobs/${job.id}/result`, { parameters, signal }));
  const hasUncertainty = order.route !== "inpaint" && isSampled(order) && !order.parameters.output;
  return { ...(await stored()), uncertainty: hasUncertainty ? await stored({ output: "uncertainty" }) : undefined };
}

/**
 * @param {File} file
 * @param {Order} order
 * @param {AbortSignal} signal
 * @param {(job: Job) => void} watch
 * @returns {Promise<Result>}
 */
export async function restore(file, order, signal, watch = () => {}) {
  const start = performance.now();
  const body = await formOf(file, order);
  const asJob = () => runJob(order, body, signal, watch);
  const asRequest = () => post(`v1/${order.route}`, { parameters: order.parameters, body, signal }).catch((error) => {
    const isTooLong = error instanceof Refusal && error.detail.includes("max_work_seconds");
    if (isTooLong && order.route !== "noise") return asJob();
    throw error;
  });
  const reply = await (isSlow(order) ? asJob() : asRequest());
  return { ...reply, seconds: (performance.now() - start) / 1000 };
}

/**
 * @param {File} file
 * @param {Order} order
 * @param {string | null} outputName null leaves it to the server, which then needs the upload's
 */
export function orderAsCurl(file, order, outputName) {
  const upload = order.mask || order.burst || !outputName
    ? (order.burst ?? [file]).flatMap(({ name }) => formFile("image", name))
    : ["--data-binary", `@${file.name}`];
  const mask = order.mask ? formFile("mask", MASK_NAME) : [];
  const output = outputName ? ["-o", outputName] : ["-OJ"];
  return curlBox([...upload, ...mask, ...output], `v1/${order.route}`, order.parameters);
}
