// The command line that repeats a request.

import { address } from "./api.js";
import { button, make } from "./dom.js";
import { storedKey } from "./key.js";

/** @param {string} word */
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * Within -F, curl itself gives a meaning to commas, semicolons and quotes.
 * @param {string} field
 * @param {string} name
 */
export function formFile(field, name) {
  const path = /[,;"\\]/.test(name) ? `"${name.replace(/["\\]/g, "\\$&")}"` : name;
  return ["-F", `${field}=@${path}`];
}

/**
 * The key appears as a variable, so that the line is safe to share.
 * @param {string[]} options
 * @param {string} path
 * @param {import("./api.js").Parameters} parameters
 */
export function curlBox(options, path, parameters = {}) {
  const key = storedKey() ? ['-H "Authorization: Bearer $KEY"'] : [];
  const words = [address(path, parameters), ...options].map(quoted);
  // Each word is a box of its own, so that lines don't break at its dashes.
  const line = make("pre", "", "curl", ...[...key, ...words].flatMap((word) => [" ", make("span", "", word)]));
  const copy = button("Copy", async () => {
    getSelection()?.selectAllChildren(line);
    if (!isSecureContext) return; // there is no clipboard here, so the user copies the selection
    await navigator.clipboard.writeText(line.textContent ?? "");
    copy.textContent = "Copied";
  }, "quiet");
  return make("div", "curl", make("div", "heading", "The same from a terminal", copy), line);
}
