// @ts-check
// One job's details and record, in a panel beside any view. A held call has only its record.

import { define } from "./actions.js";
import { Refusal, call, explain, find } from "./api.js";
import { byId, h, render } from "./dom.js";
import { between, count, dollars, moment } from "./format.js";
import { button, empty, facts, notice, pill } from "./parts.js";
import { linkWith, stillHere } from "./place.js";
import { findCall, timeline, usageFacts } from "./steps.js";

/**
 * @typedef {import("./api.js").Job} Job
 * @typedef {import("./api.js").Call} Call
 * @typedef {{id: string, job?: Job, record?: Call, ledgerError?: string}} Found
 */

/** @type {Record<string, import("./parts.js").Tone>} */
const tones = { running: "busy", succeeded: "good", failed: "bad", expired: "warn" };
const shownChars = 20_000;

/** @type {HTMLDialogElement} */
const panel = byId("job");
/** @type {Found} what the panel shows */
let shown = { id: "" };

/** @param {{status: string}} job */
export const statusPill = ({ status }) => pill(tones[status] ?? "plain", status);

/** @param {string} job @param {string} id of the link, which keeps the focus on it through a refresh */
export const jobLink = (job, id) => h("a", { id, class: "mono", href: linkWith({ job }), "aria-label": job, "data-job": job }, `…${job.slice(-10)}`);

/** @param {string} id */
const pathOf = (id) => `v1/jobs/${encodeURIComponent(id)}`;

/** @param {string | undefined} id */
const linkToJob = (id) => id && h("a", { class: "mono", href: linkWith({ job: id }) }, id);

/** @param {string} title @param {unknown} value */
function json(title, value) {
  const text = JSON.stringify(value, null, 2);
  const rest = text.length > shownChars && `\n… and ${count(text.length - shownChars)} more characters`;
  return h("div", {}, h("h2", {}, title), h("pre", {}, text.slice(0, shownChars), rest));
}

/** @param {Job} job */
function actionOn({ id, status, ended_at, erased, retried_as }) {
  if (!ended_at) return button("Cancel job", "cancel-job", id, "danger");
  if (retried_as) return h("a", { class: "button", href: linkWith({ job: retried_as }) }, "Open its retry");
  return status !== "succeeded" && !erased && button("Retry", "retry-job", id, "primary");
}

/** @param {Found} found */
function cause({ job, record }) {
  const [code, said] = [job?.error?.code ?? record?.error_code, job?.response?.body?.error?.message];
  const text = `${job?.error?.message ?? ""}${typeof said === "string" ? ` It said: “${said.slice(0, 500)}”` : ""}`;
  return code && notice((job ?? record)?.status === "failed" ? "bad" : "plain", code, text);
}

/** @param {Found} found @returns {[label: string, value: import("./dom.js").Child][]} */
function usageOf({ job, record }) {
  if (record) return usageFacts(record);
  const usage = job?.usage;
  return [
    ["Tokens", usage && `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`],
    ["Cost", usage?.cost_usd !== undefined && dollars(usage.cost_usd)],
  ];
}

/** @param {Found} found */
function details(found) {
  const { job, record, ledgerError } = found;
  const either = job ?? record;
  if (!either) {
    const why = ledgerError ?? "A held call has a record only once it has ended, and until the ledger's retention.";
    return [empty("No job or record has this id", h("p", {}, why), button("Close", "close-job", null, ""))];
  }
  const ended = either.ended_at;
  return [
    h("h1", {}, either.id),
    h("div", { class: "buttons" }, h("span", {}, statusPill(either)), button("Close", "close-job", null, ""), job && actionOn(job)),
    cause(found),
    record ? timeline(record) : ended && h("p", { class: "dim" }, ledgerError ?? "Its steps will show once the ledger has its record."),
    h("dl", { class: "facts" }, ...facts([
      ["Tenant", either.tenant],
      ["Feature", either.feature],
      ["Priority", either.priority],
      ["Route", either.url],
      ["Pool", record?.pool],
      ["Provider", either.provider],
      ["Model", either.model],
      ["Attempts", count(either.attempts)],
      ["Missing inputs", job?.missing_inputs?.join(", ")],
      ["Place in queue", job?.queue_position ? count(job.queue_position) : ""],
      ["Expected to start", job?.estimated_start && moment(job.estimated_start)],
      ["Created", moment(either.created_at)],
      ["Ended", ended && `${moment(ended)}, after ${between(either.created_at, ended)}`],
      ["Expires", job?.expires_at && moment(job.expires_at)],
      ...usageOf(found),
      ["Batch", job?.batch_id],
      ["Provider's batch", job?.remote_batch],
      ["Retry of", linkToJob(job?.retry_of)],
      ["Retried as", linkToJob(job?.retried_as)],
      ["Prompt and answer", job ? job.erased && "erased" : "not stored: it was a held call, or is past jobs.retention"],
    ])),
    job && Object.keys(job.metadata ?? {}).length > 0 && json("Metadata", job.metadata),
    job?.response && json(`Answer (status ${job.response.status_code})`, job.response.body),
  ];
}

/**
 * Reads what can have changed. A job that has succeeded is not read again, as its answer may be large.
 * @param {Found} known
 * @returns {Promise<Found>}
 */
async function read({ id, job, record }) {
  if (!/^job_\w+$/.test(id)) return { id }; // other text, such as a dot, could name another route
  if (job?.status !== "succeeded") job = await find(pathOf(id));
  if (record || (job && !job.ended_at)) return { id, job, record };
  try {
    return { id, job, record: await findCall(id) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { id, job, ledgerError: `Its record cannot be read. ${explain(error)}` };
  }
}

/**
 * Opens the panel on a job or, with no id, closes it.
 * @param {string | undefined} id
 */
export async function showJob(id) {
  if (!id) return hide();
  const here = stillHere();
  const found = await read(panel.open && id === shown.id ? shown : { id });
  if (!here()) return;
  shown = found;
  render(byId("job-details"), ...details(found));
  if (!panel.open) panel.showModal();
}

function hide() {
  if (!panel.open) return;
  panel.close();
  /** @type {HTMLElement | null} its row, which a refresh may have moved */
  const link = document.querySelector(`section:not([hidden]) [data-job="${CSS.escape(shown.id)}"]`);
  link?.focus();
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
