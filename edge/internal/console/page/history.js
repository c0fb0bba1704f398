// @ts-check
// The queue by priority, now and as this browser has seen it in the last hour. The edge keeps no history.

import { clock, sum } from "./format.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Queue} Queue
 * @typedef {{at: number, queues: Queue[]}} Sample it has only the priorities at which jobs wait
 */

const historyItem = "sluice.history";
const keptMs = 60 * 60_000;
/** A sample stands for the time after it, up to this long. A browser may wake a background tab only once a minute. */
const validMs = 70_000;
const points = 121;
const colors = ["rose", "amber", "teal", "blue", "violet", "green", "grey"];

/** @type {Sample[]} */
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
    return { priority, depth: sum(own, (queue) => queue.depth), oldest_seconds: Math.round(10 * longestWait(own)) / 10 };
  });
}

/**
 * Reads what this tab and any other have stored. If the browser's storage is off or spoilt, this tab's samples go on.
 * @returns {Sample[]}
 */
function stored() {
  try {
    return JSON.parse(localStorage.getItem(historyItem) ?? "").filter((/** @type {Sample} */ sample) => Array.isArray(sample.queues));
  } catch {
    return samples;
  }
}

/** @param {Status} status */
export function remember(status) {
  const at = Date.parse(status.at);
  samples = stored().filter((sample) => sample.at > at - keptMs && sample.at < at);
  samples.push({ at, queues: byPriority(status).filter(({ depth }) => depth > 0) });
  try {
    localStorage.setItem(historyItem, JSON.stringify(samples));
  } catch {
    forgetHistory(); // the storage is full, and what it has would hide the newer samples
  }
}

export const forgetHistory = () => localStorage.removeItem(historyItem);

/**
 * The samples at even steps from the first to the latest. A step has those that were taken in it, or else the one
 * before it. It has none if the page was closed.
 */
function steps() {
  const [first, last] = [samples[0].at, samples[samples.length - 1].at];
  const stepMs = (last - first) / (points - 1);
  const taken = Map.groupBy(samples, ({ at }) => Math.round((at - first) / (stepMs || 1)));
  let before = samples[0];
  return Array.from({ length: points }, (_, i) => {
    const time = first + i * stepMs;
    const own = taken.get(i) ?? (time - before.at < validMs ? [before] : []);
    before = own.at(-1) ?? before;
    return { time, own };
  });
}

/**
 * One figure for each priority over time. Each step shows its deepest queue, so that no peak is lost.
 * @param {"depth" | "oldest_seconds"} figure
 * @param {string[]} priorities
 * @returns {Pick<import("./chart.js").Chart, "labels" | "series" | "gaps">}
 */
export function trend(figure, priorities) {
  /** @param {Sample} sample */
  const height = ({ queues }) => sum(queues, (queue) => queue[figure]);
  const peaks = steps().map(({ time, own }) => ({ time, peak: own.toSorted((a, b) => height(b) - height(a)).at(0) }));
  const series = priorities.map((priority, rank) => ({
    color: priorityColor(rank),
    values: peaks.map(({ peak }) => peak?.queues.find((queue) => queue.priority === priority)?.[figure] ?? 0),
  }));
  const used = series.filter(({ values }) => values.some(Boolean));
  if (figure === "depth") used.reverse(); // the lowest priority lies at the bottom of the stack
  return {
    labels: peaks.map(({ time }) => clock(time)),
    series: used.length > 0 ? used : [{ ...series[0], color: "grey" }],
    gaps: peaks.flatMap(({ peak }, i) => (peak ? [] : [i])),
  };
}
