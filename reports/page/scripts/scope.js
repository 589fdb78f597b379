// The part of a report that the address narrows it to.

/** @import { Overview, Report } from "./data.js" */
/** @import { Stretch } from "./stretch.js" */
import { chosenStretch } from "./stretch.js";
import { view } from "./view.js";

/**
 * It has at most one of a label, a holder, an owner and a stretch.
 * @typedef {object} Scope
 * @property {number | null} heap none for Rust's and C's together, as the findings have them
 * @property {number | null} phase it takes in those within it
 * @property {number | null} label a row of the table of labels
 * @property {string | null} holder
 * @property {string[] | null} owner a path of types
 * @property {Stretch | null} stretch
 */

/**
 * A phase's name after those of the phases around it, which is how the address gives it.
 * @param {Overview} overview
 * @param {number | null} phase
 */
export function namesOfPhase({ phases }, phase) {
  const names = [];
  for (let at = phase; at !== null; at = phases[at].parent ?? null) names.push(phases[at].name);
  return names.reverse();
}

/**
 * The rows that a scan found to be held by `holder`: a row, or the name of something else.
 * @param {Overview} overview
 * @param {number | string} holder
 */
export function rowsHeldBy({ all_findings }, holder) {
  const held = all_findings.flatMap(({ items }) => items).filter(({ holders }) => holders.includes(holder));
  return [...new Set(held.flatMap(({ row }) => row ?? []))];
}

/**
 * The rows that may have allocated what the type at the end of `path` owned.
 * @param {Overview} overview
 * @param {string[]} path
 */
export function rowsOwnedBy({ owners }, path) {
  const within = owners?.paths.filter(([types]) => path.every((type, at) => types[at] === type)) ?? [];
  const types = new Set(within.flatMap(([own]) => own.slice(path.length - 1)));
  return [...new Set(owners?.rows.flatMap(([type, rows]) => (types.has(type) ? rows : [])))];
}

/**
 * The scope that the view names as far as it exists, and what is missing of it.
 * @param {Report} report
 * @returns {{ scope: Scope, missing: string[] }}
 */
export function readScope({ overview, timeline }) {
  const { heaps, phases, labels, owners } = overview;
  /** @type {string[]} */
  const missing = [];
  /** @param {string} what */
  const miss = (what) => {
    missing.push(`This profile has no ${what}.`);
    return null;
  };
  /** @type {(key: string, noun: string, find: (name: string) => number) => number | null} */
  const indexOf = (key, noun, find) => {
    const name = view.get(key);
    const index = name === null ? null : find(name);
    return index !== null && index < 0 ? miss(`${noun} ${name}`) : index;
  };

  /** @type {number | null} */
  let phase = null;
  for (const name of view.all("phase")) {
    const inner = phases.findIndex((it) => (it.parent ?? null) === phase && it.name === name);
    if (inner < 0) {
      miss(`phase ${name}`);
      break;
    }
    phase = inner;
  }
  let heap = indexOf("heap", "heap", (wanted) => heaps.findLastIndex(({ name }) => name === wanted));
  if (heap === 0 && !heaps.some(({ kind }) => kind === "c")) heap = null;
  /** @type {Scope} */
  const scope = { heap, phase, label: null, holder: null, owner: null, stretch: null };

  const [holder, owner] = [view.get("holder"), view.all("owner")];
  if (view.get("labelled") !== null) {
    scope.label = indexOf("labelled", "label", (wanted) => labels?.rows.findIndex(({ name }) => name === wanted) ?? -1);
  } else if (holder !== null) {
    scope.holder = rowsHeldBy(overview, holder).length > 0 ? holder : miss(`row that is held by ${holder}`);
  } else if (owner.length > 0) {
    const exists = owners?.paths.some(([types]) => owner.every((type, at) => types[at] === type));
    scope.owner = exists ? owner : miss(`owner ${owner.at(-1)}`);
  } else if (view.get("from") !== null && (heap === null || heaps[heap].kind !== "named")) {
    scope.stretch = (overview.no_timeline === null && chosenStretch(timeline)) || miss(`timeline from ${view.get("from")} s to ${view.get("to") ?? "?"} s`);
  }
  return { scope, missing };
}
