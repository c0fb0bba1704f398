// @ts-check
// Sends one prompt as a streamed chat call, and shows how it was served.

import { define } from "./actions.js";
import { Refusal, call, explain, send } from "./api.js";
import { byId, h, render, valuesOf } from "./dom.js";
import { count, duration } from "./format.js";
import { facts } from "./parts.js";
import { findCall, timeline, usageFacts } from "./steps.js";

/**
 * @typedef {{choices?: {delta?: {content?: string}}[], error?: {message: string},
 *   usage?: {prompt_tokens: number, completion_tokens: number}}} Chunk
 * @typedef {{id?: string | null, facts: Record<string, import("./dom.js").Child>, record?: import("./api.js").Call}} Outcome
 */

/** @type {HTMLFormElement} */
const form = byId("prompt-form");
/** @type {AbortController | undefined} */
let sending;
let modelsAsked = false;
/** @type {Outcome} what is known of the last prompt */
let last = { facts: {} };

function showOutcome() {
  const { id, record } = last;
  const recorded = record && { Provider: record.provider, Model: record.model, Attempts: count(record.attempts), ...Object.fromEntries(usageFacts(record)) };
  render(byId("answer-facts"), ...facts(Object.entries({ ...last.facts, ...recorded, "Job id": id && h("code", {}, id) })));
  render(byId("answer-steps"), record ? timeline(record) : id && h("p", { class: "dim" }, "Its cost and steps will show once the ledger has its record."));
}

export async function showPrompt() {
  await listModels();
  const outcome = last;
  if (sending || !outcome.id || outcome.record) return;
  // An edge without the ledger still answers prompts.
  outcome.record = await findCall(outcome.id).catch(() => undefined);
  showOutcome();
}

async function listModels() {
  if (modelsAsked) return;
  modelsAsked = true;
  /** @type {{data: {id: string}[]}} */
  const { data } = await call("v1/models").catch((error) => {
    modelsAsked = false;
    throw error;
  });
  render(byId("models"), ...data.map(({ id }) => h("option", { value: id })));
  if (form.model !== document.activeElement) form.model.value ||= data[0]?.id ?? "";
}

/**
 * EventSource cannot POST, so the events are read here.
 * @param {Response} reply
 * @returns {AsyncGenerator<Chunk>}
 */
async function* chunksOf(reply) {
  const reader = /** @type {ReadableStream} */ (reply.body).pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const events = (pending + read.value).split(/\r?\n\r?\n/);
    pending = events.pop() ?? "";
    for (const event of events) {
      const data = event.split(/\r?\n/).filter((line) => line.startsWith("data:")).map((line) => line.slice(5)).join("\n").trim();
      if (data && data !== "[DONE]") yield JSON.parse(data);
    }
  }
}

/** @param {string} text @param {boolean} [failed] */
function say(text, failed = false) {
  byId("answer-state").textContent = text;
  byId("answer-state").className = failed ? "bad-text" : "dim";
}

/** @param {Record<string, string>} fields @param {AbortSignal} signal */
async function ask({ model, priority, tenant }, signal) {
  const started = performance.now();
  const elapsed = () => duration((performance.now() - started) / 1000);
  const reply = await send("v1/chat/completions", {
    body: { model, messages: [{ role: "user", content: form.text.value }], stream: true, stream_options: { include_usage: true } },
    headers: { "X-Sluice-Priority": priority, "X-Sluice-Tenant": tenant, "X-Sluice-Feature": "console" },
    signal,
  });
  last.id = reply.headers.get("X-Sluice-Job-Id");
  let [firstToken, tokens] = ["", ""];
  for await (const { choices, usage, error } of chunksOf(reply)) {
    if (error) throw new Refusal(reply, error.message);
    if (usage) tokens = `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`;
    const piece = choices?.[0]?.delta?.content;
    if (!piece) continue;
    firstToken ||= elapsed();
    say("");
    byId("answer").append(piece);
  }
  say(firstToken ? "" : "The answer had no text.");
  const queued = reply.headers.get("X-Sluice-Queue-Ms");
  last.facts = {
    "Provider": reply.headers.get("X-Sluice-Provider"),
    "Model": reply.headers.get("X-Sluice-Model"),
    "Attempts": reply.headers.get("X-Sluice-Attempts"),
    "Queued for": queued && duration(Number(queued) / 1000),
    "First token after": firstToken,
    "Whole answer after": elapsed(),
    "Tokens": tokens,
  };
}

/** @param {AbortController | undefined} controller */
function setSending(controller) {
  sending = controller;
  byId("prompt-send").toggleAttribute("disabled", Boolean(sending));
  byId("prompt-stop").toggleAttribute("disabled", !sending);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (sending) return;
  const controller = new AbortController();
  setSending(controller);
  render(byId("answer"));
  last = { facts: {} };
  showOutcome();
  say("Waiting for the first token…");
  try {
    await ask(valuesOf(form), controller.signal);
  } catch (error) {
    if (error instanceof Refusal) last.id = error.jobId;
    if (controller.signal.aborted) say("Stopped, which cancelled the call.");
    else say(explain(error), true);
  }
  setSending(undefined);
  showOutcome();
  dispatchEvent(new Event("refresh"));
});

form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

define("stop-prompt", () => sending?.abort());
