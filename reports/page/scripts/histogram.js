// Blocks by size and by lifetime.

/** @import { Report } from "./data.js" */
/** @import { Unit } from "./numbers.js" */
import { cssPercent, emptyNote, html } from "./dom.js";
import { BYTES, NANOSECONDS, format, formatPercent } from "./numbers.js";

/**
 * A bar for each bucket from the first in use to the last.
 * @param {Unit} unit
 * @param {number[]} bounds
 * @param {number[][]} counts of each site, by bucket
 */
function bars(unit, bounds, counts) {
  const sums = [0, ...bounds].map((_, bucket) => counts.reduce((sum, own) => sum + (own[bucket] ?? 0), 0));
  const total = sums.reduce((a, b) => a + b);
  if (!(total > 0)) return null;
  const lines = sums.map((sum, bucket) => html("tr", {},
    html("th", { scope: "row" }, bucket < bounds.length ? `≤${format(unit, bounds[bucket])}` : `>${format(unit, bounds[bucket - 1])}`),
    html("td", {}, formatPercent(sum / total)),
    html("td", {}, sum > 0 && html("i", { style: `width:${cssPercent(sum / Math.max(...sums))}` }))));
  const used = lines.slice(sums.findIndex((sum) => sum > 0), sums.findLastIndex((sum) => sum > 0) + 1);
  return html("table", { class: "histogram" }, html("tbody", {}, ...used));
}

/**
 * @param {Report} report
 * @param {number[]} sites
 * @param {{ sizes: string | null, lifetimes: string | null }} [percentiles]
 */
export function histograms(report, sites, percentiles) {
  /** @type {(title: string, note: string | null | undefined, body: HTMLElement) => HTMLElement} */
  const figure = (title, note, body) => html("div", {}, html("h3", {}, title), note && html("p", { class: "faint" }, note), body);
  const sizes = bars(BYTES, report.size_bounds, sites.map((site) => report.sites.sizes[site]));
  const lifetimes = bars(NANOSECONDS, report.lifetime_bounds, sites.map((site) => report.sites.lifetimes[site]));
  return [
    figure("Blocks by size", percentiles?.sizes, sizes ?? emptyNote("No sizes were recorded.")),
    figure("Freed blocks by lifetime", percentiles?.lifetimes, lifetimes ?? emptyNote("No sampled block was freed.")),
  ];
}
