// The page of one profile.

/** @import { Chosen, Report } from "./data.js" */
/** @import { Panel } from "./shell.js" */
import { choose } from "./data.js";
import { emptyNote, html, section } from "./dom.js";
import { findingsSection } from "./findings.js";
import { histograms } from "./histogram.js";
import { ownersPanel } from "./owners.js";
import { residentSection } from "./resident.js";
import { chosenScope, heapsPanel, phasesPanel, scopeFilter } from "./scopes.js";
import { embeddedData, showPage } from "./shell.js";
import { SiteFlame } from "./site-flame.js";
import { SiteTable } from "./site-table.js";
import { tablePanel } from "./tables.js";
import { TIMELINE_TITLE, TimelineChart } from "./timeline.js";
import { onChange } from "./view.js";

/**
 * @param {Report} report
 * @param {() => Chosen} chosen
 * @returns {Panel}
 */
function overviewPanel(report, chosen) {
  const { no_timeline, resident } = report.overview;
  const timeline = no_timeline === null ? new TimelineChart(report) : null;
  return {
    parts: [
      report.sites.row.length === 0 && html("p", { class: "caveat" }, "No allocation was sampled, so there are no sites to show."),
      findingsSection(report),
      timeline && scopeFilter(report),
      timeline?.element ?? section("timeline", TIMELINE_TITLE, [], emptyNote(no_timeline ?? "")),
      resident && residentSection(resident),
    ],
    show: () => timeline?.show(chosen()),
  };
}

/**
 * @param {Report} report
 * @param {() => Chosen} chosen
 * @returns {Panel}
 */
function flamePanel(report, chosen) {
  const flame = new SiteFlame(report);
  return { parts: [scopeFilter(report), flame.element], show: () => flame.show(chosen()), target: () => flame.target() };
}

/**
 * @param {Report} report
 * @param {() => Chosen} chosen
 * @returns {Panel}
 */
function sitesPanel(report, chosen) {
  const table = new SiteTable(report);
  const blocks = html("div", { class: "pair" });
  const showBlocks = onChange((/** @type {Chosen} */ { scope, sites }) => {
    // Percentiles are recorded only for the Rust heap as a whole.
    const isAll = scope.heap === 0 && scope.phase === null;
    blocks.replaceChildren(...histograms(report, sites, isAll ? report.overview : undefined));
  });
  return {
    parts: [scopeFilter(report), table.element, section("blocks", "Sizes and lifetimes", [], blocks)],
    show: () => {
      table.show(chosen());
      showBlocks(chosen());
    },
    target: () => table.target(),
  };
}

/** @param {Report} report */
function showReport(report) {
  const { overview } = report;
  const { owners, tables } = overview;
  const within = onChange((/** @type {number} */ heap, /** @type {number | null} */ phase) => choose(report, { heap, phase }));
  const chosen = () => {
    const { heap, phase } = chosenScope(overview);
    return within(heap, phase);
  };
  const hasSites = report.sites.row.length > 0;
  showPage({
    ...overview,
    title: overview.about,
    tabs: [
      { key: "overview", title: "Overview", make: () => overviewPanel(report, chosen) },
      hasSites && { key: "flame", title: "Flame graph", make: () => flamePanel(report, chosen) },
      hasSites && { key: "sites", title: "Sites", make: () => sitesPanel(report, chosen) },
      owners !== null && { key: "owners", title: "Owners", make: () => ownersPanel(owners) },
      ...tables.map((table) => ({ key: `${table.noun}s`, title: table.title, make: () => tablePanel(table) })),
      overview.phases.length > 0 && { key: "phases", title: "Phases", make: () => phasesPanel(overview) },
      overview.heaps.length > 1 && { key: "heaps", title: "Heaps", make: () => heapsPanel(report) },
    ],
  });
}

showReport(/** @type {Report} */ (embeddedData()));
