// Asking for the server's token.

import * as api from "./api.js";
import { byId, find } from "./dom.js";

const dialog = find("#sign-in", HTMLDialogElement);
const field = find("#token", HTMLInputElement);
const WRONG = "That is not this server’s token.";

/** @param {string} token @returns {Promise<string>} Why it was refused, or nothing. */
async function refusalOf(token) {
  // A header can hold nothing else.
  if (!/^[ -~]+$/.test(token)) return WRONG;
  try {
    await api.signIn(token);
    return "";
  } catch (error) {
    const failure = api.Failure.from(error);
    return failure.kind === "unauthorized" ? WRONG : failure.message;
  }
}

/** @param {() => void} onSignedIn */
export function askForToken(onSignedIn) {
  if (dialog.open) return;
  // Nothing works without the token, so Escape does not put the question away.
  dialog.onclose = () => dialog.showModal();
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    byId("token-problem").textContent = "";
    const refusal = await refusalOf(field.value.trim());
    byId("token-problem").textContent = refusal;
    if (refusal) return field.select();
    field.value = "";
    dialog.onclose = null;
    dialog.close();
    onSignedIn();
  };
  dialog.showModal();
}
