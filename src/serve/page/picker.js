// Browsing the server's folders.

import * as api from "./api.js";
import { onConnect, onEvent } from "./connection.js";
import { arrange, byId, find, make, setText } from "./dom.js";
import { bytes, folderOf, number } from "./format.js";
import { icon } from "./icons.js";
import { Latest } from "./latest.js";
import { pointAt, state, watch } from "./state.js";

const MOST_SHOWN = 300;
const filter = find("#filter", HTMLInputElement);
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** @type {Latest<api.Entry[]>} */
const listing = new Latest(() => {
  entries = listing.value ?? [];
  drawEntries();
});
/** The last list stays while the same folder is read again. @type {api.Entry[]} */
let entries = [];
/** The rows on show, by their entries, so that a reload keeps those that are unchanged and the focus. @type {Map<string, HTMLElement>} */
let rows = new Map();

/** @param {api.Entry} entry */
function row(entry) {
  const link = make(
    "a",
    { className: entry.kind },
    icon(entry.kind),
    make("span", { className: "name", title: entry.name }, entry.name),
    make("span", { className: "quiet" }, entry.bytes === null ? "" : bytes(entry.bytes)),
  );
  const place = entry.kind === "folder" ? { folder: entry.path } : { folder: state.folder, file: entry.path };
  return make("li", {}, pointAt(link, place));
}

/** @param {number} matches */
function note(matches) {
  if (listing.failure) return listing.failure.message;
  if (!listing.value && !entries.length) return "Loading…";
  if (matches > MOST_SHOWN) return `${number(matches - MOST_SHOWN)} more. Type part of a name to find them.`;
  if (matches) return "";
  return filter.value ? "No name matches." : "Nothing here yet.";
}

function drawEntries() {
  // The kind goes by the extension, so other files may yet be media. They come last.
  /** @param {api.Entry} entry */
  const rank = ({ kind }) => ({ folder: 0, video: 1, picture: 1, other: 2 })[kind];
  const matches = entries
    .filter((entry) => entry.name.toLowerCase().includes(filter.value.toLowerCase()))
    .sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
  const shown = matches.slice(0, MOST_SHOWN).map((entry) => ({ entry, key: JSON.stringify(entry) }));
  rows = new Map(shown.map(({ entry, key }) => [key, rows.get(key) ?? row(entry)]));
  arrange(byId("entries"), [...rows.values()]);
  setText(byId("entries-note"), note(matches.length));
}

function drawCrumbs() {
  const names = state.folder ? state.folder.split("/") : [];
  const crumbs = ["On the server", ...names].map((name, depth) => {
    const link = make("a", { className: "name", ariaCurrent: depth === names.length ? "location" : null }, name);
    return make("li", {}, pointAt(link, { folder: names.slice(0, depth).join("/") }));
  });
  byId("crumbs").replaceChildren(...crumbs);
}

export function reloadFolder() {
  listing.forget();
  if (!state.file) listing.ask(state.folder, (signal) => api.list(state.folder, signal));
}

function enter() {
  filter.value = "";
  entries = [];
  reloadFolder();
  drawCrumbs();
  drawEntries();
}

export function startPicker() {
  filter.oninput = drawEntries;
  drawCrumbs();
  drawEntries();
  onConnect(reloadFolder);
  onEvent((event) => {
    const made = event.event === "state" && event.job.state === "done" && folderOf(event.job.output) === state.folder;
    if (made && !listing.loading) reloadFolder();
  });
  watch(["folder", "file"], enter);
}
