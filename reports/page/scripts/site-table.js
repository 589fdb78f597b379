// The table of sites: one row for each source line, sortable, with error bars.

/** @import { Chosen } from "./chosen.js" */
/** @import { Amount, Metric, Report } from "./data.js" */
/** @import { Listed, Listing, Sort } from "./site-listing.js" */
import { chosenMetric, whenEmpty } from "./chosen.js";
import { searchBox } from "./controls.js";
import { placeOfRow } from "./data.js";
import { button, codeName, cssPercent, emptyNote, html, section, whereLine } from "./dom.js";
import { callOfRow, findingsOfRow } from "./findings.js";
import { COUNT, format, formatCount, formatCountError, formatError, formatEstimate, interval, isUnclear } from "./numbers.js";
import { findRow, keyOfRow, missingRow } from "./row-keys.js";
import { siteDetails } from "./site-details.js";
import { SORTS, blocksMetric, listRows } from "./site-listing.js";
import { countOf, grid, gridRow, paged } from "./table.js";
import { onChange, view } from "./view.js";

/** @typedef {{ sort: Sort, metric?: Metric, title: string }} Column */

const ROWS_AT_FIRST = 20;
/** An open row that is further down than this is shown at the top. */
const MAX_ROWS_AT_FIRST = 200;

/**
 * A figure over a bar, with its interval as whiskers.
 * @param {Amount} amount
 * @param {number} full the bytes of a bar that fills the cell
 */
function barCell(amount, full) {
  if (amount.bytes === 0 || isUnclear(amount)) return html("td", { class: "faint" }, formatEstimate(amount));
  const [low, high] = interval(amount);
  return html("td", {}, formatEstimate(amount), " ", html("small", {}, formatError(amount)),
    html("div", { class: "bar" },
      html("i", { style: `width:${cssPercent(amount.bytes / full)}` }),
      high > low && html("u", { style: `left:${cssPercent(low / full)};width:${cssPercent((high - low) / full)}` })));
}

/**
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Metric} metric
 * @returns {Column[]}
 */
function columnsOf({ timeline }, { metrics, scope }, metric) {
  const blocks = timeline.is_window
    ? { allocated: "Blocks", peak: "Blocks gained by the peak", live: "Blocks gained" }
    : { allocated: "Blocks", peak: "Blocks at the peak", live: "Live blocks" };
  /** @type {(Column | false)[]} */
  const columns = [
    { sort: "name", title: "Site" },
    ...metrics.map(([own, title]) => /** @type {Column} */ ({ sort: "bytes", metric: own, title })),
    !scope.stretch && { sort: "blocks", title: blocks[blocksMetric(metric)] },
    // Samples are counted as they are allocated.
    metrics.some(([own]) => own === "allocated") && { sort: "samples", title: "Samples" },
  ];
  return columns.filter((column) => column !== false);
}

/**
 * @param {Column} column
 * @param {Listing} listing
 */
function isSortedBy(column, { sort, metric }) {
  return column.sort === sort && (column.metric ?? metric) === metric;
}

export class SiteTable {
  #report;
  /** @type {{ listing: Listing, columns: Column[], rows: Listed[] } | undefined} */
  #shown;
  /** @type {{ index: number, toggle: HTMLElement, sync: () => void }[]} the rows that are drawn */
  #lines = [];
  /** @type {Map<number, string>} the open rows, each with its key in the address */
  #open = new Map();
  #body = html("tbody");
  #grid = grid([], this.#body);
  /** @type {Map<string, HTMLElement>} a heading stays while its column does, as it may have the focus */
  #headers = new Map();
  #below = html("div");
  #count = html("output", { class: "faint" });
  #relist = onChange(this.#list.bind(this));

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    this.element = section("sites", "Sites", [this.#count, searchBox("Filter by function, file, call or type", "filter")],
      this.#grid, this.#below,
      report.overview.max_interval > 1 && html("p", { class: "keys faint" }, "Whiskers and ± are 95% intervals."));
  }

