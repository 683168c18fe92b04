// Denoising and inpainting: keeps the stage and the side panel in step with the picture and the settings.

import { fileName } from "./api.js";
import { duration, element, find, input, on, save, select } from "./dom.js";
import { Filmstrip, drawThumbnail } from "./filmstrip.js";
import { Brush, maskFile } from "./mask.js";
import { measureNoise, showReport } from "./report.js";
import { orderAsCurl, original, restore, storedView } from "./restore.js";
import { samplePicture } from "./sample.js";
import { chooseModel, chosenParameters, isSampling, listenToSettings, offerModels } from "./settings.js";
import { Viewer } from "./viewer.js";

/**
 * @typedef {import("./restore.js").Order} Order
 * @typedef {import("./restore.js").Result} Result
 * @typedef {import("./filmstrip.js").Picture} Picture
 */

const WELCOME = {
  denoise: ["Keep the picture. Lose the noise.",
    "mrfd measures the noise in a photograph, scan or microscope image and removes it. There is nothing to tune."],
  inpaint: ["Mend scratches, dust and text.",
    "Paint over what doesn’t belong, and mrfd fills it in from the picture around it."],
};
/** @type {Record<string, string>} */
const VIEW_LABELS = { image: "After", residual: "What was removed", weights: "Edge map", uncertainty: "Uncertainty" };

const viewer = new Viewer();
const brush = new Brush(maskChanged);
const filmstrip = new Filmstrip(update);

/** @type {keyof WELCOME} */
let mode = "denoise";
/** @type {{picture: Picture, needsPreview: boolean} | null} */
let onStage = null;
/** @type {{order: Order, result: Result, output: string} | null} */
let shown = null;
/** The views computed for one picture and one choice of settings. */
let cache = { settings: "", views: /** @type {Map<string, Result>} */ (new Map()) };
let work = new AbortController();

/** @param {string} group */
const checked = (group) => /** @type {HTMLInputElement} */ (element(group).querySelector(":checked")).value;

/**
 * Runs one piece of work at a time: a new one ends the last.
 * @param {string} label
 * @param {(signal: AbortSignal) => Promise<void>} task
 */
async function busy(label, task) {
  work.abort();
  const mine = (work = new AbortController());
  element("busy-text").textContent = label;
  element("busy-progress").removeAttribute("value");
  element("busy").hidden = false;
  try {
    await task(mine.signal);
  } finally {
    if (work === mine) element("busy").hidden = true;
  }
}

/** @param {import("./api.js").Job} job */
function showProgress(job) {
  find("busy-progress", HTMLProgressElement).value = job.progress;
  if (job.eta_seconds) element("busy-text").textContent = `About ${duration(job.eta_seconds)} left`;
}

function clearResult() {
  shown = null;
  viewer.after?.close();
  viewer.after = null;
  viewer.redraw();
  element("result").hidden = true;
}

/**
 * @param {Picture} picture
 * @param {AbortSignal} signal
 */
async function putOnStage(picture, signal) {
  onStage = null;
  cache.views.clear();
  viewer.before?.close();
  viewer.before = null;
  clearResult();
  element("picture-name").textContent = picture.file.name;
  element("picture-size").textContent = "";
  const { bitmap, needsPreview } = await original(picture.file, signal);
  signal.throwIfAborted();
  onStage = { picture, needsPreview };
  viewer.before = bitmap;
  viewer.fit();
  drawThumbnail(picture, bitmap);
  element("picture-size").textContent = `${bitmap.width} × ${bitmap.height}`;
}

/**
 * @param {Order} order
 * @param {string} output
 * @param {AbortSignal} signal
 */
async function showResult(order, output, signal) {
  const parameters = onStage?.needsPreview ? { ...order.parameters, preview: "true" } : order.parameters;
  const result = cache.views.get(output)
    ?? (await storedView([...cache.views.values()], output, signal))
    ?? (await restore({ ...order, parameters }, signal, showProgress));
  const bitmap = await createImageBitmap(result.blob);
  signal.throwIfAborted();
  cache.views.set(output, result);
  viewer.after?.close();
  viewer.after = bitmap;
  viewer.redraw();
  shown = { order, result, output };
  element("after-tag").textContent = VIEW_LABELS[output];
  element("result").hidden = false;
  showReport(result, order.mask ? null : filmstrip.current?.noise ?? null);
  showCurl();
}

/**
 * @param {Picture} picture
 * @param {AbortSignal} signal
 */
