// What every page has: its heading, totals and tabs.

/** @import { Child } from "./dom.js" */
import { link, refreshControls } from "./controls.js";
import { html, section } from "./dom.js";
import { themeButton } from "./theme.js";
import { hideTooltip } from "./tooltip.js";
import { view } from "./view.js";

/** @typedef {{ label: string, value: string, note: string | null, trend?: string }} Total */

/**
 * @typedef {object} Panel
 * @property {Child[]} parts
 * @property {() => string[] | void} [show] brings it up to date with the view, and says what that names in vain
 * @property {() => HTMLElement | null | undefined} [target] what a link to this view points at
 */

/** @typedef {{ key: string, title: string, make: () => Panel }} Tab its panel is made when first shown */

/** @returns {unknown} */
export function embeddedData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}

/**
 * Takes over the text report, which is all that a viewer without scripts shows.
 * @returns {Tab}
 */
function textTab() {
  const text = document.getElementById("as-text");
  text?.remove();
  return { key: "text", title: "Text", make: () => ({ parts: [section("text", "This report as text", [], text)] }) };
}

/** @param {Tab[]} tabs the first is the default */
function tabbed(tabs) {
  const links = tabs.map(({ key, title }) => link({ tab: key }, {}, title));
  const nav = html("nav", { "aria-label": "Views" }, ...links);
  const holder = html("div", { id: "panel" });
  const missing = html("p", { id: "missing", class: "caveat", role: "status" });
  /** @type {Panel[]} */
  const panels = [];
  let current = -1;
  const start = () => view.watch((way) => {
    const focused = document.activeElement;
    const index = Math.max(0, tabs.findIndex(({ key }) => key === view.get("tab")));
    const panel = (panels[index] ??= tabs[index].make());
    if (index !== current) {
      hideTooltip();
      holder.replaceChildren(html("div", {}, ...panel.parts));
      links[current]?.removeAttribute("aria-current");
      links[index].setAttribute("aria-current", "page");
      current = index;
    }
    const tab = view.get("tab") ?? tabs[0].key;
    missing.textContent = [...(tab === tabs[index].key ? [] : [`This page has no tab ${tab}.`]), ...(panel.show?.() ?? [])].join(" ");
    missing.hidden = !missing.textContent;
    refreshControls();

    const target = way === "arrived" ? panel.target?.() : null;
    if (way === "arrived" && nav.getBoundingClientRect().top < 0) nav.scrollIntoView();
    if (target) {
      target.focus({ preventScroll: true });
      const { top } = target.getBoundingClientRect();
      if (missing.hidden && (top < 0 || top > innerHeight / 2)) target.scrollIntoView({ block: "center" });
    } else if (focused && !focused.isConnected && document.activeElement === document.body) {
      links[index].focus({ preventScroll: true });
    }
  });
  return { nav, missing, holder, start };
}

/** @param {KeyboardEvent} event */
function searchOnSlash(event) {
  const box = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target === box || !(box instanceof HTMLElement)) return;
  event.preventDefault();
  box.focus();
}

/**
 * @param {object} page
 * @param {string} page.title
 * @param {Total[]} page.totals
 * @param {string[]} page.caveats
 * @param {(Tab | false)[]} page.tabs
 * @param {string[]} page.footnotes
 * @param {Child} [page.subtitle]
 */
export function showPage({ title, subtitle, totals, caveats, tabs, footnotes }) {
  const figures = totals.map(({ label, value, note, trend }) =>
    html("div", {}, html("dt", {}, label), html("dd", { class: trend ?? "" }, html("b", {}, value), " ", html("span", {}, note))));
  const { nav, missing, holder, start } = tabbed([...tabs.filter((tab) => tab !== false), textTab()]);
  document.body.prepend(html("main", {},
    html("header", { class: "masthead" }, html("h1", {}, html("b", {}, "heapsift"), " ", title), themeButton()),
    subtitle,
    html("dl", { class: "totals" }, ...figures),
    ...caveats.map((caveat) => html("p", { class: "caveat", role: "note" }, caveat)),
    nav,
    missing,
    holder,
    html("footer", { class: "faint" }, ...footnotes.map((note) => html("p", {}, note)))));
  document.addEventListener("keydown", searchOnSlash);
  start();
}
