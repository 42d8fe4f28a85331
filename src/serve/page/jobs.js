// The page's copy of the queue: every running job, and the newest of those that the user wants to see.

import * as api from "./api.js";
import { onConnect, onEvent } from "./connection.js";
import { Latest } from "./latest.js";
import { state, watch } from "./state.js";

const PAGE = 30;
/** The most that the server gives at once. */
const LARGEST_PAGE = 500;
/** A job that was seen running stays in view when it is paused or ends, until this many others have. */
const MOST_SEEN = 3;

/** @param {number} count @param {string} only @param {AbortSignal} signal */
async function newest(count, only, signal) {
  /** @type {api.Job[]} */
  const jobs = [];
  for (let before = null; ;) {
    const limit = Math.min(count - jobs.length, LARGEST_PAGE);
    const page = await api.jobs({ limit, state: only || null, before }, signal);
    jobs.push(...page.jobs);
    before = page.next;
    if (before === null || jobs.length >= count)
      return { jobs, oldest: before === null ? 0 : jobs[jobs.length - 1].id };
  }
}

export class Jobs {
  /** @type {Map<number, api.Job>} */
  #known = new Map();
  /** Events that came while a list was on its way. They are applied over it, since it may be older. @type {api.QueueEvent[]} */
  #meanwhile = [];
  #count = PAGE;
  /** Every wanted job from this id on is known; 0 if all are. */
  #oldest = 0;
  #onChange;
  #onEnd;

  /** @param {() => void} onChange @param {(job: api.Job) => void} onEnd */
  constructor(onChange, onEnd) {
    this.#onChange = onChange;
    this.#onEnd = onEnd;
    /** @type {Latest<{jobs: api.Job[], oldest: number}>} */
    this.listing = new Latest(() => this.#takeListing());
    onConnect(() => this.#load());
    onEvent((event) => this.#takeEvent(event));
    watch(["show"], () => {
      this.#count = PAGE;
      this.#load();
      onChange();
    });
  }

  #load() {
    this.#meanwhile = [];
    this.listing.forget();
    this.listing.ask("", async (signal) => {
      // In a long queue the running jobs are far from the newest.
      const [wanted, running] = await Promise.all([
        newest(this.#count, state.show, signal),
        newest(LARGEST_PAGE, "running", signal),
      ]);
      return { jobs: [...wanted.jobs, ...running.jobs], oldest: wanted.oldest };
    });
  }

  #takeListing() {
    const { value } = this.listing;
    if (value) {
      this.#known = new Map(value.jobs.map((job) => [job.id, job]));
      this.#oldest = value.oldest;
      for (const event of this.#meanwhile) this.#apply(event);
    }
    this.#onChange();
  }

  /** @param {api.QueueEvent} event */
  #takeEvent(event) {
    if (this.listing.loading) this.#meanwhile.push(event);
    if (event.event === "state" && event.job.ended_at !== null && this.#known.get(event.job.id)?.ended_at === null) {
      this.#onEnd(event.job);
    }
    this.#apply(event);
    this.#onChange();
  }

  /** @param {api.QueueEvent} event */
  #apply(event) {
    if (event.event === "removed") this.#known.delete(event.id);
    if (event.event !== "state") return;
    const { job } = event;
    const followed = this.#known.has(job.id) || job.id >= this.#oldest;
    if (job.state === "running" || (followed && isWanted(job))) this.#known.set(job.id, job);
    else this.#known.delete(job.id);
    this.#trim();
  }

  /** However many jobs pass by, the page holds a bounded number. Those older than the list are the ones seen running. */
  #trim() {
    const idle = [...this.#known.values()].filter((job) => job.state !== "running").sort((a, b) => b.id - a.id);
    const listed = idle.filter((job) => job.id >= this.#oldest);
    const seen = idle.slice(listed.length).sort((a, b) => (b.started_at ?? 0) - (a.started_at ?? 0));
    if (listed.length > this.#count) this.#oldest = listed[this.#count - 1].id;
    for (const job of [...listed.slice(this.#count), ...seen.slice(MOST_SEEN)]) this.#known.delete(job.id);
  }

  get running() {
    return [...this.#known.values()].filter((job) => job.state === "running");
  }

  /** The running jobs, then those that lately were, then the newest. */
  get shown() {
    const rank = (/** @type {api.Job} */ job) => (job.state === "running" ? 0 : job.id < this.#oldest ? 1 : 2);
    return [...this.#known.values()].filter(isWanted).sort((a, b) => rank(a) - rank(b) || b.id - a.id);
  }

  get hasOlder() {
    return this.#oldest > 0;
  }

  showOlder() {
    this.#count += PAGE;
    this.#load();
  }
}

/** @param {api.Job} job */
const isWanted = (job) => !state.show || job.state === state.show;
