// Growth as a metric: what the findings say that each site gained.

/** @import { Columns, Report } from "./data.js" */
import { emptyColumns } from "./data.js";

/**
 * What one finding gained.
 * @typedef {object} Gain
 * @property {number | null} row none for the common caller of many lines
 * @property {string} name
 * @property {string} location
 * @property {number} bytes
 * @property {number} variance
 * @property {[number, number][]} parts each site with its weight in those bytes
 */

/**
 * A finding's sites add up to its own figure, with its own error.
 * @param {Report} report
 * @returns {Columns}
 */
export function gainColumns(report) {
  const columns = emptyColumns(report);
  for (const { bytes, variance, parts } of report.overview.gains) {
    const whole = parts.reduce((sum, [, weight]) => sum + weight, 0);
    for (const [site, weight] of parts) {
      columns.bytes[site] += (bytes * weight) / whole;
      columns.variance[site] += (variance * weight) / whole;
    }
  }
  return columns;
}
