// The one box that describes what the pointer or the keyboard is on.

import { html } from "./dom.js";

const tooltip = html("div", { id: "tooltip", role: "status", hidden: "" });
document.body.append(tooltip);

/**
 * Shows `content` beside a point of the window, and within the window.
 * @param {number} x
 * @param {number} y
 * @param {Node[]} content
 */
export function showTooltip(x, y, content) {
  const GAP = 14;
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = x + GAP + width < document.documentElement.clientWidth ? x + GAP : x - GAP - width;
  const top = y + GAP + height < innerHeight ? y + GAP : y - 2 * GAP - height;
  tooltip.style.translate = `${Math.max(left, 4) + scrollX}px ${Math.max(top, 4) + scrollY}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
