// The report's data, as `src/render/html/` writes it, and sums of its sites.

/** @import { Paths } from "./call-tree.js" */
/** @import { Findings } from "./findings.js" */
/** @import { Gain } from "./growth.js" */
/** @import { Labelled } from "./labels.js" */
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
 * @property {Gain[]} gains
 * @property {string | null} verdict
 * @property {string | null} no_timeline why there is none
 * @property {Resident | null} resident
 * @property {number} resident_after how many of the findings' lists come before it
 * @property {Owners | null} owners
 * @property {Table | null} replicas
 * @property {Table | null} labels
 * @property {number[][]} label_sets the labels of each, as rows of that table
 * @property {boolean} is_partial whether sites were left out, so that the counted heap is not their sum
 * @property {Recorded} leading
 * @property {[Recorded, string][]} metrics those that are known, each with its label
 * @property {string[]} phase_headings
 * @property {{ name: string, parent?: number, cells: string[] }[]} phases parents first
 * @property {string[]} heap_headings
 * @property {Heap[]} heaps Rust's first
 * @property {string | null} sizes
 * @property {string | null} lifetimes
 * @property {number} max_interval
 */

/** @typedef {{ name: string, kind: "rust" | "c" | "named", cells: string[] }} Heap */
/** @typedef {"allocated" | "peak" | "live"} Recorded */
/** @typedef {Recorded | "growth"} Metric */
/** @typedef {"bytes" | "variance" | "blocks" | "blocks_variance"} Field */
/** @typedef {Record<Field, number> & { isChange?: boolean }} Amount */
/** @typedef {Record<Field, ArrayLike<number>> & { isChange?: boolean }} Columns one metric's amounts, by site */
/** @typedef {[number, number, number, number]} Span its first checkpoint, the one after its last, its bytes and their variance */

/**
 * A column for each field of a site.
 * @typedef {Record<Recorded, Columns> & {
 *   row: number[], phase: (number | null)[], home: number[], leaf: number[], call: (number | null)[],
 *   samples: number[], resident: (number | null)[], sizes: number[][], lifetimes: number[][], spans: Span[][] }} Sites
 */

/**
 * @typedef {object} Timeline
 * @property {{ at_ns: number, live_bytes: number, highest_bytes: number }[]} checkpoints
 * @property {number} peak_at_ns
 * @property {number} peak_bytes
 * @property {[number, number][]} rss each reading after its time
 * @property {number | null} peak_rss_bytes
 * @property {boolean} is_window whether its bytes are gains since an earlier snapshot
 */

/**
 * @typedef {object} Report
 * @property {Overview} overview
 * @property {{ heap: number[], name: number[], location: number[] }} rows
 * @property {Sites} sites
 * @property {Labelled} labelled
 * @property {Timeline} timeline
 * @property {number[]} size_bounds
 * @property {number[]} lifetime_bounds
 * @property {Paths} paths
 * @property {string[]} strings
 */

/** @typedef {{ index: number, sites: number[], samples: number } & Record<Metric, Amount>} Row */

/** @param {Report} report */
export function emptyColumns({ sites }) {
  const zeros = () => new Float64Array(sites.row.length);
  return { bytes: zeros(), variance: zeros(), blocks: zeros(), blocks_variance: zeros() };
}

/**
 * @param {Columns} columns
 * @param {number[]} sites
 * @returns {Amount}
 */
export function amountOf({ bytes, variance, blocks, blocks_variance, isChange }, sites) {
  const sum = { bytes: 0, variance: 0, blocks: 0, blocks_variance: 0, isChange };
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
 * @param {Columns} amounts
 * @param {number[]} sites
 * @param {Key[]} column
 */
export function breakDown(amounts, sites, column) {
  return [...groupBy(sites, column)]
    .map(([key, group]) => ({ key, amount: amountOf(amounts, group) }))
    .sort((a, b) => b.amount.bytes - a.amount.bytes);
}

/**
 * @param {Report} report
 * @param {number} row
 */
export function placeOfRow({ rows, strings }, row) {
  return { name: strings[rows.name[row]], location: strings[rows.location[row]] };
}
