// Numbers, names and errors as the page says them.

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} value */
export const rounded = (value) => String(Number(value.toPrecision(3)));

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** @param {number} bytes */
export const byteSize = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${rounded(bytes / 1e6)} MB`);

/** @param {string} time in RFC 3339 */
export const dateAndTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} name of a file */
export const stemOf = (name) => name.replace(/(?<=.)\.[^./]*$/s, "");

/**
 * The API's errors read "cause; remedy". A remedy that takes curl, a parameter or a recipe is of no use here.
 * @param {string} detail
 */
export const withoutApiAdvice = (detail) => detail
  .replace(/; lower its "rate"/, "; try more pictures, or another model to start from")
  .replace(/; [^;]*?(\bcurl\b|\b[a-z_]+=\w|\bGET \/|Authorization).*?(?=;|\. |$)/g, "");
