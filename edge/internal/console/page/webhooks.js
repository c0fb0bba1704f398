// @ts-check
// Webhooks that fail or lag.

import { between, counted, duration } from "./format.js";
import { notice } from "./parts.js";

/** A healthy receiver takes an event in far less time. */
const laggingSeconds = 60;

/** @param {import("./api.js").Webhook} webhook @param {string} now */
function webhookNotice({ name, backlog, oldest_seconds, given_up, failing_since, error, removed }, now) {
  const waiting = backlog > 0 ? `Its backlog is ${counted(backlog, "event")}, the oldest from ${duration(oldest_seconds)} ago.` : "Nothing waits for it.";
  const lost = given_up > 0 ? ` It will never get ${counted(given_up, "event")} that Sluice gave up.` : "";
  if (removed) return notice("plain", `The webhook ${name} is no longer configured.`, `${waiting} They are given up a day after its removal.`);
  if (failing_since) return notice("warn", `The webhook ${name} has been failing for ${between(failing_since, now)}.`, `Last error: ${error}. ${waiting}${lost}`);
  // The count of lost events never falls, so it gets no notice of its own, which would stay for good.
  return oldest_seconds >= laggingSeconds && notice("warn", `The webhook ${name} is behind.`, `${waiting}${lost}`);
}

/** @param {import("./api.js").Status} status */
export const webhookNotices = ({ webhooks = [], at }) => webhooks.map((webhook) => webhookNotice(webhook, at));
