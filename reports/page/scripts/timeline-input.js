// What the mouse, a finger and the keys do on the timeline: point at a moment, or select a stretch.

import { nearestPoint } from "./stretch.js";

/**
 * @typedef {object} Pointed
 * @property {() => { at_ns: number }[]} points those in view
 * @property {(x: number) => number} nsAt
 * @property {() => number} home the moment that the keys start from
 * @property {(ns: number | null) => void} describe shows the moment of a point, or none
 * @property {(from: number, to: number) => void} preview shows a selection that is being made
 * @property {(from: number, to: number, byKey: boolean) => void} select
 * @property {() => void} clear drops the selection
 * @property {() => void} cancel drops the preview
 */

/** A shorter move is a tap. */
const MIN_DRAG_PIXELS = 8;

/**
 * @param {SVGSVGElement} chart
 * @param {Pointed} timeline
 */
export function listenOnTimeline(chart, timeline) {
  /** @type {number | undefined} the moment that is pointed at */
  let current;
  /** @type {number | undefined} the end of a selection that the keys don't move */
  let anchor;
  /** @type {{ x: number, hasMoved: boolean } | undefined} */
  let press;
  /** @param {PointerEvent} event */
  const xOf = (event) => event.clientX - chart.getBoundingClientRect().left;
  /** @type {(a: number, b: number) => [number, number]} */
  const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];
  /** @type {(ns: number, steps?: number) => number} */
  const moveTo = (ns, steps = 0) => {
    const points = timeline.points();
    let at = Math.max(0, Math.min(points.length - 1, nearestPoint(points, ns) + steps));
    // The peak may share its time with a checkpoint.
    while (steps !== 0 && points[at].at_ns === ns && points[at + Math.sign(steps)]) at += Math.sign(steps);
    timeline.describe((current = points[at].at_ns));
    return current;
  };

  chart.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    [press, anchor] = [{ x: xOf(event), hasMoved: false }, undefined];
    chart.setPointerCapture(event.pointerId);
    moveTo(timeline.nsAt(press.x));
  });
  chart.addEventListener("pointermove", (event) => {
    if (!event.isPrimary) return;
    moveTo(timeline.nsAt(xOf(event)));
    if (press) press.hasMoved ||= Math.abs(xOf(event) - press.x) >= MIN_DRAG_PIXELS;
    if (press?.hasMoved) timeline.preview(...ordered(timeline.nsAt(press.x), timeline.nsAt(xOf(event))));
  });
  chart.addEventListener("pointerup", (event) => {
    if (!event.isPrimary) return;
    if (press?.hasMoved) {
      timeline.describe(null);
      timeline.select(...ordered(timeline.nsAt(press.x), timeline.nsAt(xOf(event))), false);
    }
    press = undefined;
  });
  // The browser has taken the touch for scrolling.
  chart.addEventListener("pointercancel", () => {
    press = undefined;
    timeline.describe(null);
    timeline.cancel();
  });
  // A finger leaves as it lifts, and what it tapped must stay to be read.
  chart.addEventListener("pointerleave", (event) => event.pointerType === "touch" || timeline.describe(null));

  chart.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      [press, anchor] = [undefined, undefined];
      return timeline.clear();
    }
    const steps = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
    if (steps === undefined || event.altKey) return;
    event.preventDefault();
    const before = current ?? timeline.home();
    anchor = event.shiftKey ? anchor ?? before : undefined;
    const now = moveTo(before, steps);
    if (anchor !== undefined) timeline.select(...ordered(anchor, now), true);
  });
  chart.addEventListener("focus", () => chart.matches(":focus-visible") && moveTo(current ?? timeline.home()));
  chart.addEventListener("blur", () => timeline.describe(null));
}
