// @ts-check
// The sign-in form. It appears when the edge refuses the page, so an open edge never shows it.

import { closeDialogs, define } from "./actions.js";
import { forgetKey, hasKey, keepKey } from "./api.js";
import { byId } from "./dom.js";

/** @type {HTMLFormElement} */
const form = byId("login");

export const signingIn = () => !form.hidden;

/** @param {boolean} admitted */
export function setAdmitted(admitted) {
  form.hidden = admitted;
  byId("views").hidden = byId("tabs").hidden = !admitted;
  byId("sign-out").hidden = !admitted || !hasKey();
}

/** @param {number} status of the refusal */
export function askForKey(status) {
  const complaint = status === 403 ? "That key is a tenant's. The console needs an admin key." : "That key is wrong, or has been revoked.";
  byId("login-error").textContent = hasKey() ? complaint : "";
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
  location.reload();
});
