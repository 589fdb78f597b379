// The differential flame graph.

/** @import { Box, CallTree } from "./call-tree.js" */
/** @import { Recorded } from "./data.js" */
/** @import { Comparison, Nodes } from "./diff-data.js" */
/** @import { Subject } from "./flame.js" */
/** @import { Panel } from "./shell.js" */
import { choice, link } from "./controls.js";
import { COMPARED, isFunction, trendOf, unpacked } from "./diff-data.js";
import { codeName, html, section } from "./dom.js";
import { Flame } from "./flame.js";
import { Folding } from "./folding.js";
import { paged } from "./table.js";
import { onChange, view } from "./view.js";

const CHANGED_ROWS_AT_FIRST = 3;

/**
 * Each node stands in for a site that has what its children do not, and is named by a string of its
 * own, so that none are merged: string `n` names node `n` of the data.
 * @param {Nodes} nodes
 */
function unmergedFolding(nodes) {
  /** @param {number | null} node */
  const isDependency = (node) => node !== null && nodes.functions[nodes.function[node]][1] === "dependency";
  /** @type {number[]} by node, the one that it may be folded into */
  const folds = [];
  nodes.parent.forEach((parent, node) => folds.push(parent !== null && isDependency(parent) && isDependency(node) ? folds[parent] : node));
  /** @type {Map<string, number>} */
  const seen = new Map();
  const names = nodes.function.map((index, node) => {
    // The address gives a frame by its name, so two callees of one name are numbered.
    const [name] = nodes.functions[index];
    const key = `${folds[nodes.parent[node] ?? -1]} ${name}`;
    const count = (seen.get(key) ?? 0) + 1;
    seen.set(key, count);
    return count > 1 ? `${name} (${count})` : name;
  });
  const steps = names.map((_, node) => node + 1);
  const paths = {
    parent: [0, ...nodes.parent.map((parent) => (parent === null ? 0 : parent + 1))],
    place: [0, ...names.keys()],
    places: nodes.function.map((index, node) => ({ name: node, label: node, location: names.length, owner: nodes.functions[index][1] })),
  };
  return new Folding(paths, [...names, ""], { home: steps.map(() => 0), leaf: steps, call: steps.map(() => null) });
}

/**
 * The rows of the table that are in a frame's function, or in those below it.
 * @param {Comparison} comparison
 * @param {CallTree} tree
 * @param {Box} box
 * @param {Recorded} metric
 */
function changedRowsAt({ nodes, rows }, tree, box, metric) {
  const below = tree.passing(box, [...nodes.parent.keys()]).sites;
  const labels = [...new Set(below.map((node) => nodes.functions[nodes.function[node]][0]))];
  const own = rows.filter(({ heap, name, changes }) =>
    heap === null && unpacked(changes[metric]).is_significant && labels.some((label) => isFunction(label, name)));
  const list = html("ol");
  const more = paged(list, own, CHANGED_ROWS_AT_FIRST, ({ name, location, changes }) => html("li", {},
    html("span", { class: "amount" }, unpacked(changes[metric]).by), " ",
    html("span", {}, link({ tab: "changes", metric, filter: `${name} ${location}`.trim() }, {}, codeName(name)), " ", html("span", { class: "faint" }, location))));
  return own.length > 0 ? [html("div", {}, html("h3", {}, "Changed sites in these functions, by any caller"), list, more)] : [];
}

/**
 * @param {Comparison} comparison
 * @param {CallTree} tree
 * @param {Recorded} metric
 * @param {"both" | "old" | "new"} width
 * @returns {Subject}
 */
function differences(comparison, tree, metric, width) {
  const { nodes, totals } = comparison;
  const sites = [...nodes.parent.keys()];
  /** @param {number} node */
  const ofNode = (node) => unpacked(nodes.changes[nodes[metric][node]]);
  /** @param {Box} box */
  const changeOf = (box) => (box.node > 0 ? ofNode(tree.label[box.node]) : unpacked(totals[metric]));
  const widths = sites.map(ofNode).map((change) => (width === "both" ? change.old + change.new : change[width]));
  const own = [...widths];
  nodes.parent.forEach((parent, node) => {
    if (parent !== null) own[parent] -= widths[node];
  });
  return {
    tree,
    sites,
    channels: [own],
    figure: (box) => changeOf(box).by,
    details: (box) => {
      const { by, beside, span, doubt } = changeOf(box);
      return [span, `${by} ${beside}${doubt && ` (${doubt})`}`];
    },
    leads: (box) => changedRowsAt(comparison, tree, box, metric),
    light: (name) => {
      const found = tree.ofNodes((node) => isFunction(tree.strings[tree.label[node]], name), sites);
      return found.sites.length > 0 ? { ...found, title: link({ tab: "changes", metric, filter: name }, {}, codeName(name)) } : null;
    },
    colour: (box) => {
      const change = changeOf(box);
      const isStrong = Math.abs(change.new - change.old) >= Math.max(change.new, change.old) / 3;
      return `${trendOf(change)}${isStrong ? " strong" : ""}`;
    },
    whenEmpty: "No sampled bytes by this metric.",
  };
}

/**
 * @param {Comparison} comparison
 * @returns {Panel}
 */
export function differentialPanel(comparison) {
  const folding = unmergedFolding(comparison.nodes);
  const flame = new Flame({ legend: [["grew", "grew"], ["shrank", "shrank"], ["level", "no clear change"]], searchLabel: "Search functions" });
  const metric = choice("Metric", "metric", COMPARED, comparison.leading);
  const width = choice("Width", "width", [["both", "Old + new"], ["old", "Old"], ["new", "New"]]);
  const subject = onChange(differences);
  const controls = [metric.element, html("div", { class: "named-choice faint" }, "Width", width.element), folding.element];
  const { function: functions, functions: names } = comparison.nodes;
  const show = () => {
    const tree = folding.tree((place, name) => isFunction(names[functions[place.name]][0], name));
    const missing = flame.show(subject(comparison, tree, metric.value(), width.value()));
    const lit = view.get("lit");
    return lit === null || names.some(([label]) => isFunction(label, lit)) ? missing : [...missing, `This graph has no ${lit}.`];
  };
  return {
    parts: [section("flame", "Differential flame graph of the Rust heap", controls, flame.element)],
    show,
    target: () => flame.target(),
  };
}
