// Asking before a file is replaced.

import { byId, find, make } from "./dom.js";

const dialog = find("#question", HTMLDialogElement);
/** @type {Promise<unknown>} */
let earlier = Promise.resolve();

/**
 * Questions wait their turn, so that an answer is never taken for another's.
 * @param {string} path
 * @param {("Replace" | "Keep both" | "Cancel")[]} answers The last has the focus, so it must be harmless.
 * @returns {Promise<string>} The answer, or nothing after Escape.
 */
export function askToReplace(path, answers) {
  const ask = () => {
    byId("question-text").replaceChildren(
      make("b", {}, make("bdi", {}, path)),
      " is already on the server. Replacing it cannot be undone.",
    );
    const buttons = answers.map((value) => make("button", { className: "button", value }, value));
    Object.assign(buttons[buttons.length - 1], { className: "button primary", autofocus: true });
    find(".choices", HTMLElement, dialog).replaceChildren(...buttons);
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
  };
  const answer = earlier.then(ask);
  earlier = answer;
  return answer;
}
