// @ts-check
// The address holds the view and its filters, so that a link or a reload comes back to the same place.

import { query } from "./api.js";

/** @returns {{view: string, params: Record<string, string>}} */
export function place() {
  const [view, ...rest] = location.hash.slice(1).split("?");
  return { view, params: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/** @param {string} view @param {Record<string, string>} params */
export const linkTo = (view, params) => `#${view}?${query(params)}`.replace(/\?$/, "");

/**
 * A link to this view with some parameters changed.
 * @param {Record<string, string>} changes
 */
export const linkWith = (changes) => linkTo(place().view, { ...place().params, ...changes });

/**
 * Returns a function that tells whether the page is still where it was, so that a late answer is dropped.
 * @returns {() => boolean}
 */
export function stillHere() {
  const hash = location.hash;
  return () => location.hash === hash;
}
