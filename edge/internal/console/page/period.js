// @ts-check
// The range of time that a report covers. All times are UTC, as the ledger's days are.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { linkWith, place } from "./place.js";

/** @typedef {{from: number, to: number, step: "hour" | "day" | "month", inWords: string}} Period */

const [hourMs, dayMs] = [3_600_000, 86_400_000];
const maxSteps = 200;

/** @param {number} time @param {Period["step"]} step @param {number} later how many steps @returns {number} the start of a step */
function startOf(time, step, later = 0) {
  const date = new Date(time);
  if (step === "month") return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + later);
  const length = step === "day" ? dayMs : hourMs;
  return (Math.floor(time / length) + later) * length;
}

/**
 * Each ends on a whole hour or day, which the ledger answers from its sums.
 * @type {Record<string, [unit: Period["step"], first: number, last: number, inWords: string]>}
 */
const named = {
  "today": ["day", 0, 0, "today"],
  "yesterday": ["day", -1, -1, "yesterday"],
  "24 hours": ["hour", -23, 0, "in the last 24 hours"],
  "7 days": ["day", -6, 0, "in the last 7 days"],
  "30 days": ["day", -29, 0, "in the last 30 days"],
  "this month": ["month", 0, 0, "this month"],
};

/** @param {string | undefined} text a date, or a time as a field gives it */
const parse = (text = "") => Date.parse(text.includes("T") ? `${text}Z` : text);

/** @param {string} usual */
function chosenName(usual) {
  const { over, from, to } = place().params;
  if (Number.isFinite(parse(from) + parse(to))) return "";
  return Object.hasOwn(named, over) ? over : usual;
}

/**
 * The period that the address names.
 * @param {number} now
 * @param {string} usual the name of the one that stands if it names none
 * @returns {Period}
 */
export function chosenPeriod(now, usual) {
  let [from, to, inWords] = [parse(place().params.from), parse(place().params.to), "in this range"];
  if (chosenName(usual)) {
    const [unit, first, last, words] = named[chosenName(usual)];
    [from, to, inWords] = [startOf(now, unit, first), startOf(now, unit, last + 1), words];
  }
  const days = (to - from) / dayMs;
  return { from, to, inWords, step: days <= 3 ? "hour" : days <= 180 ? "day" : "month" };
}

/** @param {Period} period */
export const asQuery = ({ from, to }) => ({ from: new Date(from).toISOString(), to: new Date(to).toISOString() });

/**
 * The starts of a period's steps, and how a chart labels them. A period of many years gives its last ones.
 * @param {Period} period
 */
export function stepsOf({ from, to, step }) {
  const starts = Array.from({ length: maxSteps }, (_, i) => startOf(to - 1, step, i + 1 - maxSteps)).filter((start) => start >= startOf(from, step));
  /** @type {Record<Period["step"], Intl.DateTimeFormatOptions>} */
  const styles = { hour: { timeStyle: "short", hourCycle: "h23" }, day: { month: "short", day: "numeric" }, month: { year: "numeric", month: "short" } };
  const label = new Intl.DateTimeFormat("en", { timeZone: "UTC", ...styles[step] });
  return { starts, labels: starts.map((start) => label.format(start)) };
}

/**
 * A row of links, of which one is chosen.
 * @param {string} parameter
 * @param {string[]} options
 * @param {string} chosen
 * @param {Record<string, string>} [more] other parameters that each link changes
 */
export function choiceBar(parameter, options, chosen, more) {
  return h("div", { class: "choice", role: "group", "aria-label": parameter }, ...options.map((option) => h("a", {
    id: `${place().view}-${parameter}-${option.replace(" ", "-")}`, href: linkWith({ ...more, [parameter]: option }), "aria-current": option === chosen && "true",
  }, capital(option))));
}

/** @param {string} usual */
export const periodBar = (usual) => choiceBar("over", Object.keys(named), chosenName(usual), { from: "", to: "" });

/**
 * Lets a form with the fields from and to choose any range.
 * @param {HTMLFormElement} form
 * @returns {(period: Period) => void} what shows a period in the fields, unless the user is changing them
 */
export function bindRange(form) {
  let shown = "";
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(linkWith({ over: "", from: form.from.value, to: form.to.value }));
  });
  return (period) => {
    const range = Object.values(asQuery(period)).map((time) => time.slice(0, "2026-01-02T03:04".length));
    if (shown !== range.join()) [form.from.value, form.to.value] = range;
    shown = range.join();
  };
}
