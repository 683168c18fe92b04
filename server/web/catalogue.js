// The server's models, and what to tell a user about each.

import { keepReading } from "./follow.js";
import { sentence } from "./words.js";

/**
 * @typedef {object} Model
 * @property {string} name
 * @property {string} kind
 * @property {string[]} methods
 * @property {string} description
 * @property {string | null} created_at null unless a user added it
 * @property {boolean} can_change
 * @typedef {[purpose: string, quality: string, speed: string]} Traits
 */

/** @type {Traits} */
const BASELINE = ["A simple textbook model, to compare others with.", "Poor", "Quick"];
/** @type {Map<string, Traits>} In the order of their use. docs/benchmarks.md has the figures behind the words. */
const SHIPPED = new Map([
  ["quality", ["The one to use for photographs, scans and microscope images.", "Best", "Quick"]],
  ["fast", ["For very large pictures, long stacks and previews.", "Very good", "Quickest"]],
  ["foe-5x5", ["A classic model that smooths evenly, and fills gaps quickly.", "Good", "Slow"]],
  ["rd", ["A small classic model, best on plain shapes.", "Fair", "Quick"]],
  ["gsm-3x3", ["The one to use for mending. It averages many plausible pictures.", "Fair", "Slowest"]],
  ["gsm-pairwise", ["A simpler model for mending, which looks only at neighbouring pixels.", "Poor", "Very slow"]],
  ["foe-15x15", ["A classic model with large filters, to compare others with.", "Fair", "Very slow"]],
  ["marginal-fit", BASELINE],
  ["laplacian", BASELINE],
  ["generalized-laplacian", BASELINE],
]);

/** @param {Model} model */
export const isBaseline = (model) => SHIPPED.get(model.name) === BASELINE;

/** @param {Model} model */
export function traitsOf(model) {
  const [purpose, quality, speed] = SHIPPED.get(model.name) ?? [sentence(model.description)];
  return { purpose, speed, rating: quality && `${quality} quality · ${speed}` };
}

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<{models: Model[], can_train: boolean}>}
 */
export async function readCatalogue(signal) {
  const order = [...SHIPPED.keys()];
  const afterFast = order.indexOf("fast") + 0.5;
  const rank = (/** @type {Model} */ { name }) => (order.includes(name) ? order.indexOf(name) : afterFast);
  const catalogue = await keepReading("v1/models", { signal });
  catalogue.models.sort((/** @type {Model} */ one, /** @type {Model} */ other) => rank(one) - rank(other));
  return catalogue;
}
