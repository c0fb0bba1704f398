// @ts-check
// The queue by priority, now and as this page has seen it. The edge keeps no history.

import { clock, sum } from "./format.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Queue} Queue
 */

const keptMs = 15 * 60_000;
const points = 61;
const colors = ["rose", "amber", "teal", "blue", "violet", "green", "grey"];

/** @type {{at: number, queues: Queue[]}[]} */
let samples = [];

/** @param {number} rank */
export const priorityColor = (rank) => colors[rank % colors.length];

/** @param {Queue[]} queues */
export const longestWait = (queues) => Math.max(0, ...queues.map((queue) => queue.oldest_seconds));

/**
 * Adds up the quotas. A priority that is no longer configured comes last, while it has jobs.
 * @param {Status} status
 * @returns {Queue[]}
 */
export function byPriority(status) {
  const queues = status.quotas.flatMap((quota) => quota.queues);
  return [...new Set([...status.priorities, ...queues.map((queue) => queue.priority)])].map((priority) => {
    const own = queues.filter((queue) => queue.priority === priority);
    return { priority, depth: sum(own, (queue) => queue.depth), oldest_seconds: longestWait(own) };
  });
}

/** @param {Status} status */
export function remember(status) {
  const at = Date.parse(status.at);
  samples = samples.filter((sample) => sample.at > at - keptMs && sample.at < at);
  samples.push({ at, queues: byPriority(status) });
}

/**
 * One figure for each priority, at even steps from the first sample to the latest.
 * @param {"depth" | "oldest_seconds"} figure
 * @returns {{labels: string[], series: import("./chart.js").Series[]}}
 */
export function trend(figure) {
  const latest = samples[samples.length - 1];
  const span = latest.at - samples[0].at;
  const times = Array.from({ length: points }, (_, i) => samples[0].at + (span * i) / (points - 1));
  /** @param {string} priority @param {number} time */
  const valueAt = (priority, time) => {
    const next = samples.findIndex((sample) => sample.at >= time);
    const [before, after] = [samples[Math.max(0, next - 1)], samples[next]];
    const [from, to] = [before, after].map(({ queues }) => queues.find((queue) => queue.priority === priority)?.[figure] ?? 0);
    return Math.round(100 * (from + ((to - from) * (time - before.at)) / (after.at - before.at || 1))) / 100;
  };
  const series = latest.queues.map(({ priority }, rank) => ({
    color: priorityColor(rank),
    values: times.map((time) => valueAt(priority, time)),
  }));
  const used = series.filter(({ values }) => values.some((value) => value > 0));
  if (figure === "depth") used.reverse(); // the lowest priority lies at the bottom of the stack
  return { labels: times.map(clock), series: used.length > 0 ? used : [{ ...series[0], color: "grey" }] };
}
