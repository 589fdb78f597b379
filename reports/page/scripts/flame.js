// Draws a call tree as a flame graph, with zoom, search, inversion and keys.

/** @import { Box, Boxes, CallTree, Channels, Found } from "./call-tree.js" */
/** @import { Child } from "./dom.js" */
import { choice, searchBox } from "./controls.js";
import { button, codeName, cssPercent, emptyNote, html, onResize } from "./dom.js";
import { LEVELS, MIN_FIGURE_PIXELS, MIN_LABEL_PIXELS, fitted, layOut } from "./flame-layout.js";
import { follow, foundByWidth, namesOfBox, zoomRevealing } from "./flame-paths.js";
import { formatPercent } from "./numbers.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { onChange, view } from "./view.js";

/** @typedef {Found & { title: HTMLElement }} Lit the boxes that a link has pointed at */

/**
 * What a graph shows.
 * @typedef {object} Subject
 * @property {CallTree} tree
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
/** A box this wide also says how many frames are folded into it. */
const MIN_FOLD_PIXELS = 420;
/** "Next match" goes through this many, and then starts again. */
const MAX_VISITED = 100;

export class Flame {
  /** @type {Map<EventTarget | null, Box>} */
  #boxes = new Map();
  /** @type {Map<Box, HTMLElement>} */
  #elements = new Map();
  /** @type {Box[][]} what is drawn, top to bottom and left to right */
  #levels = [];
  /** @type {{ subject: Subject, boxes: Boxes, zoom: Box, lit: Lit | null, found: Found | null } | undefined} */
  #shown;
  /** The graph's keys in the address. */
  #keys;
  #direction;
  #graph = html("div", { class: "flame", role: "tree", "aria-label": "Flame graph" });
  #found = html("output", { class: "faint" });
  #frame = html("div", { class: "frame" });
  #reset = button({}, () => this.#zoomTo(this.#shown?.boxes.root), "Reset zoom");
  #unlight = button({}, () => this.#clearLit(), "Clear");
  #next = button({}, () => this.#zoomToNextMatch(), "Next match");
  #deeper = button({ class: "more" }, () => this.#deepen(), "Show deeper frames");
  #search;
  #boxesOf = onChange((/** @type {Subject} */ { tree, sites, channels }, /** @type {boolean} */ isInverted) =>
    (isInverted ? tree.inverted(sites, channels) : tree.topDown(sites, channels)));
  #litOf = onChange((/** @type {Subject} */ subject, /** @type {string | null} */ key) => (key !== null && subject.light?.(key)) || null);
  #matchesOf = onChange((/** @type {Subject} */ { tree, sites }, /** @type {string} */ query) => (query ? tree.search(query, sites) : null));
  #ranked = onChange(foundByWidth);
  #explain = onChange(this.#explainFrame.bind(this));

  /**
   * @param {object} options
   * @param {[string, string][]} [options.legend] each class of box, with its meaning
   * @param {string} [options.searchLabel]
   * @param {string} [options.prefix] tells its keys in the address from those of another graph
   * @param {boolean} [options.canInvert]
   */
  constructor({ legend = [], searchLabel = "Search functions and files", prefix = "", canInvert = false }) {
    this.#keys = { zoom: `${prefix}zoom`, depth: `${prefix}depth`, search: `${prefix}search`, lit: `${prefix}lit` };
    const { zoom, depth, search, lit } = this.#keys;
    const whole = { [zoom]: null, [depth]: null };
    this.#search = searchBox(searchLabel, search, { ...whole, [lit]: null });
    this.#direction = canInvert ? choice("Direction", `${prefix}direction`, [["down", "Top-down"], ["up", "Inverted"]], "down", whole) : null;
    this.direction = this.#direction?.element;
    const keys = legend.map(([colour, meaning]) => html("span", {}, html("i", { class: `swatch ${colour}` }), meaning));
    this.element = html("div", {},
      html("div", { class: "toolbar" }, this.#search, this.#found, this.#next, this.#unlight, this.#reset),
      this.#frame,
      this.#graph,
      this.#deeper,
      html("p", { class: "keys faint" }, ...keys, html("span", {}, "Click or Enter zooms · arrows move · Esc resets · / searches")));
    this.#listen();
  }

  /**
   * @param {Subject} subject
   * @returns {string[]} what the view names, and the graph doesn't have
   */
  show(subject) {
    const boxes = this.#boxesOf(subject, this.#direction?.value() === "up");
    const matches = this.#matchesOf(subject, view.query(this.#keys.search));
    const lit = matches ? null : this.#litOf(subject, view.get(this.#keys.lit));
    const path = view.all(this.#keys.zoom);
    const { box, lost } = follow(subject.tree, boxes, path);
    const shown = (this.#shown = { subject, boxes, zoom: box, lit, found: matches ?? lit });
    const widest = path.length === 0 && this.#foundBox(0);
    if (widest) shown.zoom = zoomRevealing(widest, this.#graph.clientWidth);
    this.#explain(subject, shown.zoom, boxes.root);
    this.#draw();
    return lost ? [`This graph has no frame ${lost} on that path.`] : [];
  }

  /** The box that a link to this view points at. */
  target() {
    const lit = this.#graph.querySelector(".match:not(.caller)");
    const box = lit ? this.#boxes.get(lit) : this.#shown?.zoom.parent && this.#shown.zoom;
    return box ? this.#tabStop(box) : null;
  }

  /** One site for each box that is found, that of the widest first. */
  #foundSites() {
    return this.#shown?.found ? this.#ranked(this.#shown.found, this.#shown.subject.channels[0]) : [];
  }

  /** @param {number} rank among those */
  #foundBox(rank) {
    const site = this.#foundSites()[rank];
    if (!this.#shown?.found || site === undefined) return undefined;
    const { subject: { tree }, boxes, found } = this.#shown;
    const node = found.nodeOf(site);
    return follow(tree, boxes, this.#direction?.value() === "up" ? tree.namesUpTo(site, node) : tree.namesTo(node)).box;
  }

  #zoomToNextMatch() {
    // Several sites may be in one box of the inverted graph.
    const all = [...new Set(this.#foundSites().slice(0, MAX_VISITED).map((_, rank) => this.#foundBox(rank)))];
    const next = all[(all.indexOf(this.#shown?.zoom) + 1) % all.length];
    if (next) this.#setZoom(next);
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
      html("p", {}, codeName(subject.tree.nameOf(zoom)), " ", html("span", { class: "faint" }, detailsOf(subject, zoom, root).join(", "))),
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
    this.#search.addEventListener("keydown", (event) => event.key === "Enter" && this.#zoomToNextMatch());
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

  /** @param {Box} box */
  #setZoom(box) {
    if (!this.#shown) return;
    const names = namesOfBox(this.#shown.subject.tree, box);
    // With no zoom in the address, the graph would zoom to what is found. No frame has the empty name.
    view.change({ [this.#keys.zoom]: names.length === 0 && this.#shown.found ? "" : names, [this.#keys.depth]: null });
  }

  /** @param {Box | undefined} box */
  #zoomTo(box) {
    if (!box) return;
    this.#setZoom(box);
    this.#focus(this.#shown?.zoom);
  }

  #deepen() {
    const drawn = this.#levels.length;
    view.change({ [this.#keys.depth]: String(drawn + LEVELS) });
    this.#focus(this.#levels[drawn]?.[0]);
  }

  /**
   * @param {Box | undefined} box
   * @param {number} x
   * @param {number} y
   */
  #describe(box, x, y) {
    if (!box || !this.#shown) return hideTooltip();
    const { subject, boxes } = this.#shown;
    const place = subject.tree.place[box.node];
    // A box is a whole function, whichever of its lines made the calls.
    const file = place && subject.tree.strings[place.location].replace(/:\d+$/, "");
    const details = detailsOf(subject, box, boxes.root);
    showTooltip(x, y, [
      codeName(subject.tree.nameOf(box)),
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

    const { levels, callers, goesDeeper } = layOut(boxes, zoom, pixels, Number(view.get(this.#keys.depth)) || 0);
    const drawn = document.createDocumentFragment();
    levels.forEach((level, depth) => level.forEach(({ box, left, width }) => {
      const [name, figure, folded] = [subject.tree.nameOf(box), subject.figure(box), foldedWords(subject.tree, box)];
      const element = html("div", {
        class: `box ${subject.colour(box)}${depth < callers ? " caller" : ""}${folded ? " folded" : ""}`,
        style: `left:${cssPercent(left)};width:${cssPercent(width)};top:${depth * LEVEL_PIXELS}px`,
        role: "treeitem",
        "aria-level": depth + 1,
        "aria-label": `${name}, ${figure}`,
        tabindex: box === zoom ? 0 : -1,
      },
      width * pixels >= MIN_LABEL_PIXELS && html("span", {}, fitted(name, width * pixels)),
      width * pixels >= MIN_FIGURE_PIXELS && html("small", {}, figure),
      width * pixels >= MIN_FOLD_PIXELS && folded && html("small", { class: "fold" }, folded));
      this.#boxes.set(element, box);
      this.#elements.set(box, element);
      drawn.append(element);
    }));
    this.#levels = levels.map((level) => level.map(({ box }) => box));
    this.#graph.replaceChildren(levels.length > 0 ? drawn : emptyNote(subject.whenEmpty));
    this.#graph.style.height = levels.length > 0 ? `${levels.length * LEVEL_PIXELS}px` : "";
    this.#deeper.hidden = !goesDeeper;
    this.#reset.hidden = zoom === boxes.root;
    this.#highlight();
    if (focused) this.#focus(this.#elements.has(focused) ? focused : zoom);
  }

  #highlight() {
    if (!this.#shown) return;
    const { subject, boxes, lit, found } = this.#shown;
    this.#graph.classList.toggle("searching", Boolean(found));
    for (const [box, element] of this.#elements) element.classList.toggle("match", found?.matches(box) ?? false);
    const sums = subject.channels.map((values) => found?.sites.reduce((sum, site) => sum + values[site], 0) ?? 0);
    const share = formatPercent(sums[0] / boxes.root.sums[0]);
    this.#unlight.hidden = !lit;
    this.#next.hidden = this.#foundSites().length < 2;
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
 * @param {CallTree} tree
 * @param {Box} box
 */
function foldedWords(tree, box) {
  const frames = tree.folded.get(box.node);
  return frames ? `up to ${frames} more frame${frames === 1 ? "" : "s"} folded in` : null;
}

/**
 * @param {Subject} subject
 * @param {Box} box
 * @param {Box} root
 */
function detailsOf(subject, box, root) {
  return subject.details(box, root).concat(foldedWords(subject.tree, box) ?? []);
}
