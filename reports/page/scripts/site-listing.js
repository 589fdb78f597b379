// Which rows the table of sites has, and in what order.

/** @import { Chosen } from "./chosen.js" */
/** @import { Metric, Report, Row } from "./data.js" */
import { rowOfSites } from "./chosen.js";
import { keyOfRow } from "./row-keys.js";

/** @typedef {typeof SORTS[number]} Sort */
/** @typedef {{ chosen: Chosen, metric: Metric, sort: Sort, isReversed: boolean, query: string }} Listing */
/** @typedef {Row & { isCut?: boolean }} Listed one that is cut has only the sites of some of its calls */

export const SORTS = /** @type {const} */ (["bytes", "name", "blocks", "samples"]);

/**
 * A row that matches only by a call, or by the type of a call's blocks, is cut down to that call.
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Row[]} rows
 * @param {string} query
 * @returns {Listed[]}
 */
function filterRows(report, { columns }, rows, query) {
  const { sites, strings, overview } = report;
  const named = strings.map((string) => string.toLowerCase().includes(query));
  // Only findings know the types.
  const typed = overview.all_findings.flatMap(({ items }) => items).filter(({ call }) => call?.toLowerCase().includes(query));
  return rows.flatMap((row) => {
    if (keyOfRow(report, row.index).toLowerCase().includes(query)) return [row];
    const calls = typed.filter((finding) => finding.row === row.index).map(({ bare_call }) => bare_call);
    const own = row.sites.filter((site) => named[sites.call[site] ?? -1] || calls.includes(strings[sites.call[site] ?? -1] ?? null));
    if (own.length === row.sites.length) return [row];
    return own.length > 0 ? [{ ...rowOfSites(report, columns, row.index, own), isCut: true }] : [];
  });
}

/**
 * @param {Report} report
 * @param {Listing} listing
 * @returns {Listed[]}
 */
export function listRows(report, { chosen, metric, sort, isReversed, query }) {
  const rows = chosen.rises?.rows ?? chosen.rows;
  /** @type {Record<Sort, (row: Row) => number | string>} */
  const keys = {
    name: (row) => keyOfRow(report, row.index).toLowerCase(),
    bytes: (row) => -row[metric].bytes,
    blocks: (row) => -row[blocksMetric(metric)].blocks,
    samples: (row) => -row.samples,
  };
  const keyed = (query ? filterRows(report, chosen, rows, query) : rows).map((row) => ({ row, key: keys[sort](row) }));
  // Most rows have no growth, and those go by what they hold.
  keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key) || (metric === "growth" ? b.row.live.bytes - a.row.live.bytes : 0));
  if (isReversed) keyed.reverse();
  return keyed.map(({ row }) => row);
}

/**
 * Growth is known only in bytes, so the live blocks stand beside it.
 * @param {Metric} metric
 */
export function blocksMetric(metric) {
  return metric === "growth" ? "live" : metric;
}
