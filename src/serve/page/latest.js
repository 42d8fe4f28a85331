// One answer that the page waits for. Asking for another aborts the one before, so a stale answer is never seen.

import { Failure } from "./api.js";

/** @template T */
export class Latest {
  /** @type {T | null} */
  value = null;
  /** @type {Failure | null} */
  failure = null;
  loading = false;
  /** @type {string | null} */
  #key = null;
  #controller = new AbortController();
  #onSettled;

  /** @param {() => void} onSettled */
  constructor(onSettled) {
    this.#onSettled = onSettled;
  }

  /**
   * Does nothing if `question` is the one last asked.
   * @param {unknown} question All that the answer depends on.
   * @param {(signal: AbortSignal) => Promise<T>} load
   * @param {number} delay Milliseconds to wait first, in case the question changes again.
   */
  ask(question, load, delay = 0) {
    const key = JSON.stringify(question);
    if (key === this.#key) return;
    this.forget();
    this.#key = key;
    this.loading = true;
    const { signal } = this.#controller;
    /** @param {T | null} value @param {Failure | null} failure */
    const settle = (value, failure) => {
      if (signal.aborted) return;
      Object.assign(this, { value, failure, loading: false });
      this.#onSettled();
    };
    const run = () =>
      load(signal).then(
        (value) => settle(value, null),
        (error) => settle(null, Failure.from(error)),
      );
    setTimeout(() => signal.aborted || run(), delay);
  }

  forget() {
    this.#controller.abort();
    this.#controller = new AbortController();
    this.#key = this.value = this.failure = null;
    this.loading = false;
  }

  /** Lets a question that failed be asked again. */
  forgetFailure() {
    if (this.failure) this.forget();
  }
}
