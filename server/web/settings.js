// The side panel's controls. They show one picture's settings, which are request parameters.

import { isBaseline, readCatalogue, traitsOf } from "./catalogue.js";
import { element, find, input, offer, select } from "./dom.js";

/**
 * @typedef {import("./api.js").Parameters} Parameters
 * @typedef {"denoise" | "inpaint"} Mode
 */

/** @type {Record<string, string>} */
const METHOD_LABELS = { map: "Most probable picture (MAP)", mmse: "Mean of many samples (MMSE)" };
const USUAL_MODELS = { denoise: "quality", inpaint: "gsm-3x3" };
/** The inputs that only denoising has. Each bears its parameter's name. */
const INPUTS = [...element("settings").querySelectorAll("input")];

/** @type {import("./catalogue.js").Model[]} */
let models = [];
let modelForNewPictures = USUAL_MODELS.denoise;

/** @returns {Record<Mode, Parameters>} */
export const initialSettings = () =>
  ({ denoise: { model: modelForNewPictures }, inpaint: { model: USUAL_MODELS.inpaint } });

/** @param {string} name */
export function useForNewPictures(name = USUAL_MODELS.denoise) {
  modelForNewPictures = name;
}

export async function loadModels() {
  ({ models } = await readCatalogue());
}

export const hasModels = () => models.length > 0;

/**
 * Settings with a model that the server still has, and with the method if that model has several.
 * @param {Parameters} settings
 * @param {Mode} mode
 * @returns {Parameters}
 */
export function completed({ model: name, method, ...others }, mode) {
  const model = models.find((one) => one.name === name) ?? models.find((one) => one.name === USUAL_MODELS[mode]);
  if (!model || model.methods.length < 2) return { model: model?.name ?? name, ...others };
  const usual = model.kind === "gsm" && !isBaseline(model) ? "mmse" : "map";
  return { model: model.name, method: method ?? usual, ...others };
}

/** Inputs at their defaults are left out, so that the curl line stays short. */
function changedInputs() {
  return INPUTS.filter((one) => (one.type === "checkbox" ? one.checked : one.value !== one.defaultValue));
}

function showValues() {
  for (const id of ["strength", "chroma"]) {
    element(`${id}-value`).textContent = `${input(id).valueAsNumber.toFixed(2)}×`;
  }
  const hidden = changedInputs().filter((one) => element("more").contains(one)).length;
  element("more-changed").textContent = hidden ? ` · ${hidden} changed` : "";
}

/**
 * @param {Parameters} settings
 * @param {Mode} mode
 */
export function showSettings(settings, mode) {
  const { model: name, method } = completed(settings, mode);
  const usable = models.filter(({ kind }) => mode === "denoise" || kind !== "cascade");
  const model = usable.find((one) => one.name === name);
  const traits = model && traitsOf(model);
  offer(select("model"), usable.map((one) => [one.name, one.name]), name);
  element("model-note").textContent = traits?.purpose ?? "";
  element("model-rating").textContent = (mode === "denoise" ? traits?.rating : traits?.speed) ?? "";
  offer(select("method"), (model?.methods ?? []).map((one) => [one, METHOD_LABELS[one] ?? one]), method);
  element("method-field").hidden = !method;
  for (const one of INPUTS) {
    if (one.type === "checkbox") one.checked = one.name in settings;
    else one.value = settings[one.name] ?? one.defaultValue;
  }
  showValues();
  if (element("more-changed").textContent) find("more", HTMLDetailsElement).open = true;
}

/**
 * The settings after the user has changed a control.
 * @param {Parameters} settings
 * @param {Mode} mode
 * @param {EventTarget | null} control
 */
export function changedSettings(settings, mode, control) {
  const inputs = mode === "denoise" ? Object.fromEntries(changedInputs().map(({ name, value }) => [name, value])) : {};
  const model = select("model").value;
  showValues();
  if (control !== select("model")) {
    return { model, ...(completed(settings, mode).method && { method: select("method").value }), ...inputs };
  }
  if (mode === "denoise") useForNewPictures();
  showSettings({ model, ...inputs }, mode);
  return { model, ...inputs };
}
