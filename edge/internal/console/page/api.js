// @ts-check
// Calls to the edge, and the shapes of its answers. Paths are relative, so a proxy may add a prefix.

/**
 * @typedef {"rpm" | "tpm" | "input_tpm" | "output_tpm" | "rpd" | "concurrency"} LimitName
 * @typedef {Partial<Record<LimitName, number>>} Limits
 * @typedef {{priority: string, depth: number, oldest_seconds: number, pooled?: number}} Queue
 * @typedef {{provider?: string, tenant?: string, priority?: string}} Pause
 * @typedef {{jobs: number, reason: string, message: string}} Wait
 * @typedef {{code: string, message: string}} Failure
 * @typedef {{name: string, provider: string, limits: Limits, use: Limits, charged?: Limits, sources: Record<string, string>,
 *   cooldown_until?: string, debt_seconds?: number, outage?: {since: string, reason: string}, paused: boolean, queues: Queue[],
 *   waits?: Wait[], note?: string}} Quota
 * @typedef {{calls: number, since: string, last_at: string, last_error: Failure, model: string}} Failures
 * @typedef {{state: "up" | "down" | "unknown", since?: string, reason?: string, failures?: Failures}} Health
 * @typedef {Health & {model: string, tier?: string, tenant?: string, cooldown_until?: string, quota?: string,
 *   hanging?: {calls: number, since: string}}} Endpoint
 * @typedef {Health & {name: string, endpoints: Endpoint[]}} Provider
 * @typedef {Health & {name: string, provider: string, model?: string, quota?: string, overflow: boolean, limits: Limits, use: Limits,
 *   cache_share?: number, down_models?: string[], paused: boolean, cooldown_until?: string}} Member
 * @typedef {{name: string, paused: boolean, queues: Queue[], members: Member[], waits?: Wait[]}} Pool
 * @typedef {{at: string, workers: number, priorities: string[], quotas: Quota[], pools?: Pool[], providers?: Provider[], pauses: Pause[],
 *   usage_backlog: number, storage?: {state: string, note?: string}, notes?: string[], tenants?: TenantStatus[],
 *   batch_queues?: BatchQueue[], remote_batches?: RemoteBatch[], webhooks?: Webhook[]}} Status
 * @typedef {{tenant: string, waiting?: number, waits_for?: string, budget?: string, used?: number}} TenantStatus
 * @typedef {{provider: string, model: string, waiting: number, setback?: string, next_try?: string}} BatchQueue
 * @typedef {{id?: string, tag: string, provider: string, model: string, state: string, provider_status?: string, lines: number,
 *   done: number, created_at: string, deadline?: string}} RemoteBatch
 * @typedef {{name: string, backlog: number, oldest_seconds: number, given_up: number, failing_since?: string, error?: string,
 *   removed?: boolean}} Webhook
 * @typedef {{provider: string, model: string, skipped?: string, status_code?: number, request_id?: string, error_code?: string,
 *   wait_ms: number, duration_ms: number, dropped?: string[], cost_usd?: number, estimated?: boolean, late?: boolean}} Step
 * @typedef {{id: string, status: string, error_code?: string, url: string, tenant: string, feature?: string, priority: string,
 *   created_at: string, ended_at: string, provider: string, model: string, pool?: string, tier: string, input_tokens: number,
 *   output_tokens: number, cache_read_tokens?: number, estimated?: boolean, attempts: number, cost_usd?: number,
 *   saved_usd?: number, steps: Step[], omitted_steps?: number}} Call
 * @typedef {{id: string, status: string, url: string, tenant: string, feature?: string, priority: string, metadata: object,
 *   batch_id?: string, retry_of?: string, retried_as?: string, remote_batch?: string, created_at: string, ended_at?: string, expires_at?: string,
 *   provider: string, model: string, attempts: number, missing_inputs?: string[], queue_position?: number,
 *   estimated_start?: string, response: {status_code: number, body: any} | null, error: Failure | null, erased?: boolean,
 *   usage?: {input_tokens: number, output_tokens: number, cost_usd?: number}}} Job
 * @typedef {{requests: number, input_tokens: number, output_tokens: number, cost_usd: number, unpriced_requests: number,
 *   estimated_requests: number, saved_usd: number} & Record<string, any>} UsageRow it also has the fields that it is grouped by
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
  /** @param {Response} reply @param {string} message */
  constructor(reply, message) {
    super(message);
    this.status = reply.status;
    this.jobId = reply.headers.get("X-Sluice-Job-Id");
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
    throw new Refusal(reply, answer?.error?.message ?? `the reply had status ${reply.status}`);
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
 * Reads something that may not exist.
 * @template T
 * @param {string} path
 * @returns {Promise<T | undefined>}
 */
export async function find(path) {
  try {
    return await call(path);
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return undefined;
    throw error;
  }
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
