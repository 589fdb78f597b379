// The lines to change: the first sections of the text report.

/** @import { Metric, Report } from "./data.js" */
import { link } from "./controls.js";
import { codeName, cssPercent, html, whereLine } from "./dom.js";
import { toFramesOfRow, toFunction, toHeap, toRow } from "./routes.js";

/**
 * @typedef {object} Finding
 * @property {number | null} row none for the common caller of many lines
 * @property {number} heap
 * @property {Metric} metric
 * @property {string} name
 * @property {string} location
 * @property {string} bytes
 * @property {string} error
 * @property {string | null} amount
 * @property {string | null} call with the type of its blocks
 * @property {string | null} inner
 * @property {Remark[]} remarks
 * @property {number[] | null} shape
 */

/**
 * `place` follows `text`. It is a line of `function`, and that of `row` if it has one.
 * @typedef {{ text: string, place?: { text: string, function: string, row: number | null } }} Remark
 */

/** @typedef {{ topic: keyof typeof MEANINGS, title: string, items: Finding[], rest: string | null }} Findings */

const MEANINGS = {
  growing: "What each gained, of those whose live bytes were still rising near the end",
  stopped: "What each gained before it became level, while work went on",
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
 * A finding is of all phases, so its links leave the chosen one.
 * @param {Report} report
 * @param {Finding} finding
 * @param {number | null} row
 * @param {string} name of the function to light, if there is no row
 */
function routeFrom(report, { heap, metric }, row, name) {
  if (row === null) return { ...toHeap(report, heap), ...toFunction(name, metric) };
  return { ...toHeap(report, report.rows.heap[row]), ...toRow(report, row, metric) };
}

/**
 * @param {Report} report
 * @param {Finding} finding
 */
function remarksOf(report, finding) {
  const remarks = finding.remarks.map(({ text, place }) =>
    html("p", { class: "advice" }, text, place && link(routeFrom(report, finding, place.row, place.function), {}, place.text)));
  return html("div", { class: "remarks" }, ...remarks,
    finding.inner && html("p", { class: "inner faint" }, "mostly in ", codeName(finding.inner)));
}

/**
 * @param {Report} report
 * @param {Finding} finding
 */
function findingItem(report, finding) {
  const { row, name, heap, metric } = finding;
  const frames = row === null ? toFunction(name, metric) : toFramesOfRow(report, row, metric);
  const aside = link({ ...toHeap(report, heap), ...frames }, { class: "aside", "aria-label": `${name} in the flame graph` }, "flame graph");
  return html("li", {},
    html("div", {}, html("b", {}, finding.bytes), " ", html("small", {}, finding.error)),
    html("div", { class: "faint" }, finding.amount, finding.shape && sparkline(finding.shape)),
    html("div", {}, link(routeFrom(report, finding, row, name), { class: "name" }, codeName(name)), " ", aside, whereLine(finding.location, finding.call)),
    remarksOf(report, finding));
}

/** @param {Report} report */
export function findingsSection(report) {
  const { findings, verdict } = report.overview;
  const lists = findings.map(({ topic, title, items, rest }) =>
    html("section", { class: topic },
      html("header", {}, html("h2", { title: MEANINGS[topic] }, title)),
      html("ol", {}, ...items.map((item) => findingItem(report, item))),
      rest && html("p", { class: "rest faint" }, rest)));
  return (lists.length > 0 || verdict !== null) && html("div", { id: "findings" }, verdict && html("p", { class: "verdict" }, verdict), ...lists);
}

/**
 * What the full text report says of a row, in each of its lists.
 * @param {Report} report
 * @param {number} row
 */
export function findingsOfRow(report, row) {
  return report.overview.all_findings.flatMap(({ topic, title, items }) =>
    items.filter((item) => item.row === row).map((finding) => ({ topic, title, finding })));
}

/**
 * The same, to stand in the opened row.
 * @param {Report} report
 * @param {number} row
 */
export function rowFindingsList(report, row) {
  const items = findingsOfRow(report, row).map(({ topic, title, finding }) => html("li", { class: topic },
    html("p", {}, html("b", {}, title), " ", finding.bytes, " ", html("small", {}, finding.error), " ",
      html("span", { class: "faint" }, finding.amount, finding.shape && sparkline(finding.shape)), " ",
      finding.call && html("code", { class: "call" }, finding.call)),
    remarksOf(report, finding)));
  return items.length > 0 && html("ul", { class: "row-findings" }, ...items);
}
