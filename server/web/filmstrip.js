// The pictures that are open, and the ways of opening more.

import { blankCanvas, button, drawing, element, input, on, reporting } from "./dom.js";

/**
 * @typedef {object} Picture
 * @property {File} file
 * @property {import("./mask.js").Stroke[]} strokes
 * @property {import("./report.js").Noise | null} noise
 * @property {HTMLButtonElement} thumbnail
 */

const THUMBNAIL_SIDE = 96;

/**
 * @param {Picture} picture
 * @param {ImageBitmap} bitmap
 */
export function drawThumbnail({ thumbnail }, bitmap) {
  const context = drawing(blankCanvas(THUMBNAIL_SIDE, THUMBNAIL_SIDE));
  const side = Math.min(bitmap.width, bitmap.height);
  const [left, top] = [(bitmap.width - side) / 2, (bitmap.height - side) / 2];
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, left, top, side, side, 0, 0, THUMBNAIL_SIDE, THUMBNAIL_SIDE);
  thumbnail.replaceChildren(context.canvas);
}

export class Filmstrip {
  /** @type {Picture[]} */ #pictures = [];
  /** @type {Picture | null} */ current = null;
  #changed;

  /** @param {() => Promise<void>} changed */
  constructor(changed) {
    this.#changed = changed;
    on("choose", "click", () => input("files").click());
    on("add", "click", () => input("files").click());
    on("close-picture", "click", () => this.closeCurrent());
    on("files", "change", () => {
      const files = [...(input("files").files ?? [])];
      input("files").value = ""; // so that the same file can be chosen again
      return this.open(files);
    });
    addEventListener("paste", (event) => this.#receive(event, /** @type {ClipboardEvent} */ (event).clipboardData));
    addEventListener("drop", (event) => this.#receive(event, event.dataTransfer));
    addEventListener("dragover", (event) => event.preventDefault());
    for (const type of ["dragover", "dragleave", "drop"]) {
      addEventListener(type, () => document.body.classList.toggle("dragging", type === "dragover"));
    }
  }

  /**
   * @param {Event} event
   * @param {DataTransfer | null} transfer
   */
  #receive(event, transfer) {
    const files = [...(transfer?.files ?? [])];
    if (!files.length || event.target === input("dataset-files")) return;
    event.preventDefault();
    if (location.hash !== "#inpaint") location.hash = "#denoise";
    reporting(() => this.open(files))();
  }

  /**
   * @param {File[]} files
   * @param {import("./mask.js").Stroke[]} strokes
   */
  async open(files, strokes = []) {
    const added = files.map((file) => this.#add(file, [...strokes]));
    if (!added.length) return;
    await this.#choose(added[0]);
    // One at a time, to bound memory. A file that the browser can't read keeps its extension until chosen.
    for (const picture of added.slice(1)) {
      const bitmap = await createImageBitmap(picture.file).catch(() => null);
      if (bitmap) drawThumbnail(picture, bitmap);
      bitmap?.close();
    }
  }

  closeCurrent() {
    const index = this.#pictures.findIndex((picture) => picture === this.current);
    this.#pictures.splice(index, 1)[0]?.thumbnail.remove();
    return this.#choose(this.#pictures[index] ?? this.#pictures.at(-1) ?? null);
  }

  /**
   * @param {File} file
   * @param {import("./mask.js").Stroke[]} strokes
   */
  #add(file, strokes) {
    const thumbnail = button(file.name.split(".").at(-1)?.slice(0, 4) ?? "", () => this.#choose(picture));
    /** @type {Picture} */
    const picture = { file, strokes, noise: null, thumbnail };
    thumbnail.title = file.name;
    thumbnail.setAttribute("aria-label", file.name);
    element("thumbnails").append(thumbnail);
    this.#pictures.push(picture);
    return picture;
  }

  /** @param {Picture | null} chosen */
  #choose(chosen) {
    this.current = chosen;
    for (const picture of this.#pictures) picture.thumbnail.setAttribute("aria-pressed", String(picture === chosen));
    return this.#changed();
  }
}
