// What rose in a stretch of the timeline, beyond what sampling explains.

/** @import { Amount, Columns, Report, Row } from "./data.js" */
/** @import { Stretch } from "./stretch.js" */
import { amountOf, emptyColumns } from "./data.js";

/** The chance that a stretch in which no line grew lists any. */
const FALSE_ALARMS = 0.05;

/** @typedef {Columns & { turnover: Float64Array }} Changes with the bytes that came or went */

/**
 * @typedef {object} Rises
 * @property {Row[]} rows those that rose, the largest first
 * @property {Amount} rest the change of all others together
 * @property {boolean} hasRestRisen
 * @property {number[]} sites of all that rose
 * @property {Float64Array} widths by site: the rise of its row or of the rest, shared among the sites that gained
 */

/**
 * Each site's change, as `Timeline::rise` has it: a sample that is live at both ends is no part of it, nor of its error.
 * @param {Report} report
 * @param {Stretch} stretch
 * @returns {Changes}
 */
export function riseColumns(report, [first, last]) {
  const columns = { ...emptyColumns(report), isChange: true, turnover: new Float64Array(report.sites.row.length) };
  report.sites.spans.forEach((spans, site) => {
    for (const [from, to, bytes, variance] of spans) {
      const sign = Number(from <= last && last < to) - Number(from <= first && first < to);
      columns.bytes[site] += sign * bytes;
      columns.turnover[site] += Math.abs(sign) * bytes;
      columns.variance[site] += Math.abs(sign) * variance;
    }
  });
  return columns;
}

/**
 * In a level line, a sample that is live at only one end is as likely at either. By Hoeffding's bound,
 * their sum then passes z deviations with a chance of at most exp(−z²/2), however few they are. The allowed
 * chance is shared among the rest, and the lines with enough samples that they could pass.
 * @param {Changes} columns
 * @param {Row[]} rows
 * @returns {Rises}
 */
export function judgeRises(columns, rows) {
  /** @param {number} tests */
  const deviations = (tests) => Math.sqrt(2 * Math.log(tests / FALSE_ALARMS));
  const couldPass = rows.filter(({ sites, growth: { variance } }) =>
    variance > 0 && sites.reduce((sum, site) => sum + columns.turnover[site], 0) > deviations(1) * Math.sqrt(variance));
  const z = deviations(couldPass.length + 1);
  /** @param {Amount} change */
  const hasRisen = ({ bytes, variance }) => bytes > z * Math.sqrt(variance);
  const risen = rows.filter(({ growth }) => hasRisen(growth)).sort((a, b) => b.growth.bytes - a.growth.bytes);
  // A line that clearly fell would hide a rise that is spread over the others.
  const level = rows.filter(({ growth }) => !hasRisen({ ...growth, bytes: Math.abs(growth.bytes) })).flatMap(({ sites }) => sites);
  const rest = amountOf(columns, level);
  const groups = [...risen.map(({ sites }) => sites), ...(hasRisen(rest) ? [level] : [])];

  const widths = new Float64Array(columns.bytes.length);
  for (const sites of groups) {
    const gainers = sites.filter((site) => columns.bytes[site] > 0);
    const netShare = amountOf(columns, sites).bytes / amountOf(columns, gainers).bytes;
    for (const site of gainers) widths[site] = columns.bytes[site] * netShare;
  }
  return { rows: risen, rest, hasRestRisen: hasRisen(rest), sites: groups.flat(), widths };
}

/**
 * What `sites` held at each checkpoint. In a window that is their change since its first.
 * @param {Report} report
 * @param {number[]} sites
 */
export function levelsOf({ sites: { spans }, timeline }, sites) {
  const levels = new Float64Array(timeline.checkpoints.length);
  for (const site of sites) {
    for (const span of spans[site]) {
      // This runs for every span as the page opens, and taking a list apart by pattern is slow.
      const from = span[0], to = span[1], bytes = span[2];
      if (from >= Math.min(to, levels.length)) continue;
      levels[from] += bytes;
      if (to < levels.length) levels[to] -= bytes;
    }
  }
  if (timeline.is_window) levels[0] = 0;
  for (let at = 1; at < levels.length; at++) levels[at] += levels[at - 1];
  return levels;
}

/**
 * Of the bytes that `sites` added in a stretch and held at its end, the share that is live at the snapshot.
 * @param {Report} report
 * @param {number[]} sites
 * @param {Stretch} stretch
 */
export function shareStillLive({ sites: { spans }, timeline }, sites, [first, last]) {
  let [added, live] = [0, 0];
  for (const [from, to, bytes] of sites.flatMap((site) => spans[site])) {
    if (!(first < from && from <= last && last < to)) continue;
    added += bytes;
    if (to >= timeline.checkpoints.length) live += bytes;
  }
  return live / Math.max(added, 1);
}
