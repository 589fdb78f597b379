// The lines to change: the first sections of the text report.

/** @import { Finding, Measure, Report } from "./data.js" */
import { placeOfRow } from "./data.js";
import { button, codeName, cssPercent, html, whereLine } from "./dom.js";

/** @type {[keyof Report["overview"]["findings"], string, string, Measure][]} */
const LISTS = [
  ["growing", "Kept growing", "Live bytes rose until the end of the run", "peak"],
  ["peak", "At the peak", "Held when the heap was largest", "peak"],
  ["churn", "Churn", "Allocated, only to be freed", "allocated"],
  ["live", "Still live", "Held when the profile was taken", "live"],
];

/** @param {number[]} values */
function sparkline(values) {
  const bars = values.map((value) => html("i", { style: `height:${cssPercent(value / Math.max(...values))}` }));
  return html("span", { class: "sparkline", role: "img", "aria-label": "live bytes through the run" }, ...bars);
}

/**
 * @param {Report} report
 * @param {Finding} finding
 * @param {() => void} open
 */
function findingItem(report, finding, open) {
  const { name, location } = placeOfRow(report, finding.row);
  return html("li", {},
    html("div", {}, html("b", {}, finding.bytes), " ", html("small", {}, finding.error)),
    html("div", { class: "faint" }, finding.amount, finding.shape && sparkline(finding.shape)),
    html("div", {}, button({ class: "link" }, open, codeName(name))),
    whereLine(location, finding.call),
    html("div", {},
      finding.advice && html("p", { class: "advice" }, finding.advice),
      finding.inner && html("p", { class: "inner faint" }, "mostly in ", codeName(finding.inner))));
}

/**
 * @param {Report} report
 * @param {(row: number, measure: Measure) => void} openRow
 */
export function findingsSection(report, openRow) {
  const lists = LISTS.map(([key, title, meaning, measure]) => {
    const items = report.overview.findings[key].map((it) => findingItem(report, it, () => openRow(it.row, measure)));
    return items.length > 0 && html("section", { class: key },
      html("header", {}, html("h2", { title: meaning }, title)),
      html("ol", {}, ...items));
  });
  return lists.some(Boolean) && html("div", { id: "findings" }, ...lists);
}
