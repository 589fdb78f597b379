// Figures as the text report words them. The browser tests hold the two to the same results.

/** @typedef {{ bytes: number, variance: number, isChange?: boolean }} Estimate a change may be below zero */
/** @typedef {{ step: number, suffixes: string[] }} Unit */

/** @type {Unit} */
export const COUNT = { step: 1000, suffixes: ["", " k", " M", " G", " T", " P", " E"] };
/** @type {Unit} */
export const BYTES = { step: 1024, suffixes: [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"] };
/** @type {Unit} */
export const NANOSECONDS = { step: 1000, suffixes: [" ns", " µs", " ms", " s"] };

const Z_95 = 1.959964;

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
 * A time in the run, with enough digits to tell it from one that is `step` away.
 * @param {number} ns
 * @param {number} step
 * @param {number} latest of the times that are read together
 */
export function formatMoment(ns, step, latest = ns) {
  if (step >= latest / 50) return format(NANOSECONDS, ns);
  const decimals = Math.max(0, Math.min(6, Math.ceil(Math.log10(2e9 / step))));
  const rounded = Number((ns / 1e9).toFixed(decimals));
  if (latest < 60e9) return `${rounded} s`;
  const [days, hours, minutes] = [rounded / 86400, (rounded / 3600) % 24, (rounded / 60) % 60].map(Math.floor);
  const seconds = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${days ? `${days}d ` : ""}${hours}:${String(minutes).padStart(2, "0")}:${seconds}`;
}

/**
 * In the largest unit of time that it lasted for twice over.
 * @param {number} bytes
 * @param {number} ns
 */
export function formatRate(bytes, ns) {
  /** @type {[number, string][]} */
  const longer = [[86400e9, "a day"], [3600e9, "an hour"], [60e9, "a minute"]];
  const [length, name] = longer.find(([own]) => ns >= 2 * own) ?? [1e9, "a second"];
  return `${format(BYTES, (bytes * length) / ns, 2)} ${name}`;
}

/**
 * The 95% interval: a normal one for a change, and otherwise Poisson's, as `Estimate::interval` derives it.
 * @param {Estimate} estimate
 */
export function interval({ bytes, variance, isChange }) {
  if (isChange) return [bytes - Z_95 * Math.sqrt(variance), bytes + Z_95 * Math.sqrt(variance)];
  const weight = variance / bytes;
  if (!(Number.isFinite(weight) && weight > 1e-9)) return [bytes, bytes];
  /** @type {(shape: number, z: number) => number} */
  const quantile = (shape, z) => shape * Math.max(1 - 1 / (9 * shape) + z * Math.sqrt(1 / (9 * shape)), 0) ** 3;
  return [weight * quantile(bytes / weight, -Z_95), weight * quantile(bytes / weight + 1, Z_95)];
}

/**
 * Whether it is a change that may be no rise at all.
 * @param {Estimate} estimate
 */
export function isUnclear(estimate) {
  return Boolean(estimate.isChange) && interval(estimate)[0] <= 0;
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
  if (isUnclear(estimate)) return "no clear rise";
  const error = relativeError(estimate);
  return format(BYTES, estimate.bytes, error < 0.01 ? 3 : error < 1 ? 2 : 1);
}

/**
 * Such as `±7%`, or nothing for 5% or less.
 * @param {Estimate} estimate
 */
export function formatError(estimate) {
  if (isUnclear(estimate)) return "";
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
