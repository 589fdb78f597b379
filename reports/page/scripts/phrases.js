// Remarks, whose names lead to their rows and frames.

/** @import { Metric, Report } from "./data.js" */
/** @import { Change } from "./view.js" */
import { link } from "./controls.js";
import { html } from "./dom.js";
import { toFunction, toLabel, toPhase, toRows, toScopeOf, toWholeRow } from "./routes.js";

/**
 * @typedef {{ kind: "row", row: number, metric: Metric } | { kind: "function", name: string, metric: Metric }
 *   | { kind: "phase", phase: number } | { kind: "label" | "holder", name: string }} Target
 */

/** @typedef {{ text: string, to?: Target }} Phrase one piece of a remark */

/**
 * @param {Report} report
 * @param {Target} target
 * @param {number} heap
 * @returns {Change}
 */
function routeTo(report, target, heap) {
  const scope = toScopeOf(report, heap);
  switch (target.kind) {
    case "row": return toWholeRow(report, target.row, target.metric);
    case "function": return { ...scope, ...toFunction(target.name, target.metric) };
    // Only a finding of growth names its phase.
    case "phase": return { ...toPhase(report, target.phase), metric: "growth" };
    case "label": return toLabel(target.name);
    case "holder": return toRows({ ...scope, holder: target.name, metric: "live" });
  }
}

/**
 * @param {Report} report
 * @param {Phrase[]} phrases
 * @param {number} heap that it speaks of
 */
export function remarkLine(report, phrases, heap = 0) {
  return html("p", { class: "advice" }, ...phrases.map(({ text, to }) => (to ? link(routeTo(report, to, heap), {}, text) : text)));
}
