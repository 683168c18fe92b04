// Two pictures under one divider, with zoom and pan. Positions on the stage are in device pixels, so
// that at 100% one pixel of the picture is one of the screen.

import { drawing, element, find, on } from "./dom.js";

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, width: number, height: number}} Region
 * @typedef {{bitmap: ImageBitmap, region: Region}} Layer a bitmap, stretched over that part of the picture
 * @typedef {import("./mask.js").Brush} Brush
 */

const MAX_ZOOM = 64;
const MAX_FIT_ZOOM = 4;
const ZOOM_STEP = Math.SQRT2;
/** @type {Record<string, Point | undefined>} */
const ARROWS = {
  ArrowLeft: { x: -1, y: 0 }, ArrowRight: { x: 1, y: 0 }, ArrowUp: { x: 0, y: -1 }, ArrowDown: { x: 0, y: 1 },
};

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export class Viewer {
  /** @type {HTMLCanvasElement | null} Drawn over both sides. */ overlay = null;
  /** @type {Brush | null} While set, dragging paints. */ brush = null;

  /** @type {ImageBitmap | null} */ #before = null;
  /** @type {Layer | null} */ #after = null;
  #canvas = find("canvas", HTMLCanvasElement);
  #divider = element("divider");
  #split = 0.5;
  #zoom = 1;
  #fitted = true;
  /** The picture's point at the middle of the stage. */
  #centre = { x: 0, y: 0 };
  /** @type {Point | null} The brush, in the picture. */ #cursor = null;
  /** @type {Map<number, Point>} */ #pointers = new Map();
  #frame = 0;

  constructor() {
    new ResizeObserver(() => this.redraw()).observe(this.#canvas);
    this.#listenToStage();
    this.#listenToDivider();
    on("zoom-in", "click", () => this.#zoomTo(this.#zoom * ZOOM_STEP));
    on("zoom-out", "click", () => this.#zoomTo(this.#zoom / ZOOM_STEP));
    on("zoom-pixels", "click", () => this.#zoomTo(1));
    on("zoom-fit", "click", () => this.fit());
  }

  get size() {
    return this.#before && { width: this.#before.width, height: this.#before.height };
  }

  /** @param {ImageBitmap | null} bitmap which the viewer owns from now on */
  showBefore(bitmap) {
    this.#before?.close();
    this.#before = bitmap;
    this.redraw();
  }

  /**
   * @param {ImageBitmap | null} bitmap which the viewer owns from now on
   * @param {Region | null} region the part of the picture that it shows, if not all
   */
  showAfter(bitmap, region = null) {
    this.#after?.bitmap.close();
    this.#after = bitmap && { bitmap, region: region ?? { x: 0, y: 0, width: bitmap.width, height: bitmap.height } };
    this.redraw();
  }

  /** The part of the picture that is on screen, and the most pixels that a side of it takes there. */
  inView() {
    if (!this.#layOut() || !this.#before) return null;
    const start = this.#inPicture({ x: 0, y: 0 });
    const end = this.#inPicture({ x: this.#canvas.width, y: this.#canvas.height });
    const [x, y] = [start.x, start.y].map((edge) => Math.max(0, Math.floor(edge)));
    const width = Math.min(this.#before.width, Math.ceil(end.x)) - x;
    const height = Math.min(this.#before.height, Math.ceil(end.y)) - y;
    return { region: { x, y, width, height }, side: Math.ceil(Math.max(width, height) * this.#zoom) };
  }

  fit() {
    this.#fitted = true;
    this.redraw();
  }

  redraw() {
    element("comparison").hidden = !this.#after;
    this.#canvas.classList.toggle("painting", Boolean(this.brush));
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #listenToStage() {
    const canvas = this.#canvas;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("lostpointercapture", (event) => {
      this.#pointers.delete(event.pointerId);
      this.brush?.lift();
    });
    canvas.addEventListener("pointerleave", () => {
      this.#cursor = null;
      this.redraw();
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const distance = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      this.#zoomTo(this.#zoom * 2 ** clamp(-distance / 300, -1, 1), this.#onStage(event));
    }, { passive: false });
    canvas.addEventListener("dblclick", (event) => {
      if (this.brush) return;
      if (this.#fitted) this.#zoomTo(Math.max(1, 4 * Math.floor(this.#zoom)), this.#onStage(event));
      else this.fit();
    });
    canvas.addEventListener("keydown", (event) => this.#type(event));
    canvas.addEventListener("keyup", (event) => event.key === "Shift" && this.brush?.lift());
    canvas.addEventListener("blur", () => this.brush?.lift());
  }

  #listenToDivider() {
    const divider = this.#divider;
    divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
    divider.addEventListener("pointermove", (event) => {
      if (divider.hasPointerCapture(event.pointerId)) this.splitAt(this.#onStage(event).x / this.#canvas.width);
    });
    divider.addEventListener("keydown", (event) => {
      const arrow = ARROWS[event.key];
      const step = arrow ? (arrow.x - arrow.y) * 0.05 : { Home: -1, End: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.splitAt(this.#split + step);
    });
  }

  /** @param {number} fraction */
  splitAt(fraction) {
    this.#split = clamp(fraction, 0, 1);
    this.#divider.style.left = `${100 * this.#split}%`;
    this.#divider.setAttribute("aria-valuenow", String(Math.round(100 * this.#split)));
    element("before-tag").hidden = this.#split === 0;
    element("after-tag").hidden = this.#split === 1;
    this.redraw();
  }

  /** @param {MouseEvent} event */
  #onStage(event) {
    const box = this.#canvas.getBoundingClientRect();
    return { x: (event.clientX - box.x) * devicePixelRatio, y: (event.clientY - box.y) * devicePixelRatio };
  }

  /** @param {Point} point */
  #inPicture(point) {
    return {
      x: this.#centre.x + (point.x - this.#canvas.width / 2) / this.#zoom,
      y: this.#centre.y + (point.y - this.#canvas.height / 2) / this.#zoom,
    };
  }

  /** @param {PointerEvent} event */
  #press(event) {
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#onStage(event));
    if (this.#pointers.size > 1) this.brush?.lift(false); // the first finger began a pinch, not a stroke
    else if (event.button === 0) this.brush?.paint(this.#inPicture(this.#onStage(event)));
    this.redraw();
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const now = this.#onStage(event);
    const last = this.#pointers.get(event.pointerId);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#cursor = this.#inPicture(now);
    if (this.brush) this.redraw();
    if (!last) return;
    this.#pointers.set(event.pointerId, now);
    if (other) {
      const spread = (/** @type {Point} */ point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
      this.#pan((last.x - now.x) / 2, (last.y - now.y) / 2);
      const middle = { x: (now.x + other.x) / 2, y: (now.y + other.y) / 2 };
      this.#zoomTo((this.#zoom * spread(now)) / spread(last), middle);
    } else if (this.brush?.isDown) {
      this.brush.paint(this.#cursor);
    } else {
      this.#pan(last.x - now.x, last.y - now.y);
    }
  }

  /** @param {KeyboardEvent} event */
  #type(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    if (arrow && this.brush) this.#moveBrush(this.brush, arrow, event.shiftKey);
    else if (arrow) this.#pan(60 * arrow.x, 60 * arrow.y);
    else if (event.key === "+" || event.key === "=") this.#zoomTo(this.#zoom * ZOOM_STEP);
    else if (event.key === "-") this.#zoomTo(this.#zoom / ZOOM_STEP);
    else if (event.key === "1") this.#zoomTo(1);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }

  /**
   * @param {Brush} brush
   * @param {Point} arrow
   * @param {boolean} paints
   */
  #moveBrush(brush, arrow, paints) {
    const from = this.#cursor ?? this.#centre;
    const step = Math.max(1, brush.diameter / 2);
    this.#cursor = { x: from.x + step * arrow.x, y: from.y + step * arrow.y };
    if (paints) [from, this.#cursor].forEach((point) => brush.paint(point));
    if (!this.#fitted) this.#centre = this.#cursor;
    this.redraw();
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  #pan(right, down) {
    this.#centre = { x: this.#centre.x + right / this.#zoom, y: this.#centre.y + down / this.#zoom };
    this.redraw();
  }

  /**
   * @param {number} zoom
   * @param {Point} anchor the place on the stage that stays still
   */
  #zoomTo(zoom, anchor = { x: this.#canvas.width / 2, y: this.#canvas.height / 2 }) {
    const held = this.#inPicture(anchor);
    this.#fitted = false;
    this.#zoom = clamp(zoom, Math.min(1, this.#zoomThatFits()), MAX_ZOOM);
    const moved = this.#inPicture(anchor);
    this.#pan((held.x - moved.x) * this.#zoom, (held.y - moved.y) * this.#zoom);
  }

  #zoomThatFits() {
    const { width, height } = this.#before ?? this.#canvas;
    return Math.min(this.#canvas.width / width, this.#canvas.height / height, MAX_FIT_ZOOM * devicePixelRatio);
  }

  /**
   * Centres the picture along an axis on which it fits, and otherwise keeps it over the whole stage.
   * @param {ImageBitmap} picture
   */
  #settle(picture) {
    if (this.#fitted) this.#zoom = this.#zoomThatFits();
    /** @type {(centre: number, length: number, stage: number) => number} */
    const settled = (centre, length, stage) => {
      const reach = Math.min(length, stage / this.#zoom) / 2;
      return clamp(centre, reach, length - reach);
    };
    this.#centre = {
      x: settled(this.#centre.x, picture.width, this.#canvas.width),
      y: settled(this.#centre.y, picture.height, this.#canvas.height),
    };
  }

  /** Returns whether there is something to see. */
  #layOut() {
    const canvas = this.#canvas;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight]
      .map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    if (!this.#before || !width || !height) return false;
    this.#settle(this.#before);
    return true;
  }

  #draw() {
    const context = drawing(this.#canvas);
    context.reset();
    if (!this.#layOut() || !this.#before) return;
    element("zoom-level").textContent = `${Math.round(100 * this.#zoom)}%`;

    const corner = this.#inPicture({ x: 0, y: 0 });
    const zoom = this.#zoom;
    const placement = new DOMMatrix([zoom, 0, 0, zoom, Math.round(-corner.x * zoom), Math.round(-corner.y * zoom)]);
    context.imageSmoothingEnabled = zoom < 2;
    context.imageSmoothingQuality = "high";
    context.setTransform(placement);
    context.drawImage(this.#before, 0, 0);
    if (this.#after) this.#drawAfter(context, this.#after);
    context.globalAlpha = 0.6;
    if (this.overlay) context.drawImage(this.overlay, 0, 0);
    context.globalAlpha = 1;
    if (this.brush && this.#cursor) this.#drawCursor(context, this.#cursor, this.brush.diameter);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Layer} after
   */
  #drawAfter(context, { bitmap, region }) {
    const placement = context.getTransform();
    const { width, height } = this.#canvas;
    context.save();
    context.resetTransform();
    context.beginPath();
    context.rect(Math.round(this.#split * width), 0, width, height);
    context.clip();
    context.setTransform(placement);
    context.clearRect(region.x, region.y, region.width, region.height);
    context.drawImage(bitmap, region.x, region.y, region.width, region.height);
    context.restore();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Point} at
   * @param {number} diameter
   */
  #drawCursor(context, at, diameter) {
    context.beginPath();
    context.arc(at.x, at.y, diameter / 2, 0, 2 * Math.PI);
    for (const [strokeStyle, width] of /** @type {const} */ ([["#0008", 3], ["#fff", 1.5]])) {
      Object.assign(context, { strokeStyle, lineWidth: (width * devicePixelRatio) / this.#zoom }).stroke();
    }
  }
}
