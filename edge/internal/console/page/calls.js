// @ts-check
// The ledger's records of ended calls, held and kept.

import { byId, h, render } from "./dom.js";
import { bindForm, isNarrowed, pageLinks, readPage } from "./filters.js";
import { about, between, count, dollarsAmong, moment } from "./format.js";
import { jobLink, statusPill } from "./job.js";
import { empty, name, table } from "./parts.js";
import { costOf } from "./steps.js";

/** @typedef {import("./api.js").Call} Call */

bindForm(byId("call-filters"), "calls");

function noCalls() {
  if (isNarrowed()) return empty("No call matches", h("p", {}, "Names must match exactly. ", h("a", { href: "#calls" }, "Clear the filters")));
  return empty("No call has ended yet", h("p", {}, "Each gets a record here, without its prompt or answer."), h("a", { href: "#prompt" }, "Try a prompt"));
}

/** @param {Call[]} calls */
function list(calls) {
  const money = dollarsAmong(calls.map((call) => call.cost_usd ?? 0));
  return table(["Call", "Status", "Tenant", "Feature", "Provider", "Model", "Ended", "Took", "Steps", "Tokens", "Cost"], 7, calls.map((call) => [
    jobLink(call.id, `call:${call.id}`), statusPill(call), name(call.tenant), name(call.feature), name(call.provider), name(call.model),
    moment(call.ended_at), between(call.created_at, call.ended_at), count(call.steps.length + (call.omitted_steps ?? 0)),
    about(count(call.input_tokens + call.output_tokens), call.estimated), costOf(call, money),
  ]));
}

export async function showCalls() {
  /** @type {import("./filters.js").Page<Call> | undefined} */
  const page = await readPage("v1/calls");
  if (page) render(byId("call-list"), ...(page.data.length > 0 ? [list(page.data), pageLinks(page)] : [noCalls()]));
}
