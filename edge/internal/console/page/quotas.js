// @ts-check
// Each quota's state, and its use against its limits.

import { h } from "./dom.js";
import { between, count, duration, rate, sum } from "./format.js";
import { kinds, troubles } from "./health.js";
import { longestWait } from "./history.js";
import { button, empty, meter, name, pill, table } from "./parts.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Quota} Quota
 * @typedef {import("./api.js").LimitName} LimitName
 */

/** @type {[key: LimitName, label: string][]} */
const limits = [
  ["rpm", "Requests/min"], ["tpm", "Tokens/min"], ["input_tpm", "Input/min"], ["output_tpm", "Output/min"],
  ["rpd", "Requests/day"], ["concurrency", "Running"],
];

/** @type {Record<string, string>} */
const waitLabels = {
  no_worker: "No worker", paused: "Partly paused", down: "Partly down", cooldown: "Partly cooling", retry: "Retrying",
  limit: "At its limit", max_share: "At a max_share", tenant_limit: "At a tenant's limit", workers: "Workers full",
};

/** @param {{queues: import("./api.js").Queue[]}} quotaOrPool */
export const depthOf = ({ queues }) => sum(queues, (queue) => queue.depth);

/**
 * The quotas without the jobs that wait in pools, which are shown there.
 * @param {Status} status
 * @returns {Quota[]}
 */
const withoutPooled = (status) => status.quotas.map((quota) => ({
  ...quota,
  queues: quota.queues.map(({ pooled = 0, ...queue }) => ({ ...queue, depth: queue.depth - pooled })).filter((queue) => queue.depth > 0),
}));

/**
 * The worst that is true of a quota, in a word or two. It is green only if calls end, and the last one was answered.
 * @param {Quota} quota
 * @param {Status} status
 */
export function statePill(quota, status) {
  const trouble = troubles(status).find((trouble) => trouble.provider === quota.provider && (trouble.quota ?? quota.name) === quota.name);
  const label = waitLabels[quota.waits?.[0].reason ?? ""];
  if (quota.outage) return pill("bad", "Down");
  if (quota.paused) return pill("warn", "Paused");
  if (trouble?.kind === "down") return pill("warn", "Partly down");
  if (trouble && kinds[trouble.kind].tone === "bad") return pill("bad", kinds[trouble.kind].label);
  if (quota.cooldown_until) return pill("warn", `Cooling ${between(status.at, quota.cooldown_until)}`);
  if (label) return pill(status.workers === 0 ? "bad" : "warn", label);
  if (trouble) return pill(kinds[trouble.kind].tone, kinds[trouble.kind].label);
  if (quota.debt_seconds && quota.debt_seconds >= 2) return pill("warn", `In debt ${duration(quota.debt_seconds)}`);
  if (quota.use.rpm) return pill("good", "Flowing");
  return quota.use.concurrency ? pill("busy", "Awaiting replies") : pill("plain", "Idle");
}

/**
 * Shows the limits in force or, with none, the use alone. A limit on tokens is filled by what is charged.
 * @param {Pick<Quota, "use" | "charged" | "limits" | "sources">} quota
 */
export function meters({ use, charged, sources, limits: allowed }) {
  const limited = limits.filter(([key]) => allowed[key]);
  if (limited.length === 0) {
    const { rpm = 0, tpm = 0, concurrency = 0 } = use;
    return h("span", { class: "meters dim" }, `No known limit · ${count(rpm)} requests/min · ${count(tpm)} tokens/min · ${concurrency} running`);
  }
  return h("div", { class: "meters" }, ...limited.map(([key, label]) => {
    const [used, limit, source] = [use[key] ?? 0, allowed[key] ?? 0, sources[key] ?? "config"];
    const taken = key.endsWith("tpm") ? charged?.[key] ?? 0 : used;
    return meter(source === "config" ? label : `${label} (${source})`, `${count(taken)} / ${rate(limit)}`, taken / limit,
      taken !== used && `${count(taken)} charged, ${count(used)} used`);
  }));
}

/** @param {string} provider @param {string} id unique on the page @param {Status} status */
export function pauseButton(provider, id, status) {
  const paused = status.pauses.some((pause) => pause.provider === provider && !pause.priority && !pause.tenant);
  const element = paused ? button("Resume", "resume", { provider }) : button("Pause…", "choose-pause", { provider });
  element.id = `pause:${id}`;
  element.setAttribute("aria-label", `${paused ? "Resume" : "Pause"} ${provider}`);
  return element;
}

/** @param {Status} status */
export function quotaTable(status) {
  if (status.quotas.length === 0) {
    return empty("No quota is in use yet", h("p", {}, "A model without configured limits appears here with its first call."));
  }
  return table(["Quota", "State", "Use against limit", "Waiting", "Longest wait", ""], 3, withoutPooled(status).map((quota) => {
    const depth = depthOf(quota);
    return [
      h("strong", {}, name(quota.name)), statePill(quota, status), meters(quota),
      count(depth), depth > 0 ? duration(longestWait(quota.queues)) : "–", pauseButton(quota.provider, quota.name, status),
    ];
  }));
}
