// The models, with their filters, potentials and prior samples.

import { call, read } from "./api.js";
import { readCatalogue, traitsOf } from "./catalogue.js";
import { curlBox } from "./curl.js";
import { button, canvasOf, confirmed, element, make, save, terms } from "./dom.js";
import { denoiseWith } from "./studio.js";
import { scopeOf, scores, verdictOn } from "./verdict.js";
import { dateAndTime, sentence } from "./words.js";

/** @typedef {import("./catalogue.js").Model} Model */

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
 * @param {string} className of the canvas
 * @param {(Node | string)[]} caption
 */
function plate(path, className, ...caption) {
  const heading = make("figcaption", "heading", ...caption);
  const figure = make("figure", "plate", heading);

  /** @param {import("./api.js").Parameters} parameters */
  async function load(parameters = {}) {
    const canvas = await canvasOf((await call("GET", path, { parameters, signal: loading.signal })).blob);
    Object.assign(canvas, { className, role: "img", ariaLabel: String(caption[0]) });
    while (heading.nextSibling) heading.nextSibling.remove();
    figure.append(canvas, curlBox(["-o", `${path.split("/").at(-1)}.png`], path, parameters));
  }
  return { figure, load };
}

/** @param {string} name */
async function remove(name) {
  if (!(await confirmed(`Delete the model “${name}”, for everyone who uses this server?`, "Delete it"))) return;
  await call("DELETE", `v1/models/${name}`);
  await showModels();
}

/** @param {Model} model */
function titleRow({ name, can_change }) {
  return make("div", "heading", make("h3", "", name), make("div", "row",
    can_change ? button("Delete", () => remove(name), "quiet") : "",
    button("JSON", async () => save((await call("GET", `v1/models/${name}`)).blob, `${name}.json`)),
    button("Denoise with it", () => denoiseWith(name), "primary")));
}

/** @param {Model} model */
function summary(model) {
  const { purpose, rating } = traitsOf(model);
  return make("div", "group", make("p", "", purpose), make("dl", "glossary", ...terms({
    Rating: rating,
    Kind: KIND_LABELS[model.kind] ?? model.kind,
    Details: rating && sentence(model.description),
    Made: model.created_at && dateAndTime(model.created_at),
  })));
}

/**
 * How a model that a user has trained did in its training.
 * @param {Model} model
 * @param {HTMLElement} place
 */
async function showRecord({ name, created_at }, place) {
  if (!created_at) return;
  const { recipe, metrics } = (await read(`v1/models/${name}`, { signal: loading.signal })).training ?? {};
  if (!recipe || typeof metrics?.psnr !== "number") return;
  const verdict = verdictOn(metrics, recipe);
  const words = make("p", "verdict", verdict.text);
  words.dataset.outcome = verdict.outcome;
  place.querySelector("dl")?.append(...terms({ Dataset: recipe.dataset }));
  place.append(words, make("p", "hint", scopeOf(metrics, recipe)), make("dl", "figures", ...scores(metrics, recipe)));
}

/** @param {Model} model */
async function showModel(model) {
  chosenName = model.name;
  loading.abort();
  loading = new AbortController();
  for (const choice of element("model-list").children) {
    choice.ariaPressed = String(choice.firstElementChild?.textContent === model.name);
  }
  const path = `v1/models/${model.name}`;
  const hasPrior = model.kind !== "cascade";
  const about = summary(model);
  const filters = plate(`${path}/picture`, "", hasPrior ? "Filters and potentials" : "The first stage’s filters");
  let seed = 0;
  const draw = () => sample.load({ width: SAMPLE_SIDE, height: SAMPLE_SIDE, seed: String(++seed) });
  /** @type {ReturnType<typeof plate>} */
  const sample = plate(`${path}/sample`, "pixels", "A sample from the prior", button("Draw another", draw));
  element("model-detail").replaceChildren(titleRow(model), about, filters.figure, hasPrior ? sample.figure : "");
  await Promise.all([showRecord(model, about), filters.load(), hasPrior && draw()]);
}

/** @param {AbortSignal} [leaving] */
export async function showModels(leaving) {
  const { models } = await readCatalogue(leaving);
  element("model-list").replaceChildren(...models.map((model) => {
    const choice = button("", () => showModel(model));
    const note = traitsOf(model).rating || (model.created_at ? dateAndTime(model.created_at) : KIND_LABELS[model.kind]);
    choice.append(make("b", "", model.name), make("span", "hint", note ?? ""));
    return choice;
  }));
  await showModel(models.find(({ name }) => name === chosenName) ?? models[0]);
}
