// The open file. Every change of a choice and every answer leads to draw(), which asks for what is missing.

import * as api from "./api.js";
import { Comparison } from "./comparison.js";
import { onConnect } from "./connection.js";
import { byId, find, setText } from "./dom.js";
import { factsOf } from "./facts.js";
import { clock, folderOf, nameOf } from "./format.js";
import { Latest } from "./latest.js";
import { position, shownSize } from "./order.js";
import { Plan } from "./plan.js";
import { drawSettings, SETTINGS, startSettings } from "./settings.js";
import { pointAt, state, update, watch } from "./state.js";
import { setPictureSize, startViewer } from "./viewer.js";

const time = find("#time", HTMLInputElement);

/** @type {Latest<api.Probe>} */
const probe = new Latest(found);
const comparison = new Comparison(draw);
const plan = new Plan(draw);

function found() {
  if (probe.value) {
    byId("facts").replaceChildren(...factsOf(probe.value));
    setPictureSize({ width: probe.value.display_width, height: probe.value.display_height });
  }
  draw();
}

/** @param {{text: string, failed: boolean}} note */
function drawNote({ text, failed }) {
  byId("stage-note").classList.toggle("failed", failed);
  setText(find("#stage-note p", HTMLElement), text);
}

/** @param {api.Probe} file */
function drawTimeline(file) {
  const { frame, last, at } = position(file);
  byId("timeline").hidden = last === 0;
  time.max = String(last);
  time.value = String(frame);
  time.ariaValueText = `${clock(at)}, frame ${frame + 1} of ${last + 1}`;
  setText(byId("clock"), clock(at));
}

function draw() {
  if (!state.file) return;
  const path = state.file;
  probe.ask(path, (signal) => api.probe(path, signal));
  const file = probe.value;
  byId("studio").classList.toggle("unread", !file);
  byId("settings").classList.toggle("unread", !file);
  byId("settings").inert = !file;
  if (!file) return drawNote({ text: probe.failure?.message ?? "Looking at the file…", failed: !probe.loading });
  drawTimeline(file);
  comparison.show(file);
  drawNote(comparison.note);
  plan.show(file, comparison.loading);
  drawSettings(file, plan.estimate);
  if (plan.estimate) setPictureSize(shownSize(file, plan.estimate));
}

function open() {
  probe.forget();
  comparison.clear();
  plan.clear();
  byId("facts").replaceChildren();
  byId("settings").scrollTop = 0;
  Object.assign(byId("file-name"), { textContent: nameOf(state.file), title: state.file });
  pointAt(find("#back", HTMLAnchorElement), { folder: folderOf(state.file) });
  draw();
}

function tryAgain() {
  probe.forgetFailure();
  comparison.forgetFailures();
  plan.forgetFailures();
  draw();
}

export function startStudio() {
  startViewer();
  startSettings();
  time.oninput = () => update({ frame: time.valueAsNumber });
  byId("frame-back").onclick = () => update({ frame: Math.max(0, time.valueAsNumber - 1) });
  byId("frame-on").onclick = () => update({ frame: time.valueAsNumber + 1 });
  byId("try-again").onclick = () => {
    byId("file-name").focus();
    tryAgain();
  };
  onConnect(tryAgain);
  watch(["file"], open);
  watch([...SETTINGS, "model", "rival", "frame", "without"], draw);
  open();
}
