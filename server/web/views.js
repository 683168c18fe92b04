// The views of a denoised picture: how each is asked for, and how to read it.

import { element } from "./dom.js";
import { completed } from "./settings.js";
import { rounded } from "./words.js";

/**
 * @typedef {object} View
 * @property {string} tag
 * @property {string} suffix of its file's name
 * @property {string} [method] the only one that gives it, among a model that has several
 * @property {string} [meaning]
 * @property {[black: string, white: string]} [ends]
 */

/** @type {Record<string, View>} By the parameter `output`. */
export const VIEWS = {
  image: { tag: "After", suffix: "denoised" },
  residual: {
    tag: "What was removed", suffix: "residual", ends: ["Too dark", "Too bright"],
    meaning: "The picture less its result, amplified. Outlines here mean that detail went with the noise.",
  },
  weights: {
    tag: "Edge map", suffix: "weights", method: "map", ends: ["Edge kept", "Smoothed"],
    meaning: "Where the model saw an edge and held back, and where it smoothed fully.",
  },
  noise: {
    tag: "Noise level", suffix: "noise", ends: ["None", "Noisy"],
    meaning: "How much noise was found at each place, as a standard deviation in the file’s values.",
  },
  uncertainty: {
    tag: "Uncertainty", suffix: "uncertainty", method: "mmse", ends: ["Sure", "Unsure"],
    meaning: "How far each pixel of the result may be from the truth, as a standard deviation in the file’s values.",
  },
};

/**
 * Of a result's file name.
 * @param {string} route or a job's kind
 * @param {string} view
 */
export function suffixOf(route, view) {
  if (view !== "image" || route === "denoise") return VIEWS[view]?.suffix ?? view;
  return route === "merge" ? "merged" : "mended";
}

/**
 * The request for a picture's chosen view. What a view needs never changes the picture's settings.
 * @param {Pick<import("./picture.js").Picture, "settings" | "view" | "file" | "burst">} picture
 * @returns {import("./restore.js").Order}
 */
export function viewOrder({ settings, view, file, burst }) {
  const parameters = completed(settings.denoise, "denoise");
  if (parameters.method) parameters.method = VIEWS[view].method ?? parameters.method;
  if (view !== "image") parameters.output = view;
  if (!burst) return { route: "denoise", parameters };
  return { route: "merge", parameters: { ...parameters, reference: String(burst.indexOf(file)) }, burst };
}

/**
 * @param {string} name
 * @param {Headers} headers of an 8-bit result
 */
export function showLegend(name, headers) {
  const { tag, meaning = "", ends } = VIEWS[name];
  const [offset, gain] = ["X-Offset", "X-Gain"].map((header) => Number(headers.get(header)));
  element("after-tag").textContent = tag;
  element("legend").hidden = !ends;
  element("legend-meaning").textContent = meaning;
  [element("legend-black").textContent, element("legend-white").textContent] = [0, 255].map((level, end) =>
    `${ends?.[end]}${gain ? ` (${rounded((level - offset) / gain)})` : ""}`);
}
