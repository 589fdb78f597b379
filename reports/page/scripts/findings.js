// The lines to change: the first sections of the text report.

/** @import { Chosen } from "./chosen.js" */
/** @import { Metric, Report, Row } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Phrase } from "./phrases.js" */
/** @import { Change } from "./view.js" */
import { link } from "./controls.js";
import { breakDown } from "./data.js";
import { codeName, cssPercent, html, whereLine } from "./dom.js";
import { remarkLine } from "./phrases.js";
import { toFramesOfRow, toFunction, toRow, toScopeOf } from "./routes.js";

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
 * @property {string | null} bare_call as the sites have it
 * @property {string | null} inner
 * @property {Phrase[][]} remarks
 * @property {Phrase[][]} held the remarks on its holders
 * @property {(number | string)[]} holders each as the row that allocated it, or else by name
 * @property {number[] | null} shape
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
 * @param {Report} report
 * @param {Finding} finding
 */
function remarksOf(report, finding) {
  const remarks = [...finding.remarks, ...finding.held].map((phrases) => remarkLine(report, phrases, finding.heap));
  return html("div", { class: "remarks" }, ...remarks,
    finding.inner && html("p", { class: "inner faint" }, "mostly in ", codeName(finding.inner)));
}

/**
 * @param {Pick<Finding, "name" | "location" | "bytes" | "error" | "call">
 *   & { beside: Child[], remarks: Child, toName: Change, toFrames: Change }} parts
 */
export function findingLine({ name, location, bytes, error, call, beside, remarks, toName, toFrames }) {
  const aside = link(toFrames, { class: "aside", "aria-label": `${name} in the flame graph` }, "flame graph");
  return html("li", {},
    html("div", {}, html("b", {}, bytes), " ", html("small", {}, error)),
    html("div", { class: "faint" }, ...beside),
    html("div", {}, link(toName, { class: "name" }, codeName(name)), " ", aside, whereLine(location, call)),
    remarks);
}

/**
 * A finding is of the whole run and of all phases, so its links leave the chosen scope.
 * @param {Report} report
 * @param {Finding} finding
 */
function findingItem(report, finding) {
  const { row, name, heap, metric, amount, shape } = finding;
  const scope = toScopeOf(report, heap);
  const toFrames = { ...scope, ...(row === null ? toFunction(name, metric) : toFramesOfRow(report, row, metric)) };
  const toName = row === null ? toFrames : { ...scope, ...toRow(report, row, metric) };
  return findingLine({ ...finding, beside: [amount, shape && sparkline(shape)], remarks: remarksOf(report, finding), toName, toFrames });
}

/**
 * @param {Report} report
 * @param {Findings[]} findings
 * @param {string | null} verdict
 */
export function findingLists(report, findings, verdict) {
  const lists = findings.map(({ topic, title, items, rest }) =>
    html("section", { class: topic },
      html("header", {}, html("h2", { title: MEANINGS[topic] }, title)),
      html("ol", {}, ...items.map((item) => findingItem(report, item))),
      rest && html("p", { class: "rest faint" }, rest)));
  return (lists.length > 0 || verdict !== null) && html("div", { class: "lists" }, verdict && html("p", { class: "verdict" }, verdict), ...lists);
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
 * The call to show for a row: one that `query` asks for, or else the one with the most bytes.
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Row} row
 * @param {Metric} metric
 * @param {string} query
 */
export function callOfRow(report, { columns }, row, metric, query = "") {
  const { sites, strings, overview, rows } = report;
  const findings = findingsOfRow(report, row.index).map(({ finding }) => finding);
  const calls = breakDown(columns[row[metric].bytes > 0 ? metric : "allocated"], row.sites, sites.call).map(({ key }) => {
    const bare = key === null ? null : strings[key];
    // Only findings know the type.
    const typed = findings.filter(({ bare_call }) => bare_call === bare);
    const known = typed.find(({ call }) => query && call?.toLowerCase().includes(query)) ?? typed.find((it) => it.metric === metric) ?? typed[0];
    return known?.call ?? (overview.heaps[rows.heap[row.index]].kind === "c" ? `${bare ?? "malloc"} (C)` : bare);
  });
  return (query && calls.find((call) => call?.toLowerCase().includes(query))) || calls[0];
}

/**
 * What the full text report says of a row, to stand in it when it is open.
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
