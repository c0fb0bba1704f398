// @ts-check
// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fractional = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
// The ledger counts in billionths of a dollar.
const money = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 9 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n a limit, which may be a fraction such as half a request a minute */
export const rate = (n) => fractional.format(n);

/** @param {number} n */
export const compact = (n) => (n >= 10_000 ? short : whole).format(n);

/** @param {number} usd */
export const dollars = (usd) => money.format(usd);

/**
 * Gives a column's amounts the same number of decimals, so that their points line up.
 * @param {number[]} amounts
 * @returns {typeof dollars}
 */
export function dollarsAmong(amounts) {
  /** @param {number} usd */
  const decimals = (usd) => dollars(usd).split(".")[1].length;
  const most = Math.max(0, ...amounts.map(decimals));
  return (usd) => dollars(usd) + "0".repeat(Math.max(0, most - decimals(usd)));
}

/** @param {string} figure @param {unknown} estimated */
export const about = (figure, estimated) => (estimated ? `≈ ${figure}` : figure);

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/**
 * Puts the fields that have a value into words.
 * @param {Record<string, string | undefined>} fields
 */
export const inWords = (fields) => Object.entries(fields).filter(([, value]) => value).map(([field, value]) => `${field} “${value}”`).join(", ");

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.floor(seconds);
  if (s < 1) return `${Math.max(0, Math.floor(seconds * 1000))} ms`;
  if (s < 10) return `${seconds.toFixed(1)} s`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < 86_400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86_400)} d ${Math.floor(s / 3600) % 24} h`;
}

/** @param {string} from @param {string} to */
export const between = (from, to) => duration((Date.parse(to) - Date.parse(from)) / 1000);

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {string} time */
export function moment(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString("en", { year, month: "short", day: "numeric" })}, ${clock(time)}`;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number | undefined} value
 */
export const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
