// Tables and long lists.

/** @import { Child } from "./dom.js" */
import { button, html } from "./dom.js";

export const MAX_INDENT = 16;

/**
 * @param {(string | HTMLElement)[]} headings
 * @param {HTMLElement} body
 */
export function grid(headings, body) {
  const cells = headings.map((heading) => (typeof heading === "string" ? html("th", { scope: "col" }, heading) : heading));
  return html("div", { class: "fits" }, html("table", { class: "grid" }, html("thead", {}, html("tr", {}, ...cells)), body));
}

/**
 * A row of a grid. Each cell carries its heading, which it shows where there is no room for columns.
 * @param {string[]} headings of all the columns
 * @param {Child[]} name
 * @param {(string | HTMLElement)[]} cells
 * @param {number} depth in an outline
 */
export function gridRow(headings, name, cells, depth = 0) {
  const labelled = cells.map((content, index) => {
    const cell = typeof content === "string" ? html("td", {}, content) : content;
    cell.dataset.heading = headings[index + 1];
    return cell;
  });
  return html("tr", { style: `--depth:${Math.min(depth, MAX_INDENT)}` }, html("th", { scope: "row" }, ...name), ...labelled);
}

/**
 * Puts the first `count` items in `list`. The button that it returns adds as many again.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {number} count
 * @param {(item: Item) => HTMLElement | DocumentFragment} render
 */
export function paged(list, items, count, render) {
  let shown = 0;
  const extend = () => {
    const added = items.slice(shown, shown + Math.max(count, Math.min(shown, 1000))).map(render);
    list.append(...added);
    shown += added.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    more.hidden = shown === items.length;
  };
  const more = button({ class: "more" }, () => {
    const before = list.children.length;
    extend();
    const first = list.children[before];
    // The button may be gone now, so the focus goes to where the reading goes on.
    const control = first.querySelector("a, button");
    if (!control) first.setAttribute("tabindex", "-1");
    /** @type {HTMLElement} */ (control ?? first).focus();
  });
  list.replaceChildren();
  extend();
  return more;
}

/**
 * Such as `3 of 20 lines`.
 * @param {number} shown
 * @param {number} total
 * @param {string} noun
 */
export function countOf(shown, total, noun) {
  const part = shown < total ? `${shown.toLocaleString("en")} of ` : "";
  return `${part}${total.toLocaleString("en")} ${noun}${total === 1 ? "" : "s"}`;
}
