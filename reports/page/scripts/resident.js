// Where RSS goes.

import { cssPercent, grid, html, section } from "./dom.js";

/**
 * @typedef {object} Resident
 * @property {string} title
 * @property {string} total
 * @property {{ what: string, bytes: string, share: number, percent: string, change: string, remarks: string[] }[]} parts
 * @property {string | null} unknown
 */

/** @param {Resident} resident */
export function residentSection({ title, total, parts, unknown }) {
  const hasChanges = parts.some((part) => part.change);
  const rows = parts.map(({ what, bytes, share, percent, change, remarks }) => html("tr", {},
    html("th", { scope: "row" }, what, ...remarks.map((remark) => html("p", { class: "advice" }, remark))),
    html("td", {}, bytes, html("div", { class: "bar" }, html("i", { style: `width:${cssPercent(share)}` }))),
    html("td", { class: "faint" }, percent),
    hasChanges && html("td", {}, change)));
  const headings = ["Part", "Resident", "Of RSS", ...(hasChanges ? ["Change"] : [])];
  return section("resident", title, [html("span", { class: "faint" }, total)],
    grid(headings, html("tbody", {}, ...rows)),
    unknown && html("p", { class: "keys faint" }, unknown));
}
