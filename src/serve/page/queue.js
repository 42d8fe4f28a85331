// The side panel: its two tabs, and the list of jobs.

import { announce, arrange, byId, find, setText } from "./dom.js";
import { capitalised, nameOf } from "./format.js";
import { JobRow, percentOf } from "./job-row.js";
import { Jobs } from "./jobs.js";
import { state, update, watch } from "./state.js";

const FILTERS = ["running", "queued", "paused", "done", "failed", "cancelled"];
const TABS = ["settings", "queue"];
const DRAW_EVERY = 100;
const filter = find("#show", HTMLSelectElement);

/** @type {Map<number, JobRow>} */
let rows = new Map();
let timer = 0;
/** Until there has been a job, a new user sees no empty queue beside the files. */
let used = false;

/** @param {Jobs} jobs */
function drawJobs(jobs) {
  const { shown, running, listing } = jobs;
  const focused = byId("queue").contains(document.activeElement);
  const entries = shown.map((job) => {
    const row = rows.get(job.id) ?? new JobRow();
    row.draw(job);
    return /** @type {const} */ ([job.id, row]);
  });
  rows = new Map(entries);
  arrange(
    byId("jobs"),
    entries.map(([, row]) => row.element),
  );
  byId("older").hidden = !jobs.hasOlder;
  if (focused && !document.activeElement?.matches("#queue :not([hidden])")) filter.focus({ preventScroll: true });

  const none =
    state.show || jobs.hasOlder ? "No such jobs." : "No jobs yet. They run on the server, so you can close this page.";
  setText(byId("jobs-note"), listing.failure?.message ?? (shown.length ? "" : listing.loading ? "Loading…" : none));
  filter.value = state.show;

  const progress = running.length > 1 ? `${running.length} running` : running.map((job) => `${percentOf(job)}%`).join();
  setText(byId("queue-badge"), progress);
  document.title = [progress, nameOf(state.file), "upframe"].filter(Boolean).join(" · ");
  used ||= shown.length > 0 || state.show !== "";
  drawTabs();
}

function drawTabs() {
  const open = state.file && state.tab !== "queue" ? "settings" : "queue";
  byId("side").hidden = !state.file && !used;
  byId("to-queue").hidden = !used;
  byId("settings-tab").hidden = !state.file;
  for (const name of TABS) {
    byId(name).hidden = name !== open;
    Object.assign(byId(`${name}-tab`), { ariaSelected: String(name === open), tabIndex: name === open ? 0 : -1 });
  }
}

/** @param {import("./api.js").Job} job */
function tellOfEnd(job) {
  announce(`${nameOf(job.output)}: ${job.state}. ${job.error?.message ?? ""}`);
}

/** On a narrow screen the queue is below all else. */
export function showQueue() {
  update({ tab: "queue" });
  byId("queue-tab").focus({ preventScroll: true });
  byId("side").scrollIntoView();
}

export function startQueue() {
  // A busy server sends far more events than anyone can read.
  const drawSoon = () => {
    timer ||= setTimeout(() => {
      timer = 0;
      drawJobs(jobs);
    }, DRAW_EVERY);
  };
  const jobs = new Jobs(drawSoon, tellOfEnd);
  filter.append(new Option("All jobs", ""), ...FILTERS.map((name) => new Option(capitalised(name), name)));
  filter.onchange = () => update({ show: filter.value });
  byId("to-queue").onclick = showQueue;
  byId("older").onclick = () => jobs.showOlder();
  TABS.forEach((tab, index) => {
    const other = byId(`${TABS[1 - index]}-tab`);
    byId(`${tab}-tab`).onclick = () => update({ tab });
    byId(`${tab}-tab`).onkeydown = ({ key }) => {
      if (other.hidden || (key !== "ArrowLeft" && key !== "ArrowRight")) return;
      other.click();
      other.focus();
    };
  });
  watch(["file", "tab"], () => drawJobs(jobs));
  drawJobs(jobs);
}
