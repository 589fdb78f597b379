// The live heap over time, stacked by the rows that held most.

/** @import { Chosen, Report } from "./data.js" */
/** @import { Unit } from "./numbers.js" */
import { choice, link } from "./controls.js";
import { placeOfRow } from "./data.js";
import { codeName, emptyNote, html, onResize, section, svg } from "./dom.js";
import { BYTES, NANOSECONDS, format, scaleOf } from "./numbers.js";
import { toRow } from "./routes.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { onChange } from "./view.js";

/** @typedef {{ at_ns: number, live_bytes: number, highest_bytes: number, isPeak?: boolean }} Point */
/** @typedef {{ row: number | null, colour: string, bytes: number[] }} Band `null` for all other rows */

export const TIMELINE_TITLE = "Live heap over time";
const BANDS = 7;
/** More than a profile has. */
const MAX_READINGS = 1024;
const PLOT = { height: 250, top: 26, bottom: 24, left: 62, right: 12 };
/**
 * A checkpoint tells what was held since the one before, so a long gap is drawn level, after a
 * slope of at most this share of the run.
 */
const MAX_SLOPE = 1 / 32;

/**
 * The checkpoints with the peak among them, and what each band held at each.
 * @param {Report} report
 * @param {Chosen} chosen
 */
function stack({ timeline }, chosen) {
  const { checkpoints, peak_at_ns: at_ns, peak_bytes } = timeline;
  const peak = checkpoints.filter((checkpoint) => checkpoint.at_ns < at_ns).length;
  /** @type {Point[]} */
  const points = [...checkpoints];
  points.splice(peak, 0, { at_ns, live_bytes: peak_bytes, highest_bytes: peak_bytes, isPeak: true });
  // The peak has a point of its own now, and is not to be drawn twice.
  const after = points[peak + 1];
  if (after?.highest_bytes === peak_bytes) points[peak + 1] = { ...after, highest_bytes: after.live_bytes };

  /** @type {Map<number, Record<number, number>>} by row and point, without the zeros */
  const held = new Map(chosen.rows.map((row) => [row.index, { [peak]: row.peak.bytes }]));
  for (const series of chosen.series) {
    const sums = held.get(series.row) ?? {};
    for (const [checkpoint, bytes] of series.held) {
      const point = checkpoint + (checkpoint >= peak ? 1 : 0);
      sums[point] = (sums[point] ?? 0) + bytes;
    }
  }
  const ranked = [...held].map(([row, sums]) => ({ row, sums, most: Math.max(...Object.values(sums)) }));
  ranked.sort((a, b) => b.most - a.most);
  const named = ranked.slice(0, BANDS).filter(({ most }) => most > ranked[0].most / 200);

  /** @type {Band[]} */
  const bands = named.map(({ row, sums }, rank) => ({ row, colour: `band-${rank}`, bytes: points.map((_, at) => sums[at] ?? 0) }));
  // What is held longest lies lowest, so that a spike does not bend it.
  /** @param {Band} band */
  const steadiness = ({ bytes }) => bytes.reduce((a, b) => a + b) / Math.max(...bytes);
  bands.sort((a, b) => steadiness(b) - steadiness(a));
  const others = points.map(() => 0);
  for (const { sums } of ranked.slice(named.length)) {
    for (const [point, bytes] of Object.entries(sums)) if (Number(point) < others.length) others[Number(point)] += bytes;
  }
  if (others.some((bytes) => bytes > 0)) bands.push({ row: null, colour: "band-other", bytes: others });
  return { points, bands, peak };
}

/** The seconds between the ticks of a run of over a minute, up to two days. */
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800];

/**
 * Round values from 0 to `end`, at most about `count` of them.
 * @param {Unit} unit
 * @param {number} end
 * @param {number} count
 */
function ticks(unit, end, count) {
  const onAClock = unit === NANOSECONDS && end >= 60e9 && CLOCK_STEPS.find((seconds) => seconds * 1e9 >= end / count);
  const { factor } = scaleOf(unit, end / count);
  const rough = Math.max(end / count / factor, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((digit) => digit * power >= rough) ?? 10) * power;
  const size = onAClock ? onAClock * 1e9 : step === 1000 ? unit.step * factor : step * factor;
  return Array.from({ length: Math.floor(end / size) + 1 }, (_, index) => index * size);
}

