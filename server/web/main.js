// Shows the section that the address names.

import { askForKey, hasKey } from "./api.js";
import { element, on, reporting, sentence } from "./dom.js";
import { showJobs } from "./jobs.js";
import { showModels } from "./models.js";
import { showStudio } from "./studio.js";
import { showTraining } from "./training.js";

/** @type {Map<string, (leaving: AbortSignal) => Promise<unknown>>} */
const SECTIONS = new Map(Object.entries({
  denoise: () => showStudio("denoise"),
  inpaint: () => showStudio("inpaint"),
  jobs: showJobs,
  train: showTraining,
  models: showModels,
}));

let visit = new AbortController();

function showSection() {
  const name = SECTIONS.has(location.hash.slice(1)) ? location.hash.slice(1) : "denoise";
  history.replaceState(null, "", `#${name}`);
  document.title = `${sentence(name)} · mrfd`;
  for (const link of document.querySelectorAll("nav a")) {
    if (link.getAttribute("href") === `#${name}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  visit.abort();
  visit = new AbortController();
  return SECTIONS.get(name)?.(visit.signal);
}

element("change-key").hidden = !hasKey();
on("change-key", "click", async () => (await askForKey("Enter the key to use from now on.")) && location.reload());
on("problem-close", "click", () => (element("problem").hidden = true));
addEventListener("hashchange", reporting(showSection));
reporting(showSection)();
