// The table of sites: one row for each source line, sortable, with error bars.

/** @import { Amount, Chosen, Measure, Report, Row } from "./data.js" */
import { breakDown, placeOfRow } from "./data.js";
import { button, codeName, cssPercent, emptyNote, grid, html, paged, searchBox, section, whereLine } from "./dom.js";
import { BYTES, COUNT, format, formatCount, formatCountError, formatError, formatEstimate, interval } from "./numbers.js";
import { siteDetails } from "./site-details.js";

/** @typedef {{ title?: string, measure: Measure, value?: (row: Row) => number }} Column by name if it has no value, and called after its measure if it has no title */

const ROWS_AT_FIRST = 20;

/** @type {Column[]} */
const COLUMNS = [
  { title: "Site", measure: "allocated" },
  { measure: "allocated", value: (row) => row.allocated.bytes },
  { title: "Blocks", measure: "allocated", value: (row) => row.allocated.blocks },
  { measure: "peak", value: (row) => row.peak.bytes },
  { measure: "live", value: (row) => row.live.bytes },
  { title: "Samples", measure: "allocated", value: (row) => row.samples },
];

/**
 * A figure over a bar, with its interval as whiskers.
 * @param {Amount} amount
 * @param {number} full the bytes of a bar that fills the cell
 */
function barCell(amount, full) {
  if (amount.bytes === 0) return html("td", { class: "faint" }, "0 B");
  const [low, high] = interval(amount);
  return html("td", {}, formatEstimate(amount), " ", html("small", {}, formatError(amount)),
    html("div", { class: "bar" },
      html("i", { style: `width:${cssPercent(amount.bytes / full)}` }),
      high > low && html("u", { style: `left:${cssPercent(low / full)};width:${cssPercent((high - low) / full)}` })));
}

/** @param {Measure} measure */
function columnOf(measure) {
  return COLUMNS.find((column) => column.value && column.measure === measure) ?? COLUMNS[1];
}

export class SiteTable {
  #report;
  #findInFlame;
  #column;
  #isReversed = false;
  #query = "";
  /** @type {Row[]} */
  #rows = [];
  /** @type {Set<number>} */
  #opened = new Set();
  #full = { allocated: 0, peak: 0, live: 0 };
  #body = html("tbody");
  #below = html("div");
  #count = html("output", { class: "faint" });
  #search = searchBox("Filter by function or file", (text) => {
    this.#query = text;
    this.#draw();
  });
  #headers;

  /**
   * @param {Report} report
   * @param {(name: string) => void} findInFlame
   */
  constructor(report, findInFlame) {
    this.#report = report;
    this.#findInFlame = findInFlame;
    const { max_interval: gap, leading, measures } = report.overview;
    this.#column = columnOf(leading);
    this.#headers = COLUMNS.map((column) => html("th", { scope: "col" }, button({ class: "link" }, () => {
      this.#isReversed = column === this.#column && !this.#isReversed;
      this.#column = column;
      this.#draw();
    }, column.title ?? new Map(measures).get(column.measure))));
    this.element = section("sites", "Sites", [this.#count, this.#search], grid(this.#headers, this.#body), this.#below,
      gap > 1 && html("p", { class: "keys faint" },
        `Whiskers and ± are 95% intervals. A line with under ${format(BYTES, 3 * gap)} may have no sample.`));
  }

  /** @param {Chosen} chosen */
  show({ rows }) {
    this.#rows = rows;
    /** @param {Measure} measure */
    const full = (measure) => rows.reduce((most, row) => Math.max(most, interval(row[measure])[1]), 0);
    this.#full = { allocated: full("allocated"), peak: full("peak"), live: full("live") };
    this.#draw();
  }

  /**
   * Opens a row and moves to it.
   * @param {number} index
   * @param {Measure} measure
   */
  reveal(index, measure) {
    this.#column = columnOf(measure);
    this.#isReversed = false;
    this.#query = this.#search.value = "";
    this.#opened = new Set([index]);
    const toggle = () => this.#body.querySelector("button[aria-expanded='true']");
    this.#draw();
    if (!toggle()) {
      // It is far down the list, so the list is narrowed to it.
      const { name, location } = placeOfRow(this.#report, index);
      this.#search.value = `${name} ${location}`.trim();
      this.#query = this.#search.value.toLowerCase();
      this.#draw();
    }
    const found = toggle();
    if (found instanceof HTMLElement) found.focus({ preventScroll: true });
    found?.scrollIntoView({ block: "start" });
  }

  #draw() {
    /** @param {Row} row */
    const textOf = (row) => {
      const { name, location } = placeOfRow(this.#report, row.index);
      return `${name} ${location}`.toLowerCase();
    };
    const { value } = this.#column;
    const keyed = this.#rows.filter((row) => !this.#query || textOf(row).includes(this.#query))
      .map((row) => ({ row, key: value ? -value(row) : textOf(row) }));
    keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
    if (this.#isReversed) keyed.reverse();

    const order = Boolean(value) === this.#isReversed ? "ascending" : "descending";
    this.#headers.forEach((header, index) => header.setAttribute("aria-sort", COLUMNS[index] === this.#column ? order : "none"));
    const total = this.#rows.length.toLocaleString("en");
    this.#count.textContent = `${this.#query ? `${keyed.length.toLocaleString("en")} of ` : ""}${total} ${total === "1" ? "line" : "lines"}`;
    const more = paged(this.#body, keyed, ROWS_AT_FIRST, ({ row }) => this.#line(row));
    this.#below.replaceChildren(keyed.length > 0 ? more : emptyNote(this.#query ? "No site matches." : "No allocation was sampled here."));
  }

  /** @param {Row} row */
  #line(row) {
    const { name, location } = placeOfRow(this.#report, row.index);
    const [{ key: call }] = breakDown(this.#report, this.#column.measure, row.sites, this.#report.sites.call);
    /** @type {HTMLElement | undefined} */
    let details;
    const sync = () => {
      const isOpen = this.#opened.has(row.index);
      toggle.setAttribute("aria-expanded", String(isOpen));
      details?.remove();
      if (!isOpen) return;
      details = html("tr", { class: "opened" },
        html("td", { colspan: COLUMNS.length }, siteDetails(this.#report, row, this.#column.measure, this.#findInFlame)));
      line.after(details);
    };
    const toggle = button({ class: "link toggle" }, () => {
      if (!this.#opened.delete(row.index)) this.#opened.add(row.index);
      sync();
    }, codeName(name));
    const line = html("tr", {},
      html("th", { scope: "row" }, toggle, whereLine(location, call === null ? null : this.#report.strings[call])),
      barCell(row.allocated, this.#full.allocated),
      html("td", {}, formatCount(row.allocated), " ", html("small", {}, formatCountError(row.allocated))),
      barCell(row.peak, this.#full.peak),
      barCell(row.live, this.#full.live),
      html("td", { class: "faint" }, format(COUNT, row.samples)));
    const lines = document.createDocumentFragment();
    lines.append(line);
    sync();
    return lines;
  }
}