  /**
   * @param {Chosen} chosen
   * @returns {string[]} what the view names, and the profile doesn't have
   */
  show(chosen) {
    const missing = view.all("open").map((key) => ({ key, notes: missingRow(this.#report, key) }));
    this.#open = new Map(missing.flatMap(({ key, notes }) => {
      const found = findRow(this.#report, chosen.rows, key);
      // A line that only the scope hides has not moved.
      return found && (!found.hasMoved || notes.length > 0) ? [[found.row, key]] : [];
    }));
    const metric = chosenMetric(this.#report, chosen);
    const sort = view.oneOf("sort", columnsOf(this.#report, chosen, metric).map((column) => column.sort), SORTS[0]);
    this.#relist(chosen, metric, sort, view.get("order") === "reversed", view.query("filter"));
    const undrawn = [...this.#open.keys()].filter((row) => !this.#lines.some(({ index }) => index === row));
    if (undrawn.length > 0 && this.#shown?.rows.some(({ index }) => undrawn.includes(index))) this.#draw();
    for (const { sync } of this.#lines) sync();
    return missing.flatMap(({ notes }) => notes);
  }

  /** The row that a link to this view points at. */
  target() {
    return this.#lines.find(({ index }) => index === [...this.#open.keys()].at(-1))?.toggle;
  }

  /** @param {Column} column */
  #sortBy(column) {
    if (!this.#shown) return;
    const reverses = isSortedBy(column, this.#shown.listing) && !this.#shown.listing.isReversed;
    view.change({
      metric: column.metric ?? view.get("metric"),
      sort: column.sort === SORTS[0] ? null : column.sort,
      order: reverses ? "reversed" : null,
    });
  }

  /**
   * @param {Chosen} chosen
   * @param {Metric} metric
   * @param {Sort} sort
   * @param {boolean} isReversed
   * @param {string} query
   */
  #list(chosen, metric, sort, isReversed, query) {
    const listing = { chosen, metric, sort, isReversed, query };
    const { columns, rows } = (this.#shown = { listing, columns: columnsOf(this.#report, chosen, metric), rows: listRows(this.#report, listing) });
    const order = (sort === "name") === isReversed ? "descending" : "ascending";
    const headers = columns.map((column) => {
      const key = column.metric ?? column.sort;
      const header = this.#headers.get(key) ?? html("th", { scope: "col" }, button({ class: "link" }, () => this.#sortBy(column)));
      this.#headers.set(key, header);
      header.children[0].textContent = column.title;
      header.setAttribute("aria-sort", isSortedBy(column, listing) ? order : "none");
      return header;
    });
    const head = /** @type {HTMLElement} */ (this.#grid.querySelector("thead tr"));
    if (head.children.length !== headers.length || headers.some((header, at) => head.children[at] !== header)) head.replaceChildren(...headers);
    this.#count.textContent = countOf(rows.length, chosen.rows.length, "line");
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { listing, columns, rows } = this.#shown;
    const { chosen, metric, query } = listing;
    const scaled = chosen.rises?.rows ?? chosen.rows;
    const full = columns.map((column) => scaled.reduce((most, row) => (column.metric ? Math.max(most, interval(row[column.metric])[1]) : 0), 0));
    const ranked = rows.map((row, rank) => ({ row, rank, isOpen: this.#open.has(row.index) }));
    /** @param {typeof ranked[number]} entry */
    const isLifted = ({ rank, isOpen }) => isOpen && rank >= MAX_ROWS_AT_FIRST;
    const entries = [...ranked.filter(isLifted), ...ranked.filter((entry) => !isLifted(entry))];
    this.#lines = [];
    const more = paged(this.#body, entries, Math.max(ROWS_AT_FIRST, entries.findLastIndex(({ isOpen }) => isOpen) + 1),
      (entry) => this.#line(entry.row, listing, columns, full, isLifted(entry) ? `Number ${(entry.rank + 1).toLocaleString("en")} in this order` : null));
    this.#below.replaceChildren(entries.length > 0 ? more : emptyNote(query ? "No site matches." : whenEmpty(chosen, metric === "growth" ? metric : "allocated")));
  }

  /**
   * @param {Listed} row
   * @param {Listing} listing
   * @param {Column[]} columns
   * @param {number[]} full by column, the bytes of a bar that fills its cell
   * @param {string | null} note
   */
  #line(row, { chosen, metric, query }, columns, full, note) {
    const { name, location } = placeOfRow(this.#report, row.index);
    /** @type {HTMLElement | undefined} */
    let details;
    const sync = () => {
      const isOpen = this.#open.has(row.index);
      toggle.setAttribute("aria-expanded", String(isOpen));
      if (!isOpen) return details?.remove();
      details ??= html("tr", { class: "opened" }, html("td", { colspan: columns.length }, siteDetails(this.#report, chosen, row, metric)));
      if (!details.parentNode) line.after(details);
    };
    const toggle = button({ class: "link toggle" }, () => {
      const [open, key] = [view.all("open"), this.#open.get(row.index)];
      view.change({ open: key === undefined ? [...open, keyOfRow(this.#report, row.index)] : open.filter((other) => other !== key) });
    }, codeName(name));
    const where = whereLine(location, callOfRow(this.#report, chosen, row, metric, query));
    if (row.isCut) where.append(" ", html("span", {}, "only the calls that match"));
    const growing = findingsOfRow(this.#report, row.index).find(({ topic }) => topic === "growing");
    const isWholeRow = !row.isCut && !chosen.scope.stretch && chosen.scope.phase === null && chosen.scope.label === null;
    if (growing && isWholeRow) where.append(" ", html("span", { class: "badge" }, `${growing.title}: +${growing.finding.bytes}`));
    const blocks = row[blocksMetric(metric)];
    const cells = columns.slice(1).map((column, at) => {
      // A line that was not found to grow may still have grown a little.
      if (column.metric === "growth" && row.growth.bytes === 0) return html("td");
      if (column.metric) return barCell(row[column.metric], full[at + 1]);
      if (column.sort === "blocks") return html("td", {}, formatCount(blocks), " ", html("small", {}, formatCountError(blocks)));
      return html("td", { class: "faint" }, format(COUNT, row.samples));
    });
    const line = gridRow(columns.map(({ title }) => title), [toggle, where, note && html("p", { class: "faint" }, note)], cells);
    this.#lines.push({ index: row.index, toggle, sync });
    const lines = document.createDocumentFragment();
    lines.append(line);
    sync();
    return lines;
  }
}
