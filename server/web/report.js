// What the side panel says about a result.

import { element, terms } from "./dom.js";
import { duration, rounded } from "./words.js";

/**
 * @typedef {object} NoisePart
 * @property {number[]} pages
 * @property {number[]} channels
 * @property {number} stack_channel
 * @property {boolean} rgb
 * @property {boolean} white
 * @property {boolean} uniform
 * @typedef {{sigma: number, parts: NoisePart[]}} Noise
 */

/**
 * @param {import("./restore.js").Result} result
 * @param {Noise | null} noise
 */
export function showReport({ headers, seconds }, noise) {
  const milliseconds = /solve;dur=([\d.]+)/.exec(headers.get("Server-Timing") ?? "")?.[1];
  const samples = headers.get("X-Samples");
  element("figures").replaceChildren(...terms({
    "Measured noise": noise && `σ ${rounded(noise.sigma)}`,
    "Solved in": milliseconds && duration(Number(milliseconds) / 1000),
  }));
  element("facts").replaceChildren(...terms({
    Grain: noise && (noise.parts.every((part) => part.white) ? "Fine (white noise)" : "Correlated"),
    Level: noise && (noise.parts.every((part) => part.uniform) ? "The same throughout" : "Varies by tone or colour"),
    "With transfer": duration(seconds),
    Samples: samples && `${samples}, ${headers.get("X-Converged") === "true" ? "converged" : "not converged"}`,
  }));
}
