// What every page has around its sections.

import { button, html } from "./dom.js";

/** @typedef {{ label: string, value: string, note: string | null, trend?: string }} Total */

/** @returns {unknown} */
export function embeddedData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}

function themeButton() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  return button({ id: "theme" }, () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : systemIsDark.matches;
    dataset.theme = isDark ? "light" : "dark";
  }, "Light / dark");
}

/**
 * @param {string} title
 * @param {Total[]} totals
 * @param {string[]} caveats
 * @param {(HTMLElement | false)[]} parts
 */
export function showPage(title, totals, caveats, parts) {
  const figures = totals.map(({ label, value, note, trend }) =>
    html("div", {}, html("dt", {}, label), html("dd", { class: trend ?? "" }, html("b", {}, value), " ", html("span", {}, note))));
  document.querySelector("main")?.append(
    html("header", { class: "masthead" }, html("h1", {}, html("b", {}, "heapsift"), " ", title), themeButton()),
    html("dl", { class: "totals" }, ...figures),
    ...caveats.map((caveat) => html("p", { class: "caveat", role: "note" }, caveat)),
    ...parts.filter((part) => part !== false),
  );
  document.getElementById("as-text")?.removeAttribute("open");
}
