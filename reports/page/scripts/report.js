// The page of one profile.

/** @import { Chosen } from "./chosen.js" */
/** @import { Report } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Panel } from "./shell.js" */
import { choose } from "./chosen.js";
import { emptyNote, html, section } from "./dom.js";
import { findingLists } from "./findings.js";
import { histograms } from "./histogram.js";
import { ownersPanel } from "./owners.js";
import { residentSection } from "./resident.js";
import { toLabel } from "./routes.js";
import { readScope } from "./scope.js";
import { ScopeFilter } from "./scope-filter.js";
import { heapsPanel, phasesPanel } from "./scope-tables.js";
import { embeddedData, showPage } from "./shell.js";
import { SiteFlame } from "./site-flame.js";
import { SiteTable } from "./site-table.js";
import { stretchFindings } from "./stretch-findings.js";
import { tablePanel } from "./tables.js";
import { TimelineChart, timelineTitle } from "./timeline.js";
import { onChange } from "./view.js";

const chooseOnce = onChange((/** @type {Report} */ report, /** @type {string} */ scope) => choose(report, JSON.parse(scope)));

/**
 * A panel with a bar of filters.
 * @param {Report} report
 * @param {(filter: HTMLElement) => Child[]} arrange
 * @param {(chosen: Chosen) => string[] | void} show
 * @param {Partial<Scope>} ignored what can't narrow it
 * @returns {Panel}
 */
function scopedPanel(report, arrange, show, ignored = {}) {
  const filter = new ScopeFilter(report);
  return {
    parts: arrange(filter.element),
    show: () => {
      const { scope, missing } = readScope(report);
      const chosen = chooseOnce(report, JSON.stringify({ ...scope, ...ignored }));
      filter.show(chosen);
      return [...missing, ...(show(chosen) ?? [])];
    },
  };
}

/**
 * The findings of the whole run, in the order of the text.
 * @param {Report} report
 */
function wholeRunFindings(report) {
  const { findings, verdict, resident, resident_after } = report.overview;
  const split = resident ? resident_after : findings.length;
  return html("div", {},
    findingLists(report, findings.slice(0, split), verdict),
    resident && residentSection(report, resident),
    findingLists(report, findings.slice(split), null));
}

/**
 * @param {Report} report
 * @returns {Panel}
 */
function overviewPanel(report) {
  const { no_timeline, replicas } = report.overview;
  const unsampled = report.sites.row.length === 0 && html("p", { class: "caveat" }, "No allocation was sampled, so there are no sites to show.");
  const wholeRun = wholeRunFindings(report);
  const findings = html("div", { id: "findings" }, wholeRun);
  if (no_timeline !== null) {
    const table = replicas && tablePanel(replicas);
    return {
      parts: [unsampled, ...(table?.parts ?? []), findings, section("timeline", timelineTitle(report), [], emptyNote(no_timeline))],
      show: () => table?.show?.(),
    };
  }
  const timeline = new TimelineChart(report);
  const showFindings = onChange((/** @type {Chosen} */ chosen) => {
    const { scope: { stretch }, rises } = chosen;
    const shown = stretch && rises ? stretchFindings(report, chosen, stretch, rises) : wholeRun;
    if (!shown.parentNode) findings.replaceChildren(shown);
  });
  /** @param {HTMLElement} filter it grows with a selection, so above the chart it would move that under the pointer */
  const arrange = (filter) => {
    timeline.element.append(filter);
    return [unsampled, timeline.element, findings];
  };
  return scopedPanel(report, arrange, (chosen) => {
    showFindings(chosen);
    timeline.show(chosen);
  }, { label: null, holder: null, owner: null });
}

/**
 * @param {Report} report
 * @returns {Panel}
 */
function flamePanel(report) {
  const flame = new SiteFlame(report);
  return { ...scopedPanel(report, (filter) => [filter, flame.element], (chosen) => flame.show(chosen)), target: () => flame.target() };
}

/**
 * @param {Report} report
 * @returns {Panel}
 */
function sitesPanel(report) {
  const table = new SiteTable(report);
  const pair = html("div", { class: "pair" });
  const blocks = section("blocks", "Sizes and lifetimes", [], pair);
  const showBlocks = onChange((/** @type {Chosen} */ { sites, metrics }) => {
    // They are of all that was allocated. Percentiles are recorded only for the Rust heap as a whole.
    blocks.hidden = sites.length === 0 || !metrics.some(([metric]) => metric === "allocated");
    const { row } = report.sites;
    const inRust = row.filter((it) => report.rows.heap[it] === 0).length;
    const isAll = sites.length === inRust && sites.at(-1) === inRust - 1;
    pair.replaceChildren(...(blocks.hidden ? [] : histograms(report, sites, isAll ? report.overview : undefined)));
  });
  const panel = scopedPanel(report, (filter) => [filter, table.element, blocks], (chosen) => {
    showBlocks(chosen);
    return table.show(chosen);
  });
  return { ...panel, target: () => table.target() };
}

/** @param {Report} report */
function showReport(report) {
  const { overview } = report;
  const { owners, replicas, labels } = overview;
  const hasSites = report.sites.row.length > 0;
  showPage({
    ...overview,
    title: overview.about,
    tabs: [
      { key: "overview", title: "Overview", make: () => overviewPanel(report) },
      hasSites && { key: "flame", title: "Flame graph", make: () => flamePanel(report) },
      hasSites && { key: "sites", title: "Sites", make: () => sitesPanel(report) },
      owners !== null && { key: "owners", title: "Owners", make: () => ownersPanel(owners) },
      replicas !== null && { key: "replicas", title: replicas.title, make: () => tablePanel(replicas) },
      labels !== null && { key: "labels", title: labels.title, make: () => tablePanel(labels, toLabel) },
      overview.phases.length > 0 && { key: "phases", title: "Phases", make: () => phasesPanel(report) },
      overview.heaps.length > 1 && { key: "heaps", title: "Heaps", make: () => heapsPanel(report) },
    ],
  });
}

showReport(/** @type {Report} */ (embeddedData()));
