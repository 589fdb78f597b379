// The lines to change: the first three sections of the text report.

/** @import { Finding, Measure, Report } from "./data.js" */
import { placeOfRow } from "./data.js";
import { button, codeName, cssPercent, html } from "./dom.js";

/** @type {[keyof Report["overview"]["findings"], string, string, Measure][]} */
const LISTS = [
  ["growing", "Kept growing", "rose until the end of the run", "peak"],
  ["peak", "At the peak", "held when the heap was largest", "peak"],
  ["churn", "Churn", "allocated, only to be freed", "allocated"],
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
    html("div", { class: "figure" },
      html("b", {}, finding.bytes), " ",
      html("small", {}, finding.error), " ",
      html("span", { class: "faint" }, finding.amount, finding.shape && sparkline(finding.shape))),
    html("div", {},
      button({ class: "link" }, open, codeName(name)),
      html("p", { class: "where" }, html("span", {}, location), " ", finding.call && html("code", { class: "call" }, finding.call)),
      finding.inner && html("p", { class: "faint" }, "mostly in ", codeName(finding.inner)),
      finding.advice && html("p", { class: "advice" }, finding.advice)));
}

/**
 * @param {Report} report
 * @param {(row: number, measure: Measure) => void} openRow
 */
export function findingsSection(report, openRow) {
  const lists = LISTS.map(([key, title, meaning, measure]) => {
    const items = report.overview.findings[key].map((it) => findingItem(report, it, () => openRow(it.row, measure)));
    return items.length > 0 && html("section", { class: key },
      html("header", {}, html("h2", {}, title), html("span", { class: "faint" }, meaning)),
      html("ol", {}, ...items));
  });
  return lists.some(Boolean) && html("div", { id: "findings" }, ...lists);
}
