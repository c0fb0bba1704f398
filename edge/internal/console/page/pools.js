// @ts-check
// Each pool's members, and why its jobs wait.

import { h } from "./dom.js";
import { between, count, duration } from "./format.js";
import { longestWait } from "./history.js";
import { name, notice, pill, table } from "./parts.js";
import { depthOf, isFull, meters, pauseButton } from "./quotas.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Pool} Pool
 * @typedef {import("./api.js").Member} Member
 */

/**
 * The name that pauses, jobs and filters give a pool.
 * @param {Pool} pool
 */
export const marked = (pool) => `@${pool.name}`;

/**
 * The end of a sentence that starts with the name of a pool whose jobs wait.
 * @param {Pool} pool
 * @param {Status} status
 */
export function whyPoolWaits(pool, status) {
  const up = pool.members.filter((member) => member.state !== "down" && !member.paused);
  const open = up.filter((member) => !member.cooldown_until);
  const ordinary = open.filter((member) => !member.overflow);
  if (pool.paused) return "is paused";
  if (status.workers === 0) return "has no worker";
  if (up.length === 0) return "has only members that are down or paused";
  if (open.length === 0) return "was asked by its members to wait";
  if ((ordinary.length > 0 ? ordinary : open).every(isFull)) return "is at its members' limits";
  if (status.pauses.some(({ provider = marked(pool) }) => provider === marked(pool))) return "is partly paused";
  return "is spacing its calls out, or keeping conversations on their members";
}

/** @param {Member} member @param {Status} status */
function statePill(member, status) {
  if (member.state === "down") return pill("bad", "Down");
  if (member.paused) return pill("warn", "Paused");
  if (member.cooldown_until) return pill("warn", `Cooling ${between(status.at, member.cooldown_until)}`);
  if (member.down_models) return pill("warn", "Partly down");
  if (member.state === "unknown") return pill("plain", "Unknown");
  return member.use.rpm || member.use.concurrency ? pill("good", "Flowing") : pill("plain", "Idle");
}

/** @param {Pool} pool @param {Member} member @param {Status} status */
function memberRow(pool, member, status) {
  const { provider, model, overflow, cache_share } = member;
  const quota = status.quotas.find((quota) => quota.name === member.quota);
  return [
    h("span", {}, h("strong", {}, name(provider)), model && h("span", { class: "dim" }, " ", name(model)), overflow && h("span", { class: "dim" }, " · overflow")),
    statePill(member, status), meters({ ...member, sources: quota?.sources ?? {} }),
    cache_share === undefined ? "–" : `${count(100 * cache_share)}%`,
    pauseButton(provider, `${marked(pool)}:${member.name}:${member.quota}`, status),
  ];
}

/** @param {Status} status */
export function poolCards(status) {
  return (status.pools ?? []).map((pool) => {
    const depth = depthOf(pool);
    return h("div", { class: "card" },
      h("div", { class: "pool-heading" },
        h("h2", {}, "Pool ", name(marked(pool))),
        pool.paused && pill("warn", "Paused"),
        h("p", { class: "dim" }, depth > 0 ? `${count(depth)} waiting, the longest for ${duration(longestWait(pool.queues))}` : "Nothing is waiting"),
        pauseButton(marked(pool), marked(pool), status)),
      table(["Member", "State", "Use against limit", "Read from cache", ""], 3, pool.members.map((member) => memberRow(pool, member, status))));
  });
}

/** @param {Status} status */
export function upgradeNotice(status) {
  const outdated = (status.processes ?? []).filter((process) => process.outdated).map(({ id }) => id);
  return Boolean(status.pools) && outdated.length > 0 &&
    notice("warn", "Some workers must be upgraded.", `These are of the first release, which cannot serve a pool: ${outdated.join(", ")}.`);
}
