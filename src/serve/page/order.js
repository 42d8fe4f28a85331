// Turns the user's choices into the server's options. A choice that cannot act on this file is left out.

import { chosenModel, PLAIN } from "./catalogue.js";
import { state } from "./state.js";
import { clamp } from "./zoom.js";

/** @typedef {import("./api.js").Probe} Probe */
/** @typedef {import("./api.js").Options} Options */

export const TRIAL_SECONDS = 10;
export const TRACK_KINDS = /** @type {const} */ (["audio", "subtitles"]);

/** Where the comparison is. It begins a third of the way in, since first frames are often black. @param {Probe} file */
export function position({ kind, seconds, fps }) {
  if (kind === "picture" || !seconds || !fps) return { frame: 0, last: 0, at: 0 };
  const last = Math.max(0, Math.round(seconds * fps) - 1);
  const frame = clamp(Math.round(state.frame < 0 ? last / 3 : state.frame), 0, last);
  return { frame, last, at: Math.floor((1000 * frame) / fps) / 1000 };
}

/** Which of the choices can act on this file. @param {Probe} file */
export function applicable(file, model = chosenModel().name) {
  const video = file.kind === "video";
  return {
    strength: model !== PLAIN,
    preset: video,
    fps: video,
    deinterlace: video,
    tonemap: file.hdr,
    trial: video && (file.seconds ?? 0) > TRIAL_SECONDS,
    tracks: file.audio.length + file.subtitles.length > 0,
  };
}

/** @param {Probe} file @returns {Options} */
export function sourceOptions(file) {
  return {
    ...(applicable(file).deinterlace && state.deinterlace && { deinterlace: state.deinterlace }),
    ...(state.crop && { crop: "auto" }),
  };
}

/** Plain enlarging is the yardstick, so on the left it gets no grain. @param {Probe} file @param {string} model @returns {Options} */
export function pictureOptions(file, model) {
  const can = applicable(file, model);
  const grainy = model !== PLAIN || (model === chosenModel().name && state.grain !== "keep");
  return {
    model: [model],
    ...(Number(state.size) ? { scale: Number(state.size) } : { size: state.size }),
    ...sourceOptions(file),
    ...(can.strength && state.strength !== 1 && { strength: state.strength }),
    ...(grainy && state.grain && { grain: state.grain }),
    ...(can.tonemap && state.tonemap && { tonemap: true }),
  };
}

/** @param {string} kind @param {import("./api.js").Track} track */
export const isKept = (kind, track) => !state.without.split(",").includes(kind + track.number);

/** @param {Probe} file @returns {import("./api.js").Order} */
export function orderFor(file) {
  const can = applicable(file);
  const options = pictureOptions(file, chosenModel().name);
  if (can.preset && state.preset) options.preset = state.preset;
  if (can.fps && state.fps) options.fps = state.fps;
  if (can.trial && state.trial) Object.assign(options, { start: position(file).at, duration: TRIAL_SECONDS });
  for (const kind of TRACK_KINDS) {
    const kept = file[kind].filter((track) => isKept(kind, track)).map((track) => String(track.number));
    if (kept.length === file[kind].length) continue;
    if (kept.length) options[kind] = kept;
    else options[`no_${kind}`] = true;
  }
  return { input: file.path, ...(state.output && { output: state.output }), options };
}

/** The result's size as it is shown: a scale keeps the shape of the input's pixels. @param {Probe} file @param {{width: number, height: number}} result */
export function shownSize(file, result) {
  const stretch = Number(state.size) ? (file.display_width * file.height) / (file.display_height * file.width) : 1;
  return { width: result.width * stretch, height: result.height };
}
