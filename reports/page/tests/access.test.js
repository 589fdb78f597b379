// The pages in a narrow window, in the dark, and by keyboard alone.

/** @import { Reader } from "./reader.js" */
import assert from "node:assert/strict";
import { MIB, SITES, attributed, ordinary, planted, profileOf } from "./profiles.js";
import { inBrowsers } from "./suite.js";

/**
 * Goes through the tabs, and checks that nothing reaches past the window or has to be scrolled sideways.
 * @param {Reader} reader
 */
async function assertFits(reader) {
  for (const tab of (await reader.texts("nav a")).filter((title) => title !== "Text")) {
    await reader.tab(tab);
    if (tab === "Sites") await reader.click(".toggle");
    if (tab === "Flame graph") await reader.click(".box:nth-child(2)");
    const cut = await reader.page.evaluate(() => [...document.querySelectorAll("main :is(section, th, td, p, a, button, label)")]
      .filter((it) => it.getBoundingClientRect().right > document.documentElement.clientWidth || it.scrollWidth > it.clientWidth + 1 && it.clientWidth > 0)
      .map((it) => it.outerHTML.slice(0, 120)));
    assert.deepEqual(cut, [], tab);
  }
}

inBrowsers("no column is cut off in a narrow window", async ({ report, diff }) => {
  for (const width of [390, 830]) await report(planted(), assertFits, { width });
  await report({ ...attributed(), heaps: [{ name: "arena", sites: [] }] }, assertFits, { width: 390 });
  await diff(ordinary(), planted(), assertFits, { width: 390 });
});

inBrowsers("a narrow table names each figure, and still sorts", ({ report }) => report(ordinary(), async (reader) => {
  await reader.click("th button", "Live");
  assert.equal((await reader.siteNames())[0], "app::remember");
  assert.match(await reader.page.$eval("#sites td", (cell) => getComputedStyle(cell, "::before").content), /Allocated|data-heading/);
}, { width: 390, hash: "#tab=sites" }));

inBrowsers("a dark system gets a dark page, which can be made light", ({ report }) => report(ordinary(), async (reader) => {
  const red = () => reader.page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)?.[0]));
  assert.ok(await red() < 64);
  await reader.click("#theme");
  assert.ok(await red() > 192);
}));

inBrowsers("the timeline and the flame graph work by keyboard", ({ report }) => report(ordinary(), async (reader) => {
  await (await reader.find(".legend a")).focus();
  await reader.page.keyboard.down("Shift");
  await reader.press("Tab");
  await reader.page.keyboard.up("Shift");
  assert.equal(await reader.text("#tooltip"), "40 MiB at 315 ms, the peak app::batch 32 MiB app::remember 8 MiB");
  await reader.press("ArrowRight");
  assert.equal(await reader.text("#tooltip"), "8 MiB at 320 ms app::remember 8 MiB");

  await reader.enter("nav a", "Flame graph");
  await reader.press("/", "Tab", "ArrowDown", "ArrowDown", "ArrowRight");
  assert.equal(await reader.focused(), "app::load, 94 MiB");
  assert.match(await reader.text("#tooltip"), /^app::load src\/load.rs 94 MiB .* 47% of the bytes$/);
  await reader.press("Enter");
  assert.equal((await reader.boxes()).length, 6);
  await reader.press("ArrowDown", "ArrowUp", "ArrowUp");
  assert.equal(await reader.focused(), "app::main, 200 MiB");
  await reader.press("Escape");
  assert.equal((await reader.boxes()).length, 10);
}));

inBrowsers("the focus stays where it was, also when its control goes away", ({ report }) => {
  const deep = Array.from({ length: 23 }, (_, depth) => `app::f${depth} @ /app/src/deep.rs:${depth + 1}`);
  const many = Array.from({ length: 25 }, (_, index) => ({ path: [`app::g${index}`], bytes: 2 ** 14, size: 8 }));
  const profile = profileOf([{ path: [...deep, "app::last"], bytes: 900 * MIB, size: MIB }, ...SITES, ...many], { phases: ordinary().phases });
  return report(profile, async (reader) => {
    for (const [control, name, focused] of [
      ["button", "Show all", "All phasesload\u2003parseserve"],
      ["th button", "Allocated", "Allocated"],
      ["th button", "Allocated", "Allocated"],
      ["button", "Show more (9 left)", "app::g16"],
      [".toggle", "app::g20", "app::g20"],
      [".toggle", "app::g20", "app::g20"],
      [".toggle", "app::last", "app::last"],
      [".details button", "Show more (12 left)", "app::f11"],
      ["nav a", "Flame graph", "Flame graph"],
      ["button", "Show deeper frames", "app::last, 900 MiB"],
      [".box", "app::f3,", "app::f3, 900 MiB"],
      ["button", "Reset zoom", "all, 1.07 GiB"],
    ]) {
      await reader.enter(control, name);
      assert.equal(await reader.focused(), focused, name);
    }
    await reader.enter("nav a", "Overview");
    await (await reader.find(".plot svg")).evaluate((chart) => chart.focus());
    await reader.page.setViewport({ width: 700, height: 900 });
    await reader.page.waitForFunction(() => Number(document.querySelector(".plot svg")?.getAttribute("width")) < 700);
    assert.match(await reader.focused() ?? "", /^Live heap over time/);
    await reader.go(-1);
    assert.equal(await reader.focused(), "Flame graph");
  }, { hash: "#tab=sites&phase=load" });
});
