// Phases and heaps: their tables, and the filter that they set.

/** @import { Overview, Scope } from "./data.js" */
import { button, grid, html, paged, section } from "./dom.js";

const SCOPES_AT_FIRST = 30;
const MAX_INDENT = 16;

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

export class Scopes {
  /** @type {Scope} */
  #scope = { heap: 0, phase: null };
  #onChange;
  #selects = { heap: html("select", { autocomplete: "off" }), phase: html("select", { autocomplete: "off" }) };
  /** @type {{ kind: keyof Scope, index: number, control: HTMLElement }[]} */
  #buttons = [];
  #clear = button({ hidden: "" }, () => this.set({ heap: 0, phase: null }), "Show all");

  /**
   * @param {Overview} overview
   * @param {(scope: Scope) => void} onChange
   */
  constructor(overview, onChange) {
    this.#onChange = onChange;
    const phases = outline(overview.phases);
    const heaps = overview.heaps.map((heap, index) => ({ ...heap, index, depth: 0 }));
    const { heap, phase } = this.#selects;
    phase.append(new Option("All phases", ""));
    for (const it of phases) phase.append(new Option("\u2003".repeat(it.depth) + it.name, String(it.index)));
    for (const it of heaps) heap.append(new Option(it.name, String(it.index)));

    const [hasPhases, hasHeaps] = [phases.length > 0, heaps.length > 1];
    this.filter = (hasPhases || hasHeaps) && html("div", { id: "filter", role: "group", "aria-label": "Filter" },
      hasHeaps && html("label", {}, "Heap ", heap),
      hasPhases && html("label", {}, "Phase ", phase),
      this.#clear,
      html("span", { class: "faint" }, "for the charts and sites below"));
    if (this.filter) {
      this.filter.addEventListener("change", () => this.set({ heap: Number(heap.value), phase: phase.value ? Number(phase.value) : null }));
    }
    this.phases = hasPhases && this.#table("phase", "Phases", ["Phase", ...overview.phase_headings], phases);
    const [allocated, peak, live] = overview.measures.map(([, label]) => label);
    this.heaps = hasHeaps && this.#table("heap", "Heaps", ["Heap", allocated, "In", peak, live], heaps);
  }

  /** @param {Scope} scope */
  set(scope) {
    this.#scope = scope;
    this.#selects.heap.value = String(scope.heap);
    this.#selects.phase.value = String(scope.phase ?? "");
    this.#clear.hidden = scope.heap === 0 && scope.phase === null;
    for (const { kind, index, control } of this.#buttons) control.setAttribute("aria-pressed", String(scope[kind] === index));
    this.#onChange(scope);
  }

  /**
   * @param {keyof Scope} kind
   * @param {string} title
   * @param {string[]} headings
   * @param {{ name: string, cells: string[], index: number, depth: number }[]} items
   */
  #table(kind, title, headings, items) {
    const body = html("tbody", { class: "scopes" });
    const more = paged(body, items, SCOPES_AT_FIRST, ({ name, cells, index, depth }) => {
      const control = button({ class: "link", "aria-pressed": String(this.#scope[kind] === index) }, () => {
        const all = kind === "heap" ? 0 : null;
        this.set({ ...this.#scope, [kind]: this.#scope[kind] === index ? all : index });
      }, name || "(no name)");
      this.#buttons.push({ kind, index, control });
      return html("tr", {},
        html("th", { scope: "row", style: `--depth:${depth}` }, control),
        ...cells.map((cell) => html("td", {}, cell)));
    });
    return section(`${kind}s`, title, [html("span", { class: "faint" }, "Choose one to filter by it")], grid(headings, body), more);
  }
}
