// What the job would do: its size, command line and time. And queueing it.

import * as api from "./api.js";
import { announce, byId, make, setText } from "./dom.js";
import { counted, nameOf, span } from "./format.js";
import { Latest } from "./latest.js";
import { orderFor } from "./order.js";
import { askToReplace } from "./question.js";
import { showQueue } from "./queue.js";
import { update } from "./state.js";

const SETTLE = 150;
const PASSING = ["offline", "unauthorized", "busy", "device_lost", "internal"];

export class Plan {
  /** @type {api.Order | null} */
  #order = null;
  /** The last order that was sent without success. A repeat has its key, so a lost answer cannot make two jobs. */
  #sent = { order: "", key: "", problem: "" };
  #sending = false;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    /** @type {Latest<api.Estimate>} */
    this.check = new Latest(onChange);
    /** @type {Latest<api.Estimate>} */
    this.timing = new Latest(onChange);
    byId("copy").onclick = copyCommand;
    byId("form").onsubmit = (event) => {
      event.preventDefault();
      if (this.#order && !this.#sending && !this.#refusal) this.#submit(this.#order);
    };
  }

  get estimate() {
    return this.check.value;
  }

  /** Why the server would refuse the order. A passing trouble of its own is no reason. */
  get #refusal() {
    const { failure } = this.check;
    return failure && !PASSING.includes(failure.kind) ? failure.message : "";
  }

  /** @param {api.Probe} file @param {boolean} previewing */
  show(file, previewing) {
    const order = (this.#order = orderFor(file));
    this.check.ask(order, (signal) => api.estimate(order, signal), SETTLE);
    // Timing shares the previews' device, and gives way to them. The output's name does not change it.
    const question = [order.options, order.output?.split(".").pop()];
    this.timing.ask(question, (signal) => api.estimate({ ...order, measure: true }, signal), 2 * SETTLE);
    if (previewing && this.timing.loading) this.timing.forget();
    this.#draw();
  }

  #draw() {
    const { value, loading } = this.check;
    const repeated = this.#sent.order === JSON.stringify(this.#order);
    setText(byId("plan-problem"), this.#refusal || (repeated ? this.#sent.problem : ""));
    byId("submit").ariaDisabled = String(this.#sending || this.#refusal !== "");

    const seconds = this.timing.value?.seconds ?? null;
    const timed = seconds === null ? "Time unknown" : `About ${span(seconds)}`;
    setText(byId("estimate"), this.#refusal ? "" : this.timing.value || this.timing.failure ? timed : "Estimating…");

    // The last answer stays, dimmed, while the next is awaited, so that the form does not jump.
    byId("command-row").classList.toggle("stale", !value);
    byId("command-row").ariaBusy = String(loading);
    byId("copy").ariaDisabled = String(!value);
    if (loading) return;
    setText(byId("estimate-note"), value?.frames ? counted(value.frames, "frame") : "");
    const warnings = [
      ...(value?.output_exists ? [`${value.output} is already there.`] : []),
      ...(value?.warnings ?? []),
    ];
    byId("warnings").replaceChildren(...warnings.map((text) => make("li", {}, text)));
    if (value && value.command !== byId("command").textContent) {
      // A line breaks between words, not after a flag's hyphens.
      const words = value.command.split(/( +)/).map((word) => (word.trim() ? make("span", {}, word) : word));
      byId("command").replaceChildren(...words);
      setText(byId("copy-note"), "");
    }
  }

  /** @param {api.Order} order */
  async #submit(order) {
    if (this.#sent.order !== JSON.stringify(order)) {
      // randomUUID is missing where the page comes over plain HTTP.
      this.#sent = {
        order: JSON.stringify(order),
        key: crypto.getRandomValues(new Uint32Array(4)).join("-"),
        problem: "",
      };
    }
    const sent = this.#sent;
    sent.problem = "";
    this.#sending = true;
    this.#draw();
    try {
      const job = await queue(order, sent.key);
      if (!job) return;
      sent.order = "";
      // The name is now taken, so the next job needs another.
      this.check.forget();
      update({ show: "", output: "" });
      showQueue();
      announce(`Queued ${nameOf(job.output)}`);
    } catch (error) {
      sent.problem = api.Failure.from(error).message;
    } finally {
      this.#sending = false;
      this.#onChange();
    }
  }

  forgetFailures() {
    this.check.forgetFailure();
    this.timing.forgetFailure();
    this.#sent.problem = "";
  }

  clear() {
    this.#order = null;
    this.check.forget();
    this.timing.forget();
    for (const id of ["command", "warnings", "estimate-note"]) byId(id).replaceChildren();
  }
}

/** @param {api.Order} order @param {string} key @returns {Promise<api.Job | null>} Null if the user keeps the file that is there. */
async function queue(order, key) {
  try {
    return await api.submit(order, key);
  } catch (error) {
    if (api.Failure.from(error).kind !== "exists" || !order.output) throw error;
    if ((await askToReplace(order.output, ["Replace", "Cancel"])) !== "Replace") return null;
    return api.submit({ ...order, options: { ...order.options, overwrite: true } }, `${key}-replacing`);
  }
}

async function copyCommand() {
  if (byId("copy").ariaDisabled === "true") return;
  const command = byId("command");
  let copied = true;
  try {
    await navigator.clipboard.writeText(command.textContent ?? "");
  } catch {
    // Over plain HTTP there is no clipboard object.
    getSelection()?.selectAllChildren(command);
    copied = document.execCommand("copy");
  }
  setText(byId("copy-note"), copied ? "Copied. Run it in the server’s root." : "Selected for you to copy");
}
