// The views that the parts of a report lead to. Each clears whatever would hide its target.

/** @import { Metric, Report } from "./data.js" */
/** @import { Change } from "./view.js" */
import { keyOfRow } from "./row-keys.js";
import { namesOfPhase } from "./scope.js";

/** @type {Change} */
const WHOLE_GRAPH = { tab: "flame", direction: null, zoom: null, depth: null, search: null, lit: null };
/** @type {Change} */
const WHOLE_TABLE = { tab: "sites", sort: null, order: null, filter: null, open: null };
/** @type {Change} */
export const WHOLE_SCOPE = { heap: null, phase: null, labelled: null, holder: null, owner: null, from: null, to: null };

/**
 * The widest scope that has a heap.
 * @param {Report} report
 * @param {number} heap
 * @returns {Change}
 */
export function toScopeOf({ overview }, heap) {
  const { kind, name } = overview.heaps[heap];
  return { ...WHOLE_SCOPE, heap: kind === "named" ? name : null };
}

/**
 * The rows of one scope.
 * @param {Change} scope
 * @returns {Change}
 */
export function toRows(scope) {
  return { ...WHOLE_SCOPE, ...WHOLE_TABLE, ...scope };
}

/**
 * @param {Report} report
 * @param {number} phase
 */
export function toPhase({ overview }, phase) {
  return toRows({ phase: namesOfPhase(overview, phase) });
}

/** @param {string} name */
export function toLabel(name) {
  return toRows({ labelled: name, metric: "live" });
}

/**
 * @param {Report} report
 * @param {number} row
 * @param {Metric} metric
 * @returns {Change}
 */
export function toRow(report, row, metric) {
  return { tab: "sites", metric, ...WHOLE_TABLE, open: keyOfRow(report, row) };
}

/**
 * The same, outside the chosen scope.
 * @param {Report} report
 * @param {number} row
 * @param {Metric} metric
 * @returns {Change}
 */
export function toWholeRow(report, row, metric) {
  return { ...toScopeOf(report, report.rows.heap[row]), ...toRow(report, row, metric) };
}

/**
 * @param {Report} report
 * @param {number} row
 * @param {Metric} metric
 * @returns {Change}
 */
export function toFramesOfRow(report, row, metric) {
  return { ...WHOLE_GRAPH, metric, lit: keyOfRow(report, row) };
}

/**
 * @param {string[]} path the names of a frame's callers, outermost first, and its own
 * @param {Metric} metric
 * @returns {Change}
 */
export function toFrame(path, metric) {
  return { ...WHOLE_GRAPH, metric, zoom: path };
}

/**
 * @param {string} name
 * @param {Metric} metric
 * @returns {Change}
 */
export function toFunction(name, metric) {
  return { ...WHOLE_GRAPH, metric, lit: name };
}
