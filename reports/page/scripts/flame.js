// Draws a call tree as a flame graph, with zoom, search, inversion and keys.

/** @import { Box, Boxes, CallTree, Channels } from "./call-tree.js" */
import { button, choice, codeName, cssPercent, emptyNote, html, onResize, searchBox } from "./dom.js";
import { formatPercent } from "./numbers.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * What a graph shows.
 * @typedef {object} Subject
 * @property {number[]} sites
 * @property {Channels} channels
 * @property {(box: Box) => string} figure its size in a word
 * @property {(sums: number[]) => string} [total] the same for what a search finds
 * @property {(box: Box, root: Box) => string[]} details the lines of its tooltip
 * @property {(box: Box) => string} colour its class
 * @property {string} whenEmpty
 */

const LEVEL_PIXELS = 22;
const MIN_BOX_PIXELS = 3;
const MIN_LABEL_PIXELS = 28;
const MIN_FIGURE_PIXELS = 180;
/** So many levels are drawn at first, and as many more on each request. */
const LEVELS = 24;
/** Below so many, the first drawing ends where no box has room for its name. */
const MIN_LEVELS = 8;
/** Of the callers of the box that is zoomed to, so many are drawn. */
const CALLERS = 4;

export class Flame {
  /** @type {Map<EventTarget | null, Box>} */
  #boxes = new Map();
  /** @type {Map<Box, HTMLElement>} */
  #elements = new Map();
  /** @type {Box[][]} what is drawn, top to bottom and left to right */
  #levels = [];
  /** How many levels the reader has asked for, or 0. */
  #asked = 0;
  #isInverted = false;
  #query = "";
  /** @type {{ subject: Subject, boxes: Boxes, zoom: Box } | undefined} */
  #view;
  #tree;
  #graph = html("div", { class: "flame", role: "tree", "aria-label": "Flame graph" });
  #found = html("output", { class: "faint" });
  #reset = button({}, () => this.#zoomTo(this.#view?.boxes.root), "Reset zoom");
  #deeper = button({ class: "more" }, () => this.#deepen(), "Show deeper frames");
  #search;

