// Where RSS goes.

/** @import { Report } from "./data.js" */
/** @import { Phrase } from "./phrases.js" */
import { cssPercent, html, section } from "./dom.js";
import { remarkLine } from "./phrases.js";
import { grid, gridRow } from "./table.js";

/**
 * @typedef {object} Resident
 * @property {string} title
 * @property {string} total
 * @property {{ what: string, bytes: string, share: number, percent: string, change: string, remarks: Phrase[][] }[]} parts
 * @property {string[]} notes
 */

/**
 * @param {Report} report
 * @param {Resident} resident
 */
export function residentSection(report, { title, total, parts, notes }) {
  const hasChanges = parts.some((part) => part.change);
  const headings = ["Part", "Resident", "Of RSS", ...(hasChanges ? ["Change"] : [])];
  const rows = parts.map(({ what, bytes, share, percent, change, remarks }) =>
    gridRow(headings, [what, ...remarks.map((remark) => remarkLine(report, remark))], [
      bytes,
      html("td", { class: "share" }, percent, html("div", { class: "bar" }, html("i", { style: `width:${cssPercent(share)}` }))),
      ...(hasChanges ? [change] : []),
    ]));
  return section("resident", title, [html("span", { class: "faint" }, total)],
    grid(headings, html("tbody", {}, ...rows)),
    ...notes.map((note) => html("p", { class: "keys faint" }, note)));
}
