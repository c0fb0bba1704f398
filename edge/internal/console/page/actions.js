// @ts-check
// What buttons do. They name their action in an attribute, so a refresh can replace them freely.

import { explain } from "./api.js";
import { byId } from "./dom.js";

/** @typedef {(subject: any) => string | void | Promise<string | void>} Action returns what to tell the user */

/** @type {Map<string, Action>} */
const actions = new Map();
/** @type {Set<string>} */
const underWay = new Set();
let toastTimer = 0;

/** @param {string} name @param {Action} action */
export function define(name, action) {
  actions.set(name, action);
}

/**
 * Runs an action, says how it went, and has the page refreshed. A double click runs it once.
 * @param {string} name
 * @param {unknown} [subject]
 */
export async function perform(name, subject) {
  const key = JSON.stringify([name, subject]);
  if (underWay.has(key)) return;
  underWay.add(key);
  try {
    const outcome = await actions.get(name)?.(subject);
    if (outcome) toast(outcome, false);
  } catch (error) {
    toast(explain(error), true);
  }
  underWay.delete(key);
  dispatchEvent(new Event("refresh"));
}

/** @param {string} text @param {boolean} failed */
function toast(text, failed) {
  const element = byId("toast");
  element.textContent = text;
  element.classList.toggle("bad", failed);
  element.togglePopover(false); // shown anew, it comes above any dialog
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), failed ? 8000 : 3500);
}

/**
 * @param {string} question
 * @param {string} detail
 * @param {string} yes the label of the button that agrees
 * @returns {Promise<boolean>}
 */
export function confirm(question, detail, yes) {
  /** @type {HTMLDialogElement} */
  const dialog = byId("confirm");
  byId("confirm-title").textContent = question;
  byId("confirm-text").textContent = detail;
  byId("confirm-yes").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

define("close", closeDialogs);

addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("[data-action]");
  if (button instanceof HTMLElement) perform(button.dataset.action ?? "", JSON.parse(button.dataset.subject ?? "null"));
});
