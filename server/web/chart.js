// A line chart in SVG.

import { rounded } from "./words.js";

const GRID_LINES = 4;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/**
 * A moving mean over a fifth of the curve, since each batch has its own noise level and loss.
 * @param {number[]} values
 */
function trend(values) {
  const reach = Math.floor(values.length / 10);
  return values.map((_, index) => {
    const near = values.slice(Math.max(0, index - reach), index + reach + 1);
    return near.reduce((sum, value) => sum + value) / near.length;
  });
}

/**
 * @param {SVGSVGElement} chart
 * @param {[step: number, loss: number][]} points
 */
export function drawCurve(chart, points) {
  const { width, height } = chart.viewBox.baseVal;
  const [left, right, top, bottom] = [80, width - 8, 12, height - 28];
  const losses = points.map(([, loss]) => loss);
  const [low, high] = [Math.min(...losses), Math.max(...losses)];
  const lastStep = points.at(-1)?.[0] ?? 0;
  chart.replaceChildren();
  for (let line = 0; line <= GRID_LINES; line++) {
    const y = bottom + ((top - bottom) * line) / GRID_LINES;
    const label = points.length > 1 ? rounded(low + ((high - low) * line) / GRID_LINES) : "";
    chart.append(
      shape("line", { x1: label ? left : 0, x2: right, y1: y, y2: y }),
      shape("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, label));
  }
  if (points.length < 2) return;
  const across = points.map(([step]) => left + ((right - left) * step) / lastStep);
  const corners = (/** @type {number[]} */ values) => values.map((value, index) =>
    `${across[index]},${bottom + ((top - bottom) * (value - low)) / (high - low || 1)}`).join(" ");
  chart.append(
    shape("polyline", { points: corners(losses), class: "raw" }),
    shape("polyline", { points: corners(trend(losses)) }),
    shape("text", { x: left, y: height - 6 }, "Loss by step"),
    shape("text", { x: right, y: height - 6, "text-anchor": "end" }, lastStep.toLocaleString()));
}
