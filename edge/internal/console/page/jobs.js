// @ts-check
// The list of jobs, its filters, and what can be done to all that match.

import { confirm, define } from "./actions.js";
import { call, query } from "./api.js";
import { byId, h, render, valuesOf } from "./dom.js";
import { between, compact, count, counted, moment } from "./format.js";
import { showJob, statusPill } from "./job.js";
import { empty, name, table } from "./parts.js";
import { linkTo, linkWith, place, stillHere } from "./place.js";

/**
 * @typedef {import("./api.js").Job} Job
 * @typedef {{data: Job[], has_more: boolean, last_id?: string}} Page
 */

const pageSize = "50";
const filterNames = ["status", "priority", "provider", "tenant", "feature"];

/** @type {HTMLFormElement} */
const form = byId("job-filters");

const filters = () => Object.fromEntries(filterNames.map((filter) => [filter, place().params[filter] ?? ""]));

function noJobs() {
  if (query(filters()) || place().params.after) {
    return empty("No job matches", h("p", {}, "Names must match exactly. ", h("a", { href: "#jobs" }, "Clear the filters")));
  }
  const key = byId("sign-out").hidden ? "" : `  -H "Authorization: Bearer $SLUICE_KEY" \\\n`;
  const body = `{"url": "/v1/chat/completions",\n       "body": {"model": "MODEL", "messages": [{"role": "user", "content": "Hello"}]}}`;
  return empty("No jobs yet",
    h("p", {}, "A job is stored, so its sender need not wait. Submit one with a model's name:"),
    h("pre", {}, `curl ${new URL("v1/jobs", location.href)} \\\n${key}  -d '${body}'`));
}

/** @param {Page} page */
function list(page) {
  const titles = ["Job", "Status", "Tenant", "Feature", "Priority", "Provider", "Created", "Took", "Attempts", "Tokens"];
  const rows = page.data.map((job) => [
    h("a", { id: job.id, class: "mono", href: linkWith({ job: job.id }), "aria-label": job.id }, `…${job.id.slice(-10)}`),
    statusPill(job), name(job.tenant), name(job.feature), job.priority, name(job.provider), moment(job.created_at),
    job.ended_at ? between(job.created_at, job.ended_at) : "–",
    count(job.attempts),
    job.usage ? compact(job.usage.input_tokens + job.usage.output_tokens) : "–",
  ]);
  return [
    table(titles, 7, rows),
    h("div", { class: "buttons" },
      place().params.after && h("a", { id: "newest", class: "button", href: linkWith({ after: "" }) }, "Newest"),
      page.has_more && h("a", { id: "older", class: "button", href: linkWith({ after: page.last_id ?? "" }) }, "Older")),
  ];
}

export async function showJobs() {
  const [{ params }, here] = [place(), stillHere()];
  for (const field of [...filterNames, "job"]) {
    if (form[field] !== document.activeElement) form[field].value = params[field] ?? "";
  }
  await showJob(params.job);
  /** @type {Page} */
  let page = { data: [], has_more: true, last_id: params.after };
  // A filter that few jobs match can give empty pages before the first of them.
  while (page.data.length === 0 && page.has_more && here()) {
    page = await call(`v1/jobs?${query({ ...filters(), after: page.last_id, limit: pageSize })}`);
  }
  if (here()) render(byId("job-list"), ...(page.data.length > 0 ? list(page) : [noJobs()]));
}

form.addEventListener("change", () => {
  const values = valuesOf(form);
  location.hash = linkTo("jobs", { ...values, job: values.job.trim() });
});

/**
 * Counts the jobs that an action would reach, and asks before it acts.
 * @param {"cancel" | "retry"} action
 * @param {{verb: string, past: string, reach: string}} words
 */
async function actOnMatching(action, { verb, past, reach }) {
  const chosen = filters();
  /** @param {string} dryRun @returns {Promise<{matched: number}>} */
  const post = (dryRun) => call(`v1/jobs/${action}?${query({ ...chosen, dry_run: dryRun })}`, {
    method: "POST",
    signal: new AbortController().signal, // a million jobs take as long as they take
  });
  const { matched } = await post("true");
  if (matched === 0) return `There is no job to ${action}.`;
  const scope = Object.entries(chosen).filter(([, value]) => value).map(([filter, value]) => `${filter} “${value}”`).join(", ");
  if (!(await confirm(`${verb} ${counted(matched, "job")}?`, `${reach} ${scope ? `with ${scope}` : "of every tenant"}.`, verb))) return;
  return `${past} ${counted((await post("")).matched, "job")}.`;
}

define("cancel-matching", () => actOnMatching("cancel", { verb: "Cancel", past: "Cancelled", reach: "This ends every unfinished job" }));
define("retry-matching", () => actOnMatching("retry", {
  verb: "Retry", past: "Retried", reach: `This runs again, at the usual cost, every ${filters().status ? "" : "failed "}job`,
}));
