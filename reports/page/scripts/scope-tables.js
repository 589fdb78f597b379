// The tables of phases and of heaps.

/** @import { Overview, Report } from "./data.js" */
/** @import { Panel } from "./shell.js" */
/** @import { Change } from "./view.js" */
import { link } from "./controls.js";
import { html, section } from "./dom.js";
import { toPhase, toRows } from "./routes.js";
import { MAX_INDENT, grid, gridRow, paged } from "./table.js";

const SCOPES_AT_FIRST = 30;

/**
 * Each phase after its parent and before that one's next child.
 * @param {Overview["phases"]} phases
 */
export function outline(phases) {
  /** @type {number[][]} the roots come last */
  const children = [...phases.map(() => []), []];
  phases.forEach(({ parent }, index) => children[parent ?? phases.length].push(index));
  const ordered = [];
  const pending = [{ index: phases.length, depth: -1 }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (next.depth >= 0) ordered.push({ ...phases[next.index], ...next });
    for (const index of children[next.index].reverse()) pending.push({ index, depth: Math.min(next.depth + 1, MAX_INDENT) });
  }
  return ordered;
}

/**
 * @param {string} title
 * @param {string[]} headings
 * @param {{ name: string, cells: string[], index: number, depth: number }[]} items
 * @param {(index: number) => Change} routeOf
 * @returns {Panel}
 */
function scopesPanel(title, headings, items, routeOf) {
  const body = html("tbody");
  const more = paged(body, items, SCOPES_AT_FIRST, ({ name, cells, index, depth }) =>
    gridRow(headings, [link(routeOf(index), {}, name || "(no name)")], cells, depth));
  return { parts: [section(title.toLowerCase(), title, [html("span", { class: "faint" }, "Choose one to see its sites")], grid(headings, body), more)] };
}

/** @param {Report} report */
export function phasesPanel(report) {
  const { phase_headings, phases } = report.overview;
  return scopesPanel("Phases", ["Phase", ...phase_headings], outline(phases), (phase) => toPhase(report, phase));
}

/** @param {Report} report */
export function heapsPanel({ overview: { heap_headings, heaps } }) {
  const items = heaps.map((heap, index) => ({ ...heap, index, depth: 0 }));
  return scopesPanel("Heaps", ["Heap", ...heap_headings], items, (heap) => toRows({ heap: heaps[heap].name }));
}
