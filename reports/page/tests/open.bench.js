// The time from asking for a page of 100,000 stacks to its first whole frame, and to redraw it.

import { statSync } from "node:fs";
import { launch, visit } from "./browsers.js";
import { made } from "./command.js";
import { profileOf, seeded } from "./profiles.js";

const STACKS = Number(process.argv[2] ?? 100_000);
const RUNS = 5;
const FUNCTIONS = 5000;
/** A stack is the start of an earlier one, then this many frames of its own. */
const OWN_FRAMES = 6;
const MAX_SHARED = 40;

function largeProfile() {
  const random = seeded(1);
  const frame = () => {
    const index = Math.floor(random() * FUNCTIONS);
    return `app::part${index % 40}::Type::step${index} @ /app/src/part${index % 40}.rs:${10 * index + Math.ceil(random() * 4)}`;
  };
  const paths = [["app::main @ /app/src/main.rs:1"]];
  while (paths.length < STACKS) {
    const earlier = paths[Math.floor(random() * paths.length)];
    paths.push([...earlier.slice(0, Math.ceil(random() * MAX_SHARED)), ...Array.from({ length: OWN_FRAMES }, frame)]);
  }
  const phases = Array.from({ length: 20 }, (_, index) => ({ name: `phase ${index}`, parent: null }));
  return profileOf(paths.map((path, index) => {
    const bytes = 2 ** 14 * Math.ceil(2 ** 18 / (index + 1));
    const held = index < 1024 ? (/** @type {number} */ at) => (bytes / 256) * (1 + ((at + index) % 32)) : undefined;
    return { path, bytes, size: 24 + Math.floor(random() * 1000), peak: bytes / 8, live: bytes / 16, phase: index % phases.length, held };
  }), { phases });
}

const profile = largeProfile();
const file = made("report", [profile], "html");
const browser = await launch("chromium");
/** @type {Record<string, number[]>} */
const times = {};
for (let run = 0; run < RUNS; run++) {
  await visit(browser, file, async ({ page }) => {
    const own = await page.evaluate(async () => {
      /** @returns {Promise<number>} */
      const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
      /** @type {(selector: string, act?: (control: HTMLElement) => void) => Promise<number>} */
      const time = async (selector, act = (control) => control.click()) => {
        const [control, start] = [document.querySelector(selector), performance.now()];
        if (!(control instanceof HTMLElement)) throw new Error(`The page has no ${selector}`);
        act(control);
        return (await painted()) - start;
      };
      return {
        open: await painted(),
        flame: await time("nav a:nth-child(2)"),
        metric: await time("input[value=peak]"),
        filter: await time("#filter select", (select) => {
          Object.assign(select, { value: "0" }).dispatchEvent(new Event("change", { bubbles: true }));
        }),
        unfilter: await time("#filter button:not(.chip)"),
        zoom: await time(".box:nth-child(2)"),
        invert: await time("input[value=up]"),
        sites: await time("nav a:nth-child(3)"),
        stretch: await time("nav a", () => location.assign("#from=0.1&to=0.4")),
      };
    });
    for (const [step, ms] of Object.entries(own)) (times[step] ??= []).push(Math.round(ms));
  });
}
await browser.close();

console.log(`${profile.sites.length} stacks, ${profile.nodes.length} nodes: a page of ${(statSync(file).size / 2 ** 20).toFixed(1)} MiB`);
for (const [step, all] of Object.entries(times)) {
  all.sort((a, b) => a - b);
  console.log(`${step.padEnd(9)} median ${all[RUNS >> 1]} ms, from ${all[0]} to ${all[RUNS - 1]}`);
}
