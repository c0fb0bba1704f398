// @ts-check
// Usage and cost over time, by tenant, feature or provider.

import { define } from "./actions.js";
import { query, send } from "./api.js";
import { draw } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { about, capital, count, counted, dollars, dollarsAmong, sum } from "./format.js";
import { empty, figures, name, swatch, table } from "./parts.js";
import { asQuery, bindRange, choiceBar, chosenPeriod, periodBar, stepsOf } from "./period.js";
import { place } from "./place.js";
import { readReport } from "./report.js";

/**
 * @typedef {import("./api.js").UsageRow} Row
 * @typedef {import("./period.js").Period} Period
 */

/** @type {Record<string, (row: Row) => number>} */
const measures = {
  tokens: (row) => row.input_tokens + row.output_tokens,
  cost: (row) => row.cost_usd,
  requests: (row) => row.requests,
};
/** The first of each is the default. */
const choices = { show: Object.keys(measures), by: ["tenant", "feature", "provider", "model", "priority", "status", "tier"] };
const usualPeriod = "24 hours";
const colors = ["teal", "blue", "amber", "violet", "rose", "green"];
const listed = 100;

const showRange = bindRange(byId("usage-range"));

/** @param {keyof typeof choices} choice */
const chosen = (choice) => choices[choice].find((option) => option === place().params[choice]) ?? choices[choice][0];

/** @param {Period} period */
const pathOf = (period) => `v1/usage?${query({ group_by: `${chosen("by")},${period.step}`, ...asQuery(period) })}`;

/** @param {Row[]} rows @returns {[label: string, value: string][]} */
function totals(rows, money = dollars) {
  const estimated = rows.some((row) => row.estimated_requests > 0);
  const priced = rows.length === 0 || rows.some((row) => row.unpriced_requests < row.requests || row.cost_usd > 0);
  return [
    ["Requests", count(sum(rows, measures.requests))],
    ["Input tokens", about(count(sum(rows, (row) => row.input_tokens)), estimated)],
    ["Output tokens", about(count(sum(rows, (row) => row.output_tokens)), estimated)],
    ["Cost", priced ? about(money(sum(rows, measures.cost)), estimated) : "No price"],
  ];
}

/** @param {{key: string, rows: Row[], total: number}[]} groups largest first @param {Row[]} rows */
function breakdown(groups, rows) {
  const [unpriced, estimated] = [sum(rows, (row) => row.unpriced_requests), sum(rows, (row) => row.estimated_requests)];
  const whole = sum(groups, (group) => group.total) || 1;
  const money = dollarsAmong(groups.slice(0, listed).map((group) => sum(group.rows, measures.cost)));
  const titles = [capital(chosen("by")), `Share of ${chosen("show")}`, ...totals([]).map(([label]) => label)];
  return [
    table(titles, 2, groups.slice(0, listed).map((group, rank) => [
      h("span", {}, swatch(colors[rank] ?? "grey"), name(group.key)),
      h("progress", { class: colors[rank] ?? "grey", value: (group.total / whole).toFixed(4), "aria-label": "Share" }),
      ...totals(group.rows, money).map(([, value]) => value),
    ])),
    groups.length > listed && h("p", { class: "dim" }, `The CSV has the other ${count(groups.length - listed)} too.`),
    estimated > 0 && h("p", { class: "dim" }, `≈ marks an estimate: the provider reported no tokens for ${counted(estimated, "request")}.`),
    unpriced > 0 && h("p", { class: "dim" }, `The cost leaves out ${counted(unpriced, "request")} to models without a price.`),
  ];
}

/** @param {import("./api.js").Status} status */
export async function showUsage(status) {
  const period = chosenPeriod(Date.parse(status.at), usualPeriod);
  render(byId("usage-choices"), choiceBar("show", choices.show, chosen("show")), choiceBar("by", choices.by, chosen("by")), periodBar(usualPeriod));
  showRange(period);
  const rows = await readReport(pathOf(period));
  if (!rows) return;
  const [measure, by, { starts, labels }] = [measures[chosen("show")], chosen("by"), stepsOf(period)];
  render(byId("usage-figures"), ...figures(totals(rows)));
  byId("usage-title").textContent = `${capital(chosen("show"))} per ${period.step}, by ${by}`;
  byId("usage-chart-card").hidden = rows.length === 0 || starts.length < 2;
  if (rows.length === 0) {
    return render(byId("usage-table"), empty(`No usage ${period.inWords}`,
      h("p", {}, "Calls are booked as they end. Label them with the headers ", h("code", {}, "X-Sluice-Tenant"), " and ", h("code", {}, "X-Sluice-Feature"), "."),
      h("a", { href: "#prompt" }, "Try a prompt")));
  }
  const groups = [...Map.groupBy(rows, (row) => row[by])]
    .map(([key, own]) => ({ key, rows: own, total: sum(own, measure) }))
    .sort((a, b) => b.total - a.total);
  render(byId("usage-table"), ...breakdown(groups, rows));

  const series = [...Map.groupBy(groups, (_, rank) => colors[rank] ?? "grey")].map(([color, members]) => {
    const byStart = Map.groupBy(members.flatMap((group) => group.rows), (row) => Date.parse(row[period.step]));
    return { color, values: starts.map((start) => sum(byStart.get(start) ?? [], measure)) };
  });
  await draw("usage-chart", { kind: "bars", unit: chosen("show") === "cost" ? "usd" : "count", labels, series });
}

define("download-usage", async () => {
  const reply = await send(`${pathOf(chosenPeriod(Date.now(), usualPeriod))}&format=csv`);
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: `sluice-usage-by-${chosen("by")}.csv` }).click();
  URL.revokeObjectURL(href);
});
