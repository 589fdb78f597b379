// The report's flame graph, and its switches of metric and unit.

/** @import { Box, CallTree } from "./call-tree.js" */
/** @import { Chosen } from "./chosen.js" */
/** @import { Metric, Report } from "./data.js" */
/** @import { Lit, Subject } from "./flame.js" */
import { chosenMetric, whenEmpty } from "./chosen.js";
import { choice, link } from "./controls.js";
import { placeOfRow } from "./data.js";
import { codeName, html, section } from "./dom.js";
import { Flame } from "./flame.js";
import { Folding } from "./folding.js";
import { frameDetails } from "./frame-details.js";
import { formatBlocks, formatBlocksWithError, formatEstimate, formatPercent, formatWithError, isUnclear } from "./numbers.js";
import { toRow } from "./routes.js";
import { findRow, missingRow } from "./row-keys.js";
import { onChange, view } from "./view.js";

export class SiteFlame {
  #report;
  #folding;
  #flame;
  #metrics = html("div");
  #unit = choice("Unit", "unit", [["bytes", "Bytes"], ["blocks", "Blocks"]]);
  #subject = onChange(this.#subjectOf.bind(this));
  #offer = onChange((/** @type {Chosen} */ chosen) => {
    const hadFocus = this.#metrics.contains(document.activeElement);
    const { element } = choice("Metric", "metric", chosen.metrics, chosenMetric(this.#report, chosen, null));
    this.#metrics.replaceChildren(element);
    if (hadFocus) /** @type {HTMLElement | null} */ (element.querySelector(":checked"))?.focus();
  });

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    this.#folding = new Folding(report.paths, report.strings, report.sites);
    /** @type {[string, string][]} */
    const owners = [["program", "your code"], ["dependency", "dependencies"], ["std", "standard library"], ["unknown", "unnamed"]];
    const present = new Set(["std", ...report.paths.places.map((place) => place.owner)]);
    this.#flame = new Flame({ legend: owners.filter(([owner]) => present.has(owner)), canInvert: true });
    this.element = section("flame", "Flame graph", [this.#metrics, this.#unit.element, this.#flame.direction, this.#folding.element], this.#flame.element);
  }

  /**
   * @param {Chosen} chosen
   * @returns {string[]} what the view names, and the graph doesn't have
   */
  show(chosen) {
    const { strings, paths } = this.#report;
    const metric = chosenMetric(this.#report, chosen);
    this.#offer(chosen);
    // Growth is known only in bytes.
    this.#unit.element.hidden = metric === "growth";
    const tree = this.#folding.tree((place, name) => strings[place.name] === name);
    const missing = this.#flame.show(this.#subject(tree, chosen, metric, metric === "growth" ? "bytes" : this.#unit.value()));
    const lit = view.get("lit");
    return lit === null || paths.places.some(({ name }) => strings[name] === lit) ? missing : [...missing, ...missingRow(this.#report, lit)];
  }

  target() {
    return this.#flame.target();
  }

  /**
   * @param {CallTree} tree
   * @param {Chosen} chosen
   * @param {Metric} metric
   * @param {"bytes" | "blocks"} unit
   * @returns {Subject}
   */
  #subjectOf(tree, chosen, metric, unit) {
    const [columns, { rises }] = [chosen.columns[metric], chosen];
    const sites = rises?.sites ?? chosen.sites;
    /** @param {number[]} sums */
    const amount = ([, bytes, variance, blocks, blocks_variance]) => ({ bytes, variance, blocks, blocks_variance, isChange: columns.isChange });
    /** @param {number[]} sums */
    const total = (sums) => (unit === "bytes" ? formatEstimate : formatBlocks)(amount(sums));
    /** @param {Box} box */
    const shade = (box) => `${tree.ownerOf(box)} shade-${Math.max(0, tree.label[box.node]) % 4}`;
    return {
      tree,
      sites,
      channels: [rises?.widths ?? columns[unit], columns.bytes, columns.variance, columns.blocks, columns.blocks_variance],
      figure: ({ sums }) => total(sums),
      total,
      details: ({ sums }, root) => [
        formatWithError(amount(sums)) + (metric === "growth" ? "" : ` in ${formatBlocksWithError(amount(sums))}`),
        ...(isUnclear(amount(sums)) ? [] : [`${formatPercent(sums[0] / root.sums[0])} of the ${metric === "growth" ? "growth" : unit}`]),
      ],
      leads: (box) => frameDetails(this.#report, tree, box, sites, columns, metric),
      light: (key) => this.#light(tree, chosen, sites, metric, key),
      colour: (box) => (isUnclear(amount(box.sums)) ? "unclear" : shade(box)),
      whenEmpty: whenEmpty(chosen, metric),
    };
  }

  /**
   * @param {CallTree} tree
   * @param {Chosen} chosen
   * @param {number[]} sites those in the graph
   * @param {Metric} metric
   * @param {string} key of a row, or else the name of a function
   * @returns {Lit | null}
   */
  #light(tree, { rows }, sites, metric, key) {
    const row = findRow(this.#report, rows, key)?.row;
    if (row === undefined) {
      return tree.strings.includes(key) ? { ...tree.ofFunction(key, sites), title: codeName(key) } : null;
    }
    const { name, location } = placeOfRow(this.#report, row);
    const own = sites.filter((site) => this.#report.sites.row[site] === row);
    return { ...tree.ofSites(own), title: link(toRow(this.#report, row, metric), {}, codeName(name), " ", location) };
  }
}
