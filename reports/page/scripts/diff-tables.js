// What changed, as tables: the sites, and the parts of RSS.

/** @import { Recorded } from "./data.js" */
/** @import { ChangedRow, Comparison, PackedDifference } from "./diff-data.js" */
/** @import { Panel } from "./shell.js" */
import { link, searchBox } from "./controls.js";
import { COMPARED, comparedMetric, isFunction, trendOf, unpacked } from "./diff-data.js";
import { button, codeName, emptyNote, html, section, whereLine } from "./dom.js";
import { countOf, grid, gridRow, paged } from "./table.js";
import { onChange, view } from "./view.js";

const CHANGES_AT_FIRST = 20;
const CHANGE_HEADINGS = ["Site", ...COMPARED.map(([, title]) => title)];

/** @param {PackedDifference} packed */
function changeCell(packed) {
  const change = unpacked(packed);
  return html("td", { class: `change ${trendOf(change)}` },
    change.old + change.new === 0 ? html("b", {}, "none") : html("div", {},
      html("b", {}, change.by), " ", html("small", {}, change.beside),
      change.doubt && html("p", { class: "faint" }, change.doubt),
      html("p", { class: "faint" }, change.span)));
}

/** @param {Comparison["resident"]} parts */
function residentChanges(parts) {
  const headings = ["Part", "Change"];
  const rows = parts.map(({ name, change }) => gridRow(headings, [name], [changeCell(change)]));
  return section("resident", "Resident memory", [], grid(headings, html("tbody", {}, ...rows)));
}

/**
 * @param {Comparison} comparison
 * @param {ChangedRow} row
 * @param {Recorded} wanted
 */
function changedLine({ nodes, rows }, { heap, name, location, call, callers, changes }, wanted) {
  const [metric = wanted] = [wanted, ...COMPARED.map(([other]) => other)].filter((it) => unpacked(changes[it]).is_significant);
  const isDrawn = heap === null && nodes.functions.some(([label]) => isFunction(label, name));
  const title = isDrawn ? link({ tab: "flame", metric, width: null, zoom: null, depth: null, search: null, lit: name }, {}, codeName(name)) : codeName(name);
  const hasHeaps = rows.some((row) => row.heap !== null);
  return gridRow(CHANGE_HEADINGS, [
    title,
    whereLine(location, call),
    hasHeaps && html("p", { class: "heap faint" }, heap === null ? "in the Rust heap" : `in the heap ${heap}`),
    callers && html("p", { class: "faint" }, "called by ", codeName(callers)),
  ], COMPARED.map(([own]) => changeCell(changes[own])));
}

/**
 * @param {Comparison} comparison
 * @returns {Panel}
 */
export function changesPanel(comparison) {
  const { rows, resident, are_sites_matched } = comparison;
  const ofRss = resident.length > 0 && residentChanges(resident);
  if (rows.length === 0) {
    const reason = are_sites_matched ? "No site changed by more than its sampling error." : "The sites could not be compared.";
    return { parts: [section("changes", "Changes", [], emptyNote(reason)), ofRss] };
  }
  const [body, below, count] = [html("tbody"), html("div"), html("output", { class: "faint" })];
  const headers = COMPARED.map(([metric, title]) => html("th", { scope: "col" }, button({ class: "link" }, () => view.change({ metric }), title)));
  const draw = onChange((/** @type {Recorded} */ metric, /** @type {string} */ query) => {
    /** @param {ChangedRow} row */
    const weight = (row) => {
      const change = unpacked(row.changes[metric]);
      return change.is_significant ? Math.abs(change.new - change.old) : 0;
    };
    const found = rows.filter(({ name, location, call }) => `${name} ${location} ${call}`.toLowerCase().includes(query));
    found.sort((a, b) => weight(b) - weight(a));
    const more = paged(body, found, CHANGES_AT_FIRST, (row) => changedLine(comparison, row, metric));
    below.replaceChildren(found.length > 0 ? more : emptyNote("No site matches."));
    count.textContent = countOf(found.length, rows.length, "site");
    headers.forEach((header, index) => header.setAttribute("aria-sort", COMPARED[index][0] === metric ? "descending" : "none"));
  });
  const controls = [count, searchBox("Filter by function, file or call", "filter")];
  return {
    parts: [section("changes", "Changes", controls, grid([CHANGE_HEADINGS[0], ...headers], body), below), ofRss],
    show: () => draw(comparedMetric(comparison), view.query("filter")),
  };
}
