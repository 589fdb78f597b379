// The report's data, as `src/html/` writes it, and the part of it that the reader has chosen.

/** @import { Paths } from "./call-tree.js" */
/** @import { Findings } from "./findings.js" */
/** @import { Table } from "./tables.js" */
/** @import { Owners } from "./owners.js" */
/** @import { Resident } from "./resident.js" */
/** @import { Total } from "./shell.js" */

/**
 * @typedef {object} Overview
 * @property {string} about
 * @property {Total[]} totals
 * @property {string[]} caveats
 * @property {string[]} footnotes
 * @property {Findings[]} findings those of the terminal report
 * @property {Findings[]} all_findings those of the full one
 * @property {string | null} verdict
 * @property {string | null} no_timeline why there is none
 * @property {Resident | null} resident
 * @property {Owners | null} owners
 * @property {Table[]} tables
 * @property {Metric} leading
 * @property {[Metric, string][]} metrics each with its label
 * @property {string[]} phase_headings
 * @property {{ name: string, parent: number | null, cells: string[] }[]} phases parents first
 * @property {{ name: string, cells: string[] }[]} heaps the global one first
 * @property {string | null} sizes
 * @property {string | null} lifetimes
 * @property {number} max_interval
 */

/** @typedef {"allocated" | "peak" | "live"} Metric */
/** @typedef {{ bytes: number, variance: number, blocks: number, blocks_variance: number }} Amount */

/**
 * A column for each field of a site.
 * @typedef {Record<Metric, Record<keyof Amount, number[]>> & {
 *   row: number[], phase: (number | null)[], home: number[], leaf: number[], call: (number | null)[],
 *   samples: number[], resident: (number | null)[], sizes: number[][], lifetimes: number[][] }} Sites
 */

/**
 * @typedef {object} Timeline
 * @property {{ at_ns: number, live_bytes: number, highest_bytes: number }[]} checkpoints
 * @property {number} peak_at_ns
 * @property {number} peak_bytes
 * @property {[number, number][]} rss each reading after its time
 * @property {number | null} peak_rss_bytes
 * @property {{ row: number, phase: number | null, held: [number, number][] }[]} series
 */

/**
 * @typedef {object} Report
 * @property {Overview} overview
 * @property {{ heap: number[], name: number[], location: number[] }} rows
 * @property {Sites} sites
 * @property {Timeline} timeline
 * @property {number[]} size_bounds
 * @property {number[]} lifetime_bounds
 * @property {Paths} paths
 * @property {string[]} strings
 */

/** @typedef {{ heap: number, phase: number | null }} Scope a phase takes in those within it */
/** @typedef {{ index: number, sites: number[], samples: number } & Record<Metric, Amount>} Row */

/**
 * @typedef {object} Chosen
 * @property {Scope} scope
 * @property {number[]} sites
 * @property {Row[]} rows
 * @property {Timeline["series"]} series
 */

/**
 * @param {Report} report
 * @param {Metric} metric
 * @param {number[]} sites
 * @returns {Amount}
 */
export function amountOf(report, metric, sites) {
  const { bytes, variance, blocks, blocks_variance } = report.sites[metric];
  const sum = { bytes: 0, variance: 0, blocks: 0, blocks_variance: 0 };
  for (const site of sites) {
    sum.bytes += bytes[site];
    sum.variance += variance[site];
    sum.blocks += blocks[site];
    sum.blocks_variance += blocks_variance[site];
  }
  return sum;
}

/**
 * @template Key
 * @param {number[]} sites
 * @param {Key[]} column
 */
export function groupBy(sites, column) {
  /** @type {Map<Key, number[]>} */
  const groups = new Map();
  for (const site of sites) {
    const group = groups.get(column[site]);
    if (group) group.push(site);
    else groups.set(column[site], [site]);
  }
  return groups;
}

/**
 * The sites grouped by their value in `column`, the most bytes first.
 * @template Key
 * @param {Report} report
 * @param {Metric} metric
 * @param {number[]} sites
 * @param {Key[]} column
 */
export function breakDown(report, metric, sites, column) {
  return [...groupBy(sites, column)]
    .map(([key, group]) => ({ key, amount: amountOf(report, metric, group) }))
    .sort((a, b) => b.amount.bytes - a.amount.bytes);
}

/**
 * @param {Report} report
 * @param {number} row
 */
export function placeOfRow({ rows, strings }, row) {
  return { name: strings[rows.name[row]], location: strings[rows.location[row]] };
}

/**
 * How the address gives a row. Unlike its index, this means the same line in a later report.
 * @param {Report} report
 * @param {number} row
 */
export function keyOfRow(report, row) {
  const { name, location } = placeOfRow(report, row);
  return `${name} ${location}`.trim();
}

/**
 * @param {Report} report
 * @param {Scope} scope
 * @returns {Chosen}
 */
export function choose(report, scope) {
  /** @type {boolean[]} */
  const within = [];
  report.overview.phases.forEach(({ parent }, phase) => within.push(phase === scope.phase || (parent !== null && within[parent])));
  /** @type {(row: number, phase: number | null) => boolean} */
  const isChosen = (row, phase) =>
    report.rows.heap[row] === scope.heap && (scope.phase === null || (phase !== null && within[phase]));

  const { row, phase, samples } = report.sites;
  const sites = [...row.keys()].filter((site) => isChosen(row[site], phase[site]));
  const rows = [...groupBy(sites, row)].map(([index, own]) => ({
    index,
    sites: own,
    samples: own.reduce((sum, site) => sum + samples[site], 0),
    allocated: amountOf(report, "allocated", own),
    peak: amountOf(report, "peak", own),
    live: amountOf(report, "live", own),
  }));
  return { scope, sites, rows, series: report.timeline.series.filter((it) => isChosen(it.row, it.phase)) };
}
