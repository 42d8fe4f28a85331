// The server's routes, and the parts of their answers that the page reads. /openapi.json describes them in full.

/** @typedef {Record<string, string | number | boolean | string[]>} Options */
/** @typedef {{input: string, output?: string, options: Options}} Order */
/** @typedef {{name: string, path: string, kind: "folder" | "video" | "picture" | "other", bytes: number | null}} Entry */
/** @typedef {{number: number, codec: string, language: string | null, title: string | null, channels: number | null}} Track */
/**
 * @typedef {{path: string, kind: "video" | "picture", bytes: number, width: number, height: number,
 *   display_width: number, display_height: number, seconds: number | null, frames: number | null, fps: number | null,
 *   codec: string | null, bit_depth: number, alpha: boolean, hdr: boolean,
 *   scan: "progressive" | "interlaced" | "telecined" | "mixed", audio: Track[], subtitles: Track[]}} Probe
 */
/**
 * @typedef {{output: string, output_exists: boolean, width: number, height: number, frames: number | null,
 *   seconds: number | null, command: string, warnings: string[]}} Estimate
 */
/**
 * @typedef {{name: string, kind: string | null, good_for: string, materials: string[], scales: number[],
 *   licence: string | null, non_commercial: boolean, downloaded: boolean, default: boolean}} Model
 */
/** @typedef {{name: string, good_for: string, extension: string}} Preset */
/** @typedef {{token: boolean, limits: {upload_bytes: number}}} Server */
/** @typedef {"queued" | "running" | "paused" | "done" | "failed" | "cancelled"} JobState */
/**
 * @typedef {{id: number, state: JobState, input: string, output: string, options: Options, frames: number,
 *   total_frames: number | null, fps: number | null, remaining_seconds: number | null, phase: string | null,
 *   error: {message: string} | null, warnings: string[], started_at: number | null, ended_at: number | null}} Job
 */

export class Failure extends Error {
  /** @param {string} kind One of the server's, or "offline". @param {string} message */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }

  /** @param {unknown} error */
  static from(error) {
    return error instanceof Failure ? error : new Failure("internal", String(error));
  }
}

/** Sends "unauthorized" whenever the server asks for its token. */
export const refusals = new EventTarget();

const offline = () => new Failure("offline", "The server cannot be reached.");

/** @param {number} status @param {string} body */
function failure(status, body) {
  if (status === 401) refusals.dispatchEvent(new Event("unauthorized"));
  try {
    const { kind, message } = JSON.parse(body).error;
    return new Failure(kind, message);
  } catch {
    // A proxy's own page.
    return status >= 502 ? offline() : new Failure("internal", `The server answered with status ${status}.`);
  }
}

/**
 * Addresses are relative, so that a proxy can put the page under a path.
 * @param {string} route
 * @param {Record<string, string | number | boolean | null>} query Keys that are null are left out.
 */
function address(route, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  return `v1/${route}?${given.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join("&")}`;
}

/** @param {string} url @param {RequestInit} init */
async function send(url, init = {}) {
  let response, body;
  try {
    response = await fetch(url, { cache: "no-store", ...init });
    body = await response.blob();
  } catch {
    throw offline();
  }
  if (!response.ok) throw failure(response.status, await body.text());
  return body;
}

/** @param {string} url @param {RequestInit} [init] */
const json = async (url, init) => JSON.parse(await (await send(url, init)).text());

/** @param {string} url @param {object} body @param {{signal?: AbortSignal, headers?: Record<string, string>}} init */
const post = (url, body, { signal, headers }) =>
  json(url, {
    method: "POST",
    body: JSON.stringify(body),
    signal,
    headers: { "Content-Type": "application/json", ...headers },
  });

/** @returns {Promise<Server>} */
export const server = () => json("v1/server");
/** @returns {Promise<Model[]>} */
export const models = async () => (await json("v1/models")).models;
/** @returns {Promise<Preset[]>} */
export const presets = async () => (await json("v1/presets")).presets;
/** @returns {Promise<string[]>} */
export const devicesInUse = async () => (await json("v1/devices")).in_use;

/** The server answers with a cookie, so the page never keeps the token. @param {string} token */
export const signIn = (token) => send("v1/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
export const signOut = () => send("v1/session", { method: "DELETE" });

/** @param {string} path @param {AbortSignal} [signal] */
export async function list(path, signal) {
  /** @type {Entry[]} */
  const entries = [];
  for (let after = null; ;) {
    const page = await json(address("files", { path, after }), { signal });
    entries.push(...page.entries);
    after = page.next;
    if (after === null) return entries;
  }
}

/** @param {string} path */
export const downloadAddress = (path) => address("files/content", { path });

/**
 * Only XMLHttpRequest tells how much has been sent.
 * @param {File} file
 * @param {{path: string, overwrite: boolean, signal: AbortSignal, onProgress: (bytes: number) => void}} how
 * @returns {Promise<Entry>}
 */
export function upload(file, { path, overwrite, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("PUT", address("files/content", { path, overwrite }));
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onload = () =>
      request.status < 300 ? resolve(JSON.parse(request.response)) : reject(failure(request.status, request.response));
    request.onerror = request.onabort = () => reject(new Failure("offline", "The upload was cut off."));
    signal.onabort = () => request.abort();
    request.send(file);
  });
}

/** @param {string} path @param {AbortSignal} signal @returns {Promise<Probe>} */
export const probe = (path, signal) => json(address("probe", { path }), { signal });

/** @typedef {{path: string, at: number, options: Options, width?: number}} Shot */
/** @param {"frame" | "preview"} route @param {Shot} shot @param {AbortSignal} signal */
export const picture = (route, shot, signal) =>
  send(address(route, { ...shot, options: JSON.stringify(shot.options) }), { signal });

/** @param {Order & {measure?: boolean}} order @param {AbortSignal} signal @returns {Promise<Estimate>} */
export const estimate = (order, signal) => post("v1/estimate", order, { signal });

/** @param {Order} order @param {string} key @returns {Promise<Job>} */
export const submit = (order, key) => post("v1/jobs", order, { headers: { "Idempotency-Key": key } });

/**
 * @param {{limit: number, state: string | null, before: number | null}} query
 * @param {AbortSignal} signal
 * @returns {Promise<{jobs: Job[], next: number | null}>}
 */
export const jobs = (query, signal) => json(address("jobs", query), { signal });

/** @typedef {"pause" | "resume" | "retry" | "remove" | "cancel"} Action */
/** @param {number} id @param {Action} action */
export const act = (id, action) =>
  action === "cancel"
    ? send(`v1/jobs/${id}`, { method: "DELETE" })
    : send(`v1/jobs/${id}/${action}`, { method: "POST" });

/** @typedef {{event: "state", job: Job} | {event: "removed", id: number}} QueueEvent */
export const events = () => new EventSource("v1/events");
