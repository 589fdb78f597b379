// The table of sites: one row for each source line, sortable, with error bars.

/** @import { Amount, Chosen, Metric, Report, Row } from "./data.js" */
import { searchBox } from "./controls.js";
import { breakDown, keyOfRow, placeOfRow } from "./data.js";
import { button, codeName, cssPercent, emptyNote, html, section, whereLine } from "./dom.js";
import { findingsOfRow } from "./findings.js";
import { COUNT, format, formatCount, formatCountError, formatError, formatEstimate, interval } from "./numbers.js";
import { siteDetails } from "./site-details.js";
import { countOf, grid, gridRow, paged } from "./table.js";
import { onChange, view } from "./view.js";

/** @typedef {typeof SORTS[number]} Sort */
/** @typedef {{ sort: Sort, metric?: Metric }} Column */
/** @typedef {{ chosen: Chosen, metric: Metric, sort: Sort, isReversed: boolean, query: string }} Listing */

const SORTS = /** @type {const} */ (["bytes", "name", "blocks", "samples"]);
const ROWS_AT_FIRST = 20;
/** An open row that is further down than this is shown at the top. */
const MAX_ROWS_AT_FIRST = 200;

/** @type {Column[]} */
const COLUMNS = [
  { sort: "name" },
  { sort: "bytes", metric: "allocated" },
  { sort: "bytes", metric: "peak" },
  { sort: "bytes", metric: "live" },
  { sort: "blocks" },
  { sort: "samples" },
];

/** @type {Record<Metric, string>} */
const BLOCKS_TITLES = { allocated: "Blocks", peak: "Blocks at the peak", live: "Live blocks" };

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

/**
 * @param {Column} column
 * @param {Listing} listing
 */
function isSortedBy(column, { sort, metric }) {
  return column.sort === sort && (column.metric ?? metric) === metric;
}

