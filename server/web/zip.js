// A zip of files as they are. Pictures are compressed already, and the blobs are not copied.

/** A plain zip's offsets have 32 bits. */
export const MOST_ZIP_BYTES = 4e9;

const VERSION = 20;
const UTF8_NAMES = 0x800;
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/** @param {Blob} blob */
async function crc32(blob) {
  const reader = blob.stream().getReader();
  let crc = ~0;
  for (let piece; (piece = (await reader.read()).value);) {
    for (let at = 0; at < piece.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ piece[at]) & 255];
  }
  return ~crc >>> 0;
}

/** @type {(...values: number[]) => number[]} */
const shorts = (...values) => values.flatMap((value) => [value & 255, (value >>> 8) & 255]);
/** @type {(...values: number[]) => number[]} */
const longs = (...values) => values.flatMap((value) => shorts(value, value >>> 16));

/** @param {Date} date */
const dosTime = (date) => shorts(
  (date.getHours() << 11) | (date.getMinutes() << 5) | (date.getSeconds() >> 1),
  ((date.getFullYear() - 1980) << 9) | ((date.getMonth() + 1) << 5) | date.getDate());

/** @param {File[]} files */
export async function zip(files) {
  /** @type {BlobPart[]} */ const entries = [];
  /** @type {number[]} */ const directory = [];
  let offset = 0;
  for (const file of files) {
    const name = new TextEncoder().encode(file.name);
    const facts = [...shorts(VERSION, UTF8_NAMES, 0), ...dosTime(new Date()),
      ...longs(await crc32(file), file.size, file.size), ...shorts(name.length, 0)];
    const header = Uint8Array.from([...longs(0x04034b50), ...facts, ...name]);
    entries.push(header, file);
    directory.push(...longs(0x02014b50), ...shorts(VERSION), ...facts, ...shorts(0, 0, 0),
      ...longs(0, offset), ...name);
    offset += header.length + file.size;
  }
  const end = [...longs(0x06054b50), ...shorts(0, 0, files.length, files.length),
    ...longs(directory.length, offset), ...shorts(0)];
  return new Blob([...entries, Uint8Array.from(directory), Uint8Array.from(end)], { type: "application/zip" });
}
