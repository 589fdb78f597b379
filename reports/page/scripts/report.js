// The page of one profile.

/** @import { Report } from "./data.js" */
import { choose } from "./data.js";
import { html, section } from "./dom.js";
import { findingsSection } from "./findings.js";
import { histograms } from "./histogram.js";
import { labelsSection } from "./labels.js";
import { ownersSection } from "./owners.js";
import { residentSection } from "./resident.js";
import { Scopes } from "./scopes.js";
import { embeddedData, showPage } from "./shell.js";
import { SiteFlame } from "./site-flame.js";
import { SiteTable } from "./site-table.js";
import { TimelineChart } from "./timeline.js";

/** @param {Report} report */
function showReport(report) {
  const { overview } = report;
  const everything = { heap: 0, phase: null };
  // The graph that is made last is the one that "/" searches.
  const owners = overview.owners !== null && ownersSection(overview.owners);
  const flame = new SiteFlame(report);
  const table = new SiteTable(report, (name) => flame.flame.find(name));
  const timeline = new TimelineChart(report, (row) => table.reveal(row, "peak"));
  const blocks = html("div", { class: "pair" });
  const scopes = new Scopes(overview, (scope) => {
    const chosen = choose(report, scope);
    for (const view of [timeline, flame, table]) view.show(chosen);
    // Percentiles are recorded only for the global heap as a whole.
    const isAll = scope.heap === 0 && scope.phase === null;
    blocks.replaceChildren(...histograms(report, chosen.sites, isAll ? overview : undefined));
  });
  const findings = findingsSection(report, (row, measure) => {
    scopes.set({ ...everything, heap: report.rows.heap[row] });
    table.reveal(row, measure);
  });

  const hasSites = report.sites.row.length > 0;
  const ofSites = [flame.element, table.element, section("blocks", "Sizes and lifetimes", [], blocks)];
  showPage(overview.about, overview.totals, overview.caveats, [
    findings,
    overview.resident !== null && residentSection(overview.resident),
    overview.labels !== null && labelsSection(overview.labels),
    owners,
    !hasSites && html("p", { class: "caveat" }, "No allocation was sampled, so there are no sites to show."),
    hasSites && scopes.filter,
    report.timeline.moments.length > 1 && report.timeline.peak_bytes > 0 && timeline.element,
    ...(hasSites ? ofSites : []),
    scopes.phases,
    scopes.heaps,
  ]);
  scopes.set(everything);
}

showReport(/** @type {Report} */ (embeddedData()));
