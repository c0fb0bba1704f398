// @ts-check
// The edge draws the charts. They are shown as images, in which nothing can run.

import { send } from "./api.js";
import { byId } from "./dom.js";

/**
 * @typedef {{color: string, values: number[]}} Series its color is the name of one in theme.css
 * @typedef {{kind: "lines" | "areas" | "bars", unit: "count" | "seconds" | "usd", labels: string[], series: Series[], gaps?: number[]}} Chart
 */

const maxSeries = 16;

/** @type {Map<string, string>} what each image shows, or is about to */
const wanted = new Map();

/** @param {string} id @param {Chart} chart */
export async function draw(id, chart) {
  /** @type {HTMLImageElement} */
  const image = byId(id);
  if (image.clientWidth < 100) return;
  const style = getComputedStyle(image);
  const body = {
    ...chart,
    series: chart.series.slice(0, maxSeries).map(({ color, values }) => ({ color: style.getPropertyValue(`--${color}`).trim(), values })),
    ink: style.color,
    width: image.clientWidth,
    height: image.clientHeight,
  };
  const description = JSON.stringify(body);
  if (wanted.get(id) === description) return;
  wanted.set(id, description);
  try {
    const svg = await (await send("console/chart", { body })).text();
    if (wanted.get(id) === description) image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  } catch (error) {
    wanted.delete(id);
    throw error;
  }
}
