// @ts-check
// Pausing and resuming.

import { closeDialogs, define, perform } from "./actions.js";
import { call } from "./api.js";
import { byId, valuesOf } from "./dom.js";
import { button, notice } from "./parts.js";

/** @typedef {import("./api.js").Pause} Pause */

/** @type {HTMLFormElement} */
const form = byId("pause-form");

/** @param {Pause} pause */
function describe(pause) {
  const parts = Object.entries(pause).filter(([, value]) => value).map(([field, value]) => `${field} “${value}”`);
  return parts.join(", ") || "everything";
}

/** @param {Pause} pause */
export function pauseNotice(pause) {
  const label = describe(pause) === "everything" ? "Resume all" : "Resume";
  return notice("warn", `Paused: ${describe(pause)}.`, "New jobs are accepted and wait.", button(label, "resume", pause));
}

define("choose-pause", (/** @type {Pause | null} */ suggested) => {
  form.reset();
  form.provider.value = suggested?.provider ?? "";
  /** @type {HTMLDialogElement} */ (byId("pause")).showModal();
});

define("pause", async (/** @type {Pause} */ pause) => {
  await call("v1/pause", { body: pause });
  closeDialogs();
  return `Paused ${describe(pause)}.`;
});

define("resume", async (/** @type {Pause} */ pause) => {
  await call("v1/resume", { body: pause });
  return `Resumed ${describe(pause)}.`;
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  perform("pause", valuesOf(form));
});
