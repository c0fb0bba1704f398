// @ts-check
// A call's record: what it cost, and a timeline of its steps.

import { find } from "./api.js";
import { h } from "./dom.js";
import { about, count, counted, dollars, duration, sum } from "./format.js";
import { name, pill, swatch } from "./parts.js";

/**
 * @typedef {import("./api.js").Call} Call
 * @typedef {import("./api.js").Step} Step
 */

/** @type {Record<string, string>} */
const causes = {
  provider_auth: "It refused Sluice's credentials.",
  provider_no_credit: "Its account had no credit or quota left.",
  provider_no_model: "The model does not exist, or the account may not use it.",
  provider_unreachable: "It could not be reached, or broke the connection.",
  provider_timeout: "The call timed out.",
  provider_error: "It answered with a server error.",
  provider_bad_reply: "Its reply was not its API's.",
  provider_rejected: "It refused the request.",
  provider_rate_limited: "It asked for fewer calls.",
  stream_interrupted: "The call was broken off.",
};

/** @param {string} id @returns {Promise<Call | undefined>} nothing until the call has ended and is booked */
export const findCall = (id) => find(`v1/calls/${encodeURIComponent(id)}`);

/** @param {Call} call */
export const costOf = ({ cost_usd, estimated, steps }, money = dollars) =>
  (cost_usd === undefined ? "No price" : about(money(cost_usd), estimated || steps.some((step) => step.estimated)));

/** @param {Call} call @returns {[label: string, value: import("./dom.js").Child][]} */
export function usageFacts(call) {
  const { input_tokens, output_tokens, cache_read_tokens: cached, estimated, tier, saved_usd: saved } = call;
  const tokens = `${count(input_tokens)} in${cached ? ` (${count(cached)} from cache)` : ""}, ${count(output_tokens)} out`;
  return [
    ["Tokens", estimated ? `≈ ${tokens}, estimated` : tokens],
    ["Cost", costOf(call)],
    ["Tier", tier !== "standard" && `${tier}${saved && saved > 0 ? `, which saved ${dollars(saved)}` : ""}`],
  ];
}

/** @param {Step} step */
function resultPill({ skipped, late, status_code, error_code }) {
  if (skipped) return pill("plain", "Skipped");
  if (late) return pill("warn", "Billed late");
  if (!status_code) return error_code ? pill("bad", "No reply") : pill("plain", "No status");
  return pill(status_code === 429 ? "warn" : error_code || status_code >= 400 ? "bad" : "good", String(status_code));
}

/** @param {Step} step */
function remarks({ skipped, error_code, wait_ms, duration_ms, late, dropped, cost_usd, estimated, request_id }) {
  const waited = `Waited ${duration(wait_ms / 1000)}`;
  return [
    skipped && h("p", {}, skipped),
    error_code && h("p", {}, causes[error_code], " ", h("code", {}, error_code)),
    !late && (wait_ms > 0 || !skipped) && h("p", { class: "dim" }, skipped ? waited : `${waited}, then ran for ${duration(duration_ms / 1000)}`),
    cost_usd !== undefined && h("p", { class: "dim" }, `Billed ${about(dollars(cost_usd), estimated)}`),
    dropped && h("p", { class: "dim" }, "Left out: ", h("bdi", {}, dropped.join(", "))),
    request_id && h("p", { class: "dim" }, "Request ", h("code", {}, request_id)),
  ];
}

/**
 * A step's wait and call, at their place in the job's whole time. The page's policy forbids style attributes, so
 * this is a drawing.
 * @param {Step} step
 * @param {number} startMs
 * @param {number} wholeMs
 */
function bar({ wait_ms, duration_ms, error_code, skipped, late }, startMs, wholeMs) {
  const visibleMs = wholeMs / 75;
  /** @param {string} color @param {number} from @param {number} ms */
  const span = (color, from, ms) => h("svg:rect", { class: color, x: Math.min(from, wholeMs - visibleMs), width: Math.max(ms, visibleMs), height: 1 });
  const called = duration_ms > 0 || !(skipped || late);
  return h("svg:svg", { class: "span", viewBox: `0 0 ${wholeMs} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    wait_ms > 0 && span("grey", startMs, wait_ms), called && span(error_code ? "rose" : "teal", startMs + wait_ms, duration_ms));
}

/** @param {Call} call */
export function timeline({ steps, omitted_steps }) {
  /** @param {Step[]} some */
  const length = (some) => sum(some, (step) => step.wait_ms + step.duration_ms);
  return h("div", { class: "timeline" },
    h("div", { class: "card-heading" }, h("h2", {}, "Steps"),
      steps.length > 0 && h("small", { class: "dim" }, swatch("grey"), "waiting", swatch("teal"), "answered", swatch("rose"), "failed")),
    steps.length === 0 && h("p", { class: "dim" }, "Its record has no step."),
    h("ol", {}, ...steps.map((step, i) => h("li", {},
      h("p", { class: "target" }, h("span", {}, h("strong", {}, name(step.provider)), " ", name(step.model)), resultPill(step)),
      bar(step, length(steps.slice(0, i)), length(steps) || 1),
      ...remarks(step)))),
    omitted_steps ? h("p", { class: "dim" }, `The record leaves out ${counted(omitted_steps, "step")} in the middle.`) : null);
}
