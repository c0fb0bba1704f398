// @ts-check
// The list of jobs, and what can be done to all that match.

import { confirm, define } from "./actions.js";
import { call, query } from "./api.js";
import { byId, h, render } from "./dom.js";
import { bindForm, filters, isNarrowed, pageLinks, readPage } from "./filters.js";
import { between, capital, count, counted, inWords, moment } from "./format.js";
import { jobLink, statusPill } from "./job.js";
import { empty, name, table } from "./parts.js";
import { linkWith, stillHere } from "./place.js";

/** @typedef {import("./api.js").Job} Job */

bindForm(byId("job-filters"), "jobs");

function noJobs() {
  if (isNarrowed()) return empty("No job matches", h("p", {}, "Names must match exactly. ", h("a", { href: "#jobs" }, "Clear the filters")));
  const key = byId("sign-out").hidden ? "" : `  -H "Authorization: Bearer $SLUICE_KEY" \\\n`;
  const body = `{"url": "/v1/chat/completions",\n       "body": {"model": "MODEL", "messages": [{"role": "user", "content": "Hello"}]}}`;
  return empty("No jobs yet",
    h("p", {}, "A job is stored, so its sender need not wait. Submit one with a model's name:"),
    h("pre", {}, `curl ${new URL("v1/jobs", location.href)} \\\n${key}  -d '${body}'`));
}

/** @param {Job[]} jobs */
function list(jobs) {
  return table(["Job", "Status", "Tenant", "Feature", "Priority", "Provider", "Created", "Took", "Attempts", "Tokens"], 7, jobs.map((job) => [
    jobLink(job.id, job.id),
    h("span", {}, statusPill(job), job.retried_as && h("a", { class: "retried", href: linkWith({ job: job.retried_as }) }, "retried")),
    name(job.tenant), name(job.feature), job.priority, name(job.provider), moment(job.created_at),
    job.ended_at ? between(job.created_at, job.ended_at) : "–",
    count(job.attempts),
    job.usage ? count(job.usage.input_tokens + job.usage.output_tokens) : "–",
  ]));
}

export async function showJobs() {
  /** @type {import("./filters.js").Page<Job> | undefined} */
  const page = await readPage("v1/jobs");
  if (page) render(byId("job-list"), ...(page.data.length > 0 ? [list(page.data), pageLinks(page)] : [noJobs()]));
}

/**
 * Counts the jobs that an action would reach, asks, and then acts on those alone.
 * @param {"cancel" | "retry"} action
 * @param {{past: string, explain: (scope: string) => string}} words
 */
async function actOnMatching(action, { past, explain }) {
  const [chosen, here] = [filters(), stillHere()];
  /** @param {Record<string, string>} more @returns {Promise<{matched: number, as_of: string}>} */
  const post = (more) => call(`v1/jobs/${action}?${query({ ...chosen, ...more })}`, {
    method: "POST",
    signal: new AbortController().signal, // a million jobs take as long as they take
  });
  const { matched, as_of } = await post({ dry_run: "true" });
  if (!here()) return;
  if (matched === 0) return `There is no job to ${action}.`;
  const deed = `${capital(action)} ${counted(matched, "job")}`;
  const detail = explain(inWords(chosen) ? `with ${inWords(chosen)}` : "of every tenant");
  const agreed = await confirm(`${deed}?`, detail, deed, action === "cancel" ? "primary danger" : "primary");
  if (!agreed) return;
  const done = (await post({ as_of })).matched;
  return `${past} ${counted(done, "job")}.${done < matched ? ` The other ${count(matched - done)} had changed since the count.` : ""}`;
}

define("cancel-matching", () => actOnMatching("cancel", {
  past: "Cancelled",
  explain: (scope) => `This ends the unfinished jobs ${scope} that were just counted, and none that arrives later. ` +
    "Held calls are not included, unless they have an idempotency key.",
}));

define("retry-matching", () => actOnMatching("retry", {
  past: "Retried",
  explain: (scope) => `This runs again, at the usual cost, the ${filters().status ? "" : "failed "}jobs ${scope} that were just counted. ` +
    "Those that have been retried already are left out, and so are held calls without an idempotency key.",
}));
