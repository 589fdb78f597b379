// The data of a comparison, as `src/render/html/diff.rs` writes it.

/** @import { Owner } from "./call-tree.js" */
/** @import { Recorded } from "./data.js" */
import { view } from "./view.js";

/**
 * One figure in both profiles.
 * @typedef {object} Difference
 * @property {number} old
 * @property {number} new
 * @property {boolean} is_significant
 * @property {string} by such as `+64 MiB`
 * @property {string} beside its error and its percentage, or nothing
 * @property {string} span such as `64 MiB to 128 MiB`
 * @property {string} doubt why it doesn't count as a change, or nothing
 */

/** @typedef {[number, number, boolean, string, string, string, string]} PackedDifference those fields in order */
/** @typedef {Record<Recorded, PackedDifference>} Differences */
/** @typedef {{ heap: string | null, name: string, location: string, call: string, callers: string, changes: Differences }} ChangedRow */

/**
 * A column for each field of a node, parents first. Each metric's has indices into `changes`.
 * @typedef {Record<Recorded, number[]> & {
 *   parent: (number | null)[], function: number[], functions: [string, Owner][], changes: PackedDifference[] }} Nodes
 */

/**
 * @typedef {object} Comparison
 * @property {string} old
 * @property {string} new
 * @property {Recorded} leading
 * @property {Differences} totals
 * @property {{ name: string, change: PackedDifference }[]} resident RSS, and its parts that changed
 * @property {string[]} notes
 * @property {string[]} footnotes
 * @property {boolean} are_sites_matched
 * @property {ChangedRow[]} rows
 * @property {Nodes} nodes
 */

/** @type {[Recorded, string][]} */
export const COMPARED = [["allocated", "Allocated"], ["peak", "Peak"], ["live", "Live"]];

/**
 * @param {PackedDifference} packed
 * @returns {Difference}
 */
export function unpacked([old, now, is_significant, by, beside, span, doubt]) {
  return { old, new: now, is_significant, by, beside, span, doubt };
}

/** @param {Difference} change */
export function trendOf(change) {
  if (!change.is_significant) return "level";
  return change.new > change.old ? "grew" : "shrank";
}

/** @param {Comparison} comparison */
export function comparedMetric({ leading }) {
  return view.oneOf("metric", COMPARED.map(([metric]) => metric), leading);
}

/**
 * Whether a node's name, which may have its file after it, is that of the function `name`.
 * @param {string} label
 * @param {string} name
 */
export function isFunction(label, name) {
  return label === name || label.startsWith(`${name} (`);
}
