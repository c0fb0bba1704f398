// @ts-check
// What is happening now, and why a queue is growing.

import { draw } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { count, counted, duration, sum } from "./format.js";
import { anyAlarm, healthNotices } from "./health.js";
import { byPriority, longestWait, priorityColor, trend } from "./history.js";
import { figures, name, notice, swatch, table } from "./parts.js";
import { pauseNotice } from "./pauses.js";
import { poolName, poolCards } from "./pools.js";
import { depthOf, quotaTable } from "./quotas.js";
import { budgetNotice } from "./tenants.js";
import { setbackNotices, tierLine } from "./tier.js";
import { webhookNotices } from "./webhooks.js";

/** @typedef {import("./api.js").Status} Status */

// A few messages are always on their way to the database.
const worryingBacklog = 100;
const maxReasons = 5;

/**
 * The edge gives the reasons, so they are those of sluice status.
 * @param {Status} status
 * @param {number} waiting
 */
function reasons(status, waiting) {
  const waits = [...(status.pools ?? []).map((pool) => ({ ...pool, name: poolName(pool) })), ...status.quotas]
    .flatMap((queue) => (queue.waits ?? []).map((wait) => ({ ...wait, queue: queue.name })))
    .sort((a, b) => b.jobs - a.jobs);
  const rest = sum(waits.slice(maxReasons), (wait) => wait.jobs);
  return [
    ...waits.slice(0, maxReasons).map(({ jobs, queue, message }) =>
      h("p", { class: "dim" }, `${jobs === waiting ? "All" : count(jobs)} for `, h("strong", {}, name(queue)), `, which ${message}.`)),
    rest > 0 && h("p", { class: "dim" }, `${count(rest)} for other reasons, which sluice status lists.`),
  ];
}

/** @param {Status} status */
function headline(status) {
  const waiting = sum(status.quotas, depthOf);
  if (waiting > 0) return [h("h1", {}, `${counted(waiting, "job")} waiting`), ...reasons(status, waiting)];
  if (anyAlarm(status)) return [h("h1", {}, "A provider is in trouble"), h("p", { class: "dim" }, "No job is waiting.")];
  if (status.quotas.some(({ use }) => use.rpm || use.concurrency)) {
    return [h("h1", {}, "Nothing is waiting"), h("p", { class: "dim" }, "Every call has gone on to its provider.")];
  }
  return [
    h("h1", {}, "All quiet"),
    h("p", { class: "dim" }, "No call in the last minute. ", h("a", { href: "#prompt" }, "Try a prompt"),
      ", or set an SDK's base URL to ", h("code", {}, new URL("v1", location.href).href), "."),
  ];
}

/** @param {Status} status */
function notices(status) {
  return [
    status.workers === 0 && notice("bad", "No worker is running.", "Jobs wait until one starts: sluice serve --roles worker."),
    status.storage?.note && notice(status.storage.state === "unguarded" ? "plain" : "bad", "Storage:", status.storage.note),
    ...healthNotices(status),
    ...status.pauses.map((pause) => pauseNotice(pause, status.pauses.length)),
    status.usage_backlog >= worryingBacklog && notice("warn", "The ledger is behind.",
      `${counted(status.usage_backlog, "usage message")} wait for the recorder or its database. Calls go on; reports and budgets lag.`),
    budgetNotice(status),
    ...setbackNotices(status),
    ...webhookNotices(status),
    ...status.quotas.map((quota) => quota.note && notice("plain", `${quota.name}:`, quota.note)),
    ...(status.notes ?? []).map((note) => notice("plain", "Note:", note)),
  ];
}

/** @param {Status} status */
export async function showOverview(status) {
  const queues = byPriority(status);
  const waiting = sum(queues, (queue) => queue.depth);
  render(byId("headline"), ...headline(status), tierLine(status));
  render(byId("notices"), ...notices(status));
  render(byId("figures"), ...figures([
    ["Waiting", count(waiting)],
    ["Longest wait", waiting > 0 ? duration(longestWait(queues)) : "–"],
    ["Running", count(sum(status.quotas, ({ use }) => use.concurrency))],
    ["Requests, last minute", count(sum(status.quotas, ({ use }) => use.rpm))],
    ["Tokens, last minute", count(sum(status.quotas, ({ use }) => use.tpm))],
    ["Workers", count(status.workers)],
  ]));
  render(byId("priorities"), table(["Priority", "Waiting", "Longest wait"], 1, queues.map(({ priority, depth, oldest_seconds }, rank) => [
    h("span", {}, swatch(priorityColor(rank)), priority), count(depth), depth > 0 ? duration(oldest_seconds) : "–",
  ])));
  render(byId("pools"), ...poolCards(status));
  render(byId("quotas"), quotaTable(status));
  const priorities = queues.map(({ priority }) => priority);
  const [depths, waits] = [trend("depth", priorities), trend("oldest_seconds", priorities)];
  byId("chart-gaps").hidden = !depths.gaps?.length;
  await Promise.all([
    draw("depth-chart", { kind: "areas", unit: "count", ...depths }),
    draw("wait-chart", { kind: "lines", unit: "seconds", ...waits }),
  ]);
}
