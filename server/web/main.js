// Shows the section that the address names.

import { signIn } from "./api.js";
import { chooseDatasetFiles } from "./datasets.js";
import { element, on, onPress, reporting } from "./dom.js";
import { listenForFiles } from "./dropped.js";
import { showJobs } from "./jobs.js";
import { showModels } from "./models.js";
import { showReference } from "./reference.js";
import { hasMasks, openPictures, showStudio } from "./studio.js";
import { showTraining } from "./training.js";
import { hasKeptWork } from "./work.js";

/** @type {Map<string, (leaving: AbortSignal) => Promise<unknown>>} */
const SECTIONS = new Map(Object.entries({
  denoise: () => showStudio("denoise"),
  inpaint: () => showStudio("inpaint"),
  jobs: showJobs,
  train: showTraining,
  models: showModels,
  api: showReference,
}));

let visit = new AbortController();

function showSection() {
  const name = SECTIONS.has(location.hash.slice(1)) ? location.hash.slice(1) : "denoise";
  history.replaceState(null, "", `#${name}`);
  for (const link of document.querySelectorAll(".bar a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · mrfd`;
  }
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  visit.abort();
  visit = new AbortController();
  return SECTIONS.get(name)?.(visit.signal);
}

onPress(element("change-key"), async () => (await signIn("Enter the key to use from now on.")) && showSection());
on("problem-close", "click", () => (element("problem").hidden = true));
listenForFiles((files, target) =>
  (location.hash === "#train" ? chooseDatasetFiles(files, target) : openPictures(files)));
addEventListener("beforeunload", (event) => (hasMasks() || hasKeptWork()) && event.preventDefault());
addEventListener("hashchange", reporting(showSection));
reporting(showSection)();
