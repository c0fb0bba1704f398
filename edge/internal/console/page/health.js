// @ts-check
// Which accounts and endpoints are down, and why.

import { h } from "./dom.js";
import { between } from "./format.js";
import { notice } from "./parts.js";
import { linkTo } from "./place.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Health & {provider: string, title: string, tenant?: string, cooldown_until?: string}} Trouble
 */

const maxNotices = 8;

/** @type {Record<string, string>} */
const outageCauses = {
  provider_auth: "It refuses Sluice's credentials: check its api_key.",
  provider_no_credit: "Its account has no credit or quota left.",
  provider_no_model: "The model does not exist, or the account may not use it.",
  provider_unreachable: "It cannot be reached.",
  provider_timeout: "Its calls time out.",
  provider_error: "It answers with server errors.",
  provider_bad_reply: "Its replies are not its API's: check its base_url.",
};

/**
 * The accounts and endpoints that are not simply up, those that are down first.
 * @param {Status} status
 * @returns {Trouble[]}
 */
function troubles(status) {
  return (status.providers ?? []).flatMap(({ name: provider, endpoints, ...account }) => /** @type {Trouble[]} */ ([
    { ...account, provider, title: provider },
    ...endpoints.map((endpoint) => ({ ...endpoint, provider, title: `${endpoint.model}${endpoint.tier ? ` (${endpoint.tier})` : ""} at ${provider}` })),
  ])).filter(({ state, cooldown_until }) => state !== "up" || cooldown_until)
    .sort((a, b) => Number(b.state === "down") - Number(a.state === "down"));
}

/** @param {Status} status */
export const anyDown = (status) => troubles(status).some(({ state }) => state === "down");

/** @param {Trouble} trouble @param {string} now */
function troubleNotice({ provider, title, state, since = "", reason = "", tenant, cooldown_until = "" }, now) {
  const cause = outageCauses[reason] ?? `The last error was ${reason}.`;
  if (state === "unknown") {
    return notice("plain", `The health of ${title} is unknown.`, `It went down ${between(since, now)} ago. ${cause} The next call will test it.`);
  }
  const jobs = h("a", { class: "button small", href: linkTo("jobs", { provider, status: "queued" }) }, "Its queued jobs");
  if (state === "up") return notice("warn", `${title} has no room.`, `Only its own jobs wait, for another ${between(now, cooldown_until)}.`, jobs);
  const whose = tenant ? `Jobs of tenant “${tenant}”` : "Jobs";
  return notice("bad", `${title} has been down for ${between(since, now)}.`,
    `${cause} ${whose} use their fallback or wait, while one call at a time probes it.`, jobs);
}

/** @param {Status} status */
export function healthNotices(status) {
  const all = troubles(status);
  return [
    ...all.slice(0, maxNotices).map((trouble) => troubleNotice(trouble, status.at)),
    all.length > maxNotices && notice("warn", `And ${all.length - maxNotices} more.`, "sluice status lists them all."),
  ];
}
