// @ts-check
// Chooses the view and keeps it fresh.

import { Refusal, call, explain, hasKey } from "./api.js";
import { showCalls } from "./calls.js";
import { showLive, showSignedOut, showStale } from "./connection.js";
import { byId, offer } from "./dom.js";
import { compact, sum } from "./format.js";
import { anyAlarm } from "./health.js";
import { remember } from "./history.js";
import { showJob } from "./job.js";
import { showJobs } from "./jobs.js";
import "./keyboard.js";
import { showKeys } from "./keys.js";
import { askForKey, isKeyRefused, setAdmitted, signingIn } from "./login.js";
import { showOverview } from "./overview.js";
import { place } from "./place.js";
import { poolName } from "./pools.js";
import { showPrompt } from "./prompt.js";
import { depthOf } from "./quotas.js";
import { showTenants } from "./tenants.js";
import "./theme.js";
import { showTier } from "./tier.js";
import { showUsage } from "./usage.js";

/** @typedef {import("./api.js").Status} Status */

/** @type {Record<string, (status: Status) => Promise<void>>} */
const views = {
  overview: showOverview, jobs: showJobs, calls: showCalls, usage: showUsage, tenants: showTenants, keys: showKeys, tier: showTier, prompt: showPrompt,
};
const [shownGapMs, hiddenGapMs, slowMs, statusPatienceMs] = [2000, 10_000, 4000, 15_000];

let timer = 0;
/** Counts the refreshes. One that a later one has overtaken stops. */
let round = 0;

const currentView = () => (Object.hasOwn(views, place().view) ? place().view : "overview");

function switchView() {
  for (const view of Object.keys(views)) {
    byId(`${view}-view`).hidden = view !== currentView();
    const tab = document.querySelector(`#tabs a[href="#${view}"]`);
    if (tab) tab.ariaCurrent = view === currentView() ? "page" : null;
  }
  if (!place().params.job) showJob(undefined);
}

/** @param {Status} status */
function showEverywhere(status) {
  const waiting = sum(status.quotas, depthOf);
  const alarm = status.workers === 0 || anyAlarm(status);
  document.title = `${alarm ? "⚠ " : ""}${waiting > 0 ? `${compact(waiting)} waiting · ` : ""}Sluice`;
  /** @type {Record<string, string[]>} */
  const options = { priorities: status.priorities, providers: [...(status.pools ?? []).map(poolName), ...(status.providers ?? []).map(({ name }) => name)] };
  for (const select of document.querySelectorAll("select")) {
    const names = options[select.dataset.options ?? ""];
    if (names) offer(select, names);
  }
}

/** @returns {Promise<Status>} */
async function readStatus() {
  const mine = round;
  const slow = setTimeout(() => mine === round && !signingIn() && showStale(currentView(), "The edge is slow to answer."), slowMs);
  try {
    return await call("v1/status", { signal: AbortSignal.timeout(statusPatienceMs) });
  } finally {
    clearTimeout(slow);
  }
}

async function refresh() {
  clearTimeout(timer);
  if (signingIn() && !hasKey()) return;
  const [mine, started, view] = [++round, performance.now(), currentView()];
  try {
    const status = await readStatus();
    if (mine !== round) return;
    setAdmitted(true);
    remember(status);
    showEverywhere(status);
    if (!document.hidden) {
      await Promise.all([views[view](status), showJob(place().params.job)]);
      if (mine === round) showLive(view);
    }
  } catch (error) {
    if (mine !== round) return;
    if (signingIn() || isKeyRefused(error)) {
      showSignedOut();
      return askForKey(error);
    }
    if (!(error instanceof Refusal || error instanceof DOMException)) console.warn(error);
    showStale(view, explain(error));
  }
  if (mine !== round) return;
  // An edge that is slow to answer is asked less often.
  timer = setTimeout(refresh, Math.max(document.hidden ? hiddenGapMs : shownGapMs, Math.min(performance.now() - started, hiddenGapMs)));
}

addEventListener("hashchange", switchView);
addEventListener("hashchange", refresh);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
switchView();
refresh();
