// @ts-check
// Light or dark: the system's choice, until the user makes another.

import { define } from "./actions.js";
import { byId } from "./dom.js";

const themeItem = "sluice.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const system = () => (prefersDark.matches ? "dark" : "light");
const current = () => localStorage.getItem(themeItem) ?? system();

function apply() {
  document.documentElement.dataset.theme = current();
  byId("theme").textContent = current() === "dark" ? "Light" : "Dark";
}

define("theme", () => {
  if (current() === system()) localStorage.setItem(themeItem, system() === "dark" ? "light" : "dark");
  else localStorage.removeItem(themeItem);
  apply();
});
prefersDark.addEventListener("change", apply);
apply();
