// Draws a call tree as a flame graph, with zoom, search, inversion and keys.

/** @import { Box, Boxes, CallTree, Channels, Found } from "./call-tree.js" */
/** @import { Child } from "./dom.js" */
import { choice, searchBox } from "./controls.js";
import { button, codeName, cssPercent, emptyNote, html, onResize } from "./dom.js";
import { formatPercent } from "./numbers.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { onChange, view } from "./view.js";

/** @typedef {Found & { title: HTMLElement }} Lit the boxes that a link has pointed at */

/**
 * What a graph shows.
 * @typedef {object} Subject
 * @property {number[]} sites
 * @property {Channels} channels
 * @property {(box: Box) => string} figure its size in a word
 * @property {(sums: number[]) => string} [total] the same for what a search finds
 * @property {(box: Box, root: Box) => string[]} details the lines of its tooltip
 * @property {(box: Box) => Child[]} [leads] where one can go from the box that is zoomed to
 * @property {(key: string) => Lit | null} [light] what the address means by `lit`
 * @property {(box: Box) => string} colour its class
 * @property {string} whenEmpty
 */

const LEVEL_PIXELS = 22;
const MIN_BOX_PIXELS = 3;
const MIN_LABEL_PIXELS = 28;
const MIN_FIGURE_PIXELS = 180;
/** This many levels are drawn at first, and as many more on each request. */
const LEVELS = 24;
/** Below this many, the first drawing ends where no box has room for its name. */
const MIN_LEVELS = 8;
/** Of the callers of the box that is zoomed to, this many are drawn. */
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
  /** @type {{ subject: Subject, boxes: Boxes, zoom: Box, lit: Lit | null } | undefined} */
  #shown;
  #tree;
  /** The graph's keys in the address. */
  #keys;
  #direction;
  #graph = html("div", { class: "flame", role: "tree", "aria-label": "Flame graph" });
  #found = html("output", { class: "faint" });
  #frame = html("div", { class: "frame" });
  #reset = button({}, () => this.#zoomTo(this.#shown?.boxes.root), "Reset zoom");
  #unlight = button({}, () => this.#clearLit(), "Clear");
  #deeper = button({ class: "more" }, () => this.#deepen(), "Show deeper frames");
  #search;
  #boxesOf = onChange((/** @type {Subject} */ { sites, channels }, /** @type {boolean} */ isInverted) =>
    (isInverted ? this.#tree.inverted(sites, channels) : this.#tree.topDown(sites, channels)));
  #litOf = onChange((/** @type {Subject} */ subject, /** @type {string | null} */ key) => (key !== null && subject.light?.(key)) || null);
  #explain = onChange(this.#explainFrame.bind(this));

  /**
   * @param {CallTree} tree
   * @param {object} options
   * @param {[string, string][]} [options.legend] each class of box, with its meaning
   * @param {string} [options.searchLabel]
   * @param {string} [options.prefix] tells its keys in the address from those of another graph
   * @param {boolean} [options.canInvert]
   */
  constructor(tree, { legend = [], searchLabel = "Search functions", prefix = "", canInvert = false }) {
    this.#tree = tree;
    this.#keys = { zoom: `${prefix}zoom`, search: `${prefix}search`, lit: `${prefix}lit` };
    const { zoom, search, lit } = this.#keys;
    this.#search = searchBox(searchLabel, search, { [lit]: null });
    this.#direction = canInvert ? choice("Direction", `${prefix}direction`, [["down", "Top-down"], ["up", "Inverted"]], "down", { [zoom]: null }) : null;
    this.direction = this.#direction?.element;
    const keys = legend.map(([colour, meaning]) => html("span", {}, html("i", { class: `swatch ${colour}` }), meaning));
    this.element = html("div", {},
      html("div", { class: "toolbar" }, this.#search, this.#found, this.#unlight, this.#reset),
      this.#frame,
      this.#graph,
      this.#deeper,
      html("p", { class: "keys faint" }, ...keys, html("span", {}, "Click or Enter zooms · arrows move · Esc resets · / searches")));
    this.#listen();
  }

  /** @param {Subject} subject */
  show(subject) {
    const isInverted = this.#direction?.value() === "up";
    const boxes = this.#boxesOf(subject, isInverted);
    const lit = view.query(this.#keys.search) ? null : this.#litOf(subject, view.get(this.#keys.lit));
    const path = view.all(this.#keys.zoom);
    const zoom = lit && path.length === 0 && !isInverted ? this.#zoomFor(lit, subject, boxes) : follow(this.#tree, boxes, path);
    if (zoom !== this.#shown?.zoom) this.#asked = 0;
    this.#shown = { subject, boxes, zoom, lit };
    this.#explain(subject, zoom, boxes.root);
    this.#draw();
  }

  /** The box that a link to this view points at. */
  target() {
    const lit = this.#graph.querySelector(".match:not(.caller)");
    const box = lit ? this.#boxes.get(lit) : this.#shown?.zoom.parent && this.#shown.zoom;
    return box ? this.#tabStop(box) : null;
  }

  /**
   * The outermost zoom at which the heaviest of the lit boxes is drawn with its name.
   * @param {Lit} lit
   * @param {Subject} subject
   * @param {Boxes} boxes
   */
  #zoomFor({ sites, nodeOf }, { channels: [widths] }, boxes) {
    const heaviest = sites.reduce((best, site) => (widths[site] > widths[best] ? site : best));
    if (!(widths[heaviest] > 0)) return boxes.root;
    const target = follow(this.#tree, boxes, this.#tree.namesTo(nodeOf(heaviest)));
    const widest = (target.sums[0] * this.#graph.clientWidth) / MIN_LABEL_PIXELS;
    let zoom = target;
    for (let depth = 1; zoom.parent && depth < LEVELS && zoom.parent.sums[0] <= widest; depth++) zoom = zoom.parent;
    return zoom;
  }

  /**
   * @param {Subject} subject
   * @param {Box} zoom
   * @param {Box} root
   */
  #explainFrame(subject, zoom, root) {
    this.#frame.hidden = zoom === root;
    if (zoom === root) return this.#frame.replaceChildren();
    this.#frame.replaceChildren(
      html("p", {}, codeName(this.#tree.nameOf(zoom)), " ", html("span", { class: "faint" }, subject.details(zoom, root).join(", "))),
      html("div", { class: "pair" }, ...(subject.leads?.(zoom) ?? [])));
  }

  #clearLit() {
    this.#search.focus();
    view.change({ [this.#keys.lit]: null });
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
      case "Escape": this.#zoomTo(this.#shown?.boxes.root); break;
      default: return false;
    }
    return true;
  }

  /**
   * Makes `box` the one that Tab reaches, if it is drawn.
   * @param {Box} box
   */
  #tabStop(box) {
    const element = this.#elements.get(box);
    if (!element) return null;
    this.#graph.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    element.tabIndex = 0;
    return element;
  }

  /** @param {Box | undefined} box */
  #focus(box) {
    const element = box && this.#tabStop(box);
    if (!element) return;
    element.focus();
    const { left, bottom } = element.getBoundingClientRect();
    if (element.matches(":focus-visible")) this.#describe(box, left, bottom - 8);
  }

  /** @param {Box | undefined} box */
  #zoomTo(box) {
    if (!box || !this.#shown) return;
    const names = [];
    for (let at = box; at.parent; at = at.parent) names.push(this.#tree.nameOf(at));
    // With no zoom in the address, the graph would zoom to what is lit. No frame has the empty name.
    view.change({ [this.#keys.zoom]: names.length === 0 && this.#shown.lit ? "" : names.reverse() });
    this.#focus(box);
  }

  #deepen() {
    const drawn = this.#levels.length;
    this.#asked = drawn + LEVELS;
    this.#draw();
    this.#focus(this.#levels[drawn]?.[0]);
  }

  /**
   * @param {Box | undefined} box
   * @param {number} x
   * @param {number} y
   */
  #describe(box, x, y) {
    if (!box || !this.#shown) return hideTooltip();
    const place = this.#tree.place[box.node];
    // A box is a whole function, whichever of its lines made the calls.
    const file = place && this.#tree.strings[place.location].replace(/:\d+$/, "");
    const details = this.#shown.subject.details(box, this.#shown.boxes.root);
    showTooltip(x, y, [
      codeName(this.#tree.nameOf(box)),
      html("div", { class: "faint" }, file),
      ...details.map((line) => html("div", {}, line)),
    ]);
  }

  #draw() {
    if (!this.#shown || !this.#graph.isConnected) return;
    const { subject, boxes, zoom } = this.#shown;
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
    if (focused) this.#focus(this.#elements.has(focused) ? focused : zoom);
  }

  #highlight() {
    if (!this.#shown) return;
    const { subject, boxes, lit } = this.#shown;
    const query = view.query(this.#keys.search);
    const found = lit ?? (query ? this.#tree.search(query, subject.sites) : undefined);
    this.#graph.classList.toggle("searching", Boolean(found));
    for (const [box, element] of this.#elements) element.classList.toggle("match", found?.matches(box) ?? false);
    const sums = subject.channels.map((values) => found?.sites.reduce((sum, site) => sum + values[site], 0) ?? 0);
    const share = formatPercent(sums[0] / boxes.root.sums[0]);
    this.#unlight.hidden = !lit;
    if (lit) {
      // The link in the title may have the focus, so it is left alone while it is the same.
      const figure = sums[0] > 0 ? subject.total && `: ${subject.total(sums)} (${share})` : ": none by this metric";
      if (!this.#found.contains(lit.title)) this.#found.replaceChildren(lit.title, figure ?? "");
      return;
    }
    const amount = subject.total ? `${subject.total(sums)} in matches (${share})` : `${share} in matches`;
    this.#found.textContent = !found ? "" : sums[0] > 0 ? amount : "No match";
  }
}

/**
 * The box at the end of a path of names, or as far along it as there is one.
 * @param {CallTree} tree
 * @param {Boxes} boxes
 * @param {string[]} names
 */
function follow(tree, boxes, names) {
  let box = boxes.root;
  for (const name of names) {
    const next = boxes.childrenOf(box).find((child) => tree.nameOf(child) === name);
    if (!next) break;
    box = next;
  }
  return box;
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
