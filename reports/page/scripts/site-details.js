// What a row of the table opens to: its intervals, call paths and histograms.

/** @import { Amount, Measure, Report, Row } from "./data.js" */
import { breakDown, placeOfRow } from "./data.js";
import { button, codeName, html, paged } from "./dom.js";
import { histograms } from "./histogram.js";
import { BYTES, format, formatBlocksWithError, formatPercent, formatWithError, interval } from "./numbers.js";

const PATHS_AT_FIRST = 3;
const FRAMES_AT_FIRST = 12;

/**
 * The frames from `step` outwards.
 * @param {Report} report
 * @param {number} step
 */
function callPath({ paths, strings }, step) {
  const places = [];
  for (let at = step; at > 0; at = paths.parent[at]) places.push(paths.places[paths.place[at]]);
  const list = html("ol", { class: "frames" });
  const more = paged(list, places, FRAMES_AT_FIRST, ({ name, location, owner }) =>
    html("li", {}, html("i", { class: `swatch ${owner}` }), codeName(strings[name]), " ", html("span", { class: "faint" }, strings[location])));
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
 * @param {Measure} wanted what to weigh the paths by, if the row has any of it
 * @param {(name: string) => void} findInFlame
 */
export function siteDetails(report, row, wanted, findInFlame) {
  const measure = row[wanted].bytes > 0 ? wanted : "allocated";
  const paths = breakDown(report, measure, row.sites, report.sites.home).filter(({ amount }) => amount.bytes > 0);
  const list = html("ol", { class: "paths" });
  const more = paged(list, paths, PATHS_AT_FIRST, ({ key, amount }) => html("li", {},
    html("div", { class: "figure" },
      html("b", {}, formatPercent(amount.bytes / row[measure].bytes)), " ",
      html("span", { class: "faint" }, formatWithError(amount))),
    callPath(report, key)));
  const intervals = report.overview.measures.flatMap(([own, label]) => [html("dt", {}, label), html("dd", {}, range(row[own]))]);
  const resident = row.sites.map((site) => report.sites.resident[site]).filter((bytes) => bytes !== null);
  const isResidentKnown = row.live.bytes > 0 && resident.length === row.sites.length;
  return html("div", { class: "details" },
    html("div", {},
      html("h3", {}, `Call paths, by ${measure === "peak" ? "bytes at the peak" : `${measure} bytes`}`),
      list,
      more,
      button({}, () => findInFlame(placeOfRow(report, row.index).name), "Find in flame graph")),
    html("div", { class: "pair" },
      html("div", { class: "intervals" }, html("h3", {}, "95% intervals"), html("dl", {}, ...intervals),
        isResidentKnown && html("p", { class: "resident" }, `${formatPercent(resident.reduce((a, b) => a + b) / row.live.bytes)} of the live bytes are resident.`)),
      ...histograms(report, row.sites)));
}
