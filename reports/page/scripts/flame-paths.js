// Finds boxes of a flame graph: by the names in an address, and to bring a match into view.

/** @import { Box, Boxes, CallTree, Found } from "./call-tree.js" */

/** A match is brought this near to the top, so that it is on the screen with the search box. */
const REVEALED_DEPTH = 10;
const REVEALED_PIXELS = 40;

/**
 * @param {CallTree} tree
 * @param {Box} box
 */
export function namesOfBox(tree, box) {
  const names = [];
  for (let at = box; at.parent; at = at.parent) names.push(tree.nameOf(at));
  return names.reverse();
}

/**
 * The box at the end of a path of names, or as far along it as there is one. The path may have been
 * taken from a graph that was folded otherwise, so dependencies' frames may be missing on either side.
 * @param {CallTree} tree
 * @param {Boxes} boxes
 * @param {string[]} names
 */
export function follow(tree, boxes, names) {
  /** @type {(box: Box, name: string) => Box | undefined} */
  const named = (box, name) => boxes.childrenOf(box).find((child) => tree.nameOf(child) === name);
  /** @type {(box: Box, name: string) => Box | undefined} */
  const pastDependencies = (box, name) => {
    const pending = [box];
    for (const at of pending) {
      const found = named(at, name);
      if (found) return found;
      for (const child of boxes.childrenOf(at)) if (at.node && tree.ownerOf(child) === "dependency") pending.push(child);
    }
  };
  /** Where the names so far may have led, the likeliest first. */
  let reached = [boxes.root];
  for (const [index, name] of names.entries()) {
    const mayBeFolded = index + 1 < names.length && tree.foldedNames.has(name);
    const direct = [...new Set([...reached.flatMap((box) => named(box, name) ?? []), ...(mayBeFolded ? reached : [])])];
    const next = direct.length > 0 ? direct : reached.flatMap((box) => pastDependencies(box, name) ?? []);
    if (next.length === 0) return { box: reached[0], lost: name };
    reached = next;
  }
  return { box: reached[0], lost: null };
}

/**
 * One site for each of the found boxes, that of the widest first.
 * @param {Found} found
 * @param {ArrayLike<number>} widths by site
 */
export function foundByWidth({ sites, nodeOf }, widths) {
  /** @type {Map<number, { site: number, width: number }>} */
  const byNode = new Map();
  for (const site of sites) {
    if (!(widths[site] > 0)) continue;
    const known = byNode.get(nodeOf(site)) ?? { site, width: 0 };
    byNode.set(nodeOf(site), { site: widths[site] > widths[known.site] ? site : known.site, width: known.width + widths[site] });
  }
  return [...byNode.values()].sort((a, b) => b.width - a.width).map(({ site }) => site);
}

/**
 * The outermost zoom at which `target` is near the top, and has room for its name.
 * @param {Box} target
 * @param {number} pixels of the graph's width
 */
export function zoomRevealing(target, pixels) {
  const widest = (target.sums[0] * pixels) / REVEALED_PIXELS;
  let zoom = target;
  for (let depth = 0; zoom.parent && depth < REVEALED_DEPTH && zoom.parent.sums[0] <= widest; depth++) zoom = zoom.parent;
  return zoom;
}
