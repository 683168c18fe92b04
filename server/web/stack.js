// Stepping through a stack's pages and channels.

import { element, input } from "./dom.js";

/**
 * @typedef {import("./picture.js").Picture} Picture
 * @typedef {Picture["place"]} Place
 */

/**
 * Each channel's pages. A channel is either pages of its own, as ImageJ stores them, or one sample of every pixel.
 * @param {Picture} picture
 */
function channelsOf({ noise }) {
  /** @type {Map<string, Map<number, Place>>} */
  const found = new Map();
  for (const part of noise?.parts ?? []) {
    for (const sample of part.channels) {
      const channel = part.rgb && sample < 3 ? 0 : sample;
      const key = `${part.stack_channel} ${channel}`;
      const places = found.get(key) ?? new Map();
      for (const page of part.pages) places.set(page, { page, channel });
      found.set(key, places);
    }
  }
  return [...found.values()].map((places) => [...places.values()].sort((one, other) => one.page - other.page));
}

/** @param {Picture} picture */
export const hasPages = ({ noise }) => Boolean(noise?.parts.some((part) => part.pages.some((page) => page > 0)));

/**
 * @param {string} id
 * @param {number} index
 * @param {number} count
 */
function showStepper(id, index, count) {
  element(`${id}-field`).hidden = count < 2;
  Object.assign(input(id), { max: count, value: index + 1 });
  element(`${id}-value`).textContent = `${index + 1} of ${count}`;
}

/** @param {Picture} picture */
export function showStack(picture) {
  const channels = channelsOf(picture);
  const isShown = (/** @type {Place} */ { page, channel }) =>
    page === picture.place.page && channel === picture.place.channel;
  const chosen = channels.findIndex((places) => places.some(isShown));
  showStepper("stack-channel", chosen, channels.length);
  showStepper("stack-page", channels[chosen]?.findIndex(isShown), channels[chosen]?.length ?? 0);
}

/** @param {Picture} picture */
export function chosenPlace(picture) {
  const places = channelsOf(picture)[input("stack-channel").valueAsNumber - 1];
  return places[Math.min(input("stack-page").valueAsNumber, places.length) - 1];
}

/**
 * An order in the form in which the screen needs it.
 * @template {import("./restore.js").Order} T
 * @param {Picture} picture
 * @param {T} order
 * @returns {T}
 */
export function forScreen({ needsPreview, place }, order) {
  if (!needsPreview) return order;
  const where = Object.entries(place).filter(([, index]) => index > 0).map(([name, index]) => [name, String(index)]);
  return { ...order, parameters: { ...order.parameters, preview: "true", ...Object.fromEntries(where) } };
}
