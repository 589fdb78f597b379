// Where RSS goes.

import { cssPercent, html, section } from "./dom.js";
import { grid, gridRow } from "./table.js";

/**
 * @typedef {object} Resident
 * @property {string} title
 * @property {string} total
 * @property {{ what: string, bytes: string, share: number, percent: string, change: string, remarks: string[] }[]} parts
 * @property {string[]} notes
 */

/** @param {Resident} resident */
export function residentSection({ title, total, parts, notes }) {
  const hasChanges = parts.some((part) => part.change);
  const headings = ["Part", "Resident", "Of RSS", ...(hasChanges ? ["Change"] : [])];
  const rows = parts.map(({ what, bytes, share, percent, change, remarks }) =>
    gridRow(headings, [what, ...remarks.map((remark) => html("p", { class: "advice" }, remark))], [
      bytes,
      html("td", { class: "share" }, percent, html("div", { class: "bar" }, html("i", { style: `width:${cssPercent(share)}` }))),
      ...(hasChanges ? [change] : []),
    ]));
  return section("resident", title, [html("span", { class: "faint" }, total)],
    grid(headings, html("tbody", {}, ...rows)),
    ...notes.map((note) => html("p", { class: "keys faint" }, note)));
}
