// Files that are dropped or pasted anywhere on the page.

import { reporting } from "./dom.js";

/**
 * A folder's files are named by their paths. Hidden ones are left out.
 * @param {FileSystemEntry} entry
 * @returns {Promise<File[]>}
 */
async function filesIn(entry) {
  if (entry.isFile) {
    const leaf = /** @type {FileSystemFileEntry} */ (entry);
    /** @type {File} */
    const file = await new Promise((resolve, reject) => leaf.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1), { type: file.type })];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files.sort((one, other) => one.name.localeCompare(other.name));
    for (const member of batch) if (!member.name.startsWith(".")) files.push(...(await filesIn(member)));
  }
}

/** @param {(files: File[], target: EventTarget | null) => unknown} take */
export function listenForFiles(take) {
  /** @type {(event: Event, transfer: DataTransfer | null) => void} */
  const receive = (event, transfer) => {
    // The items are gone once the event has been handled.
    const found = [...(transfer?.items ?? [])].filter(({ kind }) => kind === "file").map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile() ?? [];
    });
    if (!found.length) return;
    event.preventDefault();
    reporting(async () => take((await Promise.all(found)).flat(), event.target))();
  };
  addEventListener("paste", (event) => receive(event, /** @type {ClipboardEvent} */ (event).clipboardData));
  addEventListener("drop", (event) => receive(event, event.dataTransfer));
  addEventListener("dragover", (event) => event.preventDefault());
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, () => document.body.classList.toggle("dragging", type === "dragover"));
  }
}
