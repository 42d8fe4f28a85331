// The link to the server: its stream of events, saying when it is lost, and finding it again.

import * as api from "./api.js";
import { loadCatalogue } from "./catalogue.js";
import { byId, find, setText } from "./dom.js";
import { askForToken } from "./sign-in.js";

const RETRY_AFTER = 1000;
const HIDDEN_LOOK_EVERY = 15000;

/** @type {(() => void)[]} */
const connectListeners = [];
/** @type {((event: api.QueueEvent) => void)[]} */
const eventListeners = [];

/** The server replays nothing, so whatever may have changed must be asked for again. @param {() => void} listener */
export const onConnect = (listener) => connectListeners.push(listener);
/** @param {(event: api.QueueEvent) => void} listener */
export const onEvent = (listener) => eventListeners.push(listener);

/** @type {EventSource | undefined} */
let stream;
let timer = 0;
let attempts = 0;

/** @param {boolean} offline */
function showOffline(offline) {
  find("#offline p", HTMLElement).hidden = !offline;
}

/** Ends the stream and outdates any attempt that is under way. */
function hangUp() {
  stream?.close();
  clearTimeout(timer);
  return ++attempts;
}

function lost() {
  hangUp();
  showOffline(true);
  timer = setTimeout(connect, RETRY_AFTER);
}

function connected() {
  showOffline(false);
  // This also reaches the listeners that are added on the way.
  for (const listener of connectListeners) listener();
}

async function connect() {
  const attempt = hangUp();
  try {
    const server = await api.server();
    await loadCatalogue(server);
    byId("sign-out").hidden = !server.token;
  } catch (error) {
    if (attempt === attempts && api.Failure.from(error).kind !== "unauthorized") lost();
    return;
  }
  if (attempt !== attempts) return;
  // Finding the devices can take a while, and nothing depends on it.
  api.devicesInUse().then(
    (names) => setText(byId("device"), `Runs on ${names.join(", ")}`),
    () => {},
  );
  // A browser opens six connections to a server at most, so tabs in the background must not each hold one.
  if (document.hidden) {
    timer = setTimeout(connect, HIDDEN_LOOK_EVERY);
    return connected();
  }
  stream = api.events();
  stream.onopen = connected;
  stream.onerror = lost;
  stream.onmessage = ({ data }) => eventListeners.forEach((listener) => listener(JSON.parse(data)));
}

export function startConnection() {
  api.refusals.addEventListener("unauthorized", () => {
    hangUp();
    showOffline(false);
    askForToken(connect);
  });
  document.addEventListener("visibilitychange", connect);
  addEventListener("online", connect);
  byId("sign-out").onclick = () => api.signOut().then(() => location.reload(), lost);
  connect();
}
