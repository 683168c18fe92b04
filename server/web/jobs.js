// The list of jobs, kept fresh while it is in view.

import { call, cancel, fileName, isActive, read } from "./api.js";
import { button, duration, element, make, on, save, sentence } from "./dom.js";
import { watchTraining } from "./training.js";

/** @typedef {import("./api.js").Job} Job */

const PAGE = 25;
const POLL_MILLISECONDS = 1000;

let wanted = PAGE;
/** @type {Map<string, ReturnType<typeof makeRow>>} Rows are changed in place, so that focus stays. */
const rows = new Map();

/** @param {Job} job */
async function downloadResult(job) {
  const blob = await (await call("GET", `v1/jobs/${job.id}/result`)).blob();
  save(blob, fileName(`${job.kind}-${job.id.slice(0, 8)}`, blob));
}

/** @param {Job} job */
function makeRow(job) {
  const subject = job.parameters.name ?? job.parameters.model;
  const title = make("b", "", sentence(job.kind) + (subject ? ` · ${subject}` : ""));
  const state = make("span", "state");
  const detail = make("span", "hint");
  const progress = make("progress", "");
  progress.setAttribute("aria-label", "Progress");
  const open = job.kind === "training"
    ? button("Watch", () => watchTraining(job))
    : button("Download", () => downloadResult(job));
  const stop = button("Cancel", () => cancel(job).then(refresh));
  const remove = button("Delete", () => call("DELETE", `v1/jobs/${job.id}`).then(refresh), "quiet");
  const item = make("li", "card",
    make("div", "", title, make("p", "hint", `${new Date(job.created_at).toLocaleString()} · ${job.id.slice(0, 8)}`)),
    make("div", "", state, " ", detail, progress),
    make("div", "row", open, stop, remove));

  /** @param {Job} now */
  function show(now) {
    state.textContent = sentence(now.state);
    state.dataset.state = now.state;
    detail.textContent = isActive(now)
      ? `${Math.floor(100 * now.progress)}%${now.eta_seconds ? `, about ${duration(now.eta_seconds)} left` : ""}`
      : now.error?.detail ?? "";
    progress.value = now.progress;
    progress.hidden = stop.hidden = !isActive(now);
    remove.hidden = isActive(now);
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
    /** @type {{jobs: Job[], next: string | null}} */
    const page = await read("v1/jobs", { limit: String(PAGE), ...(next ? { after: next } : {}) });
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
  while (!leaving.aborted) {
    if (!document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

on("more-jobs", "click", () => {
  wanted += PAGE;
  return refresh();
});
