// @ts-check
// The filters and pages of a list. The address is the truth, and the form follows it.

import { call, query } from "./api.js";
import { h, offer, valuesOf } from "./dom.js";
import { linkTo, linkWith, place, stillHere } from "./place.js";

/**
 * @template T
 * @typedef {{data: T[], has_more: boolean, last_id?: string}} Page
 */

const pageSize = "50";
const filterNames = ["status", "priority", "provider", "tenant", "feature"];

export const filters = () => Object.fromEntries(filterNames.map((filter) => [filter, place().params[filter] ?? ""]));

/**
 * Keeps a view's form and the address the same, whichever of them changes.
 * @param {HTMLFormElement} form
 * @param {string} view
 */
export function bindForm(form, view) {
  function follow() {
    if (place().view !== view) return;
    for (const field of form.querySelectorAll("input")) field.value = place().params[field.name] ?? "";
    for (const field of form.querySelectorAll("select")) {
      offer(field, [...field.options].map(({ value }) => value), place().params[field.name] ?? "");
    }
  }
  form.addEventListener("change", () => location.assign(linkTo(view, valuesOf(form))));
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", follow);
  follow();
}

/**
 * Reads the page that the address names. It gives nothing if the address has changed meanwhile.
 * @template T
 * @param {string} path
 * @returns {Promise<Page<T> | undefined>}
 */
export async function readPage(path) {
  const here = stillHere();
  /** @type {Page<T>} */
  let page = { data: [], has_more: true, last_id: place().params.after };
  // A filter that few jobs match can give empty pages before the first of them.
  while (page.data.length === 0 && page.has_more && here()) {
    page = await call(`${path}?${query({ ...filters(), after: page.last_id, limit: pageSize })}`);
  }
  return here() ? page : undefined;
}

export const isNarrowed = () => Boolean(query(filters()) || place().params.after);

/** @param {Page<unknown>} page */
export function pageLinks(page, [first, next] = ["Newest", "Older"]) {
  const { view, params } = place();
  return h("div", { class: "buttons" },
    params.after && h("a", { id: `${view}-first`, class: "button", href: linkWith({ after: "" }) }, first),
    page.has_more && h("a", { id: `${view}-next`, class: "button", href: linkWith({ after: page.last_id ?? "" }) }, next));
}
