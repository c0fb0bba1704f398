// @ts-check
// Usage and cost over time, by tenant, feature or provider.

import { define } from "./actions.js";
import { call, query, send } from "./api.js";
import { draw } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { compact, count, counted, dollars, sum } from "./format.js";
import { empty, figures, name, swatch, table } from "./parts.js";
import { linkWith, place, stillHere } from "./place.js";

/**
 * @typedef {{requests: number, input_tokens: number, output_tokens: number, cost_usd: number, unpriced_requests: number}} Totals
 * @typedef {Totals & Record<string, any>} Row also has the fields that it is grouped by
 */

const hourMs = 3_600_000;
/** @type {Record<string, {step: "hour" | "day", stepMs: number, steps: number}>} */
const periods = {
  "24 hours": { step: "hour", stepMs: hourMs, steps: 24 },
  "7 days": { step: "day", stepMs: 24 * hourMs, steps: 7 },
  "30 days": { step: "day", stepMs: 24 * hourMs, steps: 30 },
};
/** @type {Record<string, (row: Totals) => number>} */
const measures = {
  tokens: (row) => row.input_tokens + row.output_tokens,
  cost: (row) => row.cost_usd,
  requests: (row) => row.requests,
};
/** The first of each is the default. */
const choices = { show: Object.keys(measures), by: ["tenant", "feature", "provider", "model", "priority", "status"], over: Object.keys(periods) };
const colors = ["teal", "blue", "amber", "violet", "rose", "green"];
const listed = 100;
const freshMs = 10_000;

/** @type {{path: string, at: number, rows: Row[]} | undefined} */
let report;

/** @param {keyof choices} choice */
const chosen = (choice) => choices[choice].find((option) => option === place().params[choice]) ?? choices[choice][0];

/** @param {string} word */
const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/**
 * The period ends on a whole hour or day, which the ledger answers from its sums.
 * @param {number} now
 */
function period(now) {
  const { step, stepMs, steps } = periods[chosen("over")];
  const end = (Math.floor(now / stepMs) + 1) * stepMs;
  const starts = Array.from({ length: steps }, (_, i) => end - (steps - i) * stepMs);
  const range = { from: new Date(starts[0]).toISOString(), to: new Date(end).toISOString() };
  return { step, starts, path: `v1/usage?${query({ group_by: `${chosen("by")},${step}`, ...range })}` };
}

function choiceBars() {
  return /** @type {(keyof choices)[]} */ (Object.keys(choices)).map((choice) =>
    h("div", { class: "choice", role: "group", "aria-label": choice }, ...choices[choice].map((option) =>
      h("a", { id: `${choice}-${option.replace(" ", "-")}`, href: linkWith({ [choice]: option }), "aria-current": option === chosen(choice) && "true" },
        capital(option)))));
}

/** @param {Row[]} rows @returns {[label: string, value: string][]} */
function totals(rows) {
  return [
    ["Requests", count(sum(rows, measures.requests))],
    ["Input tokens", compact(sum(rows, (row) => row.input_tokens))],
    ["Output tokens", compact(sum(rows, (row) => row.output_tokens))],
    ["Cost", dollars(sum(rows, measures.cost))],
  ];
}

/** @param {{key: string, rows: Row[], total: number}[]} groups largest first @param {Row[]} rows */
function breakdown(groups, rows) {
  const unpriced = sum(rows, (row) => row.unpriced_requests);
  const whole = sum(groups, (group) => group.total) || 1;
  const titles = [capital(chosen("by")), `Share of ${chosen("show")}`, ...totals([]).map(([label]) => label)];
  return [
    table(titles, 2, groups.slice(0, listed).map((group, rank) => [
      h("span", {}, swatch(colors[rank] ?? "grey"), name(group.key)),
      h("progress", { class: colors[rank] ?? "grey", value: (group.total / whole).toFixed(4), "aria-label": "Share" }),
      ...totals(group.rows).map(([, value]) => value),
    ])),
    groups.length > listed && h("p", { class: "dim" }, `The CSV has the other ${count(groups.length - listed)} too.`),
    unpriced > 0 && h("p", { class: "dim" }, `The cost leaves out ${counted(unpriced, "request")} to models without a price in the configuration.`),
  ];
}

/** @param {import("./api.js").Status} status */
export async function showUsage(status) {
  const [{ step, starts, path }, here] = [period(Date.parse(status.at)), stillHere()];
  render(byId("usage-choices"), ...choiceBars());
  if (report?.path !== path || report.rows.length === 0 || Date.now() - report.at > freshMs) {
    /** @type {{data: Row[]}} */
    const { data } = await call(path);
    if (!here()) return;
    report = { path, at: Date.now(), rows: data };
  }
  const [{ rows }, measure, by] = [report, measures[chosen("show")], chosen("by")];
  render(byId("usage-figures"), ...figures(totals(rows)));
  byId("usage-title").textContent = `${capital(chosen("show"))} per ${step}, by ${by}`;
  byId("usage-picture").hidden = rows.length === 0;
  if (rows.length === 0) {
    return render(byId("usage-table"), empty(`No usage in the last ${chosen("over")}`,
      h("p", {}, "Calls are booked as they end. Label them with the headers ", h("code", {}, "X-Sluice-Tenant"), " and ", h("code", {}, "X-Sluice-Feature"), "."),
      h("a", { href: "#prompt" }, "Try a prompt")));
  }
  const groups = [...Map.groupBy(rows, (row) => row[by])]
    .map(([key, own]) => ({ key, rows: own, total: sum(own, measure) }))
    .sort((a, b) => b.total - a.total);
  render(byId("usage-table"), ...breakdown(groups, rows));

  const series = [...Map.groupBy(groups, (_, rank) => colors[rank] ?? "grey")].map(([color, members]) => {
    const byStart = Map.groupBy(members.flatMap((group) => group.rows), (row) => Date.parse(row[step]));
    return { color, values: starts.map((start) => sum(byStart.get(start) ?? [], measure)) };
  });
  const label = new Intl.DateTimeFormat("en", { timeZone: "UTC", ...(step === "day" ? { month: "short", day: "numeric" } : { timeStyle: "short", hourCycle: "h23" }) });
  await draw("usage-chart", { kind: "bars", unit: chosen("show") === "cost" ? "usd" : "count", labels: starts.map((start) => label.format(start)), series });
}

define("download-usage", async () => {
  const reply = await send(`${period(Date.now()).path}&format=csv`);
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: `sluice-usage-by-${chosen("by")}.csv` }).click();
  URL.revokeObjectURL(href);
});
