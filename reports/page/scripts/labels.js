// Whose memory it is: the labels, by rank.

/** @import { Panel } from "./shell.js" */
import { searchBox } from "./controls.js";
import { emptyNote, html, section } from "./dom.js";
import { countOf, grid, gridRow, paged } from "./table.js";
import { onChange, view } from "./view.js";

const LABELS_AT_FIRST = 20;

/**
 * @typedef {object} Labels
 * @property {string} title
 * @property {string[]} headings
 * @property {{ name: string, cells: string[] }[]} rows
 * @property {number} left_out
 */

/**
 * @param {Labels} labels
 * @returns {Panel}
 */
export function labelsPanel({ title, headings, rows, left_out }) {
  const columns = ["Label", ...headings];
  const [body, below, count] = [html("tbody"), html("div"), html("output", { class: "faint" })];
  const draw = onChange((/** @type {string} */ query) => {
    const found = rows.filter(({ name }) => name.toLowerCase().includes(query));
    const more = paged(body, found, LABELS_AT_FIRST, ({ name, cells }) => gridRow(columns, [name], cells));
    below.replaceChildren(found.length > 0 ? more : emptyNote("No label matches."));
    count.textContent = countOf(found.length, rows.length, "label");
  });
  const note = left_out > 0 && html("p", { class: "keys faint" }, `${left_out.toLocaleString("en")} smaller ones are left out.`);
  return {
    parts: [section("labels", title, [count, searchBox("Filter labels", "label")], grid(columns, body), below, note)],
    show: () => draw(view.query("label")),
  };
}
