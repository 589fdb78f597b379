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
 * One of a few values, as radio buttons.
 * @template {string} Value
 * @param {string} name
 * @param {[Value, string][]} options each with its label
 * @param {(value: Value) => void} choose
 * @param {Value} first the one that is chosen at the start
 */
export function choice(name, options, choose, first = options[0][0]) {
  const labels = options.map(([value, label]) => {
    const input = html("input", { type: "radio", name, value, autocomplete: "off" });
    input.checked = value === first;
    input.addEventListener("change", () => choose(value));
    return html("label", {}, input, label);
  });
  return html("div", { class: "choice", role: "radiogroup", "aria-label": name }, ...labels);
}

/**
 * @param {string} label
 * @param {(text: string) => void} search gets the text trimmed and in lower case
 */
export function searchBox(label, search) {
  const input = html("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" });
  input.addEventListener("input", () => search(input.value.trim().toLowerCase()));
  return input;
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
 * A table that scrolls sideways where the window is narrow.
 * @param {(string | HTMLElement)[]} headings
 * @param {HTMLElement} body
 */
export function grid(headings, body) {
  const cells = headings.map((heading) => (typeof heading === "string" ? html("th", { scope: "col" }, heading) : heading));
  return html("div", { class: "scrolls" }, html("table", { class: "grid" }, html("thead", {}, html("tr", {}, ...cells)), body));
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
    const firstControl = added[0]?.querySelector("button");
    list.append(...added);
    shown += added.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    more.hidden = shown === items.length;
    return firstControl;
  };
  const more = button({ class: "more" }, () => extend()?.focus());
  list.replaceChildren();
  extend();
  return more;
}

/**
 * Calls `redraw` whenever the width of `element` has changed.
 * @param {HTMLElement} element
 * @param {() => void} redraw
 */
export function onResize(element, redraw) {
  let width = -1;
  new ResizeObserver(() => {
    const changed = width >= 0 && width !== element.clientWidth;
    width = element.clientWidth;
    if (changed) requestAnimationFrame(redraw);
  }).observe(element);
}

/** @param {number} share */
export function cssPercent(share) {
  return `${(100 * Math.max(0, Math.min(1, share || 0))).toFixed(3)}%`;
}
