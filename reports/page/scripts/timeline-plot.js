// Draws a stack of bands, with its axes and lines.

/** @import { Child } from "./dom.js" */
/** @import { Stack } from "./timeline-bands.js" */
import { svg } from "./dom.js";
import { BYTES, NANOSECONDS, format, formatMoment } from "./numbers.js";
import { ticks } from "./ticks.js";

/** @typedef {{ readings: [number, number][], highest: number | null }} Rss each reading after its time */

/**
 * @typedef {object} Plot
 * @property {Child[]} shapes
 * @property {(ns: number) => number} x
 * @property {(x: number) => number} nsAt within the range
 */

export const PLOT = { height: 220, top: 26, floor: 196, left: 62, right: 12 };
/**
 * A checkpoint tells what was held since the one before, so a long gap is drawn level, after a
 * slope of at most this share of the run.
 */
const MAX_SLOPE = 1 / 32;

/**
 * The items within a range of time, and one on each side of it.
 * @template Item
 * @param {Item[]} items
 * @param {number[]} times
 * @param {[number, number]} range
 */
function around(items, times, [start, end]) {
  const after = times.findIndex((ns) => ns >= end);
  return items.slice(Math.max(0, times.findLastIndex((ns) => ns <= start)), after < 0 ? undefined : after + 1);
}

/**
 * The Rust heap's peak or, for a part of that heap or where C's is the larger, the highest estimate.
 * @param {Stack} stack
 * @param {boolean} isWindow
 */
function summit({ points, isWhole, estimated }, isWindow) {
  const [peak, bytes] = [points.find(({ isPeak }) => isPeak), Math.max(0, ...(estimated ?? []))];
  if (estimated && (!isWhole || bytes > 2 * (peak?.live_bytes ?? 0))) {
    return { at_ns: points[estimated.indexOf(bytes)].at_ns, bytes, words: `highest ~${format(BYTES, bytes, 2)}` };
  }
  const name = `${estimated ? "Rust's " : ""}${isWindow ? "most gained" : "peak"}`;
  return peak && { at_ns: peak.at_ns, bytes: peak.live_bytes, words: `${name} ${format(BYTES, peak.live_bytes)}` };
}

/**
 * @param {Stack} stack
 * @param {object} options
 * @param {number} options.width
 * @param {[number, number]} options.range in nanoseconds
 * @param {Rss} options.rss
 * @param {boolean} options.isWindow
 * @returns {Plot}
 */
export function plot(stack, { width, range, rss, isWindow }) {
  const { points, bands, isWhole, estimated } = stack;
  const [[start, end], { top, floor, left }, right] = [range, PLOT, width - PLOT.right];
  const times = points.map(({ at_ns }) => at_ns);
  let level = points.map(() => 0);
  const tops = bands.map(({ bytes }) => (level = level.map((below, at) => below + bytes[at])));
  const ceilings = points.map((point) => Math.max(point.highest_bytes, point.live_bytes));
  const readings = around(rss.readings, rss.readings.map(([at_ns]) => at_ns), range);
  const heights = [level, estimated ?? [], isWhole ? ceilings : []].flatMap((values) => around(values, times, range));
  const highest = readings.reduce((most, [, bytes]) => Math.max(most, bytes), Math.max(1, ...heights, rss.highest ?? 0));
  /** @param {number} ns */
  const x = (ns) => left + ((ns - start) / (end - start)) * (right - left);
  /** @param {number} bytes */
  const y = (bytes) => floor - (bytes / highest) * (floor - top);

  const [shown, slope] = [around([...points.keys()], times, range), times[times.length - 1] * MAX_SLOPE];
  /** @param {number[]} values */
  const line = (values) => `M${x(times[shown[0] - 1] ?? 0)},${floor}${shown.map((at) => {
    const [since, { at_ns, isPeak }] = [times[at - 1] ?? 0, points[at]];
    const [bend, bytes] = isPeak ? [Math.max(since, at_ns - slope), values[at - 1] ?? 0] : [Math.min(at_ns, since + slope), values[at]];
    return `L${x(bend)},${y(bytes)}L${x(at_ns)},${y(values[at])}`;
  }).join("")}`;
  /** @type {(colour: string, values: number[]) => SVGElement} */
  const area = (colour, values) => svg("path", { class: colour, d: `${line(values)}V${floor}Z` });
  /** @type {(kind: string, bytes: number) => SVGElement} */
  const rule = (kind, bytes) => svg("line", { class: kind, x1: left, x2: right, y1: y(bytes), y2: y(bytes) });
  /** @type {(at: number, margin: number) => string} */
  const anchor = (at, margin) => (at > right - margin ? "end" : at < left + margin && margin > 40 ? "start" : "middle");

  const mark = summit(stack, isWindow);
  const isMarked = mark && mark.bytes > 0 && start <= mark.at_ns && mark.at_ns <= end;
  const moments = ticks(NANOSECONDS, start, end, Math.max(2, width / (start > 0 ? 130 : 90)));
  const shapes = [
    ...ticks(BYTES, 0, highest, 5).flatMap((bytes) =>
      [rule("grid", bytes), svg("text", { class: "size", x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, format(BYTES, bytes))]),
    ...moments.map((ns) => svg("text", { class: "moment", x: x(ns), y: floor + 17, "text-anchor": anchor(x(ns), 30) },
      ns === 0 ? "0" : start > 0 ? formatMoment(ns, (end - start) / moments.length, end) : format(NANOSECONDS, ns))),
    // An inner `svg` clips what lies outside the range.
    svg("svg", { x: left, width: Math.max(right - left, 0), height: PLOT.height }, svg("g", { transform: `translate(${-left})` },
      isWhole && area("highest", ceilings),
      ...bands.map((band, index) => area(band.colour, tops[index])).reverse(),
      isWhole && svg("path", { class: "counted", d: line(points.map((point) => point.live_bytes)) }),
      estimated && svg("path", { class: "estimated", d: line(estimated) }),
      readings.length > 0 && svg("polyline", { class: "rss", points: readings.map(([at_ns, bytes]) => `${x(at_ns)},${y(bytes)}`).join(" ") }))),
    rss.highest !== null && rule("peak-rss", rss.highest),
    isMarked && svg("circle", { class: "peak", cx: x(mark.at_ns), cy: y(mark.bytes), r: 4 }),
    isMarked && svg("text", { class: "peak", x: x(mark.at_ns), y: y(mark.bytes) - 10, "text-anchor": anchor(x(mark.at_ns), 100) },
      `${mark.words} at ${format(NANOSECONDS, mark.at_ns)}`),
  ];
  return { shapes, x, nsAt: (at) => start + Math.max(0, Math.min(1, (at - left) / (right - left))) * (end - start) };
}
