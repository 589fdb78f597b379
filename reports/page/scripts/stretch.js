// The stretch of the timeline that is selected. The address has its ends in seconds.

/** @import { Timeline } from "./data.js" */
/** @import { Change } from "./view.js" */
import { formatMoment } from "./numbers.js";
import { view } from "./view.js";

/** @typedef {[number, number]} Stretch two checkpoints, the earlier first */

/**
 * @param {{ at_ns: number }[]} points
 * @param {number} ns
 */
export function nearestPoint(points, ns) {
  return points.reduce((best, { at_ns }, at) => (Math.abs(at_ns - ns) < Math.abs(points[best].at_ns - ns) ? at : best), 0);
}

/**
 * Live bytes are known only at checkpoints, so a stretch has the nearest two, or those around it.
 * @param {Timeline} timeline
 * @param {number} from_ns
 * @param {number} to_ns
 * @returns {Stretch | null}
 */
export function stretchBetween({ checkpoints }, from_ns, to_ns) {
  let [from, to] = [nearestPoint(checkpoints, from_ns), nearestPoint(checkpoints, to_ns)];
  if (!(from_ns < to_ns) || checkpoints.length < 2 || from_ns >= checkpoints[checkpoints.length - 1].at_ns) return null;
  if (from === to && from > 0 && from_ns < checkpoints[from].at_ns) from--;
  else if (from === to) to++;
  return [from, to];
}

/**
 * The stretch between two times as an address gives them.
 * @param {Timeline} timeline
 * @param {(string | null)[]} seconds
 */
export function stretchOfSeconds(timeline, [from, to]) {
  return from && to ? stretchBetween(timeline, Number(from) * 1e9, Number(to) * 1e9) : null;
}

/** @param {Timeline} timeline */
export function chosenStretch(timeline) {
  return stretchOfSeconds(timeline, [view.get("from"), view.get("to")]);
}

/**
 * Each end with as few digits as find it again.
 * @param {Timeline} timeline
 * @param {Stretch} stretch
 */
export function secondsOf({ checkpoints }, stretch) {
  return stretch.map((checkpoint) => {
    const tries = [1, 2, 3, 6, 9].map((digits) => (checkpoints[checkpoint].at_ns / 1e9).toFixed(digits));
    return tries.find((seconds) => nearestPoint(checkpoints, Number(seconds) * 1e9) === checkpoint) ?? tries[4];
  });
}

/**
 * The history of bytes is not known by label, holder or owner, so a stretch takes their place.
 * @param {Timeline} timeline
 * @param {Stretch | null} stretch
 * @returns {Change}
 */
export function toStretch(timeline, stretch) {
  if (!stretch) return { from: null, to: null };
  const [from, to] = secondsOf(timeline, stretch);
  return { from, to, labelled: null, holder: null, owner: null };
}

/**
 * Such as `from 2.1 s to 9 s`.
 * @param {Timeline} timeline
 * @param {Stretch} stretch
 */
export function describeStretch({ checkpoints }, stretch) {
  const [from, to] = stretch.map((checkpoint) => checkpoints[checkpoint].at_ns);
  return `from ${formatMoment(from, to - from, to)} to ${formatMoment(to, to - from)}`;
}
