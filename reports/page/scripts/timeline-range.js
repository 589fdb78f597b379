// The part of the run that the timeline is zoomed to.

/** @import { Timeline } from "./data.js" */
/** @import { Stretch } from "./stretch.js" */
import { bound } from "./controls.js";
import { button, html } from "./dom.js";
import { chosenStretch, secondsOf, stretchOfSeconds } from "./stretch.js";
import { view } from "./view.js";

/** @type {[number, string][]} each with its seconds */
const RECENT = [[86400, "Last day"], [3600, "Last hour"], [600, "Last 10 min"], [60, "Last minute"], [10, "Last 10 s"]];
const MIN_RECENT_CHECKPOINTS = 4;
const OF_A_STRETCH = "stretch";

/** @param {Timeline} timeline */
function endOf({ checkpoints, peak_at_ns }) {
  return Math.max(1, checkpoints[checkpoints.length - 1].at_ns, peak_at_ns);
}

/**
 * Those of the recent times that are a small part of the run, and have something to draw.
 * @param {Timeline} timeline
 */
function recentTimes(timeline) {
  const end = endOf(timeline);
  return RECENT.filter(([seconds]) => 2 * seconds * 1e9 <= end
    && timeline.checkpoints.filter(({ at_ns }) => at_ns >= end - seconds * 1e9).length >= MIN_RECENT_CHECKPOINTS);
}

/**
 * The address has the last seconds, or the two ends of a stretch.
 * @param {Timeline} timeline
 * @returns {{ option: string, range: [number, number] }}
 */
export function chosenRange(timeline) {
  const [end, asked] = [endOf(timeline), view.all("range")];
  const [from, to] = stretchOfSeconds(timeline, asked)?.map((checkpoint) => timeline.checkpoints[checkpoint].at_ns) ?? [0, 0];
  if (from < to) return { option: OF_A_STRETCH, range: [from, to] };
  const [seconds] = recentTimes(timeline).find(([own]) => String(own) === asked.join()) ?? [];
  return seconds ? { option: String(seconds), range: [end - seconds * 1e9, end] } : { option: "", range: [0, end] };
}

/** @param {Timeline} timeline */
export function rangeControls(timeline) {
  const zoomed = new Option("Zoomed in", OF_A_STRETCH);
  const menu = html("select", { "aria-label": "Time shown", autocomplete: "off" },
    new Option(timeline.is_window ? "Whole window" : "Whole run", ""), ...recentTimes(timeline).map(([seconds, label]) => new Option(label, String(seconds))), zoomed);
  menu.addEventListener("change", () => view.change({ range: menu.value || null }));
  const zoom = button({}, () => {
    view.change({ range: secondsOf(timeline, /** @type {Stretch} */ (chosenStretch(timeline))) });
    menu.focus();
  }, "Zoom to selection");
  return [
    bound(zoom, () => {
      const stretch = chosenStretch(timeline);
      zoom.disabled = !stretch || String(stretch) === String(stretchOfSeconds(timeline, view.all("range")));
    }),
    bound(menu, () => {
      menu.value = chosenRange(timeline).option;
      zoomed.hidden = zoomed.disabled = menu.value !== OF_A_STRETCH;
      menu.hidden = zoomed.hidden && menu.length === 2;
    }),
  ];
}
