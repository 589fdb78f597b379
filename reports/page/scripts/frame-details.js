// What the flame graph says of the frame that it is zoomed to: its lines, and the rows of its bytes.

/** @import { Box, CallTree } from "./call-tree.js" */
/** @import { Child } from "./dom.js" */
/** @import { Columns, Metric, Report } from "./data.js" */
import { link } from "./controls.js";
import { breakDown, placeOfRow } from "./data.js";
import { codeName, html } from "./dom.js";
import { formatWithError } from "./numbers.js";
import { toRow } from "./routes.js";
import { paged } from "./table.js";

const FRAME_LINES_AT_FIRST = 3;

/**
 * @param {Report} report
 * @param {CallTree} tree
 * @param {Box} box
 * @param {number[]} chosen the sites of the whole graph
 * @param {Columns} amounts
 * @param {Metric} metric
 */
export function frameDetails(report, tree, box, chosen, amounts, metric) {
  const { sites, locations } = tree.passing(box, chosen.filter((site) => amounts.bytes[site] !== 0));
  /** @type {(title: string, column: number[], describe: (key: number) => Child[]) => HTMLElement} */
  const ranking = (title, column, describe) => {
    const list = html("ol");
    const parts = breakDown(amounts, sites, column).filter(({ amount }) => amount.bytes > 0);
    const more = paged(list, parts, FRAME_LINES_AT_FIRST, ({ key, amount }) =>
      html("li", {}, html("span", { class: "amount" }, formatWithError(amount)), " ", html("span", {}, ...describe(key))));
    return html("div", {}, html("h3", {}, title), list, more);
  };
  return [
    ranking(tree.place[box.node] ? "Its lines" : "Called at", locations, (location) => [report.strings[location] || "no line is known"]),
    ranking("Its rows under Sites", report.sites.row, (row) => {
      const { name, location } = placeOfRow(report, row);
      return [link(toRow(report, row, metric), {}, codeName(name)), " ", html("span", { class: "faint" }, location)];
    }),
  ];
}
