// @ts-check
// Calls to the edge, and the shapes of its answers. Paths are relative, so a proxy may add a prefix.

/**
 * @typedef {"rpm" | "tpm" | "input_tpm" | "output_tpm" | "rpd" | "concurrency"} LimitName
 * @typedef {Partial<Record<LimitName, number>>} Limits
 * @typedef {{priority: string, depth: number, oldest_seconds: number, pooled?: number}} Queue
 * @typedef {{provider?: string, tenant?: string, priority?: string}} Pause
 * @typedef {{name: string, provider: string, limits: Limits, use: Limits, sources: Record<string, string>,
 *   cooldown_until?: string, debt_seconds?: number, outage?: {since: string, reason: string}, paused: boolean, queues: Queue[]}} Quota
 * @typedef {{state: "up" | "down" | "unknown", since?: string, reason?: string}} Health
 * @typedef {Health & {model: string, tier?: string, tenant?: string, cooldown_until?: string}} Endpoint
 * @typedef {Health & {name: string, endpoints: Endpoint[]}} Provider
 * @typedef {Health & {name: string, provider: string, model?: string, quota?: string, overflow: boolean, limits: Limits, use: Limits,
 *   cache_share?: number, down_models?: string[], paused: boolean, cooldown_until?: string}} Member
 * @typedef {{name: string, paused: boolean, queues: Queue[], members: Member[]}} Pool
 * @typedef {{at: string, workers: number, priorities: string[], quotas: Quota[], pools?: Pool[], providers?: Provider[], pauses: Pause[],
 *   usage_backlog: number, processes?: {id: string, outdated?: boolean}[]}} Status
 * @typedef {{id: string, status: string, url: string, tenant: string, feature?: string, priority: string,
 *   metadata: object, batch_id?: string, retry_of?: string, created_at: string, ended_at?: string, expires_at?: string,
 *   provider: string, model: string, attempts: number, missing_inputs?: string[], queue_position?: number,
 *   estimated_start?: string, response: {status_code: number, body: unknown} | null,
 *   error: {code: string, message: string} | null, erased?: boolean,
 *   usage?: {input_tokens: number, output_tokens: number, cost_usd?: number}}} Job
 * @typedef {{method?: string, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} Options
 */

// A cookie would go with any page's request to the edge. This is sent only by these scripts.
const keyItem = "sluice.key";
const patienceMs = 40_000;

export const hasKey = () => sessionStorage.getItem(keyItem) !== null;
export const forgetKey = () => sessionStorage.removeItem(keyItem);

/** @param {string} key */
export function keepKey(key) {
  sessionStorage.setItem(keyItem, key);
}

/** An error that the edge answered with. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * A header is bytes to fetch, and UTF-8 to the edge.
 * @param {string} text
 */
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/**
 * Sends a request, and throws unless it succeeds. One with a body is a POST.
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Response>}
 */
export async function send(path, { method, body, headers = {}, signal = AbortSignal.timeout(patienceMs) } = {}) {
  const key = sessionStorage.getItem(keyItem);
  const all = { ...headers, Authorization: key ? `Bearer ${key}` : "", "Content-Type": body ? "application/json" : "" };
  const reply = await fetch(path, {
    method: method ?? (body ? "POST" : "GET"),
    headers: Object.fromEntries(Object.entries(all).filter(([, value]) => value).map(([name, value]) => [name, asHeader(value)])),
    body: JSON.stringify(body),
    cache: "no-store",
    signal,
  });
  if (!reply.ok) {
    const answer = await reply.json().catch(() => null);
    throw new Refusal(reply.status, answer?.error?.message ?? `the reply had status ${reply.status}`);
  }
  return reply;
}

/**
 * @template T
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function call(path, options) {
  return (await send(path, options)).json();
}

/**
 * Leaves out the empty values.
 * @param {Record<string, string | undefined>} values
 */
export function query(values) {
  return new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : []))).toString();
}

/**
 * Puts any failure into a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  if (!(error instanceof Refusal)) return "The edge does not answer.";
  return error.message.charAt(0).toUpperCase() + error.message.slice(1).replace(/\.?$/, ".");
}
