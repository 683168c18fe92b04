// Sorts loose files into noisy and clean halves, which the server pairs by their names.

import { stemOf } from "./words.js";

/** @typedef {{field: "image" | "noisy" | "clean", name: string, file: File}} Upload */

const FOLDER = /(^|\/)(noisy|clean)\//i;
/** As in cat_noisy.png, clean-cat.png, or the cat_real.png and cat_mean.png of public sets. */
const TAG = /(?<![a-z])(?:(noisy|real)|clean|mean|gt)(?![a-z])(?=[^/]*$)/i;
const LOOSE_SEPARATORS = /(?<=^|\/)[-_ ]+|[-_ ]+(?=\.[^.]*$)/g;
const ARCHIVE = /\.(zip|tar|tgz|gz|bz2|xz|zst)$/i;

/**
 * @param {File} file
 * @returns {Upload}
 */
function byTag(file) {
  const tag = FOLDER.test(file.name) ? null : TAG.exec(file.name);
  if (!tag) return { field: "image", name: file.name, file };
  const name = file.name.replace(TAG, "").replace(LOOSE_SEPARATORS, "").replace(/(?<=^|\/)\./, "picture.");
  return { field: tag[1] ? "noisy" : "clean", name, file };
}

/**
 * @param {File[]} pictures clean ones, or both halves if their names or folders tell them apart
 * @param {File[]} noisy those that the user has called noisy
 * @returns {Upload[]}
 */
export function sortedUploads(pictures, noisy) {
  if (noisy.length) {
    /** @type {(files: File[], field: Upload["field"]) => Upload[]} */
    const half = (files, field) => files.map((file) => {
      const { name } = byTag(new File([], file.name.replace(/^[^/]*\//, "")));
      return { field, name, file };
    });
    return [...half(pictures, "clean"), ...half(noisy, "noisy")];
  }
  const tagged = pictures.map(byTag);
  const halves = new Set(tagged.map(({ field, name }) => `${field} ${stemOf(name)}`));
  // A word such as "real" may be chance, unless it gives a pair. "Noisy" never is.
  return tagged.map((upload) => {
    const hasPartner = ["noisy", "clean"].every((field) => halves.has(`${field} ${stemOf(upload.name)}`));
    const isCalledNoisy = upload.field === "noisy" && /noisy/i.test(upload.file.name) && !ARCHIVE.test(upload.name);
    return hasPartner || isCalledNoisy ? upload : { field: "image", name: upload.file.name, file: upload.file };
  });
}

/**
 * How many of the uploads are of each sort.
 * @param {Upload[]} uploads
 */
export function tally(uploads) {
  const counts = { "clean picture": 0, "noisy picture": 0, archive: 0 };
  for (const { field, name } of uploads) {
    const isNoisy = field === "noisy" || /(^|\/)noisy\//i.test(name);
    counts[ARCHIVE.test(name) ? "archive" : isNoisy ? "noisy picture" : "clean picture"]++;
  }
  return Object.entries(counts).filter(([, count]) => count);
}

/**
 * A name that two files share, as the halves of a pair do once they have left their folders.
 * @param {Upload[]} uploads
 */
export function sharedName(uploads) {
  const seen = new Set();
  return uploads.find(({ field, name }) => seen.size === seen.add(`${field}/${name}`).size)?.file.name;
}
