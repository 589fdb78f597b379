// The sites and rows of a scope, with the metrics that are known of them.

/** @import { Columns, Metric, Report, Row } from "./data.js" */
/** @import { Rises } from "./rises.js" */
/** @import { Scope } from "./scope.js" */
import { amountOf, groupBy } from "./data.js";
import { gainColumns } from "./growth.js";
import { labelColumns } from "./labels.js";
import { judgeRises, riseColumns } from "./rises.js";
import { rowsHeldBy, rowsOwnedBy } from "./scope.js";
import { view } from "./view.js";

/**
 * @typedef {object} Chosen
 * @property {Scope} scope
 * @property {number[]} sites
 * @property {Row[]} rows
 * @property {Record<Metric, Columns>} columns
 * @property {[Metric, string][]} metrics those that are known, each with its label
 * @property {Rises | null} rises in the stretch, if there is one
 */

/**
 * @param {Report} report
 * @param {Chosen["columns"]} columns
 * @param {number} index
 * @param {number[]} sites some or all of that row's
 * @returns {Row}
 */
export function rowOfSites(report, columns, index, sites) {
  return {
    index,
    sites,
    samples: sites.reduce((sum, site) => sum + report.sites.samples[site], 0),
    allocated: amountOf(columns.allocated, sites),
    peak: amountOf(columns.peak, sites),
    live: amountOf(columns.live, sites),
    growth: amountOf(columns.growth, sites),
  };
}

/**
 * @param {Report} report
 * @param {Scope} scope
 * @returns {[Metric, string][]}
 */
function metricsOf({ overview }, { label, stretch }) {
  if (stretch) return [["growth", "Rise"]];
  if (label !== null) return overview.metrics.filter(([metric]) => metric === "live");
  return overview.gains.length > 0 ? [...overview.metrics, ["growth", "Growth"]] : overview.metrics;
}

/**
 * @param {Report} report
 * @param {Scope} scope
 * @returns {Chosen}
 */
export function choose(report, scope) {
  const { overview } = report;
  const { row, phase, allocated, peak, live } = report.sites;
  const changes = scope.stretch && riseColumns(report, scope.stretch);
  const columns = {
    allocated,
    peak,
    live: scope.label === null ? live : labelColumns(report, scope.label),
    growth: changes ?? gainColumns(report),
  };

  /** @type {boolean[]} */
  const inPhase = [];
  overview.phases.forEach(({ parent }, own) => inPhase.push(own === scope.phase || (parent !== undefined && inPhase[parent])));
  const inHeap = overview.heaps.map(({ kind }, heap) => (scope.heap === null ? kind !== "named" : heap === scope.heap));
  const listed = scope.holder === null ? scope.owner && rowsOwnedBy(overview, scope.owner) : rowsHeldBy(overview, scope.holder);
  const sites = [...row.keys()].filter((site) => inHeap[report.rows.heap[row[site]]]
    && (scope.phase === null || inPhase[phase[site] ?? -1])
    && (scope.label === null || columns.live.bytes[site] > 0)
    && (!listed || listed.includes(row[site])));

  const rows = [...groupBy(sites, row)].map(([index, own]) => rowOfSites(report, columns, index, own));
  return { scope, sites, rows, columns, metrics: metricsOf(report, scope), rises: changes && judgeRises(changes, rows) };
}

/**
 * The metric that the view names, if it is known of the chosen sites.
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {string | null} named
 */
export function chosenMetric({ overview }, { metrics }, named = view.get("metric")) {
  const known = metrics.map(([metric]) => metric);
  return known.find((metric) => metric === named) ?? known.find((metric) => metric === overview.leading) ?? known[0];
}

/**
 * Says why the chosen sites have no bytes by `metric`.
 * @param {Chosen} chosen
 * @param {Metric} metric
 */
export function whenEmpty({ scope }, metric) {
  if (scope.stretch) return "No line rose by more than its sampling error in this stretch.";
  if (scope.label !== null) return "No sampled block with this label is live, and only live blocks keep their labels.";
  if (scope.owner) return "No row of the peak is known to have this owner's types.";
  return {
    allocated: "No allocation was sampled here.",
    peak: "No sampled block was held at the peak.",
    live: "No sampled block is still live.",
    growth: "No line here was found to grow.",
  }[metric];
}
