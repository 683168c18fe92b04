// Keeps up with the server through restarts and lost connections. Every job is submitted and followed here.

import { Outage, call, jsonOf, read } from "./api.js";
import { element } from "./dom.js";
import { duration, sentence, withoutApiAdvice } from "./words.js";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {string} kind
 * @property {"queued" | "running" | "succeeded" | "failed" | "cancelled"} state
 * @property {number} progress
 * @property {number | null} eta_seconds
 * @property {string} created_at
 * @property {string | null} file_name
 * @property {Record<string, unknown>} parameters
 * @property {Record<string, unknown>} metrics
 * @property {{detail: string} | null} error
 * @typedef {import("./api.js").Options} Options
 */

const RETRY_SECONDS = 1;
/** A browser reports a file that it can no longer read as a lost connection, so sending must give up. */
const SENDING_ATTEMPTS = 6;

/** @type {Map<unknown, string>} The requests that wait for the server, and why. */
const outages = new Map();

function showOutages() {
  const [reason] = outages.values();
  element("outage").hidden = !reason;
  element("outage").textContent = reason ? `${sentence(reason)}. Trying again…` : "";
  document.body.classList.toggle("out-of-touch", Boolean(reason));
}

/** @param {number} seconds */
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/**
 * Repeats a request while the server is away, and says so meanwhile.
 * @template T
 * @param {() => Promise<T>} request
 * @param {number} attempts
 */
export async function persistently(request, attempts = Infinity) {
  try {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof Outage) || --attempts === 0) throw error;
        outages.set(request, error.message);
        showOutages();
        await pause(RETRY_SECONDS);
      }
    }
  } finally {
    if (outages.delete(request)) showOutages();
  }
}

/**
 * @param {string} path
 * @param {Options} options
 */
export const keepReading = (path, options) => persistently(() => read(path, options));

/**
 * For a request that does no harm when repeated.
 * @param {string} path
 * @param {Options} options
 */
export const post = (path, options = {}) => persistently(() => call("POST", path, options), SENDING_ATTEMPTS);

/**
 * It takes no signal, so that a job that the server has accepted is always known here.
 * @param {string} path
 * @param {import("./api.js").Parameters} parameters
 * @param {BodyInit} body
 * @returns {Promise<Job>}
 */
export async function submit(path, parameters, body) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  return jsonOf(await post(path, { parameters, body, headers }));
}

/** @param {Job} job */
export const isActive = (job) => job.state === "queued" || job.state === "running";

/** @param {Job} job */
export const cancel = (job) => post(`v1/jobs/${job.id}/cancel`);

/**
 * Polls a job until it ends, and returns it as it ended.
 * @param {Job} job
 * @param {(job: Job) => void} watch
 * @param {AbortSignal} signal
 */
export async function follow(job, watch, signal) {
  for (watch(job); isActive(job); watch(job)) {
    job = await keepReading(`v1/jobs/${job.id}`, { parameters: { wait: "1" }, signal });
    signal.throwIfAborted();
  }
  return job;
}

/**
 * How far an active job has come, or why one failed.
 * @param {Job} job
 */
export function standing(job) {
  if (!isActive(job)) return withoutApiAdvice(job.error?.detail ?? "");
  return `${Math.floor(100 * job.progress)}%${job.eta_seconds ? `, about ${duration(job.eta_seconds)} left` : ""}`;
}