async function denoise(picture, signal) {
  const output = checked("views");
  const parameters = chosenParameters();
  const settings = JSON.stringify(parameters);
  if (settings !== cache.settings) cache = { settings, views: new Map() };
  if (output === "uncertainty" && !isSampling()) {
    element("needs-sampling").hidden = false;
    return clearResult();
  }
  if (output !== "image") parameters.output = output;
  try {
    picture.noise ??= await measureNoise(picture.file, signal);
    await showResult({ file: picture.file, mask: null, parameters, slow: isSampling() }, output, signal);
  } catch (error) {
    // The last result was made with other settings than those that the panel now shows.
    if (work.signal === signal) clearResult();
    throw error;
  }
}

async function update() {
  const picture = filmstrip.current;
  if (location.hash !== `#${mode}`) return;
  element("welcome").hidden = Boolean(picture);
  element("studio").hidden = !picture;
  element("needs-sampling").hidden = true;
  if (!picture) return work.abort();
  await busy("Working", async (signal) => {
    if (onStage?.picture !== picture) await putOnStage(picture, signal);
    if (!select("model").value) await offerModels(mode);
    showTools();
    if (mode === "denoise") return denoise(picture, signal);
    if (viewer.before) brush.attach(picture.strokes, viewer.before);
    maskChanged();
  });
}

function showTools() {
  const inpainting = mode === "inpaint";
  viewer.overlay = inpainting ? brush.canvas : null;
  viewer.brush = inpainting && checked("tools") !== "move" ? brush : null;
  brush.erases = checked("tools") === "erase";
  brush.diameter = input("brush").valueAsNumber;
  element("brush-value").textContent = `${brush.diameter} px`;
  viewer.redraw();
}

function maskChanged() {
  work.abort();
  cache = { settings: "", views: new Map() };
  clearResult();
  for (const id of ["mend", "undo", "clear-mask", "save-mask"]) {
    find(id, HTMLButtonElement).disabled = !onStage?.picture.strokes.length;
  }
}

const currentMask = () => maskFile(onStage?.picture.strokes ?? [], brush.canvas);

async function inpaint() {
  if (!onStage) return;
  const { file } = onStage.picture;
  await busy("Filling in", async (signal) =>
    showResult({ file, mask: await currentMask(), parameters: chosenParameters(), slow: true }, "image", signal));
}

/** @param {NonNullable<typeof shown>} what */
function asDownload({ order, output }) {
  const format = Object.fromEntries(new URLSearchParams(select("format").value));
  const [, stem, extension] = /^(.*?)(\.[^.]*)?$/s.exec(order.file.name) ?? [];
  const suffix = output !== "image" ? output : order.mask ? "mended" : "denoised";
  return {
    order: { ...order, parameters: { ...order.parameters, ...format } },
    stem: `${stem}-${suffix}`,
    extension: format.format ? `.${format.format}` : extension ?? "",
  };
}

function showCurl() {
  if (!shown) return;
  const { order, stem, extension } = asDownload(shown);
  element("result-curl").replaceChildren(orderAsCurl(order, stem + extension));
}

async function download() {
  if (!shown) return;
  const { order, stem } = asDownload(shown);
  const onScreen = select("format").value || onStage?.needsPreview ? null : shown.result;
  await busy("Preparing the file", async (signal) => {
    const { blob } = onScreen ?? (await restore(order, signal, showProgress));
    save(blob, fileName(stem, blob));
  });
}

/** @param {keyof WELCOME} wanted */
export async function showStudio(wanted) {
  if (mode !== wanted) clearResult();
  mode = wanted;
  [element("welcome-title").textContent, element("welcome-text").textContent] = WELCOME[mode];
  for (const part of element("studio").querySelectorAll("[data-mode]")) {
    part.toggleAttribute("hidden", part.getAttribute("data-mode") !== mode);
  }
  element(filmstrip.current ? "studio" : "welcome").hidden = false;
  await offerModels(mode);
  if (mode === "denoise" || !shown) await update();
}

listenToSettings(update);
on("views", "change", update);
on("tools", "change", showTools);
on("brush", "input", showTools);
on("undo", "click", () => brush.undo(1));
on("clear-mask", "click", () => brush.undo(Infinity));
on("save-mask", "click", async () => save(await currentMask(), "mask.png"));
on("mend", "click", inpaint);
on("format", "change", showCurl);
on("download", "click", download);
on("busy-cancel", "click", () => work.abort());
on("use-sampling", "click", () => {
  chooseModel("gsm-3x3");
  return update();
});
on("try-sample", "click", async () => {
  const { file, strokes } = await samplePicture(mode === "inpaint");
  await filmstrip.open([file], strokes);
});
