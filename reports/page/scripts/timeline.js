// The section that shows the live heap over time, and the stretch that is selected in it.

/** @import { Chosen } from "./chosen.js" */
/** @import { Report } from "./data.js" */
/** @import { Band, Stack } from "./timeline-bands.js" */
/** @import { Plot, Rss } from "./timeline-plot.js" */
import { choice, link } from "./controls.js";
import { codeName, emptyNote, html, onResize, section, svg } from "./dom.js";
import { BYTES, format, formatMoment } from "./numbers.js";
import { toFunction, toRow } from "./routes.js";
import { nearestPoint, stretchBetween, toStretch } from "./stretch.js";
import { stack } from "./timeline-bands.js";
import { listenOnTimeline } from "./timeline-input.js";
import { PLOT, plot } from "./timeline-plot.js";
import { chosenRange, rangeControls } from "./timeline-range.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { onChange, view } from "./view.js";

const BANDS_IN_TOOLTIP = 8;

/** @param {Report} report */
export function timelineTitle({ timeline }) {
  return timeline.is_window ? "Heap gained over time" : "Live heap over time";
}

/**
 * In a window the heap is drawn as a gain, so RSS is too.
 * @param {Report} report
 * @returns {Rss}
 */
function rssOf({ timeline: { rss, peak_rss_bytes, is_window } }) {
  if (rss.length < 2 || (is_window && rss[0][0] > 0)) return { readings: [], highest: peak_rss_bytes };
  return { readings: is_window ? rss.map(([at_ns, bytes]) => [at_ns, Math.max(0, bytes - rss[0][1])]) : rss, highest: peak_rss_bytes };
}

