// Figures as the text report words them. The browser tests hold the two to the same results.

/** @typedef {{ bytes: number, variance: number }} Estimate */
/** @typedef {{ step: number, suffixes: string[] }} Unit */

/** @type {Unit} */
export const COUNT = { step: 1000, suffixes: ["", " k", " M", " G", " T", " P", " E"] };
/** @type {Unit} */
export const BYTES = { step: 1024, suffixes: [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"] };
/** @type {Unit} */
export const NANOSECONDS = { step: 1000, suffixes: [" ns", " µs", " ms", " s"] };

/** The units of time above a second, the longest first, each with the least count that it is used for. */
const LONG_TIMES = [
  { factor: 86400e9, least: 2, suffix: " days" },
  { factor: 3600e9, least: 2, suffix: " hours" },
  { factor: 60e9, least: 1, suffix: " min" },
];

/**
 * The multiple of `unit` in which `value` is shown. It reads under 1000, unless it is days.
 * @param {Unit} unit
 * @param {number} value
 */
export function scaleOf(unit, value) {
  const long = unit === NANOSECONDS && LONG_TIMES.find(({ factor, least }) => value >= factor * least);
  if (long) return long;
  const { step, suffixes } = unit;
  let power = 0;
  while (power + 1 < suffixes.length && value / step ** power >= 999.5) power++;
  return { factor: step ** power, suffix: suffixes[power] };
}

/**
 * @param {Unit} unit
 * @param {number} raw
 * @param {number} digits significant ones
 */
export function format(unit, raw, digits = 3) {
  const value = raw > 0 ? Math.min(raw, 2 ** 64) : 0;
  /** @param {number} factor */
  const rounded = (factor) => {
    const magnitude = Math.floor(Math.log10(Math.max(value / factor, 1)));
    const step = Math.max(10 ** (magnitude + 1 - digits) * factor, 1);
    return Math.round(value / step) * step;
  };
  const { factor, suffix } = scaleOf(unit, rounded(scaleOf(unit, value).factor));
  return `${Math.round((rounded(factor) / factor) * 100) / 100}${suffix}`;
}

/**
 * The 95% Poisson interval, as `Estimate::interval` derives it.
 * @param {Estimate} estimate
 */
export function interval({ bytes, variance }) {
  const weight = variance / bytes;
  if (!(Number.isFinite(weight) && weight > 1e-9)) return [bytes, bytes];
  /** @type {(shape: number, z: number) => number} */
  const quantile = (shape, z) => shape * Math.max(1 - 1 / (9 * shape) + z * Math.sqrt(1 / (9 * shape)), 0) ** 3;
  return [weight * quantile(bytes / weight, -1.959964), weight * quantile(bytes / weight + 1, 1.959964)];
}

/** @param {Estimate} estimate */
function relativeError(estimate) {
  const [low, high] = interval(estimate);
  return (high - low) / 2 / Math.max(estimate.bytes, 1);
}

/**
 * Rust prints a tie as the even number.
 * @param {number} value
 */
function roundToEven(value) {
  return value % 2 === 0.5 ? value - 0.5 : Math.round(value);
}

/**
 * With no more digits than the estimate has.
 * @param {Estimate} estimate
 */
export function formatEstimate(estimate) {
  const error = relativeError(estimate);
  return format(BYTES, estimate.bytes, error < 0.01 ? 3 : error < 1 ? 2 : 1);
}

/**
 * Such as `±7%`, or nothing for 5% or less.
 * @param {Estimate} estimate
 */
export function formatError(estimate) {
  const error = relativeError(estimate);
  if (error >= 1) return "rough";
  return error > 0.05 ? `±${roundToEven(error * 100)}%` : "";
}

/** @param {Estimate} estimate */
export function formatWithError(estimate) {
  return `${formatEstimate(estimate)} ${formatError(estimate)}`.trimEnd();
}

/**
 * A number of blocks, which is exact if their bytes are.
 * @param {{ blocks: number, variance: number }} amount
 */
export function formatCount({ blocks, variance }) {
  return variance > 0 ? `~${format(COUNT, blocks, 2)}` : format(COUNT, blocks);
}

/** @param {{ blocks: number, variance: number }} amount */
export function formatBlocks(amount) {
  const count = formatCount(amount);
  return /^~?1$/.test(count) ? `${count} block` : `${count} blocks`;
}

/** @param {{ blocks: number, blocks_variance: number }} amount */
export function formatCountError({ blocks, blocks_variance: variance }) {
  return formatError({ bytes: Math.round(blocks), variance });
}

/** @param {{ blocks: number, variance: number, blocks_variance: number }} amount */
export function formatBlocksWithError(amount) {
  return `${formatBlocks(amount)} ${formatCountError(amount)}`.trimEnd();
}

/** @param {number} share */
export function formatPercent(share) {
  if (share * 100 >= 0.5) return `${roundToEven(Math.min(share * 100, 100))}%`;
  return share > 0 ? "<1%" : "0%";
}
