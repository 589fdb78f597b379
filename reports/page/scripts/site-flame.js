// The report's flame graph, and its switches of metric and unit.

/** @import { Chosen, Metric, Report } from "./data.js" */
/** @import { Lit, Subject } from "./flame.js" */
import { CallTree } from "./call-tree.js";
import { choice, link } from "./controls.js";
import { keyOfRow, placeOfRow } from "./data.js";
import { codeName, section } from "./dom.js";
import { Flame } from "./flame.js";
import { frameDetails } from "./frame-details.js";
import { formatBlocks, formatBlocksWithError, formatEstimate, formatPercent, formatWithError } from "./numbers.js";
import { toRow } from "./routes.js";
import { onChange } from "./view.js";

/** @type {Record<Metric, string>} */
const WHEN_EMPTY = {
  allocated: "No allocation was sampled here.",
  peak: "No sampled block was held at the peak.",
  live: "No sampled block is still live.",
};

export class SiteFlame {
  #report;
  #tree;
  #flame;
  #metric;
  #unit = choice("Unit", "unit", [["bytes", "Bytes"], ["blocks", "Blocks"]]);
  #subject = onChange(this.#subjectOf.bind(this));

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    this.#tree = new CallTree(report.paths, report.strings, report.sites);
    /** @type {[string, string][]} */
    const owners = [["program", "your code"], ["dependency", "dependencies"], ["std", "standard library"], ["unknown", "unnamed"]];
    const present = new Set(["std", ...report.paths.places.map((place) => place.owner)]);
    this.#flame = new Flame(this.#tree, { legend: owners.filter(([owner]) => present.has(owner)), canInvert: true });
    this.#metric = choice("Metric", "metric", report.overview.metrics, report.overview.leading);
    this.element = section("flame", "Flame graph", [this.#metric.element, this.#unit.element, this.#flame.direction], this.#flame.element);
  }

  /** @param {Chosen} chosen */
  show(chosen) {
    this.#flame.show(this.#subject(chosen, this.#metric.value(), this.#unit.value()));
  }

  target() {
    return this.#flame.target();
  }

  /**
   * @param {Chosen} chosen
   * @param {Metric} metric
   * @param {"bytes" | "blocks"} unit
   * @returns {Subject}
   */
  #subjectOf(chosen, metric, unit) {
    const columns = this.#report.sites[metric];
    /** @param {number[]} sums */
    const amount = ([, bytes, variance, blocks, blocks_variance]) => ({ bytes, variance, blocks, blocks_variance });
    /** @param {number[]} sums */
    const total = (sums) => (unit === "bytes" ? formatEstimate : formatBlocks)(amount(sums));
    return {
      sites: chosen.sites,
      channels: [columns[unit], columns.bytes, columns.variance, columns.blocks, columns.blocks_variance],
      figure: ({ sums }) => total(sums),
      total,
      details: ({ sums }, root) => [
        `${formatWithError(amount(sums))} in ${formatBlocksWithError(amount(sums))}`,
        `${formatPercent(sums[0] / root.sums[0])} of the ${unit}`,
      ],
      leads: (box) => frameDetails(this.#report, this.#tree, box, chosen.sites, metric),
      light: (key) => this.#light(chosen, metric, key),
      colour: (box) => `${this.#tree.ownerOf(box)} shade-${Math.max(0, this.#tree.label[box.node]) % 4}`,
      whenEmpty: WHEN_EMPTY[metric],
    };
  }

  /**
   * @param {Chosen} chosen
   * @param {Metric} metric
   * @param {string} key of a row, or else the name of a function
   * @returns {Lit | null}
   */
  #light({ rows, sites }, metric, key) {
    const row = rows.find(({ index }) => keyOfRow(this.#report, index) === key);
    if (!row) {
      const found = this.#tree.ofFunction(key, sites);
      return found.sites.length > 0 ? { ...found, title: codeName(key) } : null;
    }
    const { name, location } = placeOfRow(this.#report, row.index);
    return { ...this.#tree.ofSites(row.sites), title: link(toRow(this.#report, row.index, metric), {}, codeName(name), " ", location) };
  }
}
