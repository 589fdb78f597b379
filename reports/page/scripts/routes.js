// The views that the parts of a report lead to. Each clears whatever would hide its target.

/** @import { Metric, Report } from "./data.js" */
/** @import { Change } from "./view.js" */
import { keyOfRow } from "./data.js";

/** @type {Change} */
const WHOLE_GRAPH = { tab: "flame", direction: null, zoom: null, search: null, lit: null };

/**
 * The heap of a row, in all phases.
 * @param {Report} report
 * @param {number} heap
 * @returns {Change}
 */
export function toHeap(report, heap) {
  return { heap: heap > 0 ? report.overview.heaps[heap].name : null, phase: null };
}

/**
 * @param {Report} report
 * @param {number} row
 * @param {Metric} metric
 * @returns {Change}
 */
export function toRow(report, row, metric) {
  return { tab: "sites", metric, sort: null, order: null, filter: null, open: keyOfRow(report, row) };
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
