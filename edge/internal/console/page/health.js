// @ts-check
// Which accounts and endpoints are down, failing or hanging, and why.

import { define, toast } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { between, clock, counted } from "./format.js";
import { button, notice } from "./parts.js";
import { linkTo } from "./place.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Health & Partial<import("./api.js").Endpoint> & {provider: string, title: string}} Subject an account or an endpoint
 * @typedef {"down" | "hanging" | "failing" | "untried" | "cooling"} Kind
 * @typedef {Subject & {kind: Kind}} Trouble
 */

const maxNotices = 8;
/** After so long without a call, failures say little about the present. */
const untriedMs = 15_000;

/** @type {Record<Kind, {tone: import("./parts.js").Tone, label: string}>} the worst first */
export const kinds = {
  down: { tone: "bad", label: "Down" },
  hanging: { tone: "bad", label: "Hanging" },
  failing: { tone: "bad", label: "Failing" },
  untried: { tone: "plain", label: "Failed, not tried since" },
  cooling: { tone: "warn", label: "Partly cooling" },
};

/** @type {Record<string, string>} */
const causes = {
  provider_auth: "It refuses Sluice's credentials: check its api_key.",
  provider_no_credit: "Its account has no credit or quota left.",
  provider_no_model: "The model does not exist, or the account may not use it.",
  provider_unreachable: "It cannot be reached.",
  provider_timeout: "Its calls time out.",
  provider_error: "It answers with server errors.",
  provider_bad_reply: "Its replies are not its API's: check its base_url.",
};

/** @param {Subject} subject @param {string} now @param {boolean} retrying whether jobs wait to try its provider again @returns {Kind | undefined} */
function kindOf({ state, hanging, failures, cooldown_until }, now, retrying) {
  if (state === "down") return "down";
  if (hanging) return "hanging";
  if (state === "unknown") return "untried";
  if (failures) return retrying || Date.parse(now) - Date.parse(failures.last_at) < untriedMs ? "failing" : "untried";
  return cooldown_until ? "cooling" : undefined;
}

/** @type {WeakMap<Status, Trouble[]>} each row of the overview asks for them */
const knownTroubles = new WeakMap();

/**
 * The accounts and endpoints that are not simply up, the worst first.
 * @param {Status} status
 * @returns {Trouble[]}
 */
export function troubles(status) {
  const found = knownTroubles.get(status) ?? findTroubles(status);
  knownTroubles.set(status, found);
  return found;
}

/** @param {Status} status @returns {Trouble[]} */
function findTroubles(status) {
  const order = Object.keys(kinds);
  const retrying = new Set(status.quotas.filter(({ waits }) => waits?.some(({ reason }) => reason === "retry")).map(({ provider }) => provider));
  return (status.providers ?? []).flatMap(({ name: provider, endpoints, ...account }) => /** @type {Subject[]} */ ([
    { ...account, provider, title: provider },
    ...endpoints.map((endpoint) => ({ ...endpoint, provider, title: `${endpoint.model}${endpoint.tier ? ` (${endpoint.tier})` : ""} at ${provider}` })),
  ])).flatMap((subject) => {
    const kind = kindOf(subject, status.at, retrying.has(subject.provider));
    return kind ? [{ ...subject, kind }] : [];
  }).sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
}

/** @param {Status} status */
export const anyAlarm = (status) => troubles(status).some(({ kind }) => kinds[kind].tone === "bad");

/** @param {Trouble} trouble @param {string} now */
function lastError({ model, reason, failures }, now) {
  if (!failures) return reason ? causes[reason] ?? `The last error was ${reason}.` : "";
  const { last_at, last_error } = failures;
  return `${causes[last_error.code] ?? ""} Last error${model ? "" : `, for ${failures.model}`}, ${between(last_at, now)} ago: ${last_error.message}`;
}

/**
 * @param {Trouble} trouble
 * @param {string} now
 * @param {boolean} busy whether calls to its provider are queued or running
 * @returns {[title: string, text: string]}
 */
function describe(trouble, now, busy) {
  const { kind, title, since = "", failures, hanging, tenant, cooldown_until = "" } = trouble;
  const [error, idle] = [lastError(trouble, now), busy ? "" : "Nothing has tried it since."];
  if (kind === "down") {
    const jobs = `${tenant ? `Jobs of tenant “${tenant}”` : "Jobs"} use their fallback or wait, while one call at a time probes it.`;
    return [`${title} has been down for ${between(since, now)}, since ${clock(since)}.`, `${error} ${idle || jobs}`];
  }
  if (hanging) {
    return [`${counted(hanging.calls, "call")} to ${title} ${hanging.calls === 1 ? "is" : "are"} hanging.`,
      `The oldest has had no reply for ${between(hanging.since, now)}, since ${clock(hanging.since)}. ${error || "No call has failed yet."}`];
  }
  if (kind === "failing" && failures) {
    return [`Calls to ${title} are failing, since ${clock(failures.since)}.`, `${counted(failures.calls, "call")} in a row. ${error} ${idle}`];
  }
  if (kind === "untried") {
    const failed = busy ? `${title} has not answered since it failed` : `Nothing has tried ${title} since it failed`;
    return [`${failed} at ${clock(failures?.last_at ?? since)}.`, `It may be back. ${error}`];
  }
  return [`${title} has no room.`, `Only its own jobs wait, for another ${between(now, cooldown_until)}.`];
}

/** @param {Trouble} trouble @param {Status} status */
function troubleNotice(trouble, status) {
  const { kind, provider, model, tier, state, failures } = trouble;
  const quotas = status.quotas.filter((quota) => quota.provider === provider);
  const queued = quotas.some(({ queues }) => queues.some(({ depth }) => depth > 0));
  const running = quotas.some(({ use }) => use.concurrency);
  // A job that waits in a pool is listed under the pool, not under a member.
  const queuedHere = quotas.some(({ queues }) => queues.some(({ depth, pooled = 0 }) => depth > pooled));
  const listed = kind === "hanging" ? "running" : queuedHere && "queued";
  return notice(kinds[kind].tone, ...describe(trouble, status.at, queued || running),
    listed && h("a", { class: "button small", href: linkTo("jobs", { provider, status: listed }) }, `Its ${listed} jobs`),
    !tier && (failures || state !== "up") && button("Try now", "probe", { provider, model }));
}

/** @param {Status} status */
export function healthNotices(status) {
  const all = troubles(status);
  return [
    ...all.slice(0, maxNotices).map((trouble) => troubleNotice(trouble, status)),
    all.length > maxNotices && notice("warn", `And ${all.length - maxNotices} more.`, "sluice status lists them all."),
  ];
}

define("probe", async (/** @type {{provider: string, model?: string}} */ probe) => {
  toast(`Trying ${probe.provider} with one small call…`);
  /** @type {{up: boolean, error?: import("./api.js").Failure}} */
  const { up, error } = await call("v1/probe", { body: probe });
  return up ? `${probe.provider} answers again.` : `It still fails. ${error?.message ?? ""}`;
});
