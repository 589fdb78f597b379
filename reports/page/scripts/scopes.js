// Phases and heaps: their tables, and the filter that they set.

/** @import { Overview, Report, Scope } from "./data.js" */
/** @import { Panel } from "./shell.js" */
/** @import { Change } from "./view.js" */
import { bound, link } from "./controls.js";
import { button, html, section } from "./dom.js";
import { toHeap } from "./routes.js";
import { MAX_INDENT, grid, gridRow, paged } from "./table.js";
import { view } from "./view.js";

const SCOPES_AT_FIRST = 30;

/**
 * Each phase after its parent and before that one's next child.
 * @param {Overview["phases"]} phases
 */
function outline(phases) {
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
 * A phase's name after those of the phases around it, which is how the address gives it.
 * @param {Overview} overview
 * @param {number | null} phase
 */
function namesOfPhase({ phases }, phase) {
  const names = [];
  for (let at = phase; at !== null; at = phases[at].parent) names.push(phases[at].name);
  return names.reverse();
}

/**
 * @param {Overview} overview
 * @returns {Scope} the one that the view names, as far as it exists
 */
export function chosenScope({ heaps, phases }) {
  /** @type {number | null} */
  let phase = null;
  for (const name of view.all("phase")) {
    const inner = phases.findIndex((it) => it.parent === phase && it.name === name);
    if (inner < 0) break;
    phase = inner;
  }
  return { heap: Math.max(0, heaps.findIndex(({ name }, index) => index > 0 && name === view.get("heap"))), phase };
}

/**
 * The bar above each part that a phase or a heap narrows.
 * @param {Report} report
 */
export function scopeFilter(report) {
  const { overview } = report;
  const [hasPhases, hasHeaps] = [overview.phases.length > 0, overview.heaps.length > 1];
  if (!hasPhases && !hasHeaps) return false;
  const [heap, phase] = [html("select", { autocomplete: "off" }), html("select", { autocomplete: "off" })];
  overview.heaps.forEach(({ name }, index) => heap.append(new Option(name, String(index))));
  phase.append(new Option("All phases", ""));
  for (const it of outline(overview.phases)) phase.append(new Option("\u2003".repeat(it.depth) + it.name, String(it.index)));
  const clear = button({}, () => {
    (hasPhases ? phase : heap).focus();
    view.change(toHeap(report, 0));
  }, "Show all");
  const bar = html("div", { id: "filter", role: "group", "aria-label": "Filter" },
    hasHeaps && html("label", {}, "Heap ", heap),
    hasPhases && html("label", {}, "Phase ", phase),
    clear);
  bar.addEventListener("change", () =>
    view.change({ ...toHeap(report, Number(heap.value)), phase: namesOfPhase(overview, phase.value ? Number(phase.value) : null) }));
  return bound(bar, () => {
    const scope = chosenScope(overview);
    heap.value = String(scope.heap);
    phase.value = String(scope.phase ?? "");
    clear.hidden = scope.heap === 0 && scope.phase === null;
  });
}

/**
 * @param {string} title
 * @param {string[]} headings
 * @param {{ name: string, cells: string[], index: number, depth: number }[]} items
 * @param {(index: number) => Change} choose
 * @returns {Panel}
 */
function scopesPanel(title, headings, items, choose) {
  const body = html("tbody");
  const more = paged(body, items, SCOPES_AT_FIRST, ({ name, cells, index, depth }) =>
    gridRow(headings, [link({ tab: "sites", filter: null, open: null, ...choose(index) }, {}, name || "(no name)")], cells, depth));
  return { parts: [section(title.toLowerCase(), title, [html("span", { class: "faint" }, "Choose one to see its sites")], grid(headings, body), more)] };
}

/** @param {Overview} overview */
export function phasesPanel(overview) {
  return scopesPanel("Phases", ["Phase", ...overview.phase_headings], outline(overview.phases),
    (phase) => ({ heap: null, phase: namesOfPhase(overview, phase) }));
}

/** @param {Report} report */
export function heapsPanel(report) {
  const [allocated, peak, live] = report.overview.metrics.map(([, label]) => label);
  const heaps = report.overview.heaps.map((heap, index) => ({ ...heap, index, depth: 0 }));
  return scopesPanel("Heaps", ["Heap", allocated, "In", peak, live], heaps, (heap) => toHeap(report, heap));
}
