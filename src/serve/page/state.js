// What the user has chosen. It lives in the address's fragment, so a reload, a link and the Back button all keep it.

/** These belong to one file. The other choices carry over to the next. */
const OF_FILE = {
  file: "",
  /** Below 0 until the user picks one. */
  frame: -1,
  output: "",
  deinterlace: "",
  crop: false,
  trial: false,
  /** Tracks to leave out, such as "audio2,subtitles1". */
  without: "",
  tab: "settings",
  zoom: 0,
  x: 0.5,
  y: 0.5,
  split: 50,
};

const DEFAULTS = {
  ...OF_FILE,
  folder: "",
  /** Empty for the server's default. */
  model: "",
  rival: "lanczos",
  size: "2",
  strength: 1,
  preset: "",
  fps: "",
  grain: "",
  tonemap: false,
  show: "",
};

/** @typedef {typeof DEFAULTS} State */
/** @typedef {keyof State} Key */

const KEYS = /** @type {Key[]} */ (Object.keys(DEFAULTS));

/** @returns {State} */
function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, fallback]) => {
    const text = given.get(key);
    if (text === null) return [key, fallback];
    if (typeof fallback === "number") return [key, Number.isFinite(Number(text)) ? Number(text) : fallback];
    return [key, typeof fallback === "boolean" ? text === "true" : text];
  });
  return Object.fromEntries(entries);
}

/** @param {State} values */
function fragment(values) {
  /** @param {string | number | boolean} value */
  const text = (value) => String(typeof value === "number" ? Number(value.toFixed(4)) : value);
  const changed = KEYS.filter((key) => values[key] !== DEFAULTS[key]);
  return `#${new URLSearchParams(changed.map((key) => [key, text(values[key])]))}`;
}

/** @type {Readonly<State>} */
export const state = read();

/** @type {{keys: Key[], react: () => void}[]} */
const watchers = [];

/** @param {Key[]} keys @param {() => void} react */
export function watch(keys, react) {
  watchers.push({ keys, react });
}

/** @param {Partial<State>} values */
function apply(values) {
  const changed = KEYS.filter((key) => key in values && values[key] !== state[key]);
  Object.assign(state, values);
  for (const { keys, react } of watchers) if (keys.some((key) => changed.includes(key))) react();
}

// Browsers refuse a page that rewrites its address many times a second, as dragging would.
const SAVE_EVERY = 350;
let resting = false;

function save() {
  if (resting || fragment(state) === (location.hash || "#")) return;
  history.replaceState(null, "", fragment(state));
  resting = true;
  setTimeout(() => {
    resting = false;
    save();
  }, SAVE_EVERY);
}

/** @param {Partial<State>} values */
export function update(values) {
  apply(values);
  save();
}

/** @typedef {{folder: string, file?: string}} Place */

/** Goes to a folder or a file, as a step that Back undoes. @param {Place} place */
export function go(place) {
  history.replaceState(null, "", fragment(state));
  history.pushState(null, "", fragment({ ...state, ...OF_FILE, ...place }));
  apply({ ...OF_FILE, ...place });
}

/** Makes a link go to a place, with the choices of the moment of the click. @param {HTMLAnchorElement} link @param {Place} place */
export function pointAt(link, place) {
  link.href = fragment({ ...DEFAULTS, ...place });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(place);
  };
  return link;
}

addEventListener("popstate", () => apply(read()));
