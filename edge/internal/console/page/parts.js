// @ts-check
// Pieces that several views show.

import { h } from "./dom.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone
 */

/** @param {Tone} tone @param {string} text */
export const pill = (tone, text) => h("span", { class: `pill ${tone}` }, text);

/** @param {string} color */
export const swatch = (color) => h("span", { class: `swatch ${color}` });

/**
 * A name that a user chose. It may be long, or turn the direction of the text around.
 * @param {string | undefined} text
 */
export const name = (text) => (text ? h("bdi", { class: "name", title: text }, text) : h("span", { class: "dim" }, "none"));

/** @param {string} title @param {...Child} advice */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), ...advice);

/** @param {Tone} tone @param {string} title @param {string} text @param {...Child} buttons */
export function notice(tone, title, text, ...buttons) {
  return h("div", { class: `notice ${tone}` }, h("p", {}, h("strong", {}, title), " ", text), buttons.some(Boolean) && h("div", { class: "buttons" }, ...buttons));
}

/**
 * A bar that shows how much of a limit is taken.
 * @param {string} label
 * @param {string} figure
 * @param {number} share from 0 up
 * @param {Child} [remark]
 * @param {string} [color]
 */
export function meter(label, figure, share, remark, color = share >= 0.9 ? "amber" : "teal") {
  return h("div", { class: "meter" },
    h("p", {}, h("span", { class: "dim" }, label), h("span", {}, figure)),
    h("progress", { class: color, value: Math.min(share, 1).toFixed(3), "aria-label": label }),
    remark && h("small", { class: "dim" }, remark));
}

/**
 * A button for one of the actions in actions.js.
 * @param {string} label
 * @param {string} action
 * @param {unknown} subject what the action is given
 * @param {string} [style]
 */
export function button(label, action, subject, style = "small") {
  return h("button", { class: style, "data-action": action, "data-subject": JSON.stringify(subject) }, label);
}

/** @param {[label: string, value: string][]} pairs */
export const figures = (pairs) => pairs.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value)));

/**
 * Leaves out the facts that have no value.
 * @param {[label: string, value: Child][]} pairs
 */
export const facts = (pairs) => pairs.flatMap(([label, value]) => (value ? [h("dt", {}, label), h("dd", {}, value)] : []));

/**
 * On a phone each row becomes a card, whose cells carry their column's title.
 * @param {string[]} titles
 * @param {number} textColumns the columns after these hold numbers
 * @param {Child[][]} rows
 */
export function table(titles, textColumns, rows) {
  /** @param {string} tag @param {Child[]} cells */
  const row = (tag, cells) => h("tr", {}, ...cells.map((cell, i) => h(tag, { class: i >= textColumns && "number", "data-title": titles[i] }, cell)));
  return h("table", {}, h("thead", {}, row("th", titles)), h("tbody", {}, ...rows.map((cells) => row("td", cells))));
}
