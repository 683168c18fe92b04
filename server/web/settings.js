// The side panel's controls, as request parameters.

import { listModels } from "./api.js";
import { element, input, offer, on, select, sentence } from "./dom.js";

/** @type {Record<string, string>} */
const METHOD_LABELS = { map: "Most probable picture (MAP)", mmse: "Mean of many samples (MMSE)" };

/** @type {import("./api.js").Model[]} */
let models = [];
const chosenModel = { denoise: "quality", inpaint: "gsm-3x3" };
/** @type {keyof chosenModel} */
let mode = "denoise";

function showModel() {
  const model = models.find(({ name }) => name === select("model").value);
  const methods = model?.methods ?? [];
  const usual = model?.name.startsWith("gsm-") ? "mmse" : "map";
  element("model-note").textContent = sentence(model?.description ?? "");
  offer(select("method"), methods.map((method) => [method, METHOD_LABELS[method] ?? method]), usual);
  element("method-field").hidden = methods.length < 2;
}

function showSliders() {
  element("strength-value").textContent = `${input("strength").valueAsNumber.toFixed(2)}×`;
  element("chroma-value").textContent = `${input("chroma").valueAsNumber.toFixed(2)}×`;
}

/** @param {keyof chosenModel} wanted */
export async function offerModels(wanted) {
  mode = wanted;
  models = await listModels();
  const usable = models.filter(({ kind }) => mode === "denoise" || kind !== "cascade");
  const unchanged = select("model").value === chosenModel[mode] ? select("method").value : "";
  offer(select("model"), usable.map(({ name }) => [name, name]), chosenModel[mode]);
  showModel();
  if (unchanged) select("method").value = unchanged;
}

/** @param {string} name */
export function chooseModel(name) {
  chosenModel[mode] = select("model").value = name;
  showModel();
}

/** @param {string} name */
export function preferForDenoising(name) {
  chosenModel.denoise = name;
}

export const isSampling = () => select("method").value === "mmse";

/** Controls at their defaults are left out, so that the curl line stays short. */
export function chosenParameters() {
  /** @type {import("./api.js").Parameters} */
  const parameters = { model: select("model").value };
  if (!element("method-field").hidden) parameters.method = select("method").value;
  if (mode === "inpaint") return parameters;
  if (input("strength").value !== "1") parameters.strength = input("strength").value;
  if (input("chroma").value !== "1") parameters.chroma_strength = input("chroma").value;
  if (input("sigma").value) parameters.sigma = input("sigma").value;
  if (input("independent").checked) parameters.channels = "independent";
  return parameters;
}

/** @param {() => unknown} changed */
export function listenToSettings(changed) {
  on("model", "change", () => chooseModel(select("model").value));
  on("settings", "input", showSliders);
  on("settings", "change", changed);
  showSliders();
}
