// @ts-check
// Each pool's members.

import { h } from "./dom.js";
import { between, count, duration } from "./format.js";
import { longestWait } from "./history.js";
import { name, pill, table } from "./parts.js";
import { depthOf, meters, pauseButton, statePill } from "./quotas.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Pool} Pool
 * @typedef {import("./api.js").Member} Member
 */

/**
 * The name that pauses, jobs and filters give a pool.
 * @param {Pool} pool
 */
export const poolName = (pool) => `@${pool.name}`;

/**
 * A member shows its quota's state, unless it is down, paused or cooling itself.
 * @param {Member} member
 * @param {import("./api.js").Quota | undefined} quota
 * @param {Status} status
 */
function memberPill(member, quota, status) {
  if (member.state === "down") return pill("bad", "Down");
  if (member.paused) return pill("warn", "Paused");
  if (member.cooldown_until) return pill("warn", `Cooling ${between(status.at, member.cooldown_until)}`);
  return quota ? statePill(quota, status) : pill("plain", "Idle");
}

/** @param {Pool} pool @param {Member} member @param {Status} status */
function memberRow(pool, member, status) {
  const { provider, model, overflow, use, cache_share } = member;
  const quota = status.quotas.find((quota) => quota.name === member.quota);
  return [
    h("span", {}, h("strong", {}, name(provider)), model && h("span", { class: "dim" }, " ", name(model)), overflow && h("span", { class: "dim" }, " · overflow")),
    memberPill(member, quota, status), meters(quota ?? { ...member, sources: {} }),
    count(use.rpm ?? 0), count(use.tpm ?? 0), cache_share === undefined ? "–" : `${count(100 * cache_share)}%`,
    pauseButton(provider, `${poolName(pool)}:${member.name}:${member.quota}`, status),
  ];
}

/** @param {Status} status */
export function poolCards(status) {
  return (status.pools ?? []).map((pool) => {
    const depth = depthOf(pool);
    return h("div", { class: "card" },
      h("div", { class: "card-heading" },
        h("h2", {}, "Pool ", name(poolName(pool))),
        pool.paused && pill("warn", "Paused"),
        h("p", { class: "dim" }, depth > 0 ? `${count(depth)} waiting, the longest for ${duration(longestWait(pool.queues))}` : "Nothing is waiting"),
        pauseButton(poolName(pool), poolName(pool), status)),
      table(["Member", "State", "Use against limit", "Requests/min", "Tokens/min", "Read from cache", ""], 3, pool.members.map((member) => memberRow(pool, member, status))));
  });
}
