// Whose memory it is: the labels, by rank.

import { grid, html, paged, section } from "./dom.js";

const LABELS_AT_FIRST = 10;

/**
 * @typedef {object} Labels
 * @property {string} title
 * @property {string[]} headings
 * @property {{ name: string, cells: string[] }[]} rows
 * @property {number} left_out
 */

/** @param {Labels} labels */
export function labelsSection({ title, headings, rows, left_out }) {
  const body = html("tbody", { class: "scopes" });
  const more = paged(body, rows, LABELS_AT_FIRST, ({ name, cells }) =>
    html("tr", {}, html("th", { scope: "row", style: "--depth:0" }, name), ...cells.map((cell) => html("td", {}, cell))));
  const note = left_out > 0 && html("span", { class: "faint" }, `${left_out.toLocaleString("en")} smaller ones are left out`);
  return section("labels", title, [note], grid(["Label", ...headings], body), more);
}
