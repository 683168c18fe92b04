// The inpainting mask: a list of strokes in the picture's own pixels.

import { blankCanvas, drawing, pngFile } from "./dom.js";

/** @typedef {{points: import("./viewer.js").Point[], diameter: number, erases: boolean}} Stroke */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Stroke} stroke
 */
function drawStroke(context, { points, diameter, erases }) {
  context.globalCompositeOperation = erases ? "destination-out" : "source-over";
  Object.assign(context, { lineWidth: diameter, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  // The offset gives a single point some length, without which it would have no caps.
  points.slice(0, 1).forEach(({ x, y }) => context.moveTo(x + 0.01, y));
  points.forEach(({ x, y }) => context.lineTo(x, y));
  context.stroke();
}

/**
 * White where the strokes cover, on black.
 * @param {Stroke[]} strokes
 * @param {{width: number, height: number}} size
 */
export function maskFile(strokes, { width, height }) {
  const context = drawing(blankCanvas(width, height));
  context.strokeStyle = "#fff";
  strokes.forEach((stroke) => drawStroke(context, stroke));
  context.globalCompositeOperation = "destination-over";
  context.fillRect(0, 0, width, height);
  return pngFile(context.canvas, "mask.png");
}

export class Brush {
  diameter = 1;
  erases = false;
  /** The strokes as the viewer shows them. */
  canvas = blankCanvas(1, 1);
  /** @type {Stroke[]} */ #strokes = [];
  /** @type {Stroke | null} */ #stroke = null;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  get isDown() {
    return this.#stroke !== null;
  }

  /**
   * @param {Stroke[]} strokes which the brush adds to from now on
   * @param {{width: number, height: number}} size
   */
  attach(strokes, { width, height }) {
    this.#strokes = strokes;
    this.#stroke = null;
    Object.assign(this.canvas, { width, height });
    const context = drawing(this.canvas);
    context.strokeStyle = "#ff2e7e";
    strokes.forEach((stroke) => drawStroke(context, stroke));
  }

  /** @param {import("./viewer.js").Point} point */
  paint(point) {
    if (!this.#stroke) {
      this.#stroke = { points: [], diameter: this.diameter, erases: this.erases };
      this.#strokes.push(this.#stroke);
    }
    this.#stroke.points.push(point);
    drawStroke(drawing(this.canvas), { ...this.#stroke, points: this.#stroke.points.slice(-2) });
    this.#changed();
  }

  lift() {
    this.#stroke = null;
  }

  abandon() {
    if (this.isDown) this.undo(1);
  }

  /** @param {number} count */
  undo(count) {
    this.#strokes.splice(-count);
    this.attach(this.#strokes, this.canvas);
    this.#changed();
  }
}
