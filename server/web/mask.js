// The inpainting mask: a list of strokes in the picture's own pixels.

import { blankCanvas, drawing, pngFile } from "./dom.js";

/**
 * @typedef {{points: import("./viewer.js").Point[], diameter: number, erases: boolean}} Stroke
 * @typedef {{strokes: Stroke[], width: number, height: number}} Marks
 */

export const MASK_NAME = "mask.png";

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
 * @param {Marks} marks
 */
export function maskFile({ strokes, width, height }) {
  const context = drawing(blankCanvas(width, height));
  context.strokeStyle = "#fff";
  strokes.forEach((stroke) => drawStroke(context, stroke));
  context.globalCompositeOperation = "destination-over";
  context.fillRect(0, 0, width, height);
  return pngFile(context.canvas, MASK_NAME);
}

/** The strokes, with their history. A change makes a new list, so an older one stays as it was. */
export class Mask {
  /** @type {Stroke[][]} */ #earlier = [];
  /** @type {Stroke[][]} */ #undone = [];

  /** @param {Stroke[]} strokes */
  constructor(strokes) {
    this.strokes = strokes;
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  /** @param {Stroke[]} strokes */
  change(strokes) {
    this.#earlier.push(this.strokes);
    this.#undone = [];
    this.strokes = strokes;
  }

  undo() {
    this.#undone.push(this.strokes);
    this.strokes = this.#earlier.pop() ?? [];
  }

  redo() {
    this.#earlier.push(this.strokes);
    this.strokes = this.#undone.pop() ?? [];
  }
}

/** A stroke counts once the brush is lifted. Until then it is only drawn. */
export class Brush {
  diameter = 1;
  erases = false;
  /** The strokes as the viewer shows them. */
  canvas = blankCanvas(1, 1);
  /** @type {Stroke | null} */ #stroke = null;
  #lifted;

  /** @param {(stroke: Stroke | null) => void} lifted gets null for a stroke that was abandoned */
  constructor(lifted) {
    this.#lifted = lifted;
  }

  get isDown() {
    return this.#stroke !== null;
  }

  /** @param {Marks} marks */
  show({ strokes, width, height }) {
    const context = drawing(Object.assign(this.canvas, { width, height }));
    context.strokeStyle = "#ff2e7e";
    for (const stroke of [...strokes, this.#stroke]) if (stroke) drawStroke(context, stroke);
  }

  /** @param {import("./viewer.js").Point} point */
  paint(point) {
    this.#stroke ??= { points: [], diameter: this.diameter, erases: this.erases };
    this.#stroke.points.push(point);
    drawStroke(drawing(this.canvas), { ...this.#stroke, points: this.#stroke.points.slice(-2) });
  }

  lift(isWanted = true) {
    const stroke = this.#stroke;
    this.#stroke = null;
    if (stroke) this.#lifted(isWanted ? stroke : null);
  }
}
