// The form: showing the choices in its fields, and taking changes from them.

import { catalogue, chosenModel, interpolator, PLAIN } from "./catalogue.js";
import { byId, find, make, setText } from "./dom.js";
import { trackName } from "./facts.js";
import { dimensions, number } from "./format.js";
import { describe } from "./models.js";
import { applicable, isKept, TRACK_KINDS } from "./order.js";
import { state, update } from "./state.js";

/** @typedef {import("./api.js").Probe} Probe */

/** Each is the name of a field and of a part of the state. */
export const SETTINGS = /** @type {const} */ ([
  "size",
  "strength",
  "preset",
  "output",
  "fps",
  "deinterlace",
  "grain",
  "crop",
  "tonemap",
  "trial",
]);

const SIZES = [
  ["1", "1×"],
  ["2", "2×"],
  ["3", "3×"],
  ["4", "4×"],
  ["720p", "720p"],
  ["1080p", "1080p"],
  ["1440p", "1440p"],
  ["4k", "4K"],
];
/** @type {Record<string, string>} */
const PRESETS = { tv: "For a television", web: "For the web", archive: "For an archive" };

const form = find("#form", HTMLFormElement);
/** @param {string} name */
const input = (name) => find(`[name=${name}]`, HTMLInputElement, form);

/** @type {Map<Element, string>} */
const drawn = new Map();

/**
 * Rebuilds an element only when what it is made from changes, so that focus and open menus are not disturbed.
 * @param {Element} element
 * @param {unknown} source
 * @param {() => Node[]} build
 */
function fill(element, source, build) {
  if (drawn.get(element) !== JSON.stringify(source)) element.replaceChildren(...build());
  drawn.set(element, JSON.stringify(source));
}

/** @param {"preset" | "fps" | "deinterlace" | "grain"} name @param {string[][]} choices Values and their labels. */
function drawSelect(name, choices) {
  const select = find(`[name=${name}]`, HTMLSelectElement, form);
  const value = state[name];
  // The address may hold a value that the menu does not offer.
  if (!choices.some(([offered]) => offered === value)) choices.push([value, value]);
  fill(select, choices, () => choices.map(([value, label]) => new Option(label, value)));
  if (select.value !== value) select.value = value;
}

/** @param {Probe} file */
function drawMenus(file) {
  const presets = catalogue.presets.map(({ name, extension }) => [name, `${PRESETS[name] ?? name} (.${extension})`]);
  drawSelect("preset", [["", "Automatic"], ...presets]);
  setText(byId("preset-note"), catalogue.presets.find(({ name }) => name === state.preset)?.good_for ?? "");

  // The rate that was found is the one after automatic deinterlacing.
  const rate = (/** @type {number} */ times) =>
    file.fps && !state.deinterlace ? ` (${number(file.fps * times, 2)})` : "";
  drawSelect("fps", [
    ["", `Unchanged${rate(1)}`],
    ["2x", `Twice as smooth${rate(2)}`],
    ["50", "50"],
    ["60", "60"],
    ["120", "120"],
  ]);
  const model = interpolator();
  setText(byId("fps-note"), state.fps && model && !model.downloaded ? `Needs a download of ${model.name}` : "");

  const found = {
    progressive: "not needed",
    interlaced: "deinterlace",
    telecined: "undo pulldown",
    mixed: "where needed",
  };
  drawSelect("deinterlace", [
    ["", `Auto: ${found[file.scan]}`],
    ["on", "Every field"],
    ["ivtc", "Undo pulldown"],
    ["off", "Off"],
  ]);

  const keep = chosenModel().name === PLAIN ? "None, as none is removed" : "Put back what was removed";
  drawSelect("grain", [
    ["", "None added"],
    ["keep", keep],
    ["2", "Light"],
    ["4", "Medium"],
    ["6", "Strong"],
  ]);
}

/** @param {Probe} file */
function drawTracks(file) {
  const tracks = TRACK_KINDS.flatMap((kind) => file[kind].map((track) => ({ kind, track })));
  fill(byId("tracks"), tracks, () =>
    tracks.map(({ kind, track }) => {
      const box = make("input", { type: "checkbox", name: "track", value: kind + track.number });
      return make("label", { className: "check" }, box, make("span", {}, trackName(kind, track)));
    }),
  );
  byId("tracks")
    .querySelectorAll("input")
    .forEach((box, index) => (box.checked = isKept(tracks[index].kind, tracks[index].track)));
}

/** @param {Probe} file @param {import("./api.js").Estimate | null} estimate */
export function drawSettings(file, estimate) {
  const can = applicable(file);
  for (const [name, shown] of Object.entries(can)) byId(`${name}-row`).hidden = !shown;
  fill(byId("model-summary"), chosenModel(), () => describe(chosenModel()));

  for (const radio of byId("sizes").querySelectorAll("input")) radio.checked = radio.value === state.size;
  setText(byId("size-note"), `${dimensions(file)} → ${estimate ? dimensions(estimate) : "…"}`);

  const percent = `${Math.round(state.strength * 100)}%`;
  input("strength").valueAsNumber = state.strength;
  input("strength").ariaValueText = percent;
  setText(byId("strength-note"), percent);

  // The field shows the server's choice of a name until the user types one.
  const output = input("output");
  if (output.dataset.input !== file.path) output.placeholder = "";
  output.dataset.input = file.path;
  if (estimate && !state.output) output.placeholder = estimate.output;
  if (output !== document.activeElement) output.value = state.output || output.placeholder;

  drawMenus(file);
  for (const name of /** @type {const} */ (["crop", "tonemap", "trial"])) input(name).checked = state[name];
  drawTracks(file);

  // Choices carry over from the last file, and must not act unseen.
  const folded = [
    can.fps && state.fps,
    can.deinterlace && state.deinterlace,
    state.grain,
    state.crop,
    can.tonemap && state.tonemap,
    can.trial && state.trial,
    state.without,
  ];
  const count = folded.filter(Boolean).length;
  setText(byId("more-count"), count ? `${count} set` : "");
}

/** @param {Event} event */
function takeChange({ target }) {
  if (target instanceof HTMLSelectElement) return update({ [target.name]: target.value });
  if (!(target instanceof HTMLInputElement)) return;
  if (target.name === "track") {
    const dropped = [...byId("tracks").querySelectorAll("input")].filter((box) => !box.checked);
    return update({ without: dropped.map((box) => box.value).join(",") });
  }
  const value = { checkbox: target.checked, range: target.valueAsNumber }[target.type] ?? target.value;
  update({ [target.name]: value });
}

export function startSettings() {
  const radios = SIZES.map(([value, label]) =>
    make("label", {}, make("input", { type: "radio", name: "size", value }), label),
  );
  byId("sizes").append(...radios);
  form.oninput = takeChange;
}
