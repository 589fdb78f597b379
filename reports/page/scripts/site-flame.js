// The report's flame graph, and its switch of measure.

/** @import { Chosen, Measure, Report } from "./data.js" */
import { CallTree } from "./call-tree.js";
import { choice, section } from "./dom.js";
import { Flame } from "./flame.js";
import { formatBlocks, formatBlocksWithError, formatEstimate, formatPercent, formatWithError } from "./numbers.js";

/** @type {Record<Measure, string>} */
const WHEN_EMPTY = {
  allocated: "No allocation was sampled here.",
  peak: "No sampled block was held at the peak.",
  live: "No sampled block is still live.",
};

export class SiteFlame {
  #measure;
  /** @type {"bytes" | "blocks"} */
  #unit = "bytes";
  /** @type {number[]} */
  #sites = [];
  #report;
  #tree;

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    this.#measure = report.overview.leading;
    this.#tree = new CallTree(report.paths, report.strings, report.sites);
    /** @type {[string, string][]} */
    const owners = [["program", "your code"], ["dependency", "dependencies"], ["std", "standard library"], ["unknown", "unnamed"]];
    const present = new Set(["std", ...report.paths.places.map((place) => place.owner)]);
    this.flame = new Flame(this.#tree, owners.filter(([owner]) => present.has(owner)));
    const measures = choice("Measure", report.overview.measures, (measure) => {
      this.#measure = measure;
      this.#draw();
    }, this.#measure);
    const units = choice("Unit", [["bytes", "Bytes"], ["blocks", "Blocks"]], (unit) => {
      this.#unit = unit;
      this.#draw();
    });
    this.element = section("flame", "Flame graph", [measures, units, this.flame.direction], this.flame.element);
  }

  /** @param {Chosen} chosen */
  show({ sites }) {
    this.#sites = sites;
    this.#draw();
  }

  #draw() {
    const columns = this.#report.sites[this.#measure];
    /** @param {number[]} sums */
    const amount = ([, bytes, variance, blocks, blocks_variance]) => ({ bytes, variance, blocks, blocks_variance });
    /** @param {number[]} sums */
    const total = (sums) => (this.#unit === "bytes" ? formatEstimate : formatBlocks)(amount(sums));
    this.flame.show({
      sites: this.#sites,
      channels: [columns[this.#unit], columns.bytes, columns.variance, columns.blocks, columns.blocks_variance],
      figure: ({ sums }) => total(sums),
      total,
      details: ({ sums }, root) => [
        `${formatWithError(amount(sums))} in ${formatBlocksWithError(amount(sums))}`,
        `${formatPercent(sums[0] / root.sums[0])} of the ${this.#unit}`,
      ],
      colour: (box) => `${this.#tree.ownerOf(box)} shade-${Math.max(0, this.#tree.label[box.node]) % 4}`,
      whenEmpty: WHEN_EMPTY[this.#measure],
    });
  }
}
