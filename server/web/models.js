// The models, with their filters, potentials and prior samples.

import { call, listModels } from "./api.js";
import { curlBox } from "./curl.js";
import { blankCanvas, button, drawing, element, make, save, sentence } from "./dom.js";
import { preferForDenoising } from "./settings.js";

/** @typedef {import("./api.js").Model} Model */

const SAMPLE_SIDE = "64";
/** @type {Record<string, string>} */
const KIND_LABELS = {
  cascade: "Cascade of learned steps",
  rd: "Robust derivatives",
  foe: "Field of Experts",
  gsm: "Gaussian scale mixtures",
};

let chosenName = "";
let loading = new AbortController();

/**
 * A captioned picture that `load` fills from the API.
 * @param {string} path
 * @param {(Node | string)[]} caption
 */
function plate(path, ...caption) {
  const canvas = blankCanvas(0, 0);
  const curl = make("div", "");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", String(caption[0]));

  /** @param {import("./api.js").Parameters} parameters */
  async function load(parameters = {}) {
    const reply = await call("GET", path, { parameters, signal: loading.signal });
    const bitmap = await createImageBitmap(await reply.blob());
    drawing(Object.assign(canvas, { width: bitmap.width, height: bitmap.height })).drawImage(bitmap, 0, 0);
    curl.replaceChildren(curlBox(["-o", `${path.split("/").at(-1)}.png`], path, parameters));
  }
  return { figure: make("figure", "plate", make("figcaption", "heading", ...caption), canvas, curl), canvas, load };
}

/** @param {Model} model */
function heading({ name }) {
  const use = button("Denoise with it", () => {
    preferForDenoising(name);
    location.hash = "#denoise";
  }, "primary");
  const download = button("JSON", async () =>
    save(await (await call("GET", `v1/models/${name}`)).blob(), `${name}.json`));
  return make("div", "heading", make("h3", "", name), make("div", "row", download, use));
}

/** @param {Model} model */
async function showModel(model) {
  chosenName = model.name;
  loading.abort();
  loading = new AbortController();
  for (const choice of element("model-list").children) {
    choice.setAttribute("aria-pressed", String(choice.firstElementChild?.textContent === model.name));
  }
  const path = `v1/models/${model.name}`;
  const hasPrior = model.kind !== "cascade";
  const filters = plate(`${path}/picture`, hasPrior ? "Filters and potentials" : "The first stage’s filters");
  element("model-detail").replaceChildren(
    heading(model), make("p", "hint", sentence(model.description ?? "")), filters.figure);
  if (!hasPrior) return filters.load();

  let seed = 0;
  const draw = () => sample.load({ width: SAMPLE_SIDE, height: SAMPLE_SIDE, seed: String(++seed) });
  /** @type {ReturnType<typeof plate>} */
  const sample = plate(`${path}/sample`, "A sample from the prior", button("Draw another", draw));
  sample.canvas.className = "pixels";
  element("model-detail").append(sample.figure);
  await Promise.all([filters.load(), draw()]);
}

export async function showModels() {
  const models = await listModels();
  element("model-list").replaceChildren(...models.map((model) => {
    const choice = button("", () => showModel(model));
    choice.append(make("b", "", model.name), make("span", "hint", KIND_LABELS[model.kind] ?? model.kind));
    return choice;
  }));
  await showModel(models.find(({ name }) => name === chosenName) ?? models[0]);
}
