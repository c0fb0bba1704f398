// @ts-check
// One job's details, in a panel beside the list.

import { define } from "./actions.js";
import { Refusal, call, explain } from "./api.js";
import { byId, h, render } from "./dom.js";
import { between, count, dollars, moment } from "./format.js";
import { button, empty, facts, notice, pill } from "./parts.js";
import { linkWith, stillHere } from "./place.js";

/** @typedef {import("./api.js").Job} Job */

/** @type {Record<string, import("./parts.js").Tone>} */
const tones = { running: "busy", succeeded: "good", failed: "bad", expired: "warn" };
const shownChars = 20_000;

/** @type {HTMLDialogElement} */
const panel = byId("job");
/** The id of the job in the panel. Once that has ended it is not read again, as its answer may be large. */
let [shown, settled] = ["", false];

/** @param {Job} job */
export const statusPill = (job) => pill(tones[job.status] ?? "plain", job.status);

/** @param {string} id */
const pathOf = (id) => `v1/jobs/${encodeURIComponent(id)}`;

/** @param {string} title @param {unknown} value */
function json(title, value) {
  const text = JSON.stringify(value, null, 2);
  const rest = text.length > shownChars && `\n… and ${count(text.length - shownChars)} more characters`;
  return h("div", {}, h("h2", {}, title), h("pre", {}, text.slice(0, shownChars), rest));
}

/** @param {Job} job */
function details(job) {
  const { usage, ended_at: ended } = job;
  return [
    h("h1", {}, job.id),
    h("div", { class: "buttons" },
      h("span", {}, statusPill(job)),
      button("Close", "close-job", null, ""),
      !ended && button("Cancel job", "cancel-job", job.id, "danger"),
      ended && job.status !== "succeeded" && !job.erased && button("Retry", "retry-job", job.id, "primary")),
    job.error && notice(job.status === "failed" ? "bad" : "plain", job.error.code, job.error.message),
    h("dl", { class: "facts" }, ...facts([
      ["Tenant", job.tenant],
      ["Feature", job.feature],
      ["Priority", job.priority],
      ["Route", job.url],
      ["Provider", job.provider],
      ["Model", job.model],
      ["Attempts", count(job.attempts)],
      ["Missing inputs", job.missing_inputs?.join(", ")],
      ["Place in queue", job.queue_position ? count(job.queue_position) : ""],
      ["Expected to start", job.estimated_start && moment(job.estimated_start)],
      ["Created", moment(job.created_at)],
      ["Ended", ended && `${moment(ended)}, after ${between(job.created_at, ended)}`],
      ["Expires", job.expires_at && moment(job.expires_at)],
      ["Tokens", usage && `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`],
      ["Cost", usage?.cost_usd !== undefined && dollars(usage.cost_usd)],
      ["Batch", job.batch_id],
      ["Retry of", job.retry_of && h("a", { class: "mono", href: linkWith({ job: job.retry_of }) }, job.retry_of)],
      ["Prompt and answer", job.erased && "erased"],
    ])),
    Object.keys(job.metadata ?? {}).length > 0 && json("Metadata", job.metadata),
    job.response && json(`Answer (status ${job.response.status_code})`, job.response.body),
  ];
}

/**
 * Opens the panel on a job or, with no id, closes it.
 * @param {string | undefined} id
 */
export async function showJob(id) {
  if (!id) return hide();
  if (panel.open && id === shown && settled) return;
  const here = stillHere();
  /** @type {Job | Refusal} */
  const job = await call(pathOf(id)).catch((error) => {
    if (error instanceof Refusal && error.status === 404) return error;
    throw error;
  });
  if (!here()) return;
  if (job instanceof Refusal) {
    render(byId("job-details"), empty("No such job", h("p", {}, explain(job)), button("Close", "close-job", null, "")));
  } else {
    render(byId("job-details"), ...details(job));
  }
  [shown, settled] = [id, job instanceof Refusal || Boolean(job.ended_at)];
  if (!panel.open) panel.showModal();
}

function hide() {
  if (!panel.open) return;
  panel.close();
  document.getElementById(shown)?.focus(); // its row, which a refresh may have moved
}

// The address changes at once. A dialog's close event comes later, and a refresh could reopen it first.
function leave() {
  location.hash = linkWith({ job: "" });
  hide();
}

define("close-job", leave);
panel.addEventListener("cancel", leave);

define("cancel-job", async (/** @type {string} */ id) => {
  /** @type {Job} */
  const job = await call(`${pathOf(id)}/cancel`, { method: "POST" });
  return job.status === "cancelled" ? "The job is cancelled." : `Too late: the job had already ${job.status}.`;
});

define("retry-job", async (/** @type {string} */ id) => {
  /** @type {Job} */
  const job = await call(`${pathOf(id)}/retry`, { method: "POST" });
  location.hash = linkWith({ job: job.id });
  return "It runs again, as this new job.";
});