export class SiteTable {
  #report;
  /** @type {Listing | undefined} */
  #listing;
  /** @type {{ key: string, toggle: HTMLElement, sync: () => void }[]} the rows that are drawn */
  #lines = [];
  /** @type {Row[]} all that pass the filter, in order */
  #listed = [];
  #body = html("tbody");
  #below = html("div");
  #count = html("output", { class: "faint" });
  #sorters = COLUMNS.map((column) => button({ class: "link" }, () => this.#sortBy(column)));
  #headers = this.#sorters.map((sorter) => html("th", { scope: "col" }, sorter));
  #relist = onChange(this.#list.bind(this));
  /** By row: its calls with the types of their blocks, which only findings have. */
  #typedCalls;

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    this.#typedCalls = /** @type {Map<number | null, string[]>} */ (new Map());
    for (const { row, call } of report.overview.all_findings.flatMap(({ items }) => items)) {
      if (call !== null) this.#typedCalls.set(row, [...(this.#typedCalls.get(row) ?? []), call]);
    }
    this.element = section("sites", "Sites", [this.#count, searchBox("Filter by function, file, call or type", "filter")],
      grid(this.#headers, this.#body), this.#below,
      report.overview.max_interval > 1 && html("p", { class: "keys faint" }, "Whiskers and ± are 95% intervals."));
  }

  /** @param {Chosen} chosen */
  show(chosen) {
    const { metrics, leading } = this.#report.overview;
    const metric = view.oneOf("metric", metrics.map(([key]) => key), leading);
    this.#relist(chosen, metric, view.oneOf("sort", SORTS), view.get("order") === "reversed", view.query("filter"));
    const undrawn = view.all("open").filter((key) => !this.#lines.some((line) => line.key === key));
    if (undrawn.length > 0 && this.#listed.some(({ index }) => undrawn.includes(keyOfRow(this.#report, index)))) this.#draw();
    for (const { sync } of this.#lines) sync();
  }

  /** The row that a link to this view points at. */
  target() {
    return this.#lines.find(({ key }) => key === view.all("open").at(-1))?.toggle;
  }

  /** @param {Column} column */
  #sortBy(column) {
    if (!this.#listing) return;
    const reverses = isSortedBy(column, this.#listing) && !this.#listing.isReversed;
    view.change({
      metric: column.metric ?? view.get("metric"),
      sort: column.sort === SORTS[0] ? null : column.sort,
      order: reverses ? "reversed" : null,
    });
  }

  /** @param {Metric} metric */
  #titles(metric) {
    return ["Site", ...this.#report.overview.metrics.map(([, label]) => label), BLOCKS_TITLES[metric], "Samples"];
  }

  /**
   * @param {Chosen} chosen
   * @param {Metric} metric
   * @param {Sort} sort
   * @param {boolean} isReversed
   * @param {string} query
   */
  #list(chosen, metric, sort, isReversed, query) {
    const listing = (this.#listing = { chosen, metric, sort, isReversed, query });
    const { sites, strings } = this.#report;
    /** @param {Row} row */
    const textOf = (row) => keyOfRow(this.#report, row.index).toLowerCase();
    const named = query ? strings.map((string) => string.toLowerCase().includes(query)) : [];
    /** @param {Row} row */
    const matches = (row) => textOf(row).includes(query)
      || row.sites.some((site) => named[sites.call[site] ?? -1])
      || this.#typedCalls.get(row.index)?.some((call) => call.toLowerCase().includes(query));
    /** @type {Record<Sort, (row: Row) => number | string>} */
    const keys = { name: textOf, bytes: (row) => -row[metric].bytes, blocks: (row) => -row[metric].blocks, samples: (row) => -row.samples };
    const keyed = chosen.rows.filter((row) => !query || matches(row)).map((row) => ({ row, key: keys[sort](row) }));
    keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
    if (isReversed) keyed.reverse();
    this.#listed = keyed.map(({ row }) => row);

    const order = (sort === "name") === isReversed ? "descending" : "ascending";
    this.#titles(metric).forEach((title, index) => {
      this.#sorters[index].textContent = title;
      this.#headers[index].setAttribute("aria-sort", isSortedBy(COLUMNS[index], listing) ? order : "none");
    });
    this.#count.textContent = countOf(keyed.length, chosen.rows.length, "line");
    this.#draw();
  }

  #draw() {
    const listing = this.#listing;
    if (!listing) return;
    /** @param {Metric} metric */
    const most = (metric) => listing.chosen.rows.reduce((bytes, row) => Math.max(bytes, interval(row[metric])[1]), 0);
    const full = { allocated: most("allocated"), peak: most("peak"), live: most("live") };
    const open = new Set(view.all("open"));
    const ranked = this.#listed.map((row, rank) => ({ row, rank, isOpen: open.size > 0 && open.has(keyOfRow(this.#report, row.index)) }));
    /** @param {typeof ranked[number]} entry */
    const isLifted = ({ rank, isOpen }) => isOpen && rank >= MAX_ROWS_AT_FIRST;
    const entries = [...ranked.filter(isLifted), ...ranked.filter((entry) => !isLifted(entry))];
    this.#lines = [];
    const more = paged(this.#body, entries, Math.max(ROWS_AT_FIRST, entries.findLastIndex(({ isOpen }) => isOpen) + 1),
      (entry) => this.#line(entry.row, listing, full, isLifted(entry) ? `Number ${(entry.rank + 1).toLocaleString("en")} in this order` : null));
    this.#below.replaceChildren(entries.length > 0 ? more : emptyNote(listing.query ? "No site matches." : "No allocation was sampled here."));
  }

  /**
   * The call to show: one that the filter asks for, or else the one with the most bytes.
   * @param {Row} row
   * @param {Listing} listing
   */
  #callOf(row, { chosen, metric, query }) {
    const { sites, strings } = this.#report;
    const weighed = row[metric].bytes > 0 ? metric : "allocated";
    const plain = breakDown(this.#report, weighed, row.sites, sites.call).map(({ key }) => (key === null ? null : strings[key]));
    // Findings know the type, but not the phase. A growing one speaks only of the part that grew.
    const typed = findingsOfRow(this.#report, row.index)
      .filter(({ topic, finding }) => chosen.scope.phase === null && !["growing", "stopped"].includes(topic) && finding.metric === weighed);
    const calls = [...typed.map(({ finding }) => finding.call), ...plain, ...(this.#typedCalls.get(row.index) ?? [])];
    return (query && calls.find((call) => call?.toLowerCase().includes(query))) || calls[0];
  }

  /**
   * @param {Row} row
   * @param {Listing} listing
   * @param {Record<Metric, number>} full the bytes of a bar that fills its cell
   * @param {string | null} note
   */
  #line(row, listing, full, note) {
    const { metric, chosen } = listing;
    const { name, location } = placeOfRow(this.#report, row.index);
    const key = keyOfRow(this.#report, row.index);
    /** @type {HTMLElement | undefined} */
    let details;
    const sync = () => {
      const isOpen = view.all("open").includes(key);
      toggle.setAttribute("aria-expanded", String(isOpen));
      if (!isOpen) return details?.remove();
      details ??= html("tr", { class: "opened" },
        html("td", { colspan: COLUMNS.length }, siteDetails(this.#report, row, metric, chosen.scope.phase !== null)));
      if (!details.parentNode) line.after(details);
    };
    const toggle = button({ class: "link toggle" }, () => {
      const open = view.all("open");
      view.change({ open: open.includes(key) ? open.filter((other) => other !== key) : [...open, key] });
    }, codeName(name));
    const where = whereLine(location, this.#callOf(row, listing));
    const growing = findingsOfRow(this.#report, row.index).find(({ topic }) => topic === "growing");
    if (growing) where.append(" ", html("span", { class: "badge" }, `${growing.title}: +${growing.finding.bytes}`));
    const line = gridRow(this.#titles(metric), [toggle, where, note && html("p", { class: "faint" }, note)], [
      barCell(row.allocated, full.allocated),
      barCell(row.peak, full.peak),
      barCell(row.live, full.live),
      html("td", {}, formatCount(row[metric]), " ", html("small", {}, formatCountError(row[metric]))),
      html("td", { class: "faint" }, format(COUNT, row.samples)),
    ]);
    this.#lines.push({ key, toggle, sync });
    const lines = document.createDocumentFragment();
    lines.append(line);
    sync();
    return lines;
  }
}
