// The lines to change: the first sections of the text report.

/** @import { Finding, Measure, Report } from "./data.js" */
import { button, codeName, cssPercent, html, whereLine } from "./dom.js";

const MEANINGS = {
  growing: "What each gained, of those whose live bytes were still rising near the end",
  peak: "Held when the heap was largest",
  churn: "Allocated, only to be freed",
  allocated: "All that each allocated, freed or not",
  live: "Held when the profile was taken",
};

/** @param {number[]} values */
function sparkline(values) {
  const bars = values.map((value) => html("i", { style: `height:${cssPercent(value / Math.max(...values))}` }));
  return html("span", { class: "sparkline", role: "img", "aria-label": "live bytes through the run" }, ...bars);
}

/**
 * @param {Finding} finding
 * @param {(row: number, measure: Measure) => void} openRow
 */
function findingItem(finding, openRow) {
  const { row, name } = finding;
  return html("li", {},
    html("div", {}, html("b", {}, finding.bytes), " ", html("small", {}, finding.error)),
    html("div", { class: "faint" }, finding.amount, finding.shape && sparkline(finding.shape)),
    html("div", {}, row === null ? codeName(name) : button({ class: "link" }, () => openRow(row, finding.measure), codeName(name))),
    whereLine(finding.location, finding.call),
    html("div", {},
      ...finding.remarks.map((remark) => html("p", { class: "advice" }, remark)),
      finding.inner && html("p", { class: "inner faint" }, "mostly in ", codeName(finding.inner))));
}

/**
 * @param {Report} report
 * @param {(row: number, measure: Measure) => void} openRow
 */
export function findingsSection(report, openRow) {
  const lists = report.overview.findings.map(({ topic, title, items }) =>
    html("section", { class: topic },
      html("header", {}, html("h2", { title: MEANINGS[topic] }, title)),
      html("ol", {}, ...items.map((item) => findingItem(item, openRow)))));
  return lists.length > 0 && html("div", { id: "findings" }, ...lists);
}
