// Choosing the model for either side of the comparison.

import { chosenModel, modelNamed, PLAIN, titleOf, upscalers } from "./catalogue.js";
import { byId, find, make, tag } from "./dom.js";
import { capitalised } from "./format.js";
import { state, update } from "./state.js";

/** @typedef {import("./api.js").Model} Model */

const dialog = find("#models", HTMLDialogElement);
const search = find("#model-search", HTMLInputElement);
const READY = "Ready to use";
const ANYTHING = "anything";

/** The kind of material that the list is narrowed to, if any. */
let material = "";

/** A model's name and purpose, and what to know before using it. @param {Model} model */
export function describe(model) {
  const tags = [];
  if (!model.downloaded) tags.push(tag("Needs a download"));
  if (model.non_commercial) tags.push(tag("Non-commercial use only", "warning"));
  const scales = model.scales.map((scale) => `${scale}×`).join(" ");
  const details = model.name === PLAIN ? "Lanczos" : [scales, model.licence].filter(Boolean).join(" · ");
  return [
    make("span", {}, make("b", {}, titleOf(model.name)), " ", make("span", { className: "quiet" }, details)),
    make("span", { className: "quiet" }, model.good_for),
    make("span", { className: "tags" }, ...tags),
  ];
}

/** Taking the model of the other side swaps the two. @param {"model" | "rival"} side @param {Model} model */
function choose(side, model) {
  const other = side === "model" ? "rival" : "model";
  if (modelNamed(state[other]) === model) update({ [side]: model.name, [other]: modelNamed(state[side]).name });
  else update({ [side]: model.name });
  dialog.close();
}

/** @param {"model" | "rival"} side */
function drawList(side) {
  const words = search.value.toLowerCase().split(/\s+/);
  /** @type {Map<string, HTMLElement[]>} */
  const groups = new Map([[READY, []]]);
  for (const model of upscalers()) {
    const text = [model.name, titleOf(model.name), model.good_for, ...model.materials].join(" ").toLowerCase();
    if (!words.every((word) => text.includes(word))) continue;
    const suits = model.materials.some((made) => made === material || made === ANYTHING);
    if (material && model.materials.length && !suits) continue;
    const button = make(
      "button",
      { value: model.name, onclick: () => choose(side, model), ariaCurrent: String(model === modelNamed(state[side])) },
      make("span", { className: "model" }, ...describe(model)),
    );
    const group = model.downloaded ? READY : capitalised(material || (model.materials[0] ?? "other"));
    groups.set(group, [...(groups.get(group) ?? []), make("li", {}, button)]);
  }
  const sections = [...groups]
    .filter(([, items]) => items.length)
    .map(([title, items]) => make("section", {}, make("h3", {}, title), make("ul", {}, ...items)));
  const none = make("p", { className: "quiet" }, "No model matches.");
  byId("model-list").replaceChildren(...(sections.length ? sections : [none]));
}

/** @param {"model" | "rival"} side */
function drawMaterials(side) {
  const materials = ["", ...new Set(upscalers().flatMap((model) => model.materials))].filter(
    (name) => name !== ANYTHING,
  );
  const buttons = materials.map((name) =>
    make("button", { className: "button", onclick: () => narrow(name) }, capitalised(name || "all")),
  );
  /** @param {string} name */
  function narrow(name) {
    material = name;
    buttons.forEach((button, index) => (button.ariaPressed = String(materials[index] === name)));
    drawList(side);
  }
  byId("materials").replaceChildren(...buttons);
  narrow(material);
}

/** @param {"model" | "rival"} side */
function open(side) {
  byId("models-title").textContent = side === "model" ? "Upscale with" : `Compare ${titleOf(chosenModel().name)} with`;
  search.value = "";
  search.oninput = () => drawList(side);
  // On a phone the field's focus would bring up a keyboard over the list.
  search.autofocus = matchMedia("(pointer: fine)").matches;
  drawMaterials(side);
  dialog.showModal();
  dialog.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "center" });
}

/**
 * The arrows move between the field and the models. Enter in the field takes the model of that name, or else the first.
 * @param {KeyboardEvent} event
 */
function navigate(event) {
  const buttons = [...byId("model-list").querySelectorAll("button")];
  const stops = [search, ...buttons];
  const at = stops.findIndex((stop) => stop === event.target);
  if (event.key === "ArrowDown") stops[at + 1]?.focus();
  else if (event.key === "ArrowUp") stops[at - 1]?.focus();
  else if (event.key === "Enter" && at === 0)
    (buttons.find(({ value }) => value === search.value) ?? buttons[0])?.click();
  else return;
  event.preventDefault();
}

export function startModels() {
  byId("left-label").onclick = () => open("rival");
  byId("right-label").onclick = byId("model").onclick = () => open("model");
  byId("models-close").onclick = () => dialog.close();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.addEventListener("keydown", navigate);
}
