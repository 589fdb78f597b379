// What a row of the table opens to: its findings, call paths, intervals, what it belongs to, and histograms.

/** @import { Place } from "./call-tree.js" */
/** @import { Chosen } from "./chosen.js" */
/** @import { Amount, Metric, Report } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Listed } from "./site-listing.js" */
import { link } from "./controls.js";
import { breakDown, placeOfRow } from "./data.js";
import { codeName, html } from "./dom.js";
import { rowFindingsList } from "./findings.js";
import { histograms } from "./histogram.js";
import { labelsOfSites } from "./labels.js";
import { BYTES, format, formatBlocksWithError, formatEstimate, formatPercent, formatWithError, interval, isUnclear } from "./numbers.js";
import { toFrame, toFramesOfRow, toFunction, toLabel, toPhase, toWholeRow } from "./routes.js";
import { namesOfPhase, rowsHeldBy } from "./scope.js";
import { toStretch } from "./stretch.js";
import { paged } from "./table.js";

const PATHS_AT_FIRST = 3;
const RELATED_AT_FIRST = 3;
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

/**
 * @param {Amount} amount
 * @param {Metric} metric
 */
function range(amount, metric) {
  const [low, high] = interval(amount).map((bytes) => format(BYTES, bytes));
  if (isUnclear(amount)) return formatEstimate(amount);
  if (amount.bytes === 0) return metric === "growth" ? "none found" : "none sampled";
  if (metric === "growth") return amount.variance > 0 ? `${low} to ${high}` : `${low}, exact`;
  return `${amount.variance > 0 ? `${low} to ${high}` : `${low}, exact,`} in ${formatBlocksWithError(amount)}`;
}

/**
 * The row's phases and labels, and the rows that its blocks hold. Each leads to its own rows.
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Listed} row
 * @param {Metric} metric
 */
function relatedLists(report, { scope, columns }, row, metric) {
  const { overview, timeline, sites } = report;
  /** @type {<Item>(title: string, items: Item[], describe: (item: Item) => Child[]) => Child} */
  const related = (title, items, describe) => {
    const list = html("ol");
    const more = paged(list, items, RELATED_AT_FIRST, (item) => html("li", {}, ...describe(item)));
    return items.length > 0 && html("div", { class: "related" }, html("h3", {}, title), list, more);
  };
  /** @param {string} text */
  const faint = (text) => html("span", { class: "faint" }, ` ${text}`);
  const phases = breakDown(columns[metric], row.sites, sites.phase).flatMap(({ key, amount }) => (key !== null && amount.bytes > 0 ? [{ key, amount }] : []));
  const heap = scope.heap === null ? null : overview.heaps[scope.heap].name;
  return [
    related("Holds", rowsHeldBy(overview, row.index).filter((held) => held !== row.index), (held) => {
      const { name, location } = placeOfRow(report, held);
      return [link(toWholeRow(report, held, "live"), {}, codeName(name)), faint(location)];
    }),
    related("Phases", phases, ({ key, amount }) => [
      link({ ...toPhase(report, key), ...toStretch(timeline, scope.stretch), heap, metric }, {}, namesOfPhase(overview, key).join(" › ")),
      faint(formatWithError(amount)),
    ]),
    related(`Labels of its ${timeline.is_window ? "gained" : "live"} bytes`, labelsOfSites(report, row.sites),
      (label) => [link({ ...toLabel(label.name), heap }, {}, label.name), faint(formatWithError(label))]),
  ];
}

/**
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Listed} row
 * @param {Metric} wanted what to weigh the paths by, if the row has any of it
 */
export function siteDetails(report, chosen, row, wanted) {
  const { scope, metrics, columns } = chosen;
  const [metric, label] = metrics.find(([own]) => own === wanted && row[own].bytes > 0) ?? metrics[0];
  const paths = breakDown(columns[metric], row.sites, report.sites.home).filter(({ amount }) => amount.bytes > 0);
  const list = html("ol", { class: "paths" });
  const more = paged(list, paths, PATHS_AT_FIRST, ({ key, amount }) => html("li", {},
    html("div", { class: "figure" },
      !isUnclear(amount) && html("b", {}, formatPercent(amount.bytes / row[metric].bytes)), " ",
      html("span", { class: "faint" }, formatWithError(amount))),
    callPath(report, key, metric)));
  const intervals = metrics.flatMap(([own, name]) => [html("dt", {}, name), html("dd", {}, range(row[own], own))]);
  const hasAllBytes = !scope.stretch && scope.label === null;
  const resident = row.sites.map((site) => report.sites.resident[site]).filter((bytes) => bytes !== null);
  const isResidentKnown = hasAllBytes && row.live.bytes > 0 && resident.length === row.sites.length;
  const findings = rowFindingsList(report, row.index);
  const isPart = row.isCut || !hasAllBytes || scope.phase !== null;
  return html("div", { class: "details" },
    findings && html("div", { class: "wide" }, isPart && html("h3", {}, "The whole line, in the whole run"), findings),
    html("div", { class: "calls" },
      html("h3", {}, `Call paths, by “${label}”`),
      list,
      more,
      link(toFramesOfRow(report, row.index, metric), { class: "button" }, "Find in flame graph")),
    html("div", { class: "pair" },
      html("div", { class: "intervals" }, html("h3", {}, "95% intervals"), html("dl", {}, ...intervals),
        isResidentKnown && html("p", { class: "resident" }, `${formatPercent(resident.reduce((a, b) => a + b) / row.live.bytes)} of the live bytes are resident.`)),
      ...relatedLists(report, chosen, row, metric),
      ...(metrics.some(([own]) => own === "allocated") ? histograms(report, row.sites) : [])));
}
