// The page's one way to the server: the public API, with the key when there is one.

import { askForKey, storedKey } from "./key.js";
import { withoutApiAdvice } from "./words.js";

/**
 * @typedef {Record<string, string>} Parameters
 * @typedef {{blob: Blob, headers: Headers}} Reply
 * @typedef {object} Options
 * @property {Parameters} [parameters]
 * @property {BodyInit} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [seconds] after which the connection counts as lost
 */

const PASSING_STATUSES = [429, 502, 503, 504];
const READ_SECONDS = 20;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail as the API gives it
   */
  constructor(status, detail) {
    super(withoutApiAdvice(detail));
    this.status = status;
    this.detail = detail;
  }
}

/** The server is away or busy, so the same request may work later. */
export class Outage extends Error {}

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

/** @param {Reply} reply */
export const jsonOf = async ({ blob }) => JSON.parse(await blob.text());

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @param {string | null} key
 * @returns {Promise<Reply>}
 */
async function send(method, path, { parameters, body, headers, signal, seconds }, key) {
  const limits = [...(signal ? [signal] : []), ...(seconds ? [AbortSignal.timeout(1000 * seconds)] : [])];
  const { response, blob } = await fetch(address(path, parameters), {
    method,
    body,
    headers: { ...headers, ...(key === null ? {} : { Authorization: `Bearer ${key}` }) },
    signal: AbortSignal.any(limits),
  }).then(async (head) => ({ response: head, blob: await head.blob() })).catch(() => {
    throw signal?.aborted ? signal.reason : new Outage("the server can’t be reached");
  });
  const reply = { blob, headers: response.headers };
  if (response.ok) return reply;
  const problem = await jsonOf(reply).catch(() => null);
  const detail = problem?.detail ?? `the server answered ${response.status} ${response.statusText}`;
  throw PASSING_STATUSES.includes(response.status) ? new Outage(detail) : new Refusal(response.status, detail);
}

/** @param {unknown} error */
const needsKey = (error) => error instanceof Refusal && error.status === 401;

/**
 * Resolves to whether a working key was given.
 * @param {string} reason
 */
export const signIn = (reason) => askForKey(reason, (key) => send("GET", "v1/models", {}, key).catch((error) => {
  throw new Error(needsKey(error) ? "That key was not accepted. Try another." : `No answer: ${error.message}.`);
}));

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<Reply>}
 */
export async function call(method, path, options = {}) {
  const key = storedKey();
  try {
    return await send(method, path, options, key);
  } catch (error) {
    if (!needsKey(error)) throw error;
    const reason = key === null ? "Ask whoever runs it for one." : "Your key is no longer accepted.";
    if (storedKey() !== key || (await signIn(reason))) return call(method, path, options);
    throw new Refusal(401, "this server needs a key; press Key to enter one");
  }
}

/**
 * @param {string} path
 * @param {Options} options
 */
export const read = async (path, options = {}) =>
  jsonOf(await call("GET", path, { seconds: READ_SECONDS, ...options }));
