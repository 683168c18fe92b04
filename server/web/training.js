// Starting a training, watching it learn, and judging the result.

import { Refusal } from "./api.js";
import { isBaseline, readCatalogue } from "./catalogue.js";
import { drawCurve } from "./chart.js";
import { curlBox } from "./curl.js";
import { showDatasets } from "./datasets.js";
import { confirmed, element, find, input, offer, on, onPress, select } from "./dom.js";
import { cancel, follow, isActive, keepReading, standing, submit } from "./follow.js";
import { denoiseWith } from "./studio.js";
import { trialFigures } from "./trial.js";
import { scopeOf, scores, verdictOn } from "./verdict.js";
import { sentence } from "./words.js";

/**
 * @typedef {import("./follow.js").Job} Job
 * @typedef {import("./verdict.js").Metrics} Metrics
 * @typedef {import("./verdict.js").Recipe} Recipe
 */

const KINDS = { cascade: "a cascade", rd: "robust derivatives", foe: "a Field of Experts", gsm: "a sampling model" };

/** @type {Job | null} */
let watched = null;
/** @type {string | null} The job that the user chose in the list of jobs. */
let chosenId = null;
let watching = new AbortController();
let isStarting = false;

/**
 * A choice is the part of the recipe that it stands for. The baselines are formulas, with nothing to train further.
 * @param {AbortSignal} [signal]
 */
async function offerStarts(signal) {
  const { models, can_train } = await readCatalogue(signal);
  const starts = [
    ...models.filter((model) => !isBaseline(model))
      .map(({ name, kind }) => ({ label: name, recipe: { kind, from: name } })),
    ...Object.entries(KINDS).map(([kind, noun]) => ({ label: `Nothing: ${noun}`, recipe: { kind } })),
  ];
  const chosen = select("training-from").value || JSON.stringify({ kind: "cascade", from: "fast" });
  offer(select("training-from"), starts.map(({ label, recipe }) => [JSON.stringify(recipe), label]), chosen);
  element("may-not-train").hidden = can_train;
  element("training-fields").hidden = !can_train;
  return models;
}

/** @param {Job | null} job */
function showJob(job) {
  const metrics = /** @type {Metrics} */ (job?.metrics ?? {});
  const recipe = /** @type {Recipe} */ (job?.parameters ?? {});
  const verdict = job?.state === "succeeded" ? verdictOn(metrics, recipe) : null;
  const progress = find("training-progress", HTMLProgressElement);
  const state = job ? [sentence(job.state), standing(job)].filter(Boolean).join(": ") : "The loss curve appears here.";
  watched = job;
  element("training-title").textContent = job ? `Training ${recipe.name}` : "3 · Watch it learn";
  element("training-status").textContent = verdict?.text ?? state;
  element("training-status").dataset.outcome = verdict?.outcome ?? "";
  element("training-scope").textContent = verdict && scopeOf(metrics, recipe);
  progress.value = job?.progress ?? 0;
  progress.hidden = element("training-cancel").hidden = !job || !isActive(job);
  element("training-use").hidden = true;
  element("training-use").classList.toggle("primary", verdict?.outcome === "better");
  element("training-figures").replaceChildren(...scores(metrics, recipe));
  element("training-trial").replaceChildren();
  drawCurve(find("loss-chart", SVGSVGElement), metrics.loss_curve ?? []);
}

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
async function showOutcome({ parameters, metrics }, signal) {
  if (!(await offerStarts(signal)).some(({ name }) => name === parameters.name)) return;
  element("training-use").hidden = false;
  const figures = await trialFigures(parameters, metrics, signal).catch((error) => {
    if (error instanceof Refusal) return [`No pictures to compare: ${error.message}.`];
    throw error;
  });
  signal.throwIfAborted();
  element("training-trial").replaceChildren(...figures);
}

/** @param {Job | undefined} job */
async function watch(job) {
  watching.abort();
  const { signal } = (watching = new AbortController());
  element("training-curl").replaceChildren(job ? curlBox(["-d", JSON.stringify(job.parameters)], "v1/trainings") : "");
  if (!job) return showJob(null);
  const ended = await follow(job, showJob, signal).catch((error) => {
    if (!signal.aborted) showJob(null); // it was deleted, or belongs to another key
    throw error;
  });
  if (ended.state === "succeeded") await showOutcome(ended, signal);
}

/** @param {Job} job */
export function watchTraining(job) {
  chosenId = job.id;
  location.hash = "#train";
}

/** Gives nothing if the user would rather keep the model that has the name. */
async function submitTraining() {
  const name = input("training-name").value;
  const dataset = select("training-dataset").value;
  const start = JSON.parse(select("training-from").value);
  const namesake = (await offerStarts()).find((model) => model.name === name);
  if (namesake && !namesake.can_change) throw new Error(`“${name}” names a model that you can’t replace.`);
  const question = `There is a model called “${name}”. Replace it when this training ends?`;
  if (namesake && !(await confirmed(question, "Replace it"))) return;
  const recipe = {
    name,
    dataset,
    ...start,
    max_seconds: input("training-seconds").valueAsNumber,
    description: input("training-description").value.trim() || `Trained from ${start.from ?? "nothing"}.`,
    ...(namesake && { replace: true }),
  };
  return submit("v1/trainings", {}, new Blob([JSON.stringify(recipe)], { type: "application/json" }));
}

async function startTraining() {
  if (isStarting) return;
  isStarting = true;
  const job = await submitTraining().finally(() => (isStarting = false));
  if (!job) return;
  chosenId = job.id;
  element("training-title").scrollIntoView({ block: "nearest" });
  await watch(job);
}

/**
 * Shows the training that the user chose, or else one that runs, or else the last.
 * @param {AbortSignal} leaving
 */
export async function showTraining(leaving) {
  leaving.addEventListener("abort", () => watching.abort());
  /** @type {[{jobs: Job[]}, unknown, unknown]} */
  const [{ jobs }] = await Promise.all([
    keepReading("v1/jobs", { parameters: { kind: "training" }, signal: leaving }),
    showDatasets(leaving),
    offerStarts(leaving),
  ]);
  await watch(jobs.find(({ id }) => id === chosenId) ?? jobs.find(isActive) ?? jobs[0]);
}

showJob(null);
on("training-form", "submit", startTraining);
onPress(element("training-use"), () => denoiseWith(String(watched?.parameters.name)));
onPress(element("training-cancel"), async () => {
  const job = watched;
  const question = `Stop training “${job?.parameters.name}”? It leaves no model.`;
  if (job && (await confirmed(question, "Stop it"))) await cancel(job);
});
