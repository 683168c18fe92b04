// The list of jobs, kept fresh while it is in view.

import { call } from "./api.js";
import { button, confirmed, element, make, on, save } from "./dom.js";
import { fileName } from "./downloads.js";
import { cancel, isActive, keepReading, pause, persistently, standing } from "./follow.js";
import { watchTraining } from "./training.js";
import { VIEWS, suffixOf } from "./views.js";
import { dateAndTime, sentence, stemOf } from "./words.js";
import { Task } from "./work.js";

/** @typedef {import("./follow.js").Job} Job */

const PAGE = 25;
const POLL_SECONDS = 1;

let wanted = PAGE;
let visit = new AbortController().signal;
/** @type {Map<string, ReturnType<typeof makeRow>>} Rows are changed in place, so that focus stays. */
const rows = new Map();

/** @param {Job} job */
function titleOf({ kind, file_name, parameters }) {
  const subject = file_name ?? parameters.name ?? parameters.model;
  return sentence(kind) + (subject ? ` · ${subject}` : "");
}

/**
 * What sets a job apart from others on the same subject.
 * @param {Job} job
 */
function particularsOf({ parameters }) {
  const { model, from, dataset, strength = 1, sigma, output = "image", format, page, preview } = parameters;
  return [
    model && `with ${model}`,
    from && `from ${from}`,
    dataset && `on ${dataset}`,
    strength !== 1 && `strength ${strength}`,
    typeof sigma === "number" && `noise level ${sigma}`,
    output !== "image" && (VIEWS[String(output)]?.tag.toLowerCase() ?? output),
    typeof page === "number" && `page ${page + 1}`,
    preview ? "for the screen" : format && `as ${String(format).toUpperCase()}`,
  ].filter(Boolean).join(", ");
}

/** @param {Job} job */
async function downloadResult(job) {
  const view = String(job.parameters.output ?? "image");
  const suffix = suffixOf(job.kind, view);
  const stem = job.file_name ? `${stemOf(job.file_name)}-${suffix}` : `${job.kind}-${job.id.slice(0, 8)}`;
  const fetching = new Task("", (signal) => persistently(() => call("GET", `v1/jobs/${job.id}/result`, { signal })));
  fetching.keep(`Saving ${stem}`);
  const { blob } = await fetching.done;
  save(blob, fileName(stem, blob));
}

/** @param {Job} job */
async function stop(job) {
  if (!(await confirmed(`Stop “${titleOf(job)}”? What it has done so far is lost.`, "Stop it"))) return;
  await cancel(job);
  await refresh();
}

/** @param {Job} job */
async function remove(job) {
  const loss = job.kind === "training" ? "A model that it made stays." : "Its result goes with it.";
  if (!(await confirmed(`Delete the job “${titleOf(job)}”? ${loss}`, "Delete it"))) return;
  await call("DELETE", `v1/jobs/${job.id}`);
  await refresh();
}

/** @param {Job} job */
function makeRow(job) {
  const state = make("span", "state");
  const detail = make("span", "hint");
  const progress = Object.assign(make("progress", ""), { ariaLabel: "Progress" });
  const open = job.kind === "training"
    ? button("Watch", () => watchTraining(job))
    : button("Download", () => downloadResult(job));
  const stopper = button("Cancel", () => stop(job));
  const remover = button("Delete", () => remove(job), "quiet");
  const item = make("li", "card",
    make("div", "", make("b", "", titleOf(job)), make("p", "hint", sentence(particularsOf(job))),
      make("p", "hint", `${dateAndTime(job.created_at)} · ${job.id.slice(0, 8)}`)),
    make("div", "live", state, " ", detail, progress),
    make("div", "row", open, stopper, remover));

  /** @param {Job} now */
  function show(now) {
    state.textContent = sentence(now.state);
    state.dataset.state = now.state;
    detail.textContent = standing(now);
    progress.value = now.progress;
    progress.hidden = stopper.hidden = !isActive(now);
    remover.hidden = isActive(now);
    open.hidden = now.kind !== "training" && now.state !== "succeeded";
  }
  return { item, show };
}

async function listJobs() {
  /** @type {Job[]} */
  const jobs = [];
  /** @type {string | null} */
  let next = null;
  do {
    const parameters = { limit: String(PAGE), ...(next && { after: next }) };
    /** @type {{jobs: Job[], next: string | null}} */
    const page = await keepReading("v1/jobs", { parameters, signal: visit });
    jobs.push(...page.jobs);
    next = page.next;
  } while (next && jobs.length < wanted);
  return { jobs, more: Boolean(next) };
}

async function refresh() {
  const { jobs, more } = await listJobs();
  const list = element("job-list");
  for (const [id, row] of rows) {
    if (jobs.some((job) => job.id === id)) continue;
    row.item.remove();
    rows.delete(id);
  }
  jobs.forEach((job, index) => {
    const row = rows.get(job.id) ?? makeRow(job);
    rows.set(job.id, row);
    row.show(job);
    if (list.children[index] !== row.item) list.insertBefore(row.item, list.children[index] ?? null);
  });
  element("no-jobs").hidden = jobs.length > 0;
  element("more-jobs").hidden = !more;
}

/** @param {AbortSignal} leaving */
export async function showJobs(leaving) {
  for (visit = leaving; !leaving.aborted; await pause(POLL_SECONDS)) {
    if (!document.hidden) await refresh();
  }
}

on("more-jobs", "click", () => {
  wanted += PAGE;
  return refresh();
});
