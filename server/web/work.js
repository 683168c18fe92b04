// All pending work. Each task shows itself with a Cancel button, whichever section is in view.

import { button, element, make } from "./dom.js";
import { standing } from "./follow.js";

/** @type {Set<{isKept: boolean}>} */
const pending = new Set();

/** Whether leaving the page would lose something that the user has asked for. */
export const hasKeptWork = () => [...pending].some((task) => task.isKept);

/** @template T */
export class Task {
  /** A kept task ends early only when the user cancels it. */
  isKept = false;
  #controller = new AbortController();
  #label = make("span", "label");
  #standing = make("span", "hint");
  #progress = Object.assign(make("progress", ""), { ariaLabel: "Progress" });
  #row = make("li", "notice", this.#progress, this.#label, this.#standing,
    button("Cancel", () => this.#cancel(), "quiet"));

  /**
   * @param {string} label
   * @param {(signal: AbortSignal, watch: (job: import("./follow.js").Job) => void) => Promise<T>} action
   */
  constructor(label, action) {
    this.#label.textContent = label;
    pending.add(this);
    element("work").append(this.#row);
    const { signal } = this.#controller;
    /** @type {Promise<T>} It rejects as soon as the task is cancelled, however long the action takes to stop. */
    this.done = new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      action(signal, (job) => this.#show(job)).then(resolve, reject);
    }).finally(() => {
      pending.delete(this);
      this.#row.remove();
    });
  }

  get isCancelled() {
    return this.#controller.signal.aborted;
  }

  /** @param {string} label */
  keep(label) {
    this.isKept = true;
    this.#label.textContent = label;
  }

  /** For work that was only for the screen, which has moved on. */
  drop() {
    if (!this.isKept) this.#cancel();
  }

  #cancel() {
    if (pending.has(this)) this.#controller.abort();
  }

  /** @param {import("./follow.js").Job} job */
  #show(job) {
    this.#progress.value = job.progress;
    this.#standing.textContent = standing(job);
  }
}
