// @ts-check
// The batch tier: what waits for it, what is at providers, and what it and the other tiers save.

import { query } from "./api.js";
import { draw } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { about, between, count, counted, dollars, dollarsAmong, moment, sum } from "./format.js";
import { empty, figures, meter, name, notice, pill, swatch, table } from "./parts.js";
import { asQuery, chosenPeriod, periodBar, stepsOf } from "./period.js";
import { readReport } from "./report.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").UsageRow} Row
 */

const usualPeriod = "30 days";
/** @type {Record<string, string>} */
const colors = { batch: "teal", flex: "blue" };

/** @type {Record<string, [import("./parts.js").Tone, string]>} */
const states = {
  sending: ["busy", "Sending"], seeking: ["warn", "Looking for it"], open: ["good", "Open"],
  cancelling: ["warn", "Cancelling"], late: ["warn", "Late: its jobs moved on"], clearing: ["plain", "Clearing up"],
};

/** @param {Row[]} rows @param {(row: Row) => number} amount */
const money = (rows, amount, format = dollars) => about(format(sum(rows, amount)), rows.some((row) => row.estimated_requests > 0));

/** @param {Row[]} rows */
function tierTable(rows) {
  const tiers = [...Map.groupBy(rows, (row) => row.tier)].sort(([a], [b]) => a.localeCompare(b));
  /** @type {((row: Row) => number)[]} */
  const amounts = [(row) => row.cost_usd, (row) => row.cost_usd + row.saved_usd, (row) => row.saved_usd];
  const aligned = dollarsAmong(tiers.flatMap(([, own]) => amounts.map((amount) => sum(own, amount))));
  return table(["Tier", "Requests", "Cost", "At standard prices", "Saved"], 1, tiers.map(([tier, own]) => [
    h("span", {}, swatch(colors[tier] ?? "grey"), name(tier)), count(sum(own, (row) => row.requests)),
    ...amounts.map((amount) => money(own, amount, aligned)),
  ]));
}

/** @param {Status} status */
function remoteTable({ remote_batches: batches = [], at }) {
  if (batches.length === 0) {
    return empty("No batch is at a provider", h("p", {}, "Kept jobs gather for one when their target has ", h("code", {}, "tier: batch"), "."));
  }
  return table(["Batch", "State", "Provider", "Model", "Progress", "Age", "Deadline"], 5, batches.map((batch) => [
    h("span", { class: "mono" }, name(batch.id ?? batch.tag)),
    h("span", {}, pill(...states[batch.state] ?? ["plain", batch.state]), batch.provider_status && h("span", { class: "dim" }, " ", name(batch.provider_status))),
    name(batch.provider), name(batch.model), meter("Lines done", `${count(batch.done)} / ${count(batch.lines)}`, batch.done / batch.lines, null, "teal"),
    between(batch.created_at, at), batch.deadline ? moment(batch.deadline) : "–",
  ]));
}

/**
 * The queue's depth leaves these jobs out.
 * @param {Status} status
 */
export function tierLine({ batch_queues: queues = [], remote_batches: batches = [] }) {
  const jobs = sum(queues, (queue) => queue.waiting) + sum(batches, ({ state, lines }) => (["late", "clearing"].includes(state) ? 0 : lines));
  return jobs > 0 && h("p", { class: "dim" }, "Apart from that, the ", h("a", { href: "#tier" }, "batch tier"), ` has ${counted(jobs, "job")}.`);
}

/** @param {Status} status */
export function setbackNotices({ batch_queues: queues = [], at }) {
  return queues.map(({ provider, model, setback, next_try }) => setback &&
    notice("warn", `No batch could be made for ${model} at ${provider}.`, `${setback}${next_try && Date.parse(next_try) > Date.parse(at) ? ` The next try is in ${between(at, next_try)}.` : ""}`));
}

/** @param {Status} status */
export async function showTier(status) {
  const { batch_queues: queues = [], remote_batches: batches = [] } = status;
  const period = chosenPeriod(Date.parse(status.at), usualPeriod);
  render(byId("tier-choices"), periodBar(usualPeriod));
  render(byId("tier-notices"), ...setbackNotices(status));
  render(byId("tier-remote"), remoteTable(status));
  byId("tier-gathering").hidden = queues.length === 0;
  render(byId("tier-queues"), table(["Provider", "Model", "Jobs"], 2, queues.map(({ provider, model, waiting }) => [name(provider), name(model), count(waiting)])));

  const rows = await readReport(`v1/usage?${query({ group_by: `tier,${period.step}`, ...asQuery(period) })}`);
  if (!rows) return;
  const batched = rows.filter((row) => row.tier === "batch");
  render(byId("tier-figures"), ...figures([
    [`Saved ${period.inWords}`, money(batched, (row) => row.saved_usd)],
    ["Paid for batches", money(batched, (row) => row.cost_usd)],
    ["Jobs gathering", count(sum(queues, (queue) => queue.waiting))],
    ["Lines at providers", count(sum(batches, (batch) => batch.lines))],
  ]));
  const unpriced = sum(rows, (row) => row.unpriced_requests);
  render(byId("tier-table"), rows.length > 0 ? tierTable(rows) : empty(`No usage ${period.inWords}`),
    unpriced > 0 && h("p", { class: "dim" }, `Costs and savings leave out ${counted(unpriced, "request")} to models without a price.`));

  const { starts, labels } = stepsOf(period);
  const series = Object.entries(colors).map(([tier, color]) => ({
    color, values: starts.map((start) => sum(rows, (row) => (row.tier === tier && Date.parse(row[period.step]) === start ? Math.max(0, row.saved_usd) : 0))),
  }));
  byId("tier-title").textContent = `Saved per ${period.step}`;
  byId("tier-chart-card").hidden = starts.length < 2 || !series.some(({ values }) => values.some(Boolean));
  await draw("tier-chart", { kind: "bars", unit: "usd", labels, series });
}
