// A lake at dusk, drawn from a fixed seed, for trying the page without a picture at hand.

import { blankCanvas, drawing, pngFile } from "./dom.js";

const WIDTH = 960;
const HEIGHT = 640;
const SHORE = 410;
const NOISE = 22;

/**
 * @typedef {CanvasRenderingContext2D} Context
 * @typedef {() => number} Random uniform between 0 and 1, ends excluded
 */

/** @returns {Random} */
function seededRandom() {
  let state = 2007;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

/**
 * @param {Context} context
 * @param {number} top
 * @param {number} bottom
 * @param {string[]} colours
 */
function shade(context, top, bottom, colours) {
  const gradient = context.createLinearGradient(0, top, 0, bottom);
  colours.forEach((colour, index) => gradient.addColorStop(index / (colours.length - 1), colour));
  context.fillStyle = gradient;
}

/**
 * A skyline by midpoint displacement.
 * @param {Context} context
 * @param {Random} random
 * @param {number} level
 * @param {number} roughness
 * @param {string[]} colours
 */
function drawRidge(context, random, level, roughness, colours) {
  let heights = [level, level + roughness / 4, level];
  for (let reach = roughness; heights.length < WIDTH / 3; reach *= 0.56) {
    heights = heights.flatMap((height, index, all) => {
      const next = all[index + 1];
      return next === undefined ? [height] : [height, (height + next) / 2 + reach * (random() - 0.6)];
    });
  }
  context.beginPath();
  context.moveTo(0, SHORE);
  heights.forEach((height, index) => context.lineTo((index * WIDTH) / (heights.length - 1), height));
  context.lineTo(WIDTH, SHORE);
  shade(context, Math.min(...heights), SHORE, colours);
  context.fill();
}

/**
 * @param {Context} context
 * @param {Random} random
 * @param {number} x
 * @param {number} height
 */
function drawPine(context, random, x, height) {
  context.beginPath();
  for (let depth = 0; depth < height; depth += 2 + height / 30) {
    const reach = 1 + depth * (0.12 + 0.12 * random());
    const top = SHORE - height + depth;
    context.moveTo(x, top - height / 12);
    context.lineTo(x + reach, top + 3);
    context.lineTo(x - reach, top + 3);
  }
  context.fill();
}

/**
 * @param {Context} context
 * @param {Random} random
 */
function drawLand(context, random) {
  shade(context, 0, SHORE, ["#27346b", "#5b5596", "#c9748a", "#f8b575", "#fbd9a0"]);
  context.fillRect(0, 0, WIDTH, SHORE);
  context.fillStyle = "#fff3d6";
  context.arc(640, 225, 36, 0, 2 * Math.PI);
  context.fill();
  drawRidge(context, random, 255, 150, ["#6d5a94", "#dc9a94"]);
  drawRidge(context, random, 310, 110, ["#463f78", "#a4739a"]);
  drawRidge(context, random, 368, 56, ["#292c58", "#56487c"]);
  context.fillStyle = "#171b36";
  for (let x = 0; x < WIDTH; x += 5 + 12 * random()) {
    const fromMiddle = Math.abs(x - 560) / 560;
    drawPine(context, random, x, (14 + 170 * fromMiddle ** 2.5) * (0.6 + 0.5 * random()));
  }
}

/** @param {Context} context */
function drawLake(context) {
  for (let depth = 0; depth < HEIGHT - SHORE; depth++) {
    const ripple = Math.sin(90 * Math.log(60 + depth)) * (0.4 + depth / 70);
    context.drawImage(context.canvas, 0, SHORE - 1 - depth, WIDTH, 1, ripple - 6, SHORE + depth, WIDTH + 12, 1);
  }
  shade(context, SHORE, HEIGHT, ["#2b356b30", "#141b45a0"]);
  context.fillRect(0, SHORE, WIDTH, HEIGHT);
  Object.assign(context, { fillStyle: "#fff3d6", font: "italic 24px Georgia, serif", textAlign: "right" });
  context.fillText("Still water, last light", WIDTH - 28, HEIGHT - 28);
}

/**
 * @param {Context} context
 * @param {number} sigma
 * @param {boolean} isGrey whether a pixel's three colours get the same noise
 */
export function addNoise(context, sigma, isGrey) {
  const image = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const random = seededRandom();
  let noise = 0;
  image.data.set(image.data.map((value, index) => {
    if (index % 4 === 3) return 255;
    if (index % 4 === 0 || !isGrey) noise = Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
    return value + sigma * noise;
  }));
  context.putImageData(image, 0, 0);
}

/** @returns {import("./mask.js").Stroke[]} */
function scratches() {
  return [[120, 70, 420, 500], [560, 60, 880, 330], [330, 585, 900, 470]].map(([x0, y0, x1, y1]) => ({
    points: Array.from({ length: 41 }, (_, step) => ({
      x: x0 + ((x1 - x0) * step) / 40 + 14 * Math.sin(step / 7),
      y: y0 + ((y1 - y0) * step) / 40 + 9 * Math.sin(step / 5),
    })),
    diameter: 6,
    erases: false,
  }));
}

/**
 * The scene with noise, or with scratches and the mask that covers them.
 * @param {boolean} scratched
 */
export async function samplePicture(scratched) {
  const context = drawing(blankCanvas(WIDTH, HEIGHT));
  const random = seededRandom();
  drawLand(context, random);
  drawLake(context);
  const strokes = scratched ? scratches() : [];
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 2.5 });
  for (const { points } of strokes) {
    context.beginPath();
    points.forEach(({ x, y }) => context.lineTo(x, y));
    context.stroke();
  }
  if (!scratched) addNoise(context, NOISE, false);
  return { file: await pngFile(context.canvas, scratched ? "scratched-lake.png" : "lake.png"), strokes };
}
