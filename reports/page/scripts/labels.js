// The labels of each site's live bytes.

/** @import { Columns, Report } from "./data.js" */
import { emptyColumns } from "./data.js";

/**
 * A column for each field of a site's part in one set of labels.
 * @typedef {Record<"site" | "set" | "bytes" | "variance" | "blocks", number[]>} Labelled
 */

/**
 * What each site holds with one label.
 * @param {Report} report
 * @param {number} label a row of the table of labels
 * @returns {Columns}
 */
export function labelColumns(report, label) {
  const { labelled, overview } = report;
  const columns = emptyColumns(report);
  labelled.site.forEach((site, part) => {
    if (!overview.label_sets[labelled.set[part]].includes(label)) return;
    const [bytes, variance, blocks] = [labelled.bytes[part], labelled.variance[part], labelled.blocks[part]];
    columns.bytes[site] += bytes;
    columns.variance[site] += variance;
    columns.blocks[site] += blocks;
    columns.blocks_variance[site] += variance * (blocks / Math.max(bytes, 1)) ** 2;
  });
  return columns;
}

/**
 * The labels of what `sites` hold, the largest first.
 * @param {Report} report
 * @param {number[]} sites
 */
export function labelsOfSites({ labelled, overview }, sites) {
  const wanted = new Set(sites);
  /** @type {Map<number, { name: string, bytes: number, variance: number }>} */
  const sums = new Map();
  labelled.site.forEach((site, part) => {
    for (const label of wanted.has(site) ? overview.label_sets[labelled.set[part]] : []) {
      const sum = sums.get(label) ?? { name: overview.labels?.rows[label].name ?? "", bytes: 0, variance: 0 };
      sum.bytes += labelled.bytes[part];
      sum.variance += labelled.variance[part];
      sums.set(label, sum);
    }
  });
  return [...sums.values()].sort((a, b) => b.bytes - a.bytes);
}
