// What a row of the table opens to: its findings, intervals, call paths and histograms.

/** @import { Place } from "./call-tree.js" */
/** @import { Amount, Metric, Report, Row } from "./data.js" */
import { link } from "./controls.js";
import { breakDown } from "./data.js";
import { codeName, html } from "./dom.js";
import { rowFindingsList } from "./findings.js";
import { histograms } from "./histogram.js";
import { BYTES, format, formatBlocksWithError, formatPercent, formatWithError, interval } from "./numbers.js";
import { toFrame, toFramesOfRow, toFunction } from "./routes.js";
import { paged } from "./table.js";

const PATHS_AT_FIRST = 3;
const FRAMES_AT_FIRST = 12;
/** A link to a deeper frame gives its function alone, or the address would be huge. */
const MAX_LINKED_DEPTH = 200;

/**
 * The frames from `step` outwards, each a link to its box in the flame graph.
 * @param {Report} report
 * @param {number} step
 * @param {Metric} metric
 */
function callPath({ paths, strings }, step, metric) {
  /** @type {Place[]} */
  const places = [];
  for (let at = step; at > 0; at = paths.parent[at]) places.push(paths.places[paths.place[at]]);
  /** @param {number} index */
  const route = (index) => {
    if (places.length - index > MAX_LINKED_DEPTH) return toFunction(strings[places[index].name], metric);
    // A function that calls itself is one box.
    const labels = places.slice(index).map(({ label }) => label).filter((label, at, all) => label !== all[at + 1]);
    return toFrame(labels.reverse().map((label) => strings[label]), metric);
  };
  const list = html("ol", { class: "frames" });
  const more = paged(list, [...places.entries()], FRAMES_AT_FIRST, ([index, { name, location, owner }]) => html("li", {},
    html("i", { class: `swatch ${owner}` }), link(route(index), {}, codeName(strings[name])), " ", html("span", { class: "faint" }, strings[location])));
  return html("div", {}, list, more);
}

/** @param {Amount} amount */
function range(amount) {
  const [low, high] = interval(amount).map((bytes) => format(BYTES, bytes));
  if (amount.bytes === 0) return "none sampled";
  return `${amount.variance > 0 ? `${low} to ${high}` : `${low}, exact,`} in ${formatBlocksWithError(amount)}`;
}

/**
 * @param {Report} report
 * @param {Row} row
 * @param {Metric} wanted what to weigh the paths by, if the row has any of it
 * @param {boolean} isOfPhase whether the row has only the sites of one phase
 */
export function siteDetails(report, row, wanted, isOfPhase) {
  const metric = row[wanted].bytes > 0 ? wanted : "allocated";
  const paths = breakDown(report, metric, row.sites, report.sites.home).filter(({ amount }) => amount.bytes > 0);
  const list = html("ol", { class: "paths" });
  const more = paged(list, paths, PATHS_AT_FIRST, ({ key, amount }) => html("li", {},
    html("div", { class: "figure" },
      html("b", {}, formatPercent(amount.bytes / row[metric].bytes)), " ",
      html("span", { class: "faint" }, formatWithError(amount))),
    callPath(report, key, metric)));
  const intervals = report.overview.metrics.flatMap(([own, label]) => [html("dt", {}, label), html("dd", {}, range(row[own]))]);
  const resident = row.sites.map((site) => report.sites.resident[site]).filter((bytes) => bytes !== null);
  const isResidentKnown = row.live.bytes > 0 && resident.length === row.sites.length;
  const findings = rowFindingsList(report, row.index);
  return html("div", { class: "details" },
    findings && html("div", { class: "wide" }, isOfPhase && html("h3", {}, "In all phases"), findings),
    html("div", { class: "calls" },
      html("h3", {}, `Call paths, by ${metric === "peak" ? "bytes at the peak" : `${metric} bytes`}`),
      list,
      more,
      link(toFramesOfRow(report, row.index, metric), { class: "button" }, "Find in flame graph")),
    html("div", { class: "pair" },
      html("div", { class: "intervals" }, html("h3", {}, "95% intervals"), html("dl", {}, ...intervals),
        isResidentKnown && html("p", { class: "resident" }, `${formatPercent(resident.reduce((a, b) => a + b) / row.live.bytes)} of the live bytes are resident.`)),
      ...histograms(report, row.sites)));
}
