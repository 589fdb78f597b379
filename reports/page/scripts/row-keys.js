// How the address gives a row. Unlike its index, a key means the same line in a later report.

/** @import { Report } from "./data.js" */
import { placeOfRow } from "./data.js";

/** One line may allocate in both Rust's heap and C's, and the two are listed together. */
const C_MARK = " (C)";

/**
 * @param {Report} report
 * @param {number} row
 */
export function keyOfRow(report, row) {
  const { name, location } = placeOfRow(report, row);
  return `${name} ${location}`.trim() + (report.overview.heaps[report.rows.heap[row]].kind === "c" ? C_MARK : "");
}

/**
 * The row of `key` or, if its line has moved, the nearest in the same function.
 * @param {Report} report
 * @param {{ index: number }[]} rows
 * @param {string} key
 */
export function findRow(report, rows, key) {
  const { strings } = report;
  const named = rows.map(({ index }) => index).filter((row) => key.startsWith(strings[report.rows.name[row]]));
  const exact = named.find((row) => keyOfRow(report, row) === key) ?? named.find((row) => keyOfRow(report, row) === key + C_MARK);
  if (exact !== undefined) return { row: exact, hasMoved: false };
  /** @param {string} text */
  const lineOf = (text) => Number(/:(\d+)\D*$/.exec(text)?.[1] ?? 0);
  /** @param {number} row */
  const distance = (row) => Math.abs(lineOf(placeOfRow(report, row).location) - lineOf(key));
  const [nearest] = named.filter((row) => key[placeOfRow(report, row).name.length] === " ").sort((a, b) => distance(a) - distance(b));
  return nearest === undefined ? null : { row: nearest, hasMoved: true };
}

/**
 * Says what has become of the row of `key`, if this profile doesn't have it.
 * @param {Report} report
 * @param {string} key
 */
export function missingRow(report, key) {
  const found = findRow(report, report.rows.heap.map((_, index) => ({ index })), key);
  if (!found) return [`This profile has no ${key}.`];
  return found.hasMoved ? [`This profile has no ${key}. The nearest line of that function is ${placeOfRow(report, found.row).location}.`] : [];
}
