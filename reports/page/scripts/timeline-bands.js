// What the timeline draws: a band for each line that grew or held much, and their total.

/** @import { Chosen } from "./chosen.js" */
/** @import { Report } from "./data.js" */
import { amountOf, placeOfRow } from "./data.js";
import { levelsOf } from "./rises.js";

/** @typedef {{ at_ns: number, live_bytes: number, highest_bytes: number, isPeak?: boolean }} Point */

/**
 * @typedef {object} Band
 * @property {"grew" | "held" | "others"} reason why it has one
 * @property {number | null} row none for the common caller of many lines, and for the others
 * @property {string} name
 * @property {string} location
 * @property {string} colour its classes
 * @property {number[]} bytes by point
 */

/**
 * @typedef {object} Stack
 * @property {Point[]} points
 * @property {Band[]} bands from the lowest up
 * @property {boolean} isWhole whether it has all the Rust heap, so that the counted line and RSS belong with it
 * @property {number[] | null} estimated its total by point, unless the counted line is that
 */

const HUES = 7;
const MAX_GROWN = 20;
const MAX_HELD = 7;
const MAX_RISEN = 8;

/**
 * The checkpoints, with the Rust heap's peak among them.
 * @param {Report} report
 * @returns {Point[]}
 */
function pointsWithPeak({ timeline }) {
  const { checkpoints, peak_at_ns: at_ns, peak_bytes } = timeline;
  const peak = checkpoints.filter((checkpoint) => checkpoint.at_ns < at_ns).length;
  /** @type {Point[]} */
  const points = [...checkpoints];
  points.splice(peak, 0, { at_ns, live_bytes: peak_bytes, highest_bytes: peak_bytes, isPeak: true });
  // The peak has a point of its own now, and is not to be drawn twice.
  const after = points[peak + 1];
  if (after?.highest_bytes === peak_bytes) points[peak + 1] = { ...after, highest_bytes: after.live_bytes };
  return points;
}

/**
 * @param {Report} report
 * @param {Chosen} chosen
 * @returns {Stack}
 */
export function stack(report, chosen) {
  const { overview, timeline, sites: columns } = report;
  const { heap, phase } = chosen.scope;
  /** @param {number} site */
  const isInRust = (site) => report.rows.heap[columns.row[site]] === 0;
  const hasPeak = !heap && timeline.peak_bytes > 0 && overview.metrics.some(([metric]) => metric === "peak");
  /** @type {Point[]} */
  const points = hasPeak ? pointsWithPeak(report) : timeline.checkpoints;
  const peak = points.findIndex(({ isPeak }) => isPeak);

  /** @param {number[]} sites */
  const bytesOf = (sites) => {
    const bytes = Array.from(levelsOf(report, sites));
    if (hasPeak) {
      // C's heap has a peak of its own, so at Rust's it is taken to be as at the next checkpoint.
      const inC = levelsOf(report, sites.filter((site) => !isInRust(site)));
      bytes.splice(peak, 0, amountOf(columns.peak, sites.filter(isInRust)).bytes + inC[Math.min(peak, inC.length - 1)]);
    }
    return bytes.map((it) => Math.max(it, 0));
  };

  const unbanded = new Set(chosen.sites);
  /** @type {Band[]} */
  const bands = [];
  /** @type {(reason: Band["reason"], of: Pick<Band, "row" | "name" | "location">, sites: number[]) => void} */
  const add = (reason, { row, name, location }, sites) => {
    const own = sites.filter((site) => unbanded.delete(site));
    const [rank, bytes] = [bands.length, bytesOf(own)];
    const colour = reason === "others" ? "band-other" : `band-${rank % HUES} tint-${Math.floor(rank / HUES) % 4}`;
    if (bytes.some((it) => it > 0)) bands.push({ reason, row, name, location, colour, bytes });
  };
  /** @param {number} row */
  const named = (row) => ({ row, ...placeOfRow(report, row) });

  for (const gain of overview.gains.slice(0, MAX_GROWN)) {
    add("grew", gain, gain.row === null ? gain.parts.map(([site]) => site) : chosen.rows.find(({ index }) => index === gain.row)?.sites ?? []);
  }
  const ranked = chosen.rows.map((row) => {
    const hasHistory = row.sites.some((site) => columns.spans[site].length > 0);
    const atPeak = hasPeak && isInRust(row.sites[0]) ? row.peak.bytes : 0;
    return { row, most: hasHistory ? Math.max(atPeak, ...levelsOf(report, row.sites)) : atPeak };
  }).sort((a, b) => b.most - a.most);
  for (const { row, most } of ranked.slice(0, MAX_HELD)) if (most > ranked[0].most / 200) add("held", named(row.index), row.sites);
  // These come last, so that a selection changes no other band's colour.
  for (const row of chosen.rises?.rows.slice(0, MAX_RISEN) ?? []) add("grew", named(row.index), row.sites);
  add("others", { row: null, name: "other sites", location: "" }, [...unbanded]);

  // What is held longest lies lowest, so that a spike does not bend it.
  /** @param {Band} band */
  const steadiness = ({ reason, bytes }) => (reason === "others" ? 0 : bytes.reduce((a, b) => a + b) / Math.max(...bytes));
  bands.sort((a, b) => steadiness(b) - steadiness(a));

  const isWhole = !heap && phase === null && !overview.is_partial;
  const inC = chosen.sites.filter((site) => !isInRust(site));
  const withC = () => (inC.length > 0 ? bytesOf(inC).map((bytes, at) => bytes + points[at].live_bytes) : null);
  return { points, bands, isWhole, estimated: isWhole ? withC() : bytesOf(chosen.sites) };
}
