// The bar above each part that a scope narrows: it sets the heap and the phase, and says what is chosen.

/** @import { Chosen } from "./chosen.js" */
/** @import { Report } from "./data.js" */
/** @import { Change } from "./view.js" */
import { amountOf } from "./data.js";
import { button, html } from "./dom.js";
import { formatWithError } from "./numbers.js";
import { WHOLE_SCOPE } from "./routes.js";
import { namesOfPhase } from "./scope.js";
import { outline } from "./scope-tables.js";
import { describeStretch } from "./stretch.js";
import { view } from "./view.js";

/**
 * What narrows the scope besides a heap and a phase, and the change that drops it.
 * @param {Report} report
 * @param {Chosen} chosen
 * @returns {[string, Change] | null}
 */
function narrowing({ overview, timeline }, { scope: { label, holder, owner, stretch } }) {
  if (stretch) return [`What rose ${describeStretch(timeline, stretch)}`, { from: null, to: null }];
  if (label !== null) return [`With ${overview.labels?.rows[label].name}`, { labelled: null }];
  if (holder !== null) return [`Held by ${holder}`, { holder: null }];
  return owner && [`With the types of ${owner.at(-1)}`, { owner: null }];
}

export class ScopeFilter {
  #report;
  #heap = html("select", { autocomplete: "off" });
  #phase = html("select", { autocomplete: "off" });
  /** @type {Change} */
  #drop = {};
  #chip = button({ class: "chip", title: "Remove this filter" }, () => this.#widen(this.#drop));
  #clear = button({}, () => this.#widen(WHOLE_SCOPE), "Show all");
  #total = html("output", { class: "faint" });
  #hasMenus;

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    const { overview } = report;
    const [heap, phase] = [this.#heap, this.#phase];
    const hasC = overview.heaps.some(({ kind }) => kind === "c");
    heap.append(new Option(hasC ? "Rust and C" : overview.heaps[0].name, ""));
    overview.heaps.forEach(({ name }, index) => (hasC || index > 0) && heap.append(new Option(name, String(index))));
    phase.append(new Option("All phases", ""));
    for (const it of outline(overview.phases)) phase.append(new Option("\u2003".repeat(it.depth) + it.name, String(it.index)));
    this.#hasMenus = heap.length > 1 || phase.length > 1;
    this.element = html("div", { id: "filter", role: "group", "aria-label": "Filter" },
      heap.length > 1 && html("label", {}, "Heap ", heap),
      phase.length > 1 && html("label", {}, "Phase ", phase),
      this.#chip, this.#clear, this.#total);
    this.element.addEventListener("change", () => view.change({
      heap: heap.value ? overview.heaps[Number(heap.value)].name : null,
      phase: namesOfPhase(overview, phase.value ? Number(phase.value) : null),
    }));
  }

  /** @param {Change} change */
  #widen(change) {
    // The button goes away.
    const next = [this.#phase, this.#heap].find((menu) => menu.isConnected) ?? document.querySelector("nav [aria-current]");
    /** @type {HTMLElement | null} */ (next)?.focus({ preventScroll: true });
    view.change(change);
  }

  /** @param {Chosen} chosen */
  show(chosen) {
    const { scope, sites, columns, metrics } = chosen;
    const narrowed = narrowing(this.#report, chosen);
    this.#heap.value = String(scope.heap ?? "");
    this.#phase.value = String(scope.phase ?? "");
    [this.#chip.textContent, this.#drop] = narrowed ?? ["", {}];
    this.#chip.hidden = !narrowed;
    this.#clear.hidden = scope.heap === null && scope.phase === null;
    this.element.hidden = !this.#hasMenus && !narrowed;

    const hasTotal = !scope.stretch && (narrowed || !this.#clear.hidden);
    const totals = metrics.filter(([metric]) => hasTotal && metric !== "growth").map(([metric, label]) => `${label} ${formatWithError(amountOf(columns[metric], sites))}`);
    this.#total.textContent = scope.owner
      ? "A profile doesn't record which line allocated an owner's blocks, so these rows may have other owners too."
      : totals.join(" · ");
  }
}
