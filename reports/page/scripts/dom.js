// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Attributes} attributes
 * @param {() => void} act
 * @param {...Child} children
 */
export function button(attributes, act, ...children) {
  const element = html("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", act);
  return element;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} controls
 * @param {...Child} body
 */
export function section(id, title, controls, ...body) {
  const heading = html("h2", { id: `${id}-title` }, title);
  return html("section", { id, "aria-labelledby": heading.id }, html("header", {}, heading, ...controls), ...body);
}

/** @param {string} text */
export function emptyNote(text) {
  return html("p", { class: "empty" }, text);
}

/**
 * A Rust path that may wrap after each `::`.
 * @param {string} name
 */
export function codeName(name) {
  const code = html("code");
  for (const part of name.split(/(?<=::)/)) code.append(part, html("wbr"));
  return code;
}

/**
 * @param {string} location
 * @param {string | null} call that the line made
 */
export function whereLine(location, call) {
  return html("p", { class: "where" }, html("span", {}, location), " ", call && html("code", { class: "call" }, call));
}

/**
 * Calls `redraw` whenever the width of `element` has changed.
 * @param {HTMLElement} element
 * @param {() => void} redraw
 */
export function onResize(element, redraw) {
  let width = -1;
  new ResizeObserver(() => {
    if (!element.isConnected) return;
    const changed = width >= 0 && width !== element.clientWidth;
    width = element.clientWidth;
    if (changed) requestAnimationFrame(redraw);
  }).observe(element);
}

/** @param {number} share */
export function cssPercent(share) {
  return `${(100 * Math.max(0, Math.min(1, share || 0))).toFixed(3)}%`;
}