export class TimelineChart {
  #report;
  #plot = html("div", { class: "plot" });
  #legend = html("ul", { class: "legend" });
  /** @type {ReturnType<typeof stack> | undefined} */
  #stacked;
  #scale = choice("Scale", "scale", [["rss", "With RSS"], ["heap", "Heap alone"]]);
  #restack = onChange(this.#stack.bind(this));

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
    const { rss, peak_rss_bytes } = report.timeline;
    const scale = (rss.length > 1 || peak_rss_bytes !== null) && this.#scale.element;
    this.element = section("timeline", TIMELINE_TITLE, [scale], html("div", { class: "chart" }, this.#plot, this.#legend));
    onResize(this.#plot, () => this.#draw());
  }

  /** @param {Chosen} chosen */
  show(chosen) {
    this.#restack(chosen);
    this.#legend.classList.toggle("without-rss", this.#scale.value() === "heap");
    this.#draw();
  }

  /** @param {Chosen} chosen */
  #stack(chosen) {
    this.#stacked = chosen.scope.heap === 0 ? stack(this.#report, chosen) : undefined;
    if (!this.#stacked) {
      this.#plot.replaceChildren(emptyNote("A named heap has no timeline."));
      this.#legend.replaceChildren();
      return;
    }
    // The bands are bytes that were held, and a program that has ended holds next to none.
    const metric = this.#report.overview.leading === "live" ? "live" : "peak";
    const keys = this.#stacked.bands.toReversed().map(({ row, colour }) => {
      const label = row === null ? "other sites" : html("span", {},
        link(toRow(this.#report, row, metric), {}, codeName(this.#nameOf(row))), " ",
        html("span", { class: "faint" }, placeOfRow(this.#report, row).location));
      return html("li", {}, html("i", { class: `swatch ${colour}` }), label);
    });
    const { rss, peak_rss_bytes } = this.#report.timeline;
    /** @type {(kind: string, label: string) => HTMLElement} */
    const rssKey = (kind, label) => html("li", { class: "of-rss" }, html("i", { class: `swatch ${kind}` }), label);
    this.#legend.replaceChildren(
      ...(peak_rss_bytes === null ? [] : [rssKey("peak-rss", "highest RSS")]),
      ...(rss.length > 1 ? [rssKey("rss", "RSS")] : []),
      html("li", {}, html("i", { class: "swatch counted" }), "whole heap, counted"),
      html("li", {}, html("i", { class: "swatch highest" }), "highest between checkpoints"),
      ...keys);
  }

  /** @param {number | null} row */
  #nameOf(row) {
    return row === null ? "other sites" : placeOfRow(this.#report, row).name;
  }

  #draw() {
    if (!this.#stacked || !this.#plot.isConnected) return;
    const { points, bands, peak } = this.#stacked;
    const width = this.#plot.clientWidth;
    const [right, floor] = [width - PLOT.right, PLOT.height - PLOT.bottom];
    let level = points.map(() => 0);
    const tops = bands.map(({ bytes }) => (level = level.map((below, at) => below + bytes[at])));
    const end = Math.max(1, ...points.map((point) => point.at_ns));
    const { rss, peak_rss_bytes } = this.#scale.value() === "rss" ? this.#report.timeline : { rss: [], peak_rss_bytes: null };
    const readings = rss.length > 1 ? rss.filter(([at_ns]) => at_ns <= end).slice(-MAX_READINGS) : [];
    const highest = Math.max(1, ...level, ...points.map((point) => point.highest_bytes), ...readings.map(([, bytes]) => bytes), peak_rss_bytes ?? 0);
    /** @param {number} ns */
    const x = (ns) => PLOT.left + (ns / end) * (right - PLOT.left);
    /** @param {number} bytes */
    const y = (bytes) => floor - (bytes / highest) * (floor - PLOT.top);

    /** @param {number[]} values */
    const line = (values) => `M${x(0)},${floor}${points.map(({ at_ns, isPeak }, at) => {
      const since = points[at - 1]?.at_ns ?? 0;
      const [bend, bytes] = isPeak
        ? [Math.max(since, at_ns - end * MAX_SLOPE), values[at - 1] ?? 0]
        : [Math.min(at_ns, since + end * MAX_SLOPE), values[at]];
      return `L${x(bend)},${y(bytes)}L${x(at_ns)},${y(values[at])}`;
    }).join("")}`;
    /** @type {(colour: string, values: number[]) => SVGElement} */
    const area = (colour, values) => svg("path", { class: colour, d: `${line(values)}V${floor}Z` });

    const [peakX, peakY] = [x(points[peak].at_ns), y(points[peak].live_bytes)];
    const anchor = peakX < PLOT.left + 80 ? "start" : peakX > right - 80 ? "end" : "middle";
    const cursor = svg("line", { class: "cursor", y1: PLOT.top, y2: floor, visibility: "hidden" });
    const chart = svg("svg", { width, height: PLOT.height, tabindex: 0, role: "img", "aria-label": "Live heap over time. Left and right arrows step through it." },
      ...ticks(BYTES, highest, 5).flatMap((bytes) => [
        svg("line", { class: "grid", x1: PLOT.left, x2: right, y1: y(bytes), y2: y(bytes) }),
        svg("text", { x: PLOT.left - 8, y: y(bytes) + 4, "text-anchor": "end" }, format(BYTES, bytes)),
      ]),
      ...ticks(NANOSECONDS, end, Math.max(2, width / 90)).map((ns) =>
        svg("text", { x: x(ns), y: floor + 17, "text-anchor": x(ns) > right - 20 ? "end" : "middle" }, ns ? format(NANOSECONDS, ns) : "0")),
      area("highest", points.map((point) => Math.max(point.highest_bytes, point.live_bytes))),
      ...bands.map((band, index) => area(band.colour, tops[index])).reverse(),
      svg("path", { class: "counted", d: line(points.map((point) => point.live_bytes)) }),
      peak_rss_bytes !== null && svg("line", { class: "peak-rss", x1: PLOT.left, x2: right, y1: y(peak_rss_bytes), y2: y(peak_rss_bytes) }),
      readings.length > 0 && svg("polyline", { class: "rss", points: readings.map(([at_ns, bytes]) => `${x(at_ns)},${y(bytes)}`).join(" ") }),
      cursor,
      svg("circle", { class: "peak", cx: peakX, cy: peakY, r: 4 }),
      svg("text", { class: "peak", x: peakX, y: peakY - 10, "text-anchor": anchor },
        `peak ${format(BYTES, points[peak].live_bytes)} at ${format(NANOSECONDS, points[peak].at_ns)}`));
    this.#follow(chart, cursor, points.map((point) => x(point.at_ns)), this.#stacked);
    const hadFocus = this.#plot.contains(document.activeElement);
    this.#plot.replaceChildren(chart);
    if (hadFocus) chart.focus({ preventScroll: true });
  }

  /**
   * Describes the point under the pointer, or the one that the arrow keys have come to.
   * @param {SVGSVGElement} chart
   * @param {SVGElement} cursor
   * @param {number[]} xs of the points
   * @param {ReturnType<typeof stack>} stacked
   */
  #follow(chart, cursor, xs, { points, bands, peak }) {
    let current = peak;
    /** @param {number} at */
    const moveTo = (at) => {
      current = Math.max(0, Math.min(points.length - 1, at));
      const { at_ns, live_bytes, isPeak } = points[current];
      for (const name of ["x1", "x2"]) cursor.setAttribute(name, String(xs[current]));
      cursor.removeAttribute("visibility");
      const { left, top } = chart.getBoundingClientRect();
      showTooltip(left + xs[current], top + PLOT.top, [
        html("b", {}, `${format(BYTES, live_bytes)} at ${format(NANOSECONDS, at_ns)}${isPeak ? ", the peak" : ""}`),
        ...bands.filter(({ bytes }) => bytes[current] > 0).reverse().map(({ row, colour, bytes }) => html("div", { class: "held" },
          html("i", { class: `swatch ${colour}` }), codeName(this.#nameOf(row)), format(BYTES, bytes[current], 2))),
      ]);
    };
    const leave = () => {
      cursor.setAttribute("visibility", "hidden");
      hideTooltip();
    };
    chart.addEventListener("pointermove", ({ clientX }) => {
      const distances = xs.map((x) => Math.abs(chart.getBoundingClientRect().left + x - clientX));
      moveTo(distances.indexOf(Math.min(...distances)));
    });
    chart.addEventListener("keydown", (event) => {
      const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: Infinity }[event.key];
      if (target === undefined || event.altKey) return;
      event.preventDefault();
      moveTo(target);
    });
    chart.addEventListener("focus", () => moveTo(current));
    chart.addEventListener("blur", leave);
    chart.addEventListener("pointerleave", leave);
  }
}
