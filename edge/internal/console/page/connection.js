// @ts-check
// Whether what the page shows is fresh.

import { byId, render } from "./dom.js";
import { clock, duration } from "./format.js";

/** @type {Map<string, number>} when each view was last drawn from a whole answer */
const freshAt = new Map();

/** @param {"good" | "bad"} tone @param {string} label @param {string} trouble */
function show(tone, label, trouble) {
  render(byId("connection"), label);
  byId("connection").className = `connection ${tone}`;
  document.body.classList.toggle("stale", Boolean(trouble));
  render(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
}

/** @param {string} view */
export function showLive(view) {
  freshAt.set(view, Date.now());
  show("good", "Live", "");
}

/** @param {string} view @param {string} why */
export function showStale(view, why) {
  const at = freshAt.get(view);
  show("bad", "Stale", at ? `${why} What you see is stale: it is from ${clock(at)}, ${duration((Date.now() - at) / 1000)} ago.` : why);
  document.title = "⚠ Stale · Sluice";
}

export function showSignedOut() {
  show("good", "", "");
  document.title = "Sluice";
}