  /**
   * @param {CallTree} tree
   * @param {[string, string][]} legend each class of box, with its meaning
   * @param {string} searchLabel
   */
  constructor(tree, legend, searchLabel = "Search functions") {
    this.#tree = tree;
    this.#search = searchBox(searchLabel, (text) => {
      this.#query = text;
      this.#highlight();
    });
    this.direction = choice("Direction", [["down", "Top-down"], ["up", "Inverted"]], (value) => {
      this.#isInverted = value === "up";
      if (this.#view) this.show(this.#view.subject, []);
    });
    const keys = legend.map(([colour, meaning]) => html("span", {}, html("i", { class: `swatch ${colour}` }), meaning));
    this.element = html("div", {},
      html("div", { class: "toolbar" }, this.#search, this.#found, this.#reset),
      this.#graph,
      this.#deeper,
      html("p", { class: "keys faint" }, ...keys, html("span", {}, "Click or Enter zooms · arrows move · Esc resets · / searches")));
    this.#listen();
  }

  /**
   * @param {Subject} subject
   * @param {string[]} zoomPath the zoom is kept as far as this path still exists
   */
  show(subject, zoomPath = this.#zoomPath()) {
    const { sites, channels } = subject;
    const boxes = this.#isInverted ? this.#tree.inverted(sites, channels) : this.#tree.topDown(sites, channels);
    let zoom = boxes.root;
    for (const name of zoomPath) {
      const next = boxes.childrenOf(zoom).find((box) => this.#tree.nameOf(box) === name);
      if (!next) break;
      zoom = next;
    }
    this.#view = { subject, boxes, zoom };
    this.#draw();
  }

  /** @param {string} name */
  find(name) {
    this.#search.value = name;
    this.#query = name.toLowerCase();
    if (this.#view) this.show(this.#view.subject, []);
    this.#search.focus();
  }

  #zoomPath() {
    const names = [];
    for (let box = this.#view?.zoom; box?.parent; box = box.parent) names.push(this.#tree.nameOf(box));
    return names.reverse();
  }

  #listen() {
    const graph = this.#graph;
    /** @param {Event} event */
    const boxAt = (event) => this.#boxes.get(event.target);
    graph.addEventListener("click", (event) => this.#zoomTo(boxAt(event)));
    graph.addEventListener("pointermove", (event) => this.#describe(boxAt(event), event.clientX, event.clientY));
    graph.addEventListener("pointerleave", hideTooltip);
    graph.addEventListener("focusout", hideTooltip);
    graph.addEventListener("keydown", (event) => {
      const box = boxAt(event);
      if (box && !event.altKey && !event.ctrlKey && !event.metaKey && this.#press(event.key, box)) event.preventDefault();
    });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement && event.target.type === "search") return;
      event.preventDefault();
      this.#search.focus();
    });
    onResize(graph, () => this.#draw());
  }

  /**
   * @param {string} key
   * @param {Box} box
   * @returns {boolean} whether the key has a meaning here
   */
  #press(key, box) {
    const depth = this.#levels.findIndex((level) => level.includes(box));
    const level = this.#levels[depth];
    switch (key) {
      case "ArrowLeft": this.#focus(level[level.indexOf(box) - 1]); break;
      case "ArrowRight": this.#focus(level[level.indexOf(box) + 1]); break;
      case "ArrowUp": this.#focus(this.#levels[depth - 1]?.find((above) => above === box.parent || !above.parent)); break;
      case "ArrowDown":
        if (depth === this.#levels.length - 1 && !this.#deeper.hidden) this.#deepen();
        this.#focus(this.#levels[depth + 1]?.find((below) => below.parent === box || !box.parent));
        break;
      case "Enter": case " ": this.#zoomTo(box); break;
      case "Escape": this.#zoomTo(this.#view?.boxes.root); break;
      default: return false;
    }
    return true;
  }

  /** @param {Box | undefined} box */
  #focus(box) {
    const element = box && this.#elements.get(box);
    if (!element) return;
    this.#graph.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    element.tabIndex = 0;
    element.focus();
    const { left, bottom } = element.getBoundingClientRect();
    if (element.matches(":focus-visible")) this.#describe(box, left, bottom - 8);
  }

  /** @param {Box | undefined} box */
  #zoomTo(box) {
    if (!box || !this.#view) return;
    this.#view.zoom = box;
    this.#asked = 0;
    this.#draw();
    this.#focus(box);
  }

  #deepen() {
    this.#asked = this.#levels.length + LEVELS;
    this.#draw();
  }

  /**
   * @param {Box | undefined} box
   * @param {number} x
   * @param {number} y
   */
  #describe(box, x, y) {
    if (!box || !this.#view) return hideTooltip();
    const place = this.#tree.place[box.node];
    // A box is a whole function, whichever of its lines made the calls.
    const file = place && this.#tree.strings[place.location].replace(/:\d+$/, "");
    const details = this.#view.subject.details(box, this.#view.boxes.root);
    showTooltip(x, y, [
      codeName(this.#tree.nameOf(box)),
      html("div", { class: "faint" }, file),
      ...details.map((line) => html("div", {}, line)),
    ]);
  }

  #draw() {
    if (!this.#view) return;
    const { subject, boxes, zoom } = this.#view;
    const pixels = this.#graph.clientWidth;
    const focused = this.#boxes.get(document.activeElement);
    hideTooltip();
    this.#boxes.clear();
    this.#elements.clear();

    /** @type {{ box: Box, left: number, width: number }[][]} */
    const levels = [];
    for (let box = zoom.parent; box; box = box.parent) {
      if (levels.length < CALLERS || !box.parent) levels.unshift([{ box, left: 0, width: 1 }]);
    }
    const callers = levels.length;
    let next = zoom.sums[0] > 0 ? [{ box: zoom, left: 0, width: 1 }] : [];
    const isWanted = () => {
      const depth = levels.length - callers;
      const isLegible = depth < MIN_LEVELS || next.some(({ width }) => width * pixels >= MIN_LABEL_PIXELS);
      return levels.length < this.#asked || (depth < LEVELS && isLegible);
    };
    while (next.length > 0 && isWanted()) {
      levels.push(next);
      next = next.flatMap(({ box, left }) => {
        const wide = boxes.childrenOf(box).filter((child) => (child.sums[0] / zoom.sums[0]) * pixels >= MIN_BOX_PIXELS);
        let right = left;
        return wide.map((child) => {
          const width = child.sums[0] / zoom.sums[0];
          right += width;
          return { box: child, left: right - width, width };
        });
      });
    }

    const drawn = document.createDocumentFragment();
    levels.forEach((level, depth) => level.forEach(({ box, left, width }) => {
      const [name, figure] = [this.#tree.nameOf(box), subject.figure(box)];
      const element = html("div", {
        class: `box ${subject.colour(box)}${depth < callers ? " caller" : ""}`,
        style: `left:${cssPercent(left)};width:${cssPercent(width)};top:${depth * LEVEL_PIXELS}px`,
        role: "treeitem",
        "aria-level": depth + 1,
        "aria-label": `${name}, ${figure}`,
        tabindex: box === zoom ? 0 : -1,
      },
      width * pixels >= MIN_LABEL_PIXELS && html("span", {}, fitted(name, width * pixels)),
      width * pixels >= MIN_FIGURE_PIXELS && html("small", {}, figure));
      this.#boxes.set(element, box);
      this.#elements.set(box, element);
      drawn.append(element);
    }));
    this.#levels = levels.map((level) => level.map(({ box }) => box));
    this.#graph.replaceChildren(levels.length > 0 ? drawn : emptyNote(subject.whenEmpty));
    this.#graph.style.height = levels.length > 0 ? `${levels.length * LEVEL_PIXELS}px` : "";
    this.#deeper.hidden = next.length === 0;
    this.#reset.hidden = zoom === boxes.root;
    this.#highlight();
    this.#focus(focused);
  }

  #highlight() {
    if (!this.#view) return;
    const { subject, boxes } = this.#view;
    const found = this.#query ? this.#tree.search(this.#query, subject.sites) : undefined;
    this.#graph.classList.toggle("searching", Boolean(found));
    for (const [box, element] of this.#elements) element.classList.toggle("match", found?.matches(box) ?? false);
    const sums = subject.channels.map((values) => found?.sites.reduce((sum, site) => sum + values[site], 0) ?? 0);
    const share = formatPercent(sums[0] / boxes.root.sums[0]);
    const amount = subject.total ? `${subject.total(sums)} in matches (${share})` : `${share} in matches`;
    this.#found.textContent = !found ? "" : sums[0] > 0 ? amount : "No match";
  }
}

/**
 * A path loses its start first, as its end tells most.
 * @param {string} name
 * @param {number} pixels
 */
function fitted(name, pixels) {
  const room = (pixels - (pixels >= MIN_FIGURE_PIXELS ? 80 : 10)) / 6.6;
  let rest = name;
  while (rest.length > room && /^[^<]*::[^{]/.test(rest)) rest = rest.slice(rest.indexOf("::") + 2);
  return rest;
}
