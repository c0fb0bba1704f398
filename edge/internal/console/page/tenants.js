// @ts-check
// Each tenant's plan, budgets and limits, and a form that changes them.

import { closeDialogs, define, perform } from "./actions.js";
import { call, query } from "./api.js";
import { byId, h, offer, render, valuesOf } from "./dom.js";
import { bindForm, pageLinks } from "./filters.js";
import { count, counted, dollars, dollarsAmong, rate } from "./format.js";
import { button, empty, meter, name, notice, pill, table } from "./parts.js";
import { linkTo, place, stillHere } from "./place.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {"daily_usd" | "monthly_usd" | "daily_tokens" | "monthly_tokens"} BudgetName
 * @typedef {Record<BudgetName, number>} Spend
 * @typedef {Partial<Record<"rpm" | "tpm" | "concurrency", number>>} Limits
 * @typedef {{tenant: string, plan: string, budget: Spend & {hard?: boolean}, limits?: Limits, spent: Spend, charged?: Spend,
 *   reserved?: Spend, own?: {budget?: Partial<Spend>, limits?: Limits}}} Tenant
 */

/** @type {[BudgetName, label: string, format: (amount: number) => string][]} */
const budgets = [
  ["daily_usd", "Today", dollars], ["monthly_usd", "This month", dollars],
  ["daily_tokens", "Tokens today", count], ["monthly_tokens", "Tokens this month", count],
];
/** @type {[keyof Limits, unit: string][]} */
const limits = [["rpm", "requests/min"], ["tpm", "tokens/min"], ["concurrency", "at a time"]];
const [pageSize, warnAt, maxNamed] = ["50", 0.8, 3];

/** @type {HTMLFormElement} */
const form = byId("tenant-form");
/** @type {string[]} */
let plans = [];
/** @type {Tenant} the one in the form, as it was when that opened */
let edited;

bindForm(byId("tenant-filters"), "tenants");

/** @param {string} tenant */
const pathOf = (tenant) => `v1/tenants/${encodeURIComponent(tenant)}`;

/**
 * A hard budget counts what it has charged, which runs ahead of the ledger.
 * @param {Tenant} tenant
 * @param {BudgetName} key
 */
const spentOf = ({ spent, charged }, key) => Math.max(spent[key], charged?.[key] ?? 0);

/** @param {Tenant} tenant */
function budgetMeters(tenant) {
  const { budget, reserved } = tenant;
  const set = budgets.filter(([key]) => budget[key] > 0);
  if (set.length === 0) return h("span", { class: "dim" }, "No budget");
  return h("div", { class: "meters" }, ...set.map(([key, label, format]) => {
    const held = reserved?.[key];
    return meter(label, `${format(spentOf(tenant, key))} / ${format(budget[key])}`, spentOf(tenant, key) / budget[key],
      budget.hard && `Hard${held ? `, with ${format(held)} reserved` : ""}`);
  }));
}

/** @param {Tenant} tenant @param {Status} status */
function statePill(tenant, status) {
  const used = Math.max(...budgets.map(([key]) => spentOf(tenant, key) / (tenant.budget[key] || Infinity)));
  const { waiting, waits_for } = status.tenants?.find((listed) => listed.tenant === tenant.tenant) ?? {};
  if (used >= 1) return pill("bad", "Budget spent");
  if (status.pauses.some((pause) => pause.tenant === tenant.tenant)) return pill("warn", "Has a pause");
  if (waiting) return pill("warn", `${count(waiting)} waiting for ${waits_for}`);
  return used >= warnAt ? pill("warn", `${Math.floor(100 * used)}% spent`) : pill("good", "In bounds");
}

