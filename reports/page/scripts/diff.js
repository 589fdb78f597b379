// The page that compares two profiles.

/** @import { Comparison } from "./diff-data.js" */
import { COMPARED, trendOf, unpacked } from "./diff-data.js";
import { differentialPanel } from "./diff-flame.js";
import { changesPanel } from "./diff-tables.js";
import { html } from "./dom.js";
import { embeddedData, showPage } from "./shell.js";

/** @param {Comparison} comparison */
function showComparison(comparison) {
  const totals = COMPARED.map(([metric, label]) => {
    const change = unpacked(comparison.totals[metric]);
    return { label, value: change.by, note: [change.beside, change.span].filter(Boolean).join(", "), trend: trendOf(change) };
  });
  showPage({
    title: "what changed",
    subtitle: html("p", { class: "runs faint" }, `Old: ${comparison.old}`, html("br"), `New: ${comparison.new}`),
    totals,
    caveats: comparison.notes,
    tabs: [
      { key: "changes", title: "Changes", make: () => changesPanel(comparison) },
      comparison.nodes.parent.length > 0 && { key: "flame", title: "Flame graph", make: () => differentialPanel(comparison) },
    ],
    footnotes: comparison.footnotes,
  });
}

showComparison(/** @type {Comparison} */ (embeddedData()));
