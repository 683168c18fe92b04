// The Inpaint section's tools: painting a picture's mask, and having it filled in.

import { element, enable, input, on, onPress, reporting, save } from "./dom.js";
import { Brush, MASK_NAME, maskFile } from "./mask.js";
import { completed } from "./settings.js";
import { forScreen } from "./stack.js";
import { viewer } from "./stage.js";

/** @typedef {import("./picture.js").Picture} Picture */

const chosenTool = () => /** @type {HTMLInputElement} */ (element("tools").querySelector(":checked")).value;

export class Mending {
  /** @type {Picture | null} */ #picture = null;
  #brush = new Brush((stroke) =>
    reporting(() => this.#edit((mask) => stroke && mask.change([...mask.strokes, stroke])))());
  #changed;

  /** @param {() => Promise<void>} changed */
  constructor(changed) {
    this.#changed = changed;
    on("tools", "change", () => this.show(this.#picture));
    on("brush", "input", () => this.show(this.#picture));
    on("undo", "click", () => this.#edit((mask) => mask.undo()));
    on("redo", "click", () => this.#edit((mask) => mask.redo()));
    on("clear-mask", "click", () => this.#edit((mask) => mask.change([])));
    onPress(element("save-mask"), async () => save(await maskFile(this.#marks()), MASK_NAME));
    onPress(element("mend"), () => this.#picture && this.#fill(this.#picture));
  }

  /** @param {Picture | null} picture null while there is none to paint on */
  show(picture) {
    const brush = this.#brush;
    this.#picture = picture;
    brush.erases = chosenTool() === "erase";
    brush.diameter = input("brush").valueAsNumber;
    element("brush-value").textContent = `${brush.diameter} px`;

    const marks = this.#marks();
    // Strokes that have been filled in would hide the result, but an eraser needs to see them.
    const filled = brush.erases ? [] : picture?.filled?.mask.strokes ?? [];
    brush.show({ ...marks, strokes: marks.strokes.filter((stroke) => !filled.includes(stroke)) });
    viewer.overlay = picture && brush.canvas;
    viewer.brush = picture && chosenTool() !== "move" ? brush : null;
    viewer.redraw();

    for (const id of ["mend", "clear-mask", "save-mask"]) enable(id, marks.strokes.length);
    enable("undo", picture?.mask.canUndo);
    enable("redo", picture?.mask.canRedo);
    element("fill-again").hidden = !picture?.ifStillPainted(picture.fill)
      || JSON.stringify(picture.fill) === JSON.stringify(this.#orderFor(picture));
  }

  #marks() {
    const size = (this.#picture && viewer.size) ?? { width: 1, height: 1 };
    return { strokes: this.#picture?.mask.strokes ?? [], ...size };
  }

  /**
   * @param {Picture} picture
   * @returns {import("./picture.js").Fill}
   */
  #orderFor(picture) {
    return { route: "inpaint", parameters: completed(picture.settings.inpaint, "inpaint"), mask: this.#marks() };
  }

  /** @param {(mask: import("./mask.js").Mask) => unknown} edit */
  async #edit(edit) {
    if (!this.#picture) return;
    edit(this.#picture.mask);
    this.show(this.#picture);
    await this.#changed();
  }

  /** @param {Picture} picture */
  async #fill(picture) {
    const fill = (picture.fill = this.#orderFor(picture));
    const filling = picture.show("fill", forScreen(picture, fill));
    await Promise.all([
      this.#changed(),
      filling.then(() => picture.fill === fill && (picture.filled = fill)).finally(() => {
        if (picture.fill === fill) picture.fill = picture.filled;
        return this.#changed();
      }),
    ]);
  }
}
