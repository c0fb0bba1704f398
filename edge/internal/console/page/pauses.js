// @ts-check
// Pausing and resuming.

import { closeDialogs, confirm, define, perform } from "./actions.js";
import { call, query } from "./api.js";
import { byId, render, valuesOf } from "./dom.js";
import { counted, inWords } from "./format.js";
import { button, notice } from "./parts.js";

/** @typedef {import("./api.js").Pause} Pause */

const [countedAtMost, typingMs] = [100, 250];

/** @type {HTMLFormElement} */
const form = byId("pause-form");
let countTimer = 0;

/** @param {Pause} pause */
const describe = (pause) => inWords(pause) || "everything";

/**
 * The API lifts a pause of everything only together with all others.
 * @param {Pause} pause
 * @param {number} all how many pauses are in force
 */
export function pauseNotice(pause, all) {
  const lift = inWords(pause) ? button("Resume", "resume", pause) : button(all > 1 ? "Resume all…" : "Resume all", "resume-all", all);
  return notice("warn", `Paused: ${describe(pause)}.`, "New jobs are accepted and wait.", lift);
}

/** Says what the form will match. A count of the queued jobs shows up a name that is misspelt. */
function preview() {
  const chosen = valuesOf(form);
  const scope = inWords(chosen) ? `This pauses the jobs with exactly ${inWords(chosen)}.` : "This pauses every job.";
  render(byId("pause-scope"), scope);
  clearTimeout(countTimer);
  countTimer = setTimeout(async () => {
    /** @type {{data: unknown[], has_more: boolean} | undefined} */
    const page = await call(`v1/jobs?${query({ ...chosen, status: "queued", limit: String(countedAtMost) })}`).catch(() => undefined);
    if (!page || query(chosen) !== query(valuesOf(form))) return;
    render(byId("pause-scope"), `${scope} It matches ${page.has_more ? "at least " : ""}${counted(page.data.length, "queued job")} now, not counting held calls.`);
  }, typingMs);
}

define("choose-pause", (/** @type {Pause | null} */ suggested) => {
  form.reset();
  form.provider.value = suggested?.provider ?? "";
  preview();
  /** @type {HTMLDialogElement} */ (byId("pause")).showModal();
});

define("pause", async (/** @type {Pause} */ pause) => {
  await call("v1/pause", { body: pause });
  closeDialogs();
  return `Paused ${describe(pause)}.`;
});

/** @param {Pause} pause */
async function resume(pause) {
  await call("v1/resume", { body: pause });
  return `Resumed ${describe(pause)}.`;
}

define("resume", resume);

define("resume-all", async (/** @type {number} */ all) => {
  const agreed = all === 1 || await confirm(`Lift all ${all} pauses?`, "The pause of everything cannot be lifted alone.", `Lift ${all} pauses`);
  if (agreed) return resume({});
});

form.addEventListener("input", preview);
form.addEventListener("change", preview);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  perform("pause", valuesOf(form));
});
