// Denoising and inpainting. A control changes the current picture, and update() then shows that picture as it is.

import { element, isCancellation, on, onPress, reporting } from "./dom.js";
import { download, downloadAll, showDownloads } from "./downloads.js";
import { Filmstrip } from "./filmstrip.js";
import { Mending } from "./mending.js";
import { samplePicture } from "./sample.js";
import {
  changedSettings, hasModels, initialSettings, loadModels, showSettings, useForNewPictures,
} from "./settings.js";
import { chosenPlace, showStack } from "./stack.js";
import { clearResult, setStage, showDenoised, showMended, showOriginal } from "./stage.js";

/**
 * @typedef {import("./picture.js").Picture} Picture
 * @typedef {import("./settings.js").Mode} Mode
 */

const WELCOME = {
  denoise: ["Keep the picture. Lose the noise.",
    "mrfd measures the noise in a photograph, scan or microscope image and removes it. There is nothing to tune."],
  inpaint: ["Mend scratches, dust and text.",
    "Paint over what doesn’t belong, and mrfd fills it in from the picture around it."],
};

const filmstrip = new Filmstrip(showPicture);
const mending = new Mending(update);
const viewChoices = [...element("views").querySelectorAll("input")];

/** @type {Mode} */
let mode = "denoise";
let latest = new AbortController();
/** While a slider moves, one update runs at a time, and then the next takes up the newest value. */
const sliding = { isUpdating: false, hasMoved: false };

async function update(isSliding = false) {
  const picture = filmstrip.current;
  if (!picture || location.hash !== `#${mode}`) return;
  latest.abort();
  const { signal: outdated } = (latest = new AbortController());
  sliding.hasMoved = false;
  element("stopped").hidden = true;
  showDownloads(picture, filmstrip.pictures, mode);
  try {
    if (!hasModels()) {
      await loadModels();
      return await showPicture();
    }
    await showOriginal(picture, outdated);
    mending.show(mode === "inpaint" ? picture : null);
    await (mode === "denoise" ? showDenoised(picture, outdated, isSliding) : showMended(picture, outdated));
  } catch (error) {
    if (outdated.aborted) return;
    clearResult(); // it was made with other settings than those that the panel now shows
    element("stopped").hidden = false;
    element("stopped-text").textContent = isCancellation(error) ? "Cancelled." : "That didn’t work.";
    throw error;
  }
}

async function slide() {
  sliding.hasMoved = true;
  if (sliding.isUpdating) return;
  sliding.isUpdating = true;
  try {
    while (sliding.hasMoved && location.hash === `#${mode}` && filmstrip.current) await update(true);
  } finally {
    sliding.isUpdating = false;
  }
}

/** Sets the controls to the current picture's own values. */
async function showPicture() {
  const picture = filmstrip.current;
  if (location.hash !== `#${mode}`) return;
  element("welcome").hidden = Boolean(picture);
  element("studio").hidden = !picture;
  latest.abort();
  setStage(picture, mode);
  mending.show(null);
  if (!picture) return;
  showSettings(picture.settings[mode], mode);
  for (const choice of viewChoices) choice.checked = choice.value === picture.view;
  element("share-settings").hidden = filmstrip.pictures.length < 2;
  await update();
}

/** @param {Mode} wanted */
export async function showStudio(wanted) {
  mode = wanted;
  [element("welcome-title").textContent, element("welcome-text").textContent] = WELCOME[mode];
  for (const part of element("studio").querySelectorAll("[data-mode]")) {
    part.toggleAttribute("hidden", part.getAttribute("data-mode") !== mode);
  }
  element(filmstrip.current ? "studio" : "welcome").hidden = false;
  await loadModels();
  await showPicture();
}

/** @param {File[]} files */
export function openPictures(files) {
  if (location.hash !== "#inpaint") location.hash = "#denoise";
  return filmstrip.open(files);
}

/**
 * For the current picture and those that are opened next.
 * @param {string} model
 */
export function denoiseWith(model) {
  useForNewPictures(model);
  if (filmstrip.current) filmstrip.current.settings.denoise = { model };
  location.hash = "#denoise";
}

export const hasMasks = () => filmstrip.pictures.some(({ mask }) => mask.strokes.length);

/**
 * Takes a group's controls into the current picture: a slider's as it moves, and any other's once it is set.
 * A slider that is let go where it began has no change event.
 * @param {string} id
 * @param {(picture: Picture, control: EventTarget | null) => void} take
 */
function listenTo(id, take) {
  for (const type of ["input", "change", "pointerup"]) {
    element(id).addEventListener(type, ({ target }) => {
      const isSlider = target instanceof HTMLInputElement && target.type === "range";
      if (!filmstrip.current || (type !== "change" && !isSlider)) return;
      take(filmstrip.current, target);
      reporting(type === "input" ? slide : update)();
    });
  }
}

/**
 * @param {string} id of a button
 * @param {(picture: Picture) => unknown} action
 */
const onPressWithPicture = (id, action) => onPress(element(id), () => filmstrip.current && action(filmstrip.current));

listenTo("settings", (picture, control) => {
  picture.settings[mode] = changedSettings(picture.settings[mode], mode, control);
});
listenTo("views", (picture) => (picture.view = viewChoices.find(({ checked }) => checked)?.value ?? "image"));
listenTo("stack", (picture) => {
  picture.place = chosenPlace(picture);
  showStack(picture);
});
on("format", "change", () => filmstrip.current && showDownloads(filmstrip.current, filmstrip.pictures, mode));
onPressWithPicture("download", (picture) => download(picture, mode));
onPressWithPicture("download-all", () => downloadAll(filmstrip.pictures, mode));
onPressWithPicture("retry", () => update());
onPressWithPicture("reset-settings", (picture) => {
  useForNewPictures();
  picture.settings[mode] = initialSettings()[mode];
  return showPicture();
});
onPressWithPicture("share-settings", (picture) => {
  for (const other of filmstrip.pictures) other.settings[mode] = picture.settings[mode];
  element("share-settings").textContent = "Applied to all";
  element("share-settings").onblur = () => (element("share-settings").textContent = "Apply to all");
});
onPress(element("try-sample"), async () => {
  const { file, strokes } = await samplePicture(mode === "inpaint");
  await filmstrip.open([file], strokes);
});
