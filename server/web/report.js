// What the side panel says about a result.

import { call } from "./api.js";
import { duration, element, rounded, terms } from "./dom.js";

/** @typedef {{sigma: number, parts: {white: boolean, uniform: boolean}[]}} Noise */

/**
 * @param {File} file
 * @param {AbortSignal} signal
 * @returns {Promise<Noise>}
 */
export const measureNoise = async (file, signal) => (await call("POST", "v1/noise", { body: file, signal })).json();

/** @param {import("./restore.js").Result} result */
function solveSeconds({ headers, job }) {
  const milliseconds = /solve;dur=([\d.]+)/.exec(headers.get("Server-Timing") ?? "")?.[1];
  return milliseconds ? Number(milliseconds) / 1000 : Number(job?.metrics.solve_seconds);
}

/**
 * @param {import("./restore.js").Result} result
 * @param {Noise | null} noise
 */
export function showReport(result, noise) {
  /** @type {(name: string, show: (value: string) => string) => string | null} */
  const header = (name, show) => {
    const value = result.headers.get(name);
    return value && show(value);
  };
  element("figures").replaceChildren(...terms({
    "Measured noise": noise && `σ ${rounded(noise.sigma)}`,
    "Solved in": duration(solveSeconds(result)),
  }));
  element("facts").replaceChildren(...terms({
    Grain: noise && (noise.parts.every((part) => part.white) ? "Fine (white noise)" : "Correlated"),
    Level: noise && (noise.parts.every((part) => part.uniform) ? "The same throughout" : "Varies by tone or colour"),
    "With transfer": duration(result.seconds),
    Samples: header("X-Samples", (count) =>
      `${count}, ${result.headers.get("X-Converged") === "true" ? "converged" : "not converged"}`),
    "View amplified": header("X-Gain", (gain) => `${rounded(Number(gain))}×`),
  }));
}
