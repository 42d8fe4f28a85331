// Fetching the two pictures of the comparison, and saying what is awaited or what went wrong.

import * as api from "./api.js";
import { chosenModel, modelNamed, titleOf } from "./catalogue.js";
import { byId, find, make, setText } from "./dom.js";
import { Latest } from "./latest.js";
import { pictureOptions, position, sourceOptions } from "./order.js";
import { state } from "./state.js";

const SETTLE = 200;
const MOST_KEPT = 8;
const STAND_IN_WIDTH = 960;

/** One half of the stage. */
class Side {
  /** @type {Blob | null} */
  #wanted = null;
  /** @type {Blob | null} */
  #shown = null;

  /** @param {string} id @param {() => api.Model} model @param {() => void} onChange */
  constructor(id, model, onChange) {
    this.element = byId(id);
    this.label = byId(`${id}-label`);
    this.model = model;
    this.onChange = onChange;
    /** @type {Latest<Blob>} */
    this.preview = new Latest(onChange);
  }

  /** @param {Blob | null} standIn The source's frame, which is dimmed so that it cannot pass for the model's. */
  draw(standIn) {
    const { value, failure } = this.preview;
    const blob = value ?? standIn;
    if (blob && blob !== this.#wanted) this.#show(blob);
    const ready = value !== null && value === this.#shown;
    const title = titleOf(this.model().name);
    this.element.classList.toggle("waiting", !ready);
    this.label.classList.toggle("waiting", !ready && !failure);
    this.element.querySelector("img")?.setAttribute("alt", ready ? `The frame by ${title}` : "");
    setText(find(".name", HTMLElement, this.label), title);
  }

  /** The old picture stays until the new one is decoded. @param {Blob} blob */
  async #show(blob) {
    this.#wanted = blob;
    const image = make("img", { src: URL.createObjectURL(blob), alt: "" });
    // A picture too large to decode ahead of time may still be drawn.
    await image.decode().catch(() => {});
    if (blob !== this.#wanted) return URL.revokeObjectURL(image.src);
    this.#replace([image]);
    this.#shown = blob;
    this.onChange();
  }

  /** @param {HTMLImageElement[]} images */
  #replace(images) {
    for (const old of this.element.querySelectorAll("img")) URL.revokeObjectURL(old.src);
    this.element.replaceChildren(...images);
  }

  clear() {
    this.preview.forget();
    this.#wanted = this.#shown = null;
    this.#replace([]);
  }
}

export class Comparison {
  /** Recent previews, oldest first, so that going back to a model costs nothing. @type {Map<string, Blob>} */
  #kept = new Map();

  /** @param {() => void} onChange */
  constructor(onChange) {
    /** @type {Latest<Blob>} */
    this.source = new Latest(() => {
      this.#draw();
      onChange();
    });
    // The server renders in the order of asking, and plain enlarging, which is usually on the left, is quick.
    this.sides = [new Side("left", () => modelNamed(state.rival), onChange), new Side("right", chosenModel, onChange)];
  }

  /** @param {api.Probe} file */
  show(file) {
    const place = { path: file.path, at: position(file).at };
    const frame = { ...place, options: sourceOptions(file), width: Math.min(file.display_width, STAND_IN_WIDTH) };
    // While the user scrubs, each frame would be aborted before it came. So one is let finish.
    if (!this.source.loading) this.source.ask(frame, (signal) => api.picture("frame", frame, signal));
    for (const side of this.sides) {
      const model = side.model();
      const shot = { ...place, options: pictureOptions(file, model.name) };
      const key = JSON.stringify(shot);
      const load = async (/** @type {AbortSignal} */ signal) => {
        const blob = this.#kept.get(key) ?? (await api.picture("preview", shot, signal));
        this.#keep(key, blob);
        modelNamed(model.name).downloaded = true;
        return blob;
      };
      side.preview.ask(shot, load, this.#kept.has(key) ? 0 : SETTLE);
    }
    this.#draw();
  }

  #draw() {
    for (const side of this.sides) side.draw(this.source.value);
  }

  /** @param {string} key @param {Blob} blob */
  #keep(key, blob) {
    this.#kept.delete(key);
    this.#kept.set(key, blob);
    for (const old of [...this.#kept.keys()].slice(0, -MOST_KEPT)) this.#kept.delete(old);
  }

  get loading() {
    return this.sides.some((side) => side.preview.loading);
  }

  /** @returns {{text: string, failed: boolean}} */
  get note() {
    for (const { preview, model } of this.sides.toReversed()) {
      const title = titleOf(model().name);
      if (preview.failure) return { text: `No preview by ${title}: ${preview.failure.message}`, failed: true };
      if (preview.loading && !model().downloaded) return { text: `Downloading ${title} to the server…`, failed: false };
    }
    return { text: "", failed: false };
  }

  forgetFailures() {
    this.source.forgetFailure();
    for (const side of this.sides) side.preview.forgetFailure();
  }

  clear() {
    this.#kept.clear();
    this.source.forget();
    for (const side of this.sides) side.clear();
  }
}
