// @ts-check
// Chooses the view and keeps it fresh.

import { Refusal, call, explain, hasKey } from "./api.js";
import { byId, h, render } from "./dom.js";
import { compact, sum } from "./format.js";
import { anyDown } from "./health.js";
import { remember } from "./history.js";
import { showJob } from "./job.js";
import { showJobs } from "./jobs.js";
import "./keyboard.js";
import { askForKey, setAdmitted, signingIn } from "./login.js";
import { showOverview } from "./overview.js";
import { place } from "./place.js";
import { showPrompt } from "./prompt.js";
import { marked } from "./pools.js";
import { depthOf } from "./quotas.js";
import "./theme.js";
import { showUsage } from "./usage.js";

/** @typedef {import("./api.js").Status} Status */

/** @type {Record<string, (status: Status) => Promise<void>>} */
const views = { overview: showOverview, jobs: showJobs, usage: showUsage, prompt: showPrompt };
const [shownGapMs, hiddenGapMs, statusPatienceMs] = [2000, 10_000, 15_000];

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
  if (currentView() !== "jobs") showJob(undefined);
}

/** @param {Status} status */
function showEverywhere(status) {
  const waiting = sum(status.quotas, depthOf);
  const alarm = status.workers === 0 || anyDown(status);
  document.title = `${alarm ? "⚠ " : ""}${waiting > 0 ? `${compact(waiting)} waiting · ` : ""}Sluice`;
  const pools = status.pools ?? [];
  const providers = [...status.quotas, ...pools.flatMap((pool) => pool.members)].map(({ provider }) => provider);
  /** @type {Record<string, string[]>} */
  const options = { priorities: status.priorities, providers: [...pools.map(marked), ...new Set(providers)] };
  for (const select of document.querySelectorAll("select")) {
    const [names, chosen] = [options[select.dataset.options ?? ""], select.value];
    if (!names) continue;
    render(select, h("option", { value: "" }, select.dataset.blank), ...names.map((name) => h("option", { value: name }, name)));
    if (select.value !== chosen) select.value = chosen;
  }
}

/** @param {boolean} live @param {string} trouble */
function showConnection(live, trouble) {
  render(byId("pulse"), live ? "Live" : "Reconnecting");
  byId("pulse").className = `pulse ${live ? "good" : "bad"}`;
  byId("views").classList.toggle("stale", Boolean(trouble));
  render(byId("trouble"), trouble && `${trouble} What you see may be out of date.`);
  byId("trouble").hidden = !trouble;
}

async function refresh() {
  clearTimeout(timer);
  if (signingIn() && !hasKey()) return;
  const [mine, started] = [++round, performance.now()];
  let [live, trouble] = [false, ""];
  try {
    /** @type {Status} */
    const status = await call("v1/status", { signal: AbortSignal.timeout(statusPatienceMs) });
    if (mine !== round) return;
    live = true;
    setAdmitted(true);
    remember(status);
    showEverywhere(status);
    if (!document.hidden) await views[currentView()](status);
  } catch (error) {
    if (mine !== round) return;
    if (error instanceof Refusal && [401, 403].includes(error.status)) {
      render(byId("pulse"));
      return askForKey(error.status);
    }
    if (!(error instanceof Refusal)) console.warn(error);
    setAdmitted(true);
    trouble = explain(error);
  }
  if (mine !== round) return;
  showConnection(live, trouble);
  // An edge that is slow to answer is asked less often.
  timer = setTimeout(refresh, Math.max(document.hidden ? hiddenGapMs : shownGapMs, Math.min(performance.now() - started, hiddenGapMs)));
}

addEventListener("hashchange", switchView);
addEventListener("hashchange", refresh);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
switchView();
refresh();
