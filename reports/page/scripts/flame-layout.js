// Which boxes of a flame graph are drawn, where, and with how much of their names.

/** @import { Box, Boxes } from "./call-tree.js" */

const MIN_BOX_PIXELS = 3;
export const MIN_LABEL_PIXELS = 28;
export const MIN_FIGURE_PIXELS = 180;
/** This many levels are drawn at first, and as many more on each request. */
export const LEVELS = 24;
/** Below this many, the first drawing ends where no box has room for its name. */
const MIN_LEVELS = 8;
/** Of the callers of the box that is zoomed to, this many are drawn. */
const CALLERS = 4;

/**
 * Each level's boxes from left to right, placed by shares of the width. The first are callers of `zoom`.
 * @param {Boxes} boxes
 * @param {Box} zoom
 * @param {number} pixels
 * @param {number} asked how many levels the reader has asked for, or 0
 */
export function layOut(boxes, zoom, pixels, asked) {
  /** @type {{ box: Box, left: number, width: number }[][]} */
  const levels = [];
  for (let box = zoom.parent; box; box = box.parent) {
    if (levels.length < CALLERS || !box.parent) levels.unshift([{ box, left: 0, width: 1 }]);
  }
  const callers = levels.length;
  let next = zoom.sums[0] > 0 ? [{ box: zoom, left: 0, width: 1 }] : [];
  const isWanted = () => {
    const depth = levels.length - callers;
    const isLegible = depth < MIN_LEVELS || next.some(({ width }) => width * pixels >= MIN_LABEL_PIXELS);
    return levels.length < asked || (depth < LEVELS && isLegible);
  };
  while (next.length > 0 && isWanted()) {
    levels.push(next);
    next = next.flatMap(({ box, left }) => {
      const wide = boxes.childrenOf(box).filter((child) => (child.sums[0] / zoom.sums[0]) * pixels >= MIN_BOX_PIXELS);
      let right = left;
      return wide.map((child) => {
        const width = child.sums[0] / zoom.sums[0];
        right += width;
        return { box: child, left: right - width, width };
      });
    });
  }
  return { levels, callers, goesDeeper: next.length > 0 };
}

/**
 * A path loses its start first, as its end tells most.
 * @param {string} name
 * @param {number} pixels
 */
export function fitted(name, pixels) {
  const room = (pixels - (pixels >= MIN_FIGURE_PIXELS ? 80 : 10)) / 6.6;
  let rest = name;
  while (rest.length > room && /^[^<]*::[^{]/.test(rest)) rest = rest.slice(rest.indexOf("::") + 2);
  return rest;
}
