// The pictures that are open, and the ways of opening more.

import { blankCanvas, button, confirmed, drawing, element, input, on, onPress } from "./dom.js";
import { Picture } from "./picture.js";
import { UNCHANGED, restore } from "./restore.js";

const THUMBNAIL_SIDE = 96;

/**
 * A square from the middle of a picture.
 * @param {File} file
 * @param {boolean} needsPreview
 * @param {AbortSignal} signal
 */
export async function thumbnailOf(file, needsPreview, signal) {
  const parameters = { ...UNCHANGED, max_side: String(2 * THUMBNAIL_SIDE) };
  const { blob } = needsPreview ? await restore(file, { route: "denoise", parameters }, signal) : { blob: file };
  const bitmap = await createImageBitmap(blob);
  const context = drawing(blankCanvas(THUMBNAIL_SIDE, THUMBNAIL_SIDE));
  const side = Math.min(bitmap.width, bitmap.height);
  const [left, top] = [(bitmap.width - side) / 2, (bitmap.height - side) / 2];
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, left, top, side, side, 0, 0, THUMBNAIL_SIDE, THUMBNAIL_SIDE);
  bitmap.close();
  return context.canvas;
}

export class Filmstrip {
  /** @type {Picture | null} */ current = null;
  /** @type {Map<Picture, HTMLButtonElement>} */ #thumbnails = new Map();
  /** Thumbnails are drawn one at a time, to bound memory. */ #drawing = Promise.resolve();
  #changed;

  /** @param {() => Promise<void>} changed */
  constructor(changed) {
    this.#changed = changed;
    onPress(element("choose"), () => input("files").click());
    onPress(element("add"), () => input("files").click());
    onPress(element("close-picture"), () => this.current && this.#close(this.current));
    onPress(element("merge"), () => this.current && this.#merge(this.current));
    on("files", "change", () => {
      const files = [...(input("files").files ?? [])];
      input("files").value = ""; // so that the same file can be chosen again
      return this.open(files);
    });
  }

  get pictures() {
    return [...this.#thumbnails.keys()];
  }

  /**
   * @param {File[]} files
   * @param {import("./mask.js").Stroke[]} strokes
   */
  async open(files, strokes = []) {
    const added = [];
    for (const file of files) added.push(await Picture.open(file, strokes));
    added.forEach((picture) => this.#add(picture));
    if (added.length) await this.#choose(added[0]);
  }

  get #shots() {
    return this.pictures.filter(({ burst }) => !burst).map(({ file }) => file);
  }

  /**
   * Opens one more picture, which shows this one with the help of all the others.
   * @param {Picture} reference
   */
  #merge({ file, needsPreview, settings }) {
    const merged = new Picture(file, needsPreview, []);
    merged.burst = this.#shots;
    merged.settings.denoise = settings.denoise;
    this.#add(merged);
    return this.#choose(merged);
  }

  /** @param {Picture} picture */
  #add(picture) {
    const { file } = picture;
    const thumbnail = button("…", () => this.#choose(picture));
    thumbnail.title = thumbnail.ariaLabel = picture.name;
    element("thumbnails").append(thumbnail);
    this.#thumbnails.set(picture, thumbnail);
    this.#drawing = this.#drawing.then(async () => {
      if (!thumbnail.isConnected) return;
      const drawn = thumbnailOf(file, picture.needsPreview, new AbortController().signal);
      thumbnail.replaceChildren(await drawn.catch(() => "?")); // choosing the picture tells what is wrong with it
    });
  }

  /** @param {Picture} picture */
  async #close(picture) {
    const question = `Close “${picture.file.name}”, and lose the mask that you painted on it?`;
    if (picture.mask.strokes.length && !(await confirmed(question, "Close it"))) return;
    const index = this.pictures.indexOf(picture);
    picture.close();
    this.#thumbnails.get(picture)?.remove();
    this.#thumbnails.delete(picture);
    await this.#choose(this.pictures[index] ?? this.pictures.at(-1) ?? null);
  }

  /** @param {Picture | null} chosen */
  #choose(chosen) {
    this.current = chosen;
    element("merge").hidden = Boolean(chosen?.burst) || this.#shots.length < 2;
    for (const [picture, thumbnail] of this.#thumbnails) thumbnail.ariaPressed = String(picture === chosen);
    return this.#changed();
  }
}
