// An open picture, with all that belongs to it: settings, mask, results, and the requests for more.

import { isCancellation } from "./dom.js";
import { Mask } from "./mask.js";
import { isSampled, isSlow, restore } from "./restore.js";
import { initialSettings } from "./settings.js";
import { messageOf } from "./words.js";
import { Task } from "./work.js";

/**
 * @typedef {import("./restore.js").Order} Order
 * @typedef {import("./restore.js").Result} Result
 * @typedef {Order & {mask: import("./mask.js").Marks}} Fill
 * @typedef {keyof typeof ACTIVITIES} Purpose
 */

const ACTIVITIES = {
  before: "Reading", noise: "Measuring", after: "Denoising", fill: "Filling in", filled: "Filling in",
};
const REMEMBERED_RESULTS = 12;

/**
 * Browsers show 16 bits unscaled, which may be black, and ignore orientation tags other than a JPEG's.
 * @param {File} file
 */
async function looksRightInBrowser(file) {
  const head = new Uint8Array(await file.slice(0, 32).arrayBuffer());
  const text = String.fromCharCode(...head);
  const WEBP_HAS_EXIF = 0x08;
  if (text.startsWith("WEBP", 8)) return !(text.startsWith("VP8X", 12) && head[20] & WEBP_HAS_EXIF);
  if (text.startsWith("PNG", 1)) return head[24] <= 8 && !(await hasPngExif(file));
  return text.startsWith("\xff\xd8");
}

/** @param {File} file */
async function hasPngExif(file) {
  const EXIF_CHUNK = 0x65584966;
  const bytes = new DataView(await file.arrayBuffer());
  for (let at = 8; at + 8 <= bytes.byteLength; at += 12 + bytes.getUint32(at)) {
    if (bytes.getUint32(at + 4) === EXIF_CHUNK) return true;
  }
  return false;
}

/**
 * One run of the sampler gives both the picture and its uncertainty.
 * @param {Order} order
 */
function runBehind(order) {
  const { output, ...parameters } = order.parameters;
  return isSampled(order) && output === "uncertainty" ? { ...order, parameters } : order;
}

/** @param {Order} order */
function keyOf(order) {
  const { route, parameters, mask } = runBehind(order);
  return JSON.stringify([route, Object.entries(parameters).sort(), mask]);
}

export class Picture {
  settings = initialSettings();
  view = "image";
  /** The part of a stack that is on screen. */
  place = { page: 0, channel: 0 };
  /** @type {File[] | null} The files that are merged into it, among which is its own. */ burst = null;
  /** @type {import("./report.js").Noise | null} */ noise = null;
  /** @type {Fill | null} The last that the user asked for. */ fill = null;
  /** @type {Fill | null} The last that has ended well. */ filled = null;

  /** @type {Map<string, Task<Result>>} Pending and finished requests, the last used at the end. */
  #tasks = new Map();
  /** @type {Map<Purpose, {order: Order, task: Task<Result>}>} */
  #onScreen = new Map();

  /**
   * @param {File} file
   * @param {boolean} needsPreview whether only the server can show it as it should look
   * @param {import("./mask.js").Stroke[]} strokes
   */
  constructor(file, needsPreview, strokes) {
    this.file = file;
    this.needsPreview = needsPreview;
    this.mask = new Mask(strokes);
  }

  /**
   * @param {File} file
   * @param {import("./mask.js").Stroke[]} strokes
   */
  static async open(file, strokes) {
    return new Picture(file, !(await looksRightInBrowser(file).catch(() => false)), strokes);
  }

  get name() {
    return this.burst ? `${this.file.name}, merged from ${this.burst.length}` : this.file.name;
  }

  /**
   * A fill counts for as long as any of its strokes remains, so that Undo after Clear brings it back.
   * @param {Fill | null} fill
   */
  ifStillPainted(fill) {
    return fill?.mask.strokes.some((stroke) => this.mask.strokes.includes(stroke)) ? fill : null;
  }

  /**
   * Whether an order's result is at hand or on its way.
   * @param {Order} order
   */
  has(order) {
    return this.#tasks.get(keyOf(order))?.isCancelled === false;
  }

  /**
   * A result for the screen. It takes the place of the last one for that purpose, which stops if nothing else needs it.
   * @param {Purpose} purpose
   * @param {Order} order
   */
  show(purpose, order) {
    const task = this.#taskFor(order, `${ACTIVITIES[purpose]} ${this.file.name}`);
    const last = this.#onScreen.get(purpose)?.task;
    if (last !== task) last?.drop();
    this.#onScreen.set(purpose, { order, task });
    return this.#resultOf(order, task);
  }

  /**
   * A result that comes whatever the user does meanwhile, short of cancelling it.
   * @param {Order} order
   * @param {string} label
   */
  deliver(order, label) {
    const task = this.#taskFor(order, label);
    task.keep(label);
    return this.#resultOf(order, task);
  }

  /** Jobs go on while another picture is in view. Quick requests give way to it. */
  leave() {
    for (const { order, task } of this.#onScreen.values()) if (!isSlow(order)) task.drop();
  }

  close() {
    for (const { task } of this.#onScreen.values()) task.drop();
  }

  /**
   * @param {Order} order
   * @param {string} label
   */
  #taskFor(order, label) {
    const key = keyOf(order);
    const task = (this.has(order) && this.#tasks.get(key))
      || new Task(label, (signal, watch) => restore(this.file, runBehind(order), signal, watch));
    task.done.catch(() => this.#tasks.get(key) === task && this.#tasks.delete(key));
    if (order.parameters.region) return task; // a slider makes so many that they would push out all others
    this.#tasks.delete(key);
    this.#tasks.set(key, task);
    const spare = [...this.#tasks].filter(([, old]) => ![...this.#onScreen.values()].some((one) => one.task === old));
    for (const [old] of spare.slice(0, -REMEMBERED_RESULTS)) this.#tasks.delete(old);
    return task;
  }

  /**
   * @param {Order} order
   * @param {Task<Result>} task
   * @returns {Promise<Result>}
   */
  async #resultOf(order, task) {
    try {
      const result = await task.done;
      return runBehind(order) === order ? result : { ...result, ...result.uncertainty };
    } catch (error) {
      throw isCancellation(error) ? error : new Error(`“${this.file.name}”: ${messageOf(error)}.`);
    }
  }
}
