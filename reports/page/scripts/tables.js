// A section that is only a table, such as the labels.

/** @import { Panel } from "./shell.js" */
/** @import { Change } from "./view.js" */
import { link, searchBox } from "./controls.js";
import { emptyNote, html, section } from "./dom.js";
import { countOf, grid, gridRow, paged } from "./table.js";
import { onChange, view } from "./view.js";

const TABLE_ROWS_AT_FIRST = 20;

/**
 * @typedef {object} Table
 * @property {string} title
 * @property {string} noun what one row is
 * @property {string[]} headings
 * @property {{ name: string, cells: string[] }[]} rows
 */

/**
 * @param {Table} table
 * @param {(name: string) => Change} [routeOf] where a row leads
 * @returns {Panel}
 */
export function tablePanel({ title, noun, headings, rows }, routeOf) {
  const columns = [noun[0].toUpperCase() + noun.slice(1), ...headings];
  const [body, below, count] = [html("tbody"), html("div"), html("output", { class: "faint" })];
  const draw = onChange((/** @type {string} */ query) => {
    const found = rows.filter(({ name }) => name.toLowerCase().includes(query));
    const more = paged(body, found, TABLE_ROWS_AT_FIRST, ({ name, cells }) => gridRow(columns, [routeOf ? link(routeOf(name), {}, name) : name], cells));
    below.replaceChildren(found.length > 0 ? more : emptyNote(`No ${noun} matches.`));
    count.textContent = countOf(found.length, rows.length, noun);
  });
  return {
    parts: [section(`${noun}s`, title, [count, searchBox(`Filter ${noun}s`, noun)], grid(columns, body), below)],
    show: () => draw(view.query(noun)),
  };
}
