// One job in the list: how far it is, why it failed, and what can be done with it.

import * as api from "./api.js";
import { titleOf } from "./catalogue.js";
import { arrange, make, setText } from "./dom.js";
import { capitalised, counted, moment, nameOf, number, span } from "./format.js";
import { icon } from "./icons.js";

/** @type {Record<api.JobState, api.Action[]>} */
const ACTIONS = {
  queued: ["pause", "cancel"],
  running: ["pause", "cancel"],
  paused: ["resume", "cancel"],
  done: ["remove"],
  failed: ["retry", "remove"],
  cancelled: ["retry", "remove"],
};

/** @type {Record<string, string>} */
const PHASES = {
  starting: "Starting…",
  downloading: "Downloading the model…",
  compiling: "Preparing the device…",
  joining: "Writing the file…",
};

/** The total is an estimate, so only a job that is done has reached 100. @param {api.Job} job */
export const percentOf = ({ frames, total_frames }) =>
  total_frames ? Math.min(99, Math.floor((100 * frames) / total_frames)) : 0;

/** @param {api.Job} job */
function statusOf(job) {
  const { state, frames, total_frames, fps, remaining_seconds } = job;
  if (state === "done" && job.ended_at) return `Finished ${moment(job.ended_at)}`;
  if (state !== "running" && state !== "paused") return "";
  if (job.phase && job.phase in PHASES) return PHASES[job.phase];
  const parts = [
    total_frames ? `${number(frames)} of ${counted(total_frames, "frame")}` : frames && counted(frames, "frame"),
  ];
  if (state === "running" && fps)
    parts.push(fps < 0.5 ? `${span(1 / fps)} a frame` : `${number(fps, fps < 10 ? 1 : 0)} fps`);
  if (state === "running" && remaining_seconds !== null) parts.push(`${span(remaining_seconds)} left`);
  return parts.filter(Boolean).join(" · ");
}

/** Jobs also come from programs and watched folders, with any options. @param {api.Options} options */
function summaryOf({ model, scale, size, fps, preset, duration }) {
  const models = [model ?? []].flat().map((name) => titleOf(String(name)));
  const parts = [
    models.join(", then ") || "Default model",
    scale && `${scale}×`,
    size,
    fps && (String(fps).endsWith("x") ? `${fps} the frames` : `${fps} fps`),
    preset,
    duration && "a part",
  ];
  return parts.filter(Boolean).join(" · ");
}

export class JobRow {
  #name = make("h3", { className: "name" });
  #state = make("span", { className: "tag" });
  #summary = make("p", { className: "quiet" });
  #progress = make("progress", { max: 100 });
  #status = make("p", { className: "quiet status" });
  #problem = make("p", { className: "problem" });
  #refusal = make("p", { className: "problem", role: "alert" });
  #warnings = make("ul", { className: "warnings" });
  #download = make("a", { className: "button primary", download: "" }, icon("download"), "Download");
  /** Pause and Resume are one button, so that it keeps the focus. */
  #first = make("button", { className: "button" });
  #last = make("button", { className: "button bare" });
  #actions = make("div", { className: "actions" });
  /** @type {api.Job | null} */
  #job = null;
  element = make(
    "li",
    { tabIndex: -1 },
    make("header", {}, this.#name, this.#state, this.#summary),
    this.#progress,
    this.#status,
    this.#problem,
    this.#warnings,
    this.#refusal,
    this.#actions,
  );

  /** @param {api.Job} job */
  draw(job) {
    if (job === this.#job) return;
    const before = this.#job;
    this.#job = job;
    this.#progress.hidden = job.state !== "running" && job.state !== "paused";
    this.#progress.value = percentOf(job);
    setText(this.#status, statusOf(job));
    setText(this.#problem, job.state === "failed" ? (job.error?.message ?? "") : "");
    if (String(job.warnings) !== String(before?.warnings)) {
      this.#warnings.replaceChildren(...job.warnings.map((text) => make("li", {}, text)));
    }
    if (job.state !== before?.state || job.output !== before.output) this.#drawState(job);
  }

  /** @param {api.Job} job */
  #drawState(job) {
    const name = nameOf(job.output);
    this.element.className = `job ${job.state}`;
    Object.assign(this.#name, { textContent: name, title: `${job.input} → ${job.output}` });
    this.#state.textContent = capitalised(job.state);
    this.#summary.textContent = summaryOf(job.options);
    this.#refusal.textContent = "";
    this.#progress.ariaLabel = `Progress of ${name}`;
    Object.assign(this.#download, { href: api.downloadAddress(job.output), ariaLabel: `Download ${name}` });

    const focused = this.#actions.contains(document.activeElement);
    const buttons = ACTIONS[job.state].map((action) => {
      const button = action === "cancel" || action === "remove" ? this.#last : this.#first;
      button.textContent = capitalised(action);
      button.ariaLabel = `${capitalised(action)} ${name}`;
      button.title = action === "remove" ? "Takes the job off the list. A finished file stays." : "";
      button.onclick = () => this.#act(job.id, action);
      return button;
    });
    arrange(this.#actions, job.state === "done" ? [this.#download, ...buttons] : buttons);
    if (focused && !this.#actions.contains(document.activeElement)) this.#download.focus({ preventScroll: true });
  }

  /** The new state comes as an event. @param {number} id @param {api.Action} action */
  async #act(id, action) {
    if (this.#actions.ariaBusy) return;
    this.#actions.ariaBusy = "true";
    this.#refusal.textContent = "";
    await api.act(id, action).catch((error) => (this.#refusal.textContent = api.Failure.from(error).message));
    this.#actions.ariaBusy = null;
  }
}
