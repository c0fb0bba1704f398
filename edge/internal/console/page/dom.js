// @ts-check
// Builds and updates elements. A string always becomes a text node; the page's policy refuses any other way.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag one that starts with "svg:" is a part of a drawing
 * @param {Record<string, string | number | false | undefined>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes, ...children) {
  const element = tag.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @returns {T}
 */
export function byId(id) {
  return /** @type {T} */ (document.getElementById(id));
}

/**
 * A form's values without the spaces around them, which no name that came in a header can have.
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export function valuesOf(form) {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
}

/**
 * Gives a list these choices, and keeps its value even if that is not among them.
 * @param {HTMLSelectElement} select
 * @param {string[]} names
 * @param {string} [value]
 */
export function offer(select, names, value = select.value) {
  const all = [...new Set([...names, value])].filter(Boolean);
  render(select, h("option", { value: "" }, select.dataset.blank), ...all.map((name) => h("option", { value: name }, name)));
  if (select.value !== value) select.value = value;
}

/**
 * Gives an element these children, touching only what differs, so that a refresh disturbs neither a
 * selection nor a click. Focus follows an element's id: if its row moves, Enter still means that row.
 * @param {Element} parent
 * @param {...Child} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  const id = focused?.id;
  patch(parent, h("div", {}, ...children));
  if (id && !focused.isConnected) document.getElementById(id)?.focus({ preventScroll: true });
}

/** @param {Node} parent @param {Node} wanted */
function patch(parent, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.appendChild(next);
    } else if (old.isEqualNode(next)) {
      return;
    } else if (old instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) {
      patch(old, next);
    } else {
      old.replaceWith(next);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}
