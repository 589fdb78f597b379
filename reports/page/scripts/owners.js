// Who owned the heap at its peak, as a flame graph and a table of types.

/** @import { Boxes, Paths } from "./call-tree.js" */
/** @import { Subject } from "./flame.js" */
/** @import { Panel } from "./shell.js" */
import { CallTree } from "./call-tree.js";
import { link } from "./controls.js";
import { codeName, html, section } from "./dom.js";
import { Flame } from "./flame.js";
import { formatEstimate, formatPercent, formatWithError } from "./numbers.js";
import { toRows } from "./routes.js";
import { grid, gridRow, paged } from "./table.js";

const TYPES_AT_FIRST = 20;

/**
 * @typedef {object} Owners
 * @property {string} title
 * @property {[string[], number, number][]} paths each path of types, with its bytes and their variance
 * @property {[string, number[]][]} rows each type with the rows of the peak that it may own
 * @property {number} unowned_bytes
 * @property {string | null} note
 */

/** @param {string[]} path of types */
function toRowsOfOwner(path) {
  return toRows({ owner: path, metric: "peak" });
}

/**
 * Each type under its owner, with the figures that a thin box has no room for.
 * @param {CallTree} tree
 * @param {Boxes} boxes
 */
function typesSection(tree, { root, childrenOf }) {
  const ordered = [];
  const pending = childrenOf(root).toReversed();
  for (let box = pending.pop(); box; box = pending.pop()) {
    ordered.push(box);
    for (const child of childrenOf(box).toReversed()) pending.push(child);
  }
  const headings = ["Type", "Owned", "Of the peak"];
  const body = html("tbody");
  const more = paged(body, ordered, TYPES_AT_FIRST, (box) => {
    const [[bytes, variance], path] = [box.sums, tree.namesTo(box.node)];
    const name = link(toRowsOfOwner(path), {}, codeName(tree.nameOf(box)));
    const aside = link({ "owners-direction": null, "owners-search": null, "owners-depth": null, "owners-zoom": path },
      { class: "aside", "aria-label": `${tree.nameOf(box)} in the graph` }, "graph");
    return gridRow(headings, [name, " ", aside], [formatWithError({ bytes, variance }), formatPercent(bytes / root.sums[0])], path.length - 1);
  });
  return section("types", "Types", [html("span", { class: "faint" }, "Choose one to see its sites")], grid(headings, body), more);
}

/**
 * @param {Owners} owners
 * @returns {Panel}
 */
export function ownersPanel({ title, paths, unowned_bytes, note }) {
  const strings = ["", ...new Set(paths.flatMap(([types]) => types))];
  const indices = new Map(strings.map((string, index) => [string, index]));
  /** @type {Paths} */
  const steps = { parent: [0], place: [0], places: strings.map((_, name) => ({ name, label: name, location: 0, owner: "program" })) };
  const ends = paths.map(([types]) => types.reduce((parent, type) => {
    steps.place.push(indices.get(type) ?? 0);
    return steps.parent.push(parent) - 1;
  }, 0));
  // What has no owner ends at the root, so that shares are of the whole peak.
  ends.push(0);
  const tree = new CallTree(steps, strings, { home: ends, leaf: ends, call: ends.map(() => null) });
  const flame = new Flame({ searchLabel: "Search types", prefix: "owners-", canInvert: true });
  /** @param {number[]} sums */
  const amount = ([bytes, variance]) => ({ bytes, variance });
  /** @type {Subject} */
  const subject = {
    tree,
    sites: [...ends.keys()],
    channels: [[...paths.map((path) => path[1]), unowned_bytes], [...paths.map((path) => path[2]), 0]],
    figure: ({ sums }) => formatEstimate(amount(sums)),
    total: (sums) => formatEstimate(amount(sums)),
    details: ({ sums }, root) => [formatWithError(amount(sums)), `${formatPercent(sums[0] / root.sums[0])} of the peak`],
    leads: (box) => [link(toRowsOfOwner(tree.namesTo(box.node)), {}, "Its rows under Sites")],
    colour: (box) => (box.node ? `program shade-${tree.label[box.node] % 4}` : "std"),
    whenEmpty: "Nothing of the peak has been freed.",
  };
  return {
    parts: [
      section("owners", title, [flame.direction], flame.element, note && html("p", { class: "keys faint" }, note)),
      typesSection(tree, tree.topDown(subject.sites, subject.channels)),
    ],
    show: () => flame.show(subject),
    target: () => flame.target(),
  };
}
