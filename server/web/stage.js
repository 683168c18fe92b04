// Brings the stage up to date with a picture: its original, and its chosen view or its last fill.

import { jsonOf } from "./api.js";
import { element } from "./dom.js";
import { showReport } from "./report.js";
import { UNCHANGED, isSlow } from "./restore.js";
import { forScreen, showStack } from "./stack.js";
import { Viewer } from "./viewer.js";
import { showLegend, viewOrder } from "./views.js";

/**
 * @typedef {import("./picture.js").Picture} Picture
 * @typedef {import("./restore.js").Result} Result
 * @typedef {import("./settings.js").Mode} Mode
 * @typedef {import("./viewer.js").Region} Region
 */

/** What is on screen is solved ahead of the whole picture if it is less than this share of it. */
const SMALL_SHARE = 0.5;

export const viewer = new Viewer();

/** @type {{picture?: Picture, mode?: Mode, before?: Blob, after?: Blob}} */
let shown = {};

export function clearResult() {
  shown.after = undefined;
  viewer.showAfter(null);
  element("result").hidden = element("legend").hidden = true;
}

/**
 * Takes away at once whatever belongs to another picture or mode.
 * @param {Picture | null} picture
 * @param {Mode} mode
 */
export function setStage(picture, mode) {
  if (picture !== shown.picture || mode !== shown.mode) {
    clearResult();
    viewer.splitAt(mode === "denoise" ? 0.5 : 0);
  }
  if (picture !== shown.picture) {
    shown.picture?.leave();
    shown = { picture: picture ?? undefined };
    viewer.showBefore(null);
    viewer.fit();
    element("picture-name").textContent = picture?.name ?? "";
    element("picture-size").textContent = "";
  }
  shown.mode = mode;
  if (picture) showStack(picture);
}

/**
 * @param {Blob} blob
 * @param {AbortSignal} outdated
 */
async function decoded(blob, outdated) {
  outdated.throwIfAborted();
  const bitmap = await createImageBitmap(blob);
  if (outdated.aborted) bitmap.close();
  outdated.throwIfAborted();
  return bitmap;
}

/**
 * @param {Picture} picture
 * @param {AbortSignal} outdated
 * @returns {Promise<void>}
 */
export async function showOriginal(picture, outdated) {
  const { blob } = picture.needsPreview
    ? await picture.show("before", forScreen(picture, { route: "denoise", parameters: UNCHANGED }))
    : { blob: picture.file };
  outdated.throwIfAborted();
  if (blob === shown.before) return;
  const bitmap = await decoded(blob, outdated).catch((error) => {
    if (picture.needsPreview || outdated.aborted) throw error;
    return null;
  });
  if (!bitmap) {
    picture.needsPreview = true; // the server reads more kinds of file, and says what is wrong with the rest
    return showOriginal(picture, outdated);
  }
  shown.before = blob;
  clearResult();
  viewer.showBefore(bitmap);
  element("picture-size").textContent = `${bitmap.width} × ${bitmap.height}`;
}

/**
 * The measurement also tells a stack's pages and channels. A result is shown without it, if need be.
 * @param {Picture} picture
 * @param {AbortSignal} outdated
 */
async function measure(picture, outdated) {
  picture.noise ??= await picture.show("noise", { route: "noise", parameters: {} }).then(jsonOf, () => null);
  outdated.throwIfAborted();
  showStack(picture);
}

/**
 * @param {Result} result
 * @param {string} view
 * @param {AbortSignal} outdated
 * @param {Region | null} region
 */
async function showAfter(result, view, outdated, region = null) {
  outdated.throwIfAborted();
  if (result.blob !== shown.after) viewer.showAfter(await decoded(result.blob, outdated), region);
  shown.after = result.blob;
  showLegend(view, result.headers);
}

/**
 * Solves only what is on screen, where that saves time.
 * @param {Picture} picture
 * @param {import("./restore.js").Order} order
 * @param {AbortSignal} outdated
 * @param {boolean} isSliding
 */
async function showGlimpse(picture, order, outdated, isSliding) {
  const [inView, size] = [viewer.inView(), viewer.size];
  if (!inView || !size) return;
  const { region, side } = inView;
  if (!isSliding && region.width * region.height > SMALL_SHARE * size.width * size.height) return;
  const { x, y, width, height } = region;
  const part = { preview: "true", region: [x, y, width, height].join(), max_side: String(side) };
  const result = await picture.show("after", { ...order, parameters: { ...order.parameters, ...part } });
  await showAfter(result, picture.view, outdated, region);
}

/**
 * @param {Picture} picture
 * @param {AbortSignal} outdated
 * @param {boolean} isSliding whether a slider is still held, so that more changes will follow
 */
export async function showDenoised(picture, outdated, isSliding) {
  const order = forScreen(picture, viewOrder(picture));
  if (!picture.has(order)) {
    if (!isSlow(order)) await showGlimpse(picture, order, outdated, isSliding);
    if (isSliding) return;
  }
  const solving = picture.show("after", order);
  await Promise.all([solving.then((result) => showAfter(result, picture.view, outdated)), measure(picture, outdated)]);
  showReport(await solving, picture.noise);
  element("result").hidden = false;
}

/**
 * The last fill stays in view while the next is under way.
 * @param {Picture} picture
 * @param {AbortSignal} outdated
 */
export async function showMended(picture, outdated) {
  if (picture.needsPreview) await measure(picture, outdated);
  const filled = picture.ifStillPainted(picture.filled);
  if (!filled) return clearResult();
  const result = await picture.show("filled", forScreen(picture, filled));
  if (result.blob !== shown.after) viewer.splitAt(0);
  await showAfter(result, "image", outdated);
  showReport(result, null);
  element("result").hidden = false;
}
