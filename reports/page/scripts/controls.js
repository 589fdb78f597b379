// Links and inputs that show a part of the view, and change it.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Change } from "./view.js" */
import { html } from "./dom.js";
import { view } from "./view.js";

/** @type {WeakMap<Element, () => void>} */
const refreshers = new WeakMap();

/**
 * Has `refresh` bring `element` up to date, now and whenever the view changes.
 * @template {Element} E
 * @param {E} element
 * @param {() => void} refresh
 */
export function bound(element, refresh) {
  element.setAttribute("data-bound", "");
  refreshers.set(element, refresh);
  refresh();
  return element;
}

export function refreshControls() {
  for (const element of document.querySelectorAll("[data-bound]")) refreshers.get(element)?.();
}

/**
 * A real link, so that it can also be copied, or opened beside this page.
 * @param {Change} change
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function link(change, attributes, ...children) {
  const element = html("a", attributes, ...children);
  element.addEventListener("click", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    view.change(change, element.closest("nav") ? "adjusted" : "arrived");
  });
  return bound(element, () => element.setAttribute("href", view.address(change)));
}

/**
 * One of a few values of `key`, as radio buttons.
 * @template {string} Value
 * @param {string} name
 * @param {string} key
 * @param {[Value, string][]} options each with its label
 * @param {Value} otherwise the value while the view has none of them
 * @param {Change} also what else changes with it
 */
export function choice(name, key, options, otherwise = options[0][0], also = {}) {
  const value = () => view.oneOf(key, options.map(([option]) => option), otherwise);
  const labels = options.map(([option, label]) => {
    const input = html("input", { type: "radio", name, value: option, autocomplete: "off" });
    input.addEventListener("change", () => view.change({ ...also, [key]: option }));
    return html("label", {}, bound(input, () => (input.checked = value() === option)), label);
  });
  return { element: html("div", { class: "choice", role: "radiogroup", "aria-label": name }, ...labels), value };
}

/**
 * @param {string} label
 * @param {string} key
 * @param {Change} also what else changes with it
 */
export function searchBox(label, key, also = {}) {
  const input = html("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", autocomplete: "off" });
  input.addEventListener("input", () => view.adjust(key, { ...also, [key]: input.value || null }));
  return bound(input, () => {
    const text = view.get(key) ?? "";
    // Setting it needlessly would move the caret.
    if (input.value !== text) input.value = text;
  });
}
