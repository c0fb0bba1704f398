// @ts-check
// The keys that are made at run time: making, scoping and revoking them.

import { closeDialogs, confirm, define, perform } from "./actions.js";
import { call, hasKey, keepKey } from "./api.js";
import { byId, h, render, valuesOf } from "./dom.js";
import { moment } from "./format.js";
import { button, empty, name, pill, table } from "./parts.js";

/**
 * @typedef {{id: string, name?: string, tenant: string, admin?: boolean, models?: string[], priority?: string, max_priority?: string,
 *   tenant_header?: string, created_at: string, expires_at?: string, revoked_at?: string, key?: string}} Key
 */

/** @type {HTMLFormElement} */
const form = byId("key-form");
/** @type {HTMLDialogElement} */
const reveal = byId("new-key");

/** @param {Key} key */
function scope({ admin, models, priority, max_priority, tenant_header }) {
  const parts = [
    admin && "Admin", models?.length ? `Models: ${models.join(", ")}` : "Any model", priority && `Priority ${priority}`,
    max_priority && `Up to priority ${max_priority}`, tenant_header && `Tenant from ${tenant_header}`,
  ];
  return h("bdi", { class: "prose" }, parts.filter(Boolean).join(" · "));
}

/** @param {Key} key @param {string} now */
function row(key, now) {
  const expired = key.expires_at && Date.parse(key.expires_at) <= Date.parse(now);
  const revoke = button("Revoke…", "revoke-key", { id: key.id, name: key.name, admin: key.admin }, "small danger");
  revoke.id = key.id;
  return [
    h("span", {}, key.name && h("strong", {}, name(key.name), " "), h("span", { class: "mono dim", title: key.id }, `…${key.id.slice(-6)}`)),
    key.revoked_at ? pill("plain", "Revoked") : expired ? pill("warn", "Expired") : pill("good", "Active"),
    key.tenant === "*" ? "Any" : name(key.tenant), scope(key), moment(key.created_at),
    key.revoked_at ? moment(key.revoked_at) : key.expires_at ? moment(key.expires_at) : "Never",
    !key.revoked_at && revoke,
  ];
}

/** @param {import("./api.js").Status} status */
export async function showKeys(status) {
  /** @type {{data: Key[]}} */
  const { data } = await call("v1/keys");
  const newestFirst = data.toSorted((a, b) => Number(Boolean(a.revoked_at)) - Number(Boolean(b.revoked_at)) || b.id.localeCompare(a.id));
  render(byId("key-list"), data.length > 0
    ? table(["Key", "State", "Tenant", "Scope", "Made", "Ends", ""], 6, newestFirst.map((key) => row(key, status.at)))
    : empty("No key has been made here", !hasKey() && h("p", {}, "This edge is open. Its first key closes it, and must be an admin key.")));
}

define("choose-key", () => {
  form.reset();
  form.admin.checked = form.tenant.disabled = !hasKey();
  /** @type {HTMLDialogElement} */ (byId("key")).showModal();
});

define("make-key", async (/** @type {Partial<Key>} */ wanted) => {
  /** @type {Key} */
  const { key: secret = "" } = await call("v1/keys", { body: wanted });
  if (!hasKey()) keepKey(secret); // it has closed the edge, which would now refuse this page
  closeDialogs();
  byId("new-key-text").textContent = secret;
  reveal.showModal();
});

reveal.addEventListener("close", () => render(byId("new-key-text")));

define("copy-key", async () => {
  getSelection()?.selectAllChildren(byId("new-key-text"));
  try {
    await navigator.clipboard.writeText(byId("new-key-text").textContent ?? "");
    return "Copied.";
  } catch {
    return "The browser does not let this page copy. The key is selected: copy it yourself.";
  }
});

define("revoke-key", async (/** @type {Pick<Key, "id" | "name" | "admin">} */ key) => {
  const which = key.name ? `“${key.name}”` : key.id;
  const lockOut = key.admin ? " If you signed in with it, you will need another admin key." : "";
  const agreed = await confirm(`Revoke the key ${which}?`, `Every edge will refuse it. This cannot be undone.${lockOut}`, "Revoke key", "primary danger");
  if (!agreed) return;
  await call(`v1/keys/${encodeURIComponent(key.id)}`, { method: "DELETE" });
  return `Revoked the key ${which}.`;
});

form.admin.addEventListener("change", () => (form.tenant.disabled = form.admin.checked));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { models, expires, admin, ...named } = valuesOf(form);
  const patterns = models.split(",").map((model) => model.trim()).filter(Boolean);
  perform("make-key", { ...named, admin: Boolean(admin), models: patterns.length > 0 ? patterns : undefined, expires_at: expires ? new Date(expires) : undefined });
});
