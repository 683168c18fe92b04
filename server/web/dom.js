// Building and finding elements. Text always goes in as text nodes, never as markup.

import { messageOf, sentence } from "./words.js";

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`The page has no ${type.name} called ${id}.`);
  return found;
}

/** @param {string} id */
export const element = (id) => find(id, HTMLElement);
/** @param {string} id */
export const input = (id) => find(id, HTMLInputElement);
/** @param {string} id */
export const select = (id) => find(id, HTMLSelectElement);

/**
 * @param {string} id of a button
 * @param {unknown} isEnabled
 */
export function enable(id, isEnabled) {
  find(id, HTMLButtonElement).disabled = !isEnabled;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const made = make("button", className, label);
  onPress(made, action);
  return made;
}

/**
 * The second half of a double click does nothing, since by then something else may lie under the pointer.
 * @param {HTMLElement} target
 * @param {() => unknown} action
 */
export function onPress(target, action) {
  target.addEventListener("click", (event) => event.detail > 1 || reporting(action)());
}

/**
 * @param {string} id
 * @param {string} type
 * @param {() => unknown} action
 */
export function on(id, type, action) {
  element(id).addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    reporting(action)();
  });
}

/**
 * Wraps what a user sets off, so that its failure is shown in words.
 * @param {() => unknown} action
 */
export function reporting(action) {
  return async () => {
    element("problem").hidden = true;
    try {
      await action();
    } catch (error) {
      showProblem(error);
    }
  };
}

/** @param {unknown} error */
export const isCancellation = (error) => error instanceof DOMException && error.name === "AbortError";

/** @param {unknown} error */
export function showProblem(error) {
  if (isCancellation(error)) return;
  element("problem").hidden = false;
  element("problem-text").textContent = sentence(messageOf(error));
}

/**
 * Asks before a step that can't be undone, and resolves to whether the user agreed.
 * @param {string} question
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb) {
  const dialog = find("confirmation", HTMLDialogElement);
  element("confirmation-text").textContent = question;
  element("confirmation-yes").textContent = verb;
  dialog.returnValue = "";
  dialog.onclick = (event) => {
    if (event.detail > 1) event.preventDefault();
  };
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/**
 * Rows for a description list. Those without a value are left out.
 * @param {Record<string, string | null | undefined>} values
 */
export function terms(values) {
  return Object.entries(values).flatMap(([term, value]) =>
    value ? [make("div", "", make("dt", "", term), make("dd", "", value))] : []);
}

/**
 * Replaces a list's choices, and keeps the chosen one where it is still offered.
 * @param {HTMLSelectElement} list
 * @param {[value: string, label: string][]} choices
 */
export function offer(list, choices, chosen = list.value) {
  list.replaceChildren(...choices.map(([value, label]) => new Option(label, value, false, value === chosen)));
}

/** @param {HTMLCanvasElement} canvas */
export function drawing(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("The picture is too large for this browser to draw.");
  return context;
}

/**
 * @param {number} width
 * @param {number} height
 */
export const blankCanvas = (width, height) => Object.assign(make("canvas", ""), { width, height });

/** @param {Blob} file */
export async function canvasOf(file) {
  const bitmap = await createImageBitmap(file);
  const canvas = blankCanvas(bitmap.width, bitmap.height);
  drawing(canvas).drawImage(bitmap, 0, 0);
  bitmap.close();
  return canvas;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} name
 * @returns {Promise<File>}
 */
export function pngFile(canvas, name) {
  return new Promise((resolve, reject) => canvas.toBlob((blob) => {
    if (blob) resolve(new File([blob], name, { type: "image/png" }));
    else reject(new Error("The picture is too large for this browser to save."));
  }));
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(make("a", ""), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
