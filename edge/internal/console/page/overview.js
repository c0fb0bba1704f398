// @ts-check
// What is happening now, and why a queue is growing.

import { draw } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { compact, count, counted, duration, sum } from "./format.js";
import { healthNotices } from "./health.js";
import { byPriority, longestWait, priorityColor, trend } from "./history.js";
import { figures, notice, swatch, table } from "./parts.js";
import { pauseNotice } from "./pauses.js";
import { marked, poolCards, upgradeNotice, whyPoolWaits } from "./pools.js";
import { depthOf, diagnose, quotaTable, withoutPooled } from "./quotas.js";

/** @typedef {import("./api.js").Status} Status */

// A few messages are always on their way to the database.
const worryingBacklog = 100;

/** @param {Status} status */
function headline(status) {
  const waiting = sum(status.quotas, depthOf);
  if (waiting > 0) {
    const deepest = [
      ...withoutPooled(status).map((quota) => ({ name: quota.name, depth: depthOf(quota), reason: diagnose(quota, status).reason })),
      ...(status.pools ?? []).map((pool) => ({ name: marked(pool), depth: depthOf(pool), reason: whyPoolWaits(pool, status) })),
    ].reduce((a, b) => (b.depth > a.depth ? b : a));
    const share = deepest.depth === waiting ? "All" : `${count(deepest.depth)} of them`;
    return [
      h("h1", {}, `${counted(waiting, "job")} waiting`),
      h("p", { class: "dim" }, `${share} for `, h("strong", {}, deepest.name), `, which ${deepest.reason}.`),
    ];
  }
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
    upgradeNotice(status),
    ...healthNotices(status),
    ...status.pauses.map(pauseNotice),
    status.usage_backlog >= worryingBacklog && notice("warn", "The ledger is behind.",
      `${counted(status.usage_backlog, "usage message")} wait for the recorder or its database. Calls go on; reports and budgets lag.`),
  ];
}

/** @param {Status} status */
export async function showOverview(status) {
  const queues = byPriority(status);
  const waiting = sum(queues, (queue) => queue.depth);
  render(byId("headline"), ...headline(status));
  render(byId("notices"), ...notices(status));
  render(byId("figures"), ...figures([
    ["Waiting", count(waiting)],
    ["Longest wait", waiting > 0 ? duration(longestWait(queues)) : "–"],
    ["Running", count(sum(status.quotas, ({ use }) => use.concurrency))],
    ["Requests, last minute", compact(sum(status.quotas, ({ use }) => use.rpm))],
    ["Tokens, last minute", compact(sum(status.quotas, ({ use }) => use.tpm))],
    ["Workers", count(status.workers)],
  ]));
  render(byId("priorities"), table(["Priority", "Waiting", "Longest wait"], 1, queues.map(({ priority, depth, oldest_seconds }, rank) => [
    h("span", {}, swatch(priorityColor(rank)), priority), count(depth), depth > 0 ? duration(oldest_seconds) : "–",
  ])));
  render(byId("pools"), ...poolCards(status));
  render(byId("quotas"), quotaTable(status));
  await Promise.all([
    draw("depth-chart", { kind: "areas", unit: "count", ...trend("depth") }),
    draw("wait-chart", { kind: "lines", unit: "seconds", ...trend("oldest_seconds") }),
  ]);
}
