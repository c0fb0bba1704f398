// @ts-check
// What buttons do. They name their action in an attribute, so a refresh can replace them freely.

import { explain } from "./api.js";
import { byId } from "./dom.js";

/** @typedef {(subject: any) => string | void | Promise<string | void>} Action returns what to tell the user */

const [doubleClickMs, doubleClickPixels] = [500, 5];

/** @type {Map<string, Action>} */
const actions = new Map();
/** @type {Set<string>} */
const underWay = new Set();
/** @type {HTMLDialogElement} */
const confirmation = byId("confirm");
let toastTimer = 0;
let lastClick = { at: -Infinity, x: 0, y: 0 };

/** @param {string} name @param {Action} action */
export function define(name, action) {
  actions.set(name, action);
}

/**
 * Runs an action, says how it went, and has the page refreshed. It does not start while it is under way.
 * @param {string} name
 * @param {unknown} [subject]
 */
export async function perform(name, subject) {
  const key = JSON.stringify([name, subject]);
  if (underWay.has(key)) return;
  underWay.add(key);
  try {
    const outcome = await actions.get(name)?.(subject);
    if (outcome) toast(outcome);
  } catch (error) {
    toast(explain(error), true);
  }
  underWay.delete(key);
  dispatchEvent(new Event("refresh"));
}

/** @param {string} text @param {boolean} [failed] */
export function toast(text, failed = false) {
  const element = byId("toast");
  element.textContent = text;
  element.classList.toggle("bad", failed);
  element.togglePopover(false); // shown anew, it comes above any dialog
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), failed ? 8000 : 3500);
}

/**
 * Asks before an action. Going to another place is a no, since the question was about this one.
 * @param {string} question
 * @param {string} detail
 * @param {string} yes the label of the button that agrees, which names the action
 * @param {"primary" | "primary danger"} [style]
 * @returns {Promise<boolean>}
 */
export function confirm(question, detail, yes, style = "primary") {
  byId("confirm-title").textContent = question;
  byId("confirm-text").textContent = detail;
  Object.assign(byId("confirm-yes"), { textContent: yes, className: style });
  confirmation.returnValue = "";
  confirmation.showModal();
  return new Promise((resolve) => confirmation.addEventListener("close", () => resolve(confirmation.returnValue === "yes"), { once: true }));
}

addEventListener("hashchange", () => confirmation.close());

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

define("close", closeDialogs);

// After the first half of a double click, a refresh or a dialog may have put another button under the pointer.
addEventListener("click", (event) => {
  if (event.detail === 0 || !(event.target instanceof Element && event.target.closest("button"))) return; // zero is the keyboard
  const [click, last] = [{ at: event.timeStamp, x: event.clientX, y: event.clientY }, lastClick];
  lastClick = click;
  if (event.detail > 1 || (click.at - last.at < doubleClickMs && Math.hypot(click.x - last.x, click.y - last.y) < doubleClickPixels)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });

addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("[data-action]");
  if (button instanceof HTMLElement) perform(button.dataset.action ?? "", JSON.parse(button.dataset.subject ?? "null"));
});
