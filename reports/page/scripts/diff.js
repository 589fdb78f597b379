// The page that compares two profiles.

/** @import { Box, Owner } from "./call-tree.js" */
import { CallTree } from "./call-tree.js";
import { choice, codeName, emptyNote, grid, html, paged, section, whereLine } from "./dom.js";
import { Flame } from "./flame.js";
import { embeddedData, showPage } from "./shell.js";

/**
 * One figure in both profiles.
 * @typedef {object} Change
 * @property {number} old
 * @property {number} new
 * @property {boolean} is_significant
 * @property {string} by such as `+64 MiB`
 * @property {string} span such as `64 MiB to 128 MiB`
 * @property {string} beside a site's error, a total's percentage, or nothing
 */

/** @typedef {Record<"allocated" | "peak" | "live", Change>} Changes */
/** @typedef {{ heap: string | null, name: string, location: string, call: string, callers: string, changes: Changes }} ChangedRow */

/**
 * @typedef {object} Comparison
 * @property {string} old
 * @property {string} new
 * @property {keyof Changes} leading
 * @property {Changes} totals
 * @property {{ name: string, change: Change }[]} resident RSS, and its parts that changed
 * @property {string[]} notes
 * @property {boolean} are_sites_matched
 * @property {ChangedRow[]} rows
 * @property {{ parent: number | null, name: string, owner: Owner, changes: Changes }[]} nodes parents first
 */

/** @type {[keyof Changes, string][]} */
const COMPARED = [["allocated", "Allocated"], ["peak", "Peak"], ["live", "Live"]];
const CHANGES_AT_FIRST = 20;

/** @param {Change} change */
function trendOf(change) {
  if (!change.is_significant) return "level";
  return change.new > change.old ? "grew" : "shrank";
}

/** @param {Change} change */
function changeCell(change) {
  return html("td", { class: trendOf(change) },
    change.old + change.new === 0 ? html("b", {}, "none") : html("div", {},
      html("b", {}, change.by), " ", html("small", {}, change.beside),
      html("p", { class: "faint" }, change.span)));
}

/** @param {Comparison["resident"]} parts */
function residentChanges(parts) {
  const rows = parts.map(({ name, change }) => html("tr", {}, html("th", { scope: "row" }, name), changeCell(change)));
  return section("resident", "Resident memory", [], grid(["Part", "Change"], html("tbody", {}, ...rows)));
}

/** @param {ChangedRow} row */
function changedLine({ heap, name, location, call, callers, changes }) {
  const cells = COMPARED.map(([measure]) => changeCell(changes[measure]));
  return html("tr", {},
    html("th", { scope: "row" },
      codeName(name),
      whereLine(location, call),
      heap !== null && html("p", { class: "faint" }, `in the heap ${heap}`),
      callers && html("p", { class: "faint" }, "called by ", codeName(callers))),
    ...cells);
}

/** @param {ChangedRow[]} rows */
function changesSection(rows) {
  if (rows.length === 0) return section("changes", "Changes", [], emptyNote("No site changed by more than its sampling error."));
  const body = html("tbody");
  const more = paged(body, rows, CHANGES_AT_FIRST, changedLine);
  const table = grid(["Site", ...COMPARED.map(([, title]) => title)], body);
  return section("changes", "Changes", [html("span", { class: "faint" }, "A figure in colour is beyond its sampling error")], table, more);
}

/**
 * Each node stands in for a site that has what its children do not, and is named by a string of its
 * own, so that none are merged: node `n` of the tree is `nodes[n - 1]`.
 * @param {Comparison} comparison
 */
function differentialFlame({ leading, nodes, totals }) {
  const sites = [...nodes.keys()];
  const steps = sites.map((index) => index + 1);
  const paths = {
    parent: [0, ...nodes.map(({ parent }) => (parent === null ? 0 : parent + 1))],
    place: [0, ...sites],
    places: nodes.map(({ owner }, index) => ({ name: index, label: index, location: nodes.length, owner })),
  };
  const tree = new CallTree(paths, [...nodes.map(({ name }) => name), ""], { home: steps, leaf: steps, call: sites.map(() => null) });
  const flame = new Flame(tree, [["grew", "grew"], ["shrank", "shrank"], ["level", "within its error"]]);

  /** @type {{ measure: keyof Changes, width: "both" | "old" | "new" }} */
  const chosen = { measure: leading, width: "both" };
  /** @param {Box} box */
  const changeOf = (box) => (box.node > 0 ? nodes[box.node - 1].changes : totals)[chosen.measure];
  /** @param {Box} box */
  const colour = (box) => {
    const change = changeOf(box);
    const isStrong = Math.abs(change.new - change.old) >= Math.max(change.new, change.old) / 3;
    return `${trendOf(change)}${isStrong ? " strong" : ""}`;
  };
  const draw = () => {
    const widths = nodes.map(({ changes: { [chosen.measure]: it } }) => (chosen.width === "both" ? it.old + it.new : it[chosen.width]));
    const own = [...widths];
    nodes.forEach(({ parent }, index) => {
      if (parent !== null) own[parent] -= widths[index];
    });
    flame.show({
      sites,
      channels: [own],
      figure: (box) => changeOf(box).by,
      details: (box) => {
        const { by, beside, span, is_significant } = changeOf(box);
        return [span, `${by} ${beside}${is_significant ? "" : " (within its error)"}`];
      },
      colour,
      whenEmpty: "No sampled bytes by this measure.",
    });
  };
  /** @param {Partial<typeof chosen>} part */
  const change = (part) => {
    Object.assign(chosen, part);
    draw();
  };
  const controls = [
    choice("Measure", COMPARED, (measure) => change({ measure }), leading),
    html("span", { class: "faint" }, "Width"),
    choice("Width", [["both", "Old + new"], ["old", "Old"], ["new", "New"]], (width) => change({ width })),
  ];
  return { element: section("flame", "Differential flame graph", controls, flame.element), draw };
}

/** @param {Comparison} comparison */
function showComparison(comparison) {
  const { totals, resident, notes, are_sites_matched, rows, nodes } = comparison;
  const figures = COMPARED.map(([measure, label]) => ({
    label,
    value: totals[measure].by,
    note: [totals[measure].beside, totals[measure].span].filter(Boolean).join(", "),
    trend: trendOf(totals[measure]),
  }));
  const flame = nodes.length > 0 && differentialFlame(comparison);
  const runs = html("p", { class: "runs faint" }, `Old: ${comparison.old}`, html("br"), `New: ${comparison.new}`);
  showPage("what changed", figures, notes, [runs, resident.length > 0 && residentChanges(resident), are_sites_matched && changesSection(rows), flame && flame.element]);
  if (flame) flame.draw();
}

showComparison(/** @type {Comparison} */ (embeddedData()));
