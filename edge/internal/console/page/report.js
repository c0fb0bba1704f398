// @ts-check
// Usage reports, which cost the database more than a refresh every 2 s is worth.

import { call } from "./api.js";
import { stillHere } from "./place.js";

/** @typedef {import("./api.js").UsageRow} Row */

const freshMs = 10_000;

/** @type {{path: string, at: number, rows: Row[]} | undefined} */
let last;

// After an action, or on coming back to a view, the user expects to see what has changed.
for (const event of ["hashchange", "refresh"]) addEventListener(event, () => (last = undefined));

/**
 * @param {string} path
 * @returns {Promise<Row[] | undefined>} nothing if the address has changed meanwhile
 */
export async function readReport(path) {
  if (last?.path === path && last.rows.length > 0 && Date.now() - last.at < freshMs) return last.rows;
  const here = stillHere();
  /** @type {{data: Row[]}} */
  const { data } = await call(path);
  last = { path, at: Date.now(), rows: data };
  return here() ? data : undefined;
}
