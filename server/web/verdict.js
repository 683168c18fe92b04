// What a training's scores mean, in words.

import { terms } from "./dom.js";
import { counted } from "./words.js";

/**
 * @typedef {object} Metrics
 * @property {number} [step]
 * @property {[number, number][]} [loss_curve]
 * @property {number} [psnr_noisy]
 * @property {number} [psnr_before]
 * @property {number} [psnr]
 * @property {number} [psnr_gain_error]
 * @property {number} [held_out_images]
 * @property {number} [held_out_sigma]
 * @property {string} [part]
 * @property {string} [warning]
 * @typedef {{kind?: string, from?: string, dataset?: string, name?: string}} Recipe
 */

/** No eye sees a smaller change, however surely it is measured. */
const LEAST_DECIBELS = 0.05;

/** @param {number | undefined} value */
const decibels = (value) => (value === undefined ? null : `${value.toFixed(2)} dB`);

/**
 * @param {Metrics} metrics
 * @param {Recipe} recipe
 */
export const scores = (metrics, { from }) => terms({
  Noisy: decibels(metrics.psnr_noisy),
  "PSNR before": from && decibels(metrics.psnr_before),
  "PSNR now": decibels(metrics.psnr),
});

/**
 * A change counts once it is twice its standard error. A model from nothing is held against the noisy pictures.
 * @param {Metrics} metrics
 * @param {Recipe} recipe
 * @returns {{outcome: "better" | "worse" | "unclear", text: string}}
 */
export function verdictOn(metrics, { from }) {
  const { psnr = 0, psnr_before = 0, psnr_noisy = 0, psnr_gain_error = 0, held_out_images = 0 } = metrics;
  if (metrics.warning) return { outcome: "unclear", text: `Not to be trusted: ${metrics.warning}.` };
  if (!held_out_images) {
    return { outcome: "unclear", text: "Not tested: it trained on the only picture. Add more, and train again." };
  }
  const gain = psnr - (from ? psnr_before : psnr_noisy);
  const rival = from ?? "no denoising";
  const ground = `on ${counted(held_out_images, "picture")} that it did not train on`;
  if (Math.abs(gain) < Math.max(LEAST_DECIBELS, 2 * psnr_gain_error)) {
    return { outcome: "unclear", text: `No clear change from ${rival} ${ground}. Try more pictures or more time.` };
  }
  return gain > 0
    ? { outcome: "better", text: `Better than ${rival} by ${decibels(gain)}, ${ground}.` }
    : { outcome: "worse", text: `Worse than ${rival} by ${decibels(-gain)}, ${ground}. Try more pictures.` };
}

/**
 * Which pictures a trained model treats in a new way.
 * @param {Metrics} metrics
 * @param {Recipe} recipe
 */
export function scopeOf({ part }, { kind, from }) {
  if (kind !== "cascade") return "It learned from brightness alone, and treats grey and colour pictures alike.";
  if (!part) return "";
  const others = part === "grey" ? "Colour" : "Grey";
  const lacking = part === "grey" ? "are denoised one channel at a time" : "need another model";
  return `Only the ${part} part was trained. ${others} pictures ${from ? `come out as with ${from}` : lacking}.`;
}
