// Round values for the axes of a chart.

/** @import { Unit } from "./numbers.js" */
import { BYTES, NANOSECONDS, scaleOf } from "./numbers.js";

/** The seconds between the ticks of a run of over a minute, up to two days. */
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800];
/** Steps of bytes that reach the next unit must divide it. */
const BINARY_STEPS = new Map([[200, 256], [500, 512], [1000, 1024]]);

/**
 * At most about `count` of them, from `start` to `end`.
 * @param {Unit} unit
 * @param {number} start
 * @param {number} end
 * @param {number} count
 */
export function ticks(unit, start, end, count) {
  const least = (end - start) / count;
  const onAClock = unit === NANOSECONDS && end >= 60e9 && least >= 1e9 && CLOCK_STEPS.find((seconds) => seconds * 1e9 >= least);
  const { factor } = scaleOf(unit, least);
  const rough = Math.max(least / factor, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((digit) => digit * power >= rough) ?? 10) * power;
  const isBinary = unit === BYTES && end >= 1000 * factor;
  const size = onAClock ? onAClock * 1e9 : ((isBinary && BINARY_STEPS.get(step)) || step) * factor;
  const first = Math.ceil(start / size);
  return Array.from({ length: Math.floor(end / size) - first + 1 }, (_, index) => (first + index) * size);
}
