// @ts-check
// The sign-in form. It appears when the edge refuses the page, so an open edge never shows it.

import { closeDialogs, define } from "./actions.js";
import { Refusal, explain, forgetKey, hasKey, keepKey } from "./api.js";
import { byId } from "./dom.js";
import { forgetHistory } from "./history.js";

/** @type {HTMLFormElement} */
const form = byId("login");

export const signingIn = () => !form.hidden;

/** @param {boolean} admitted */
export function setAdmitted(admitted) {
  form.hidden = admitted;
  byId("views").hidden = byId("tabs").hidden = !admitted;
  byId("sign-out").hidden = !admitted || !hasKey();
}

/** @param {unknown} error */
function complaint(error) {
  if (!isKeyRefused(error)) return `${explain(error)} The key could not be checked, so you are not signed in.`;
  return error.status === 403 ? "That key is a tenant's. The console needs an admin key." : "That key is wrong, or has been revoked.";
}

/** @param {unknown} error @returns {error is Refusal} */
export const isKeyRefused = (error) => error instanceof Refusal && [401, 403].includes(error.status);

/** @param {unknown} error why the key, if there is one, has not let the page in */
export function askForKey(error) {
  byId("login-error").textContent = hasKey() ? complaint(error) : "";
  forgetKey();
  setAdmitted(false);
  closeDialogs();
  form.key.focus();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  keepKey(form.key.value.trim());
  form.reset();
  dispatchEvent(new Event("refresh"));
});

// Reloading also drops what the page has read.
define("sign-out", () => {
  forgetKey();
  forgetHistory();
  location.reload();
});
