// The findings of a selected stretch: the lines that rose in it.

/** @import { Chosen } from "./chosen.js" */
/** @import { Report, Row } from "./data.js" */
/** @import { Rises } from "./rises.js" */
/** @import { Stretch } from "./stretch.js" */
import { link } from "./controls.js";
import { breakDown, placeOfRow } from "./data.js";
import { html } from "./dom.js";
import { callOfRow, findingLine, findingsOfRow } from "./findings.js";
import { BYTES, format, formatError, formatEstimate, formatPercent, formatRate, formatWithError } from "./numbers.js";
import { remarkLine } from "./phrases.js";
import { shareStillLive } from "./rises.js";
import { toFrame, toFramesOfRow, toPhase, toRow } from "./routes.js";
import { namesOfPhase } from "./scope.js";
import { describeStretch, toStretch } from "./stretch.js";
import { paged } from "./table.js";

const RISES_AT_FIRST = 10;

/**
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Stretch} stretch
 * @param {Row} row
 */
function riseItem(report, chosen, stretch, row) {
  const { overview, timeline, sites } = report;
  const [from, to] = stretch.map((checkpoint) => timeline.checkpoints[checkpoint].at_ns);
  const live = shareStillLive(report, row.sites, stretch);
  const [{ key: phase, amount }] = breakDown(chosen.columns.growth, row.sites, sites.phase);
  const inPhase = amount.bytes / row.growth.bytes;
  /** @param {number} share */
  const part = (share) => (share >= 0.995 ? "all" : formatPercent(share));
  // Holders are known only of the blocks that are live at the snapshot.
  const holding = live > 0.5 ? findingsOfRow(report, row.index).find(({ finding }) => finding.holders.length > 0)?.finding : undefined;
  return findingLine({
    ...placeOfRow(report, row.index),
    bytes: `+${formatEstimate(row.growth)}`,
    error: formatError(row.growth),
    beside: [to > from && formatRate(row.growth.bytes, to - from)],
    call: callOfRow(report, chosen, row, "growth"),
    toName: toRow(report, row.index, "growth"),
    toFrames: toFramesOfRow(report, row.index, "growth"),
    remarks: html("div", { class: "remarks" },
      stretch[1] < timeline.checkpoints.length - 1 && html("p", { class: "advice" }, live > 0 ? `${part(live)} of what it added is still live` : "freed since"),
      phase !== null && inPhase > 0.5 && html("p", { class: "advice" }, `${part(inPhase)} in `,
        link({ ...toPhase(report, phase), ...toStretch(timeline, stretch) }, {}, namesOfPhase(overview, phase).join(" › "))),
      ...(holding?.held ?? []).map((phrases) => remarkLine(report, phrases, holding?.heap))),
  });
}

/**
 * The counted heap has no sampling error, so it says how much the lines must account for.
 * @param {Report} report
 * @param {Stretch} stretch
 */
function countedChange({ overview, timeline }, stretch) {
  const [from, to] = stretch.map((checkpoint) => timeline.checkpoints[checkpoint].live_bytes);
  // A window has no figure for a heap that is below its start.
  if (timeline.is_window && Math.min(from, to) === 0) return null;
  const heap = overview.heaps.some(({ kind }) => kind === "c") ? "The whole Rust heap" : "The whole heap";
  const level = timeline.is_window ? "" : `, to ${format(BYTES, to)}`;
  return from === to ? `${heap} ended as it began.` : `${heap} ${to > from ? "rose" : "fell"} ${format(BYTES, Math.abs(to - from))}${level}.`;
}

/**
 * @param {Report} report
 * @param {Chosen} chosen
 * @param {Stretch} stretch
 * @param {Rises} rises
 */
export function stretchFindings(report, chosen, stretch, { rows, rest, hasRestRisen }) {
  const list = html("ol");
  const more = paged(list, rows, RISES_AT_FIRST, (row) => riseItem(report, chosen, stretch, row));
  const other = rows.length > 0 ? " other" : "";
  const when = describeStretch(report.timeline, stretch);
  return html("div", { class: "lists" },
    html("p", { class: "verdict" }, html("b", {}, `What rose ${when}.`), " ", countedChange(report, stretch)),
    html("section", { class: "rose" },
      html("header", {}, html("h2", { title: "Live bytes at the end of the stretch, less those at its start" }, "Rose")),
      list,
      html("div", { class: "rest faint" }, more, hasRestRisen
        ? html("p", {}, `No${other} line stands out, but together they rose ${formatWithError(rest)}: see `, link(toFrame([], "growth"), {}, "their callers"), ".")
        : html("p", {}, `No${other} line rose by more than its sampling error.`))));
}
