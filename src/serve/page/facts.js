// What was found in a file, in words.

import { make } from "./dom.js";
import { bytes, clock, counted, dimensions, number } from "./format.js";

/** @type {Record<string, string>} */
const CODECS = {
  h264: "H.264",
  mpeg1video: "MPEG-1",
  mpeg2video: "MPEG-2",
  mpeg4: "MPEG-4",
  dvvideo: "DV",
  mjpeg: "JPEG",
};
const SCANS = {
  progressive: "Progressive",
  interlaced: "Interlaced",
  telecined: "Telecined film",
  mixed: "Partly interlaced",
};

/** @param {string} codec */
const codecName = (codec) => CODECS[codec] ?? codec.toUpperCase();

/** What changes how the file is treated stands out. @param {import("./api.js").Probe} file */
export function factsOf(file) {
  const video = file.kind === "video";
  const shown = { width: file.display_width, height: file.display_height };
  /** @type {[unknown, string, boolean?][]} Whether it holds, its words, and whether it stands out. */
  const facts = [
    [true, dimensions(file)],
    [dimensions(shown) !== dimensions(file), `Shown as ${dimensions(shown)}`, true],
    [video && file.seconds, clock(file.seconds ?? 0)],
    [video && file.fps, `${number(file.fps ?? 0, 3)} fps`],
    [video, SCANS[file.scan], file.scan !== "progressive"],
    [file.hdr, "HDR", true],
    [file.codec, codecName(file.codec ?? "")],
    [file.bit_depth > 8, `${file.bit_depth}-bit`],
    [file.alpha, "Transparency"],
    [video, file.audio.length ? counted(file.audio.length, "sound track") : "No sound"],
    [file.subtitles.length, counted(file.subtitles.length, "subtitle track")],
    [true, bytes(file.bytes)],
  ];
  return facts
    .filter(([holds]) => holds)
    .map(([, text, notable]) => make("li", { className: `tag ${notable ? "notable" : "plain"}` }, text));
}

/** @param {string} code */
function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    // A file's tag can be any text.
    return code;
  }
}

/** @param {"audio" | "subtitles"} kind @param {import("./api.js").Track} track */
export function trackName(kind, { number, language, title, codec, channels }) {
  const layout = channels && ({ 1: "mono", 2: "stereo" }[channels] ?? `${channels} channels`);
  const details = [language && language !== "und" && languageName(language), title, codecName(codec), layout];
  return `${kind === "audio" ? "Sound" : "Subtitles"} ${number}: ${details.filter(Boolean).join(", ")}`;
}
