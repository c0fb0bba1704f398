// @ts-check
// Shortcuts. None changes anything in Sluice without a further step.

import { define, perform } from "./actions.js";
import { byId } from "./dom.js";

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {number} step */
function moveInJobs(step) {
  const links = all("section:not([hidden]) .rows tbody td:first-child a");
  const at = links.findIndex((link) => link === document.activeElement);
  links[Math.max(0, at + step)]?.focus();
}

/** @type {Map<string, () => void>} */
const shortcuts = new Map([
  ["j", () => moveInJobs(1)],
  ["k", () => moveInJobs(-1)],
  ["/", () => all("section:not([hidden]) input")[0]?.focus()],
  ["p", () => perform("choose-pause")],
  ["t", () => perform("theme")],
  ["?", () => perform("help")],
]);
all("#tabs a").forEach((tab, i) => shortcuts.set(String(i + 1), () => tab.click()));

define("help", () => /** @type {HTMLDialogElement} */ (byId("help")).showModal());

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("views").hidden || document.querySelector("dialog[open]")) return;
  if (event.target instanceof HTMLElement && event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
  } else if (shortcuts.has(event.key)) {
    event.preventDefault();
    shortcuts.get(event.key)?.();
  }
});