export class TimelineChart {
  #report;
  #rss;
  #chart;
  #holder = html("div", { class: "plot" });
  #legend = html("ul", { class: "legend" });
  #cursor = svg("line", { class: "cursor", y1: PLOT.top, y2: PLOT.floor, visibility: "hidden" });
  #selection = svg("rect", { class: "selection", y: PLOT.top, height: PLOT.floor - PLOT.top });
  #hint = html("p", { class: "keys faint" }, "Drag across the chart, or hold Shift and press the arrows, to see what rose in that time.");
  #scale = choice("Scale", "scale", [["rss", "With RSS"], ["heap", "Heap alone"]]);
  /** @type {{ chosen: Chosen, stacked: Stack } | undefined} */
  #shown;
  /** @type {Plot | undefined} */
  #plot;
  #stackOf = onChange(stack);
  #explain = onChange(this.#fillLegend.bind(this));

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    this.#rss = rssOf(report);
    const title = timelineTitle(report);
    this.#chart = svg("svg", {
      height: PLOT.height, tabindex: 0, role: "application", "aria-label": `${title}. Left and right arrows step through it, and select with Shift.`,
    });
    this.element = section("timeline", title, [...rangeControls(report.timeline), this.#scale.element],
      html("div", { class: "chart" }, html("div", {}, this.#holder, this.#hint), this.#legend));
    this.#listen();
    onResize(this.#holder, () => this.#draw());
  }

  /** @param {Chosen} chosen */
  show(chosen) {
    const { heap } = chosen.scope;
    const isNamed = heap !== null && this.#report.overview.heaps[heap].kind === "named";
    this.#shown = isNamed ? undefined : { chosen, stacked: this.#stackOf(this.#report, chosen) };
    this.#legend.hidden = this.#hint.hidden = isNamed;
    this.#scale.element.hidden = !this.#shown?.stacked.isWhole || (this.#rss.readings.length === 0 && this.#rss.highest === null);
    if (!this.#shown) return this.#holder.replaceChildren(emptyNote("A named heap has no timeline."));
    if (!this.#chart.parentNode) this.#holder.replaceChildren(this.#chart);
    this.#explain(chosen, this.#shown.stacked, this.#hasRss());
    this.#draw();
  }

  #hasRss() {
    return !this.#scale.element.hidden && this.#scale.value() === "rss";
  }

  /**
   * @param {Chosen} chosen
   * @param {Stack} stacked
   * @param {boolean} hasRss
   */
  #fillLegend(chosen, { bands, isWhole, estimated }, hasRss) {
    const { overview, timeline } = this.#report;
    // The bands are bytes that were held, and a program that has ended holds next to none.
    const held = overview.leading === "live" ? "live" : "peak";
    /** @param {Band} band */
    const nameOf = ({ reason, row, name, location }) => {
      if (reason === "others") return name;
      const metric = reason === "grew" ? "growth" : held;
      const route = row === null ? toFunction(name, metric) : toRow(this.#report, row, metric);
      const isListed = !chosen.rises || row === null || chosen.rises.rows.some(({ index }) => index === row);
      return html("span", {}, link({ ...route, labelled: null, holder: null, owner: null, ...(isListed ? {} : toStretch(timeline, null)) }, {}, codeName(name)),
        " ", html("span", { class: "faint" }, location));
    };
    /** @type {(colour: string, label: Node | string) => HTMLElement} */
    const key = (colour, label) => html("li", {}, html("i", { class: `swatch ${colour}` }), label);
    const gained = timeline.is_window ? " gained" : "";
    const heap = estimated || chosen.scope.heap === 0 ? "Rust heap" : timeline.is_window ? "heap" : "whole heap";
    const lines = [
      hasRss && this.#rss.highest !== null && key("peak-rss", "highest RSS"),
      hasRss && this.#rss.readings.length > 0 && key("rss", `RSS${gained}`),
      estimated && key("estimated", `${isWhole ? "Rust and C" : "these sites"}${gained}, estimated`),
      isWhole && key("counted", `${heap}${gained}, counted`),
      isWhole && key("highest", "highest between checkpoints"),
    ].filter((it) => it instanceof HTMLElement);
    this.#legend.replaceChildren(html("li", { class: "lines" }, html("ul", {}, ...lines)), ...bands.toReversed().map((band) => key(band.colour, nameOf(band))));
  }

  #draw() {
    if (!this.#shown || !this.#holder.isConnected) return;
    const { timeline } = this.#report;
    const width = this.#holder.clientWidth;
    const rss = this.#hasRss() ? this.#rss : { readings: [], highest: null };
    this.#plot = plot(this.#shown.stacked, { width, range: chosenRange(timeline).range, rss, isWindow: timeline.is_window });
    this.#chart.setAttribute("width", String(width));
    this.#chart.replaceChildren(svg("g", {}, ...this.#plot.shapes, this.#selection, this.#cursor));
    const [from, to] = this.#shown.chosen.scope.stretch?.map((checkpoint) => timeline.checkpoints[checkpoint].at_ns) ?? [0, 0];
    this.#shade(from, to);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #shade(from, to) {
    const [start, end] = chosenRange(this.#report.timeline).range;
    const [left, right] = [from, to].map((ns) => this.#plot?.x(Math.max(start, Math.min(end, ns))) ?? 0);
    this.#selection.setAttribute("x", String(left));
    this.#selection.setAttribute("width", String(right - left));
  }

  #listen() {
    const { timeline } = this.#report;
    const points = () => {
      const [start, end] = chosenRange(timeline).range;
      return this.#shown?.stacked.points.filter(({ at_ns }) => start <= at_ns && at_ns <= end) ?? [];
    };
    listenOnTimeline(this.#chart, {
      points,
      nsAt: (x) => this.#plot?.nsAt(x) ?? 0,
      home: () => (points().find(({ isPeak }) => isPeak) ?? points()[0]).at_ns,
      describe: (ns) => this.#describe(ns),
      preview: (from, to) => this.#shade(from, to),
      select: (from, to, byKey) => {
        const change = toStretch(timeline, stretchBetween(timeline, from, to));
        if (byKey) view.adjust("stretch", change);
        else view.change(change);
      },
      clear: () => view.change(toStretch(timeline, null)),
      cancel: () => this.#draw(),
    });
  }

  /** @param {number | null} ns */
  #describe(ns) {
    this.#cursor.setAttribute("visibility", ns === null ? "hidden" : "visible");
    if (ns === null || !this.#shown || !this.#plot) return hideTooltip();
    const { points, bands, isWhole, estimated } = this.#shown.stacked;
    const at = nearestPoint(points, ns);
    const { live_bytes, isPeak } = points[at];
    const [start, end] = chosenRange(this.#report.timeline).range;
    const x = this.#plot.x(ns);
    for (const name of ["x1", "x2"]) this.#cursor.setAttribute(name, String(x));
    const total = estimated ? `~${format(BYTES, estimated[at], 2)}` : format(BYTES, live_bytes);
    const peak = isPeak ? `, ${estimated ? "the Rust heap's" : "the"} peak` : "";
    const held = bands.filter(({ bytes }) => bytes[at] > 0).sort((a, b) => b.bytes[at] - a.bytes[at]);
    const { left, top } = this.#chart.getBoundingClientRect();
    showTooltip(left + x, top + PLOT.top, [
      html("b", {}, `${total}${this.#report.timeline.is_window ? " gained" : ""} at ${formatMoment(ns, (end - start) / 20)}${peak}`),
      ...(isWhole && estimated ? [html("div", { class: "faint" }, `${format(BYTES, live_bytes)} of it in Rust`)] : []),
      ...held.slice(0, BANDS_IN_TOOLTIP).map(({ name, location, colour, bytes }) => html("div", { class: "held" },
        html("i", { class: `swatch ${colour}` }), html("span", {}, codeName(name), " ", html("small", {}, location)), format(BYTES, bytes[at], 2))),
      ...(held.length > BANDS_IN_TOOLTIP ? [html("div", { class: "faint" }, `and ${held.length - BANDS_IN_TOOLTIP} smaller`)] : []),
    ]);
  }
}
