// The page's one way to the server: the public API, with the key when there is one.

import { element, find, input, sentence } from "./dom.js";

/**
 * @typedef {Record<string, string>} Parameters
 * @typedef {{name: string, kind: string, methods: string[], origin: string, description?: string}} Model
 * @typedef {object} Job
 * @property {string} id
 * @property {string} kind
 * @property {"queued" | "running" | "succeeded" | "failed" | "cancelled"} state
 * @property {number} progress
 * @property {number | null} eta_seconds
 * @property {string} created_at
 * @property {Record<string, unknown>} parameters
 * @property {Record<string, unknown>} metrics
 * @property {{detail: string} | null} error
 */

const KEY_ITEM = "mrfd-key";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY_ITEM) !== null;

/** @type {Promise<boolean> | null} Requests that fail together share one question. */
let question = null;

/**
 * Resolves to whether a key was given.
 * @param {string} reason
 */
export function askForKey(reason) {
  question ??= new Promise((resolve) => {
    const dialog = find("key-dialog", HTMLDialogElement);
    element("key-reason").textContent = reason;
    dialog.returnValue = "";
    dialog.addEventListener("close", () => {
      if (dialog.returnValue) sessionStorage.setItem(KEY_ITEM, input("key").value.trim());
      input("key").value = "";
      element("change-key").hidden = !hasKey();
      question = null;
      resolve(Boolean(dialog.returnValue));
    }, { once: true });
    dialog.showModal();
  });
  return question;
}

/**
 * Relative to the page, so that a proxy may put both under a prefix.
 * @param {string} path
 * @param {Parameters} parameters
 */
export function address(path, parameters = {}) {
  const url = new URL(path, document.baseURI);
  url.search = String(new URLSearchParams(parameters));
  return url.href;
}

/** @param {Response} reply */
async function refusal(reply) {
  const problem = await reply.json().catch(() => null);
  return new Refusal(reply.status, problem?.detail ?? `The server answered ${reply.status} ${reply.statusText}.`);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{parameters?: Parameters, body?: BodyInit, signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
export async function call(method, path, options = {}) {
  const { parameters, body, signal } = options;
  const key = sessionStorage.getItem(KEY_ITEM);
  const headers = new Headers(key === null ? {} : { Authorization: `Bearer ${key}` });
  const reply = await fetch(address(path, parameters), { method, headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server can’t be reached. Check that mrfd is running.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401) {
    const reason = key === null ? "Ask whoever runs it for one." : "That key was not accepted. Try another.";
    if (await askForKey(reason)) return call(method, path, options);
  }
  throw await refusal(reply);
}

/**
 * @param {string} path
 * @param {Parameters} [parameters]
 */
export const read = async (path, parameters) => (await call("GET", path, { parameters })).json();

/** @returns {Promise<Model[]>} */
export async function listModels() {
  const first = ["quality", "fast"];
  const rank = (/** @type {Model} */ model) => (first.includes(model.name) ? first.indexOf(model.name) : 2);
  /** @type {{models: Model[]}} */
  const { models } = await read("v1/models");
  return models.sort((one, other) => rank(one) - rank(other));
}

/** @param {Job} job */
export const isActive = (job) => job.state === "queued" || job.state === "running";

/** @param {{id: string}} job */
export const cancel = (job) => call("POST", `v1/jobs/${job.id}/cancel`);

/**
 * Polls a job until it ends, and returns it as it ended.
 * @param {Job} job
 * @param {(job: Job) => void} watch
 * @param {AbortSignal} signal
 */
export async function follow(job, watch, signal) {
  for (watch(job); isActive(job); watch(job)) {
    job = await (await call("GET", `v1/jobs/${job.id}`, { parameters: { wait: "1" }, signal })).json();
  }
  return job;
}

/** @param {Job} job */
export const outcome = (job) => sentence(job.error?.detail ?? job.state);

/**
 * The name to save a reply under.
 * @param {string} stem
 * @param {Blob} blob
 */
export function fileName(stem, blob) {
  const subtype = blob.type.split(/[/;]/)[1];
  return `${stem}.${{ jpeg: "jpg", tiff: "tif" }[subtype] ?? subtype}`;
}
