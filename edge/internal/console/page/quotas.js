// @ts-check
// Each quota's use against its limits, and why its jobs wait.

import { h } from "./dom.js";
import { between, compact, count, duration, sum } from "./format.js";
import { longestWait } from "./history.js";
import { button, empty, name, pill, table } from "./parts.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Quota} Quota
 * @typedef {import("./api.js").LimitName} LimitName
 */

/** @type {[key: LimitName, label: string, inWords: string][]} */
const limits = [
  ["rpm", "Requests/min", "requests a minute"],
  ["tpm", "Tokens/min", "tokens a minute"],
  ["input_tpm", "Input/min", "input tokens a minute"],
  ["output_tpm", "Output/min", "output tokens a minute"],
  ["rpd", "Requests/day", "requests a day"],
  ["concurrency", "Running", "at a time"],
];
const nearlyFull = 0.9;

/** @param {{queues: import("./api.js").Queue[]}} quotaOrPool */
export const depthOf = ({ queues }) => sum(queues, (queue) => queue.depth);

/**
 * The quotas without the jobs that wait in pools, which are shown there.
 * @param {Status} status
 * @returns {Quota[]}
 */
export const withoutPooled = (status) => status.quotas.map((quota) => ({
  ...quota,
  queues: quota.queues.map(({ pooled = 0, ...queue }) => ({ ...queue, depth: queue.depth - pooled })).filter((queue) => queue.depth > 0),
}));

/** @param {Pick<Quota, "use" | "limits">} quota @param {LimitName} key */
const shareOf = (quota, key) => (quota.use[key] ?? 0) / (quota.limits[key] || Infinity);

/** @param {Pick<Quota, "use" | "limits">} quota */
export const isFull = (quota) => limits.some(([key]) => shareOf(quota, key) >= nearlyFull);

/**
 * The quota's state in a word or two, and as the end of a sentence that starts with its name.
 * @param {Quota} quota
 * @param {Status} status
 * @returns {{tone: import("./parts.js").Tone, label: string, reason: string}}
 */
export function diagnose(quota, status) {
  const waiting = quota.queues.filter((queue) => queue.depth > 0);
  const [key, , inWords] = limits.reduce((a, b) => (shareOf(quota, b[0]) > shareOf(quota, a[0]) ? b : a));
  const pauses = status.pauses.filter((pause) => (pause.provider ?? quota.provider) === quota.provider);
  if (quota.outage) return { tone: "bad", label: "Down", reason: "is down" };
  if (quota.paused) return { tone: "warn", label: "Paused", reason: "is paused" };
  if (quota.cooldown_until) {
    const left = between(status.at, quota.cooldown_until);
    return { tone: "warn", label: `Cooling ${left}`, reason: `was asked by its provider to wait, for another ${left}` };
  }
  if (quota.debt_seconds && quota.debt_seconds >= 2) {
    const left = duration(quota.debt_seconds);
    return { tone: "warn", label: `In debt ${left}`, reason: `is paying for a large call, for another ${left}` };
  }
  if (waiting.length === 0) {
    const active = quota.use.rpm || quota.use.concurrency;
    return { tone: active ? "good" : "plain", label: active ? "Flowing" : "Idle", reason: "has no queue" };
  }
  const endpoints = status.providers?.find((provider) => provider.name === quota.provider)?.endpoints ?? [];
  const down = endpoints.find(({ model, state }) => state === "down" && [quota.provider, `${quota.provider}/${model}`].includes(quota.name));
  if (status.workers === 0) return { tone: "bad", label: "No worker", reason: "has no worker" };
  /** @param {import("./api.js").Queue} queue */
  const pausesOf = (queue) => pauses.filter((pause) => (pause.priority ?? queue.priority) === queue.priority);
  if (waiting.every((queue) => pausesOf(queue).some((pause) => !pause.tenant))) {
    return { tone: "warn", label: "Partly paused", reason: `is paused for priority ${waiting.map((queue) => queue.priority).join(" and ")}` };
  }
  if (shareOf(quota, key) >= nearlyFull) {
    return { tone: "warn", label: "At its limit", reason: `is at its limit of ${count(quota.limits[key] ?? 0)} ${inWords}` };
  }
  if (waiting.some((queue) => pausesOf(queue).length > 0)) return { tone: "warn", label: "Partly paused", reason: "is partly paused" };
  if (down) return { tone: "warn", label: "Partly down", reason: `is down for ${down.model}` };
  return { tone: "busy", label: "Pacing", reason: "is spacing its calls out, or waiting to retry some" };
}

/**
 * Shows the limits in force or, with none, the use alone.
 * @param {Pick<Quota, "use" | "limits" | "sources">} quota
 */
export function meters(quota) {
  const limited = limits.filter(([key]) => quota.limits[key]);
  if (limited.length === 0) {
    const { rpm = 0, tpm = 0, concurrency = 0 } = quota.use;
    return h("span", { class: "dim" }, `No known limit · ${compact(rpm)} requests/min · ${compact(tpm)} tokens/min · ${concurrency} running`);
  }
  return h("div", { class: "meters" }, ...limited.map(([key, label]) => {
    const [share, source] = [shareOf(quota, key), quota.sources[key] ?? "config"];
    return h("div", { class: "meter" },
      h("p", {},
        h("span", { class: "dim" }, label, source !== "config" && ` (${source})`),
        h("span", {}, `${compact(quota.use[key] ?? 0)} / ${compact(quota.limits[key] ?? 0)}`)),
      h("progress", { class: share >= nearlyFull ? "amber" : "teal", value: Math.min(share, 1).toFixed(3), "aria-label": label }));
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
    const { tone, label } = diagnose(quota, status);
    const depth = depthOf(quota);
    return [
      h("strong", {}, name(quota.name)), pill(tone, label), meters(quota),
      count(depth), depth > 0 ? duration(longestWait(quota.queues)) : "–", pauseButton(quota.provider, quota.name, status),
    ];
  }));
}