/** @param {Tenant} tenant @param {Status} status @param {typeof dollars} money */
function row(tenant, status, money) {
  const set = limits.flatMap(([key, unit]) => (tenant.limits?.[key] ? [h("div", {}, `${rate(tenant.limits[key])} ${unit}`)] : []));
  const edit = button("Change…", "edit-tenant", tenant.tenant);
  edit.id = `tenant:${tenant.tenant}`;
  return [
    h("a", { href: linkTo("calls", { tenant: tenant.tenant }) }, name(tenant.tenant)), name(tenant.plan), statePill(tenant, status), budgetMeters(tenant),
    set.length > 0 ? h("div", {}, ...set) : h("span", { class: "dim" }, "None"),
    money(tenant.spent.daily_usd), money(tenant.spent.monthly_usd), edit,
  ];
}

/** @param {Status} status */
export async function showTenants(status) {
  const [{ prefix, after }, here] = [place().params, stillHere()];
  /** @type {import("./filters.js").Page<Tenant> & {plans: string[]}} */
  const page = await call(`v1/tenants?${query({ prefix, after, limit: pageSize })}`);
  if (!here()) return;
  plans = page.plans;
  const titles = ["Tenant", "Plan", "State", "Spent of budget", "Limits", "Cost today", "This month", ""];
  const money = dollarsAmong(page.data.flatMap(({ spent }) => [spent.daily_usd, spent.monthly_usd]));
  render(byId("tenant-list"),
    page.data.length > 0 ? table(titles, 5, page.data.map((tenant) => row(tenant, status, money)))
      : empty(prefix ? "No tenant's name starts so" : "No tenants yet",
        h("p", {}, "A tenant appears with its first call or key. To give one a budget before that, search for its name."),
        prefix && button(`Set up “${prefix}”…`, "edit-tenant", prefix, "")),
    pageLinks(page, ["First", "Next"]));
}

/** @param {Status} status */
export function budgetNotice(status) {
  const near = (status.tenants ?? []).filter(({ used }) => used).sort((a, b) => (b.used ?? 0) - (a.used ?? 0));
  const named = near.slice(0, maxNamed).map(({ tenant, budget, used = 0 }) => `“${tenant}” has spent ${Math.floor(100 * used)}% of ${budget}`);
  return near.length > 0 && notice("warn", `${counted(near.length, "tenant")} near or past a budget.`, `${named.join("; ")}.`,
    h("a", { class: "button small", href: "#tenants" }, "Tenants"));
}

/** @param {string} field @param {number | undefined} own @param {number | undefined} inForce */
function fillField(field, own, inForce) {
  form[field].value = own ?? "";
  form[field].placeholder = own ? "The plan's" : inForce ? `${inForce}, the plan's` : "None";
}

define("edit-tenant", async (/** @type {string} */ tenant) => {
  edited = await call(pathOf(tenant));
  render(byId("tenant-title"), "Tenant ", name(tenant));
  offer(form.plan, plans, edited.plan);
  form.hard.checked = Boolean(edited.budget.hard);
  for (const [key] of budgets) fillField(key, edited.own?.budget?.[key], edited.budget[key]);
  for (const [key] of limits) fillField(key, edited.own?.limits?.[key], edited.limits?.[key]);
  /** @type {HTMLDialogElement} */ (byId("tenant")).showModal();
});

define("change-tenant", async (/** @type {object} */ change) => {
  await call(pathOf(edited.tenant), { method: "PUT", body: change });
  closeDialogs();
  return `Changed tenant “${edited.tenant}”.`;
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const values = valuesOf(form);
  /** @param {[string, ...unknown[]][]} fields an empty one gives zero, which returns it to the plan's */
  const numbers = (fields) => Object.fromEntries(fields.map(([key]) => [key, Number(values[key])]));
  // What was not touched is left out, so that it goes on following the configuration.
  const [plan, hard] = [values.plan === edited.plan ? undefined : values.plan, form.hard.checked === Boolean(edited.budget.hard) ? undefined : form.hard.checked];
  perform("change-tenant", { plan, budget: { ...numbers(budgets), hard }, limits: numbers(limits) });
});
