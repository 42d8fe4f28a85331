// Sending files to the folder that is open, one at a time.

import * as api from "./api.js";
import { catalogue } from "./catalogue.js";
import { announce, byId, find, make } from "./dom.js";
import { bytes, joined, span } from "./format.js";
import { reloadFolder } from "./picker.js";
import { askToReplace } from "./question.js";
import { go, state } from "./state.js";

/** @type {Promise<unknown>} */
let earlier = Promise.resolve();
let unfinished = 0;

/** @param {string} name @param {Set<string>} taken */
function freeName(name, taken) {
  for (let count = 2; ; count++) {
    const candidate = name.replace(/(\.[^.]*)?$/, ` (${count})$1`);
    if (!taken.has(candidate)) return candidate;
  }
}

/**
 * Asks first, since a refusal that comes in the middle of a large upload can be lost with the connection.
 * The server still refuses a name that is taken in between.
 * @param {string} folder
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function destination(folder, name, signal) {
  const taken = new Set((await api.list(folder, signal)).map((entry) => entry.name));
  const path = joined(folder, name);
  if (!taken.has(name)) return { path, overwrite: false };
  const answer = await askToReplace(path, ["Cancel", "Replace", "Keep both"]);
  if (answer === "Replace") return { path, overwrite: true };
  return answer === "Keep both" ? { path: joined(folder, freeName(name, taken)), overwrite: false } : null;
}

/** @param {File} file @param {string} folder @param {boolean} openAfter */
function enqueue(file, folder, openAfter) {
  const controller = new AbortController();
  const { signal } = controller;
  const status = make("p", { className: "quiet" }, "Waiting");
  const progress = make("progress", { max: file.size || 1, value: 0, ariaLabel: `Upload of ${file.name}` });
  const close = make("button", { className: "button bare" }, "Cancel");
  const actions = make("div", {}, close);
  const title = make("div", {}, make("p", { className: "name" }, file.name), status);
  const row = make("li", { className: "upload" }, title, actions, progress);
  const remove = () => {
    if (row.contains(document.activeElement)) byId("upload").focus();
    row.remove();
  };
  close.onclick = () => {
    controller.abort();
    remove();
  };
  byId("uploads").append(row);

  async function send() {
    if (file.size > catalogue.uploadLimit) {
      throw new api.Failure("too_large", `This server takes uploads of up to ${bytes(catalogue.uploadLimit)}.`);
    }
    const where = await destination(folder, file.name, signal);
    if (!where) return remove();
    const began = performance.now();
    /** @param {number} sent */
    const onProgress = (sent) => {
      const seconds = (performance.now() - began) / 1000;
      const left = seconds > 2 && sent ? ` · ${span((seconds * (file.size - sent)) / sent)} left` : "";
      progress.value = sent;
      status.textContent = `${bytes(sent)} of ${bytes(file.size)}${left}`;
    };
    onProgress(0);
    const entry = await api.upload(file, { ...where, signal, onProgress });
    remove();
    announce(`Uploaded ${entry.name}`);
    if (openAfter && !state.file && state.folder === folder) go({ folder, file: entry.path });
    else reloadFolder();
  }

  /** @param {unknown} error */
  function fail(error) {
    if (signal.aborted) return;
    status.textContent = "Not uploaded";
    close.textContent = "Dismiss";
    progress.replaceWith(make("p", { className: "problem", role: "alert" }, api.Failure.from(error).message));
    const onclick = () => {
      remove();
      enqueue(file, folder, openAfter);
    };
    actions.prepend(make("button", { className: "button", onclick }, "Try again"));
  }

  unfinished++;
  earlier = earlier
    .then(send)
    .catch(fail)
    .finally(() => unfinished--);
}

/** @param {File[]} files */
function take(files) {
  if (state.file && files.length) go({ folder: state.folder });
  for (const file of files) enqueue(file, state.folder, files.length === 1);
}

export function startUploads() {
  const input = find("#upload-input", HTMLInputElement);
  byId("upload").onclick = () => input.click();
  input.onchange = () => {
    take([...(input.files ?? [])]);
    input.value = "";
  };

  // Entering a child comes before leaving its parent, so the count is 0 only outside the window.
  let depth = 0;
  for (const type of /** @type {const} */ (["dragenter", "dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      depth = { dragenter: depth + 1, dragover: depth, dragleave: Math.max(0, depth - 1), drop: 0 }[type];
      const blocked = document.querySelector("dialog[open]") !== null;
      byId("dropping").hidden = blocked || depth === 0;
      if (type === "drop" && !blocked) take([...event.dataTransfer.files]);
    });
  }
  addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
}
