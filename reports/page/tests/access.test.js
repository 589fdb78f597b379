// The pages in a narrow window, in the dark, and by keyboard alone.

/** @import { Reader } from "./reader.js" */
import assert from "node:assert/strict";
import { MIB, SITES, attributed, dependency, ordinary, planted, profileOf } from "./profiles.js";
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

inBrowsers("a dark system gets a dark page, which can be made light for good", ({ report }) => report(ordinary(), async (reader) => {
  const red = () => reader.page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)?.[0]));
  assert.ok(await red() < 64);
  await reader.click("#theme");
  assert.ok(await red() > 192);
  await reader.page.reload();
  assert.ok(await red() > 192, "the choice outlasts a reload");
  await reader.click("#theme");
  assert.deepEqual([await red() < 64, await reader.page.evaluate(() => localStorage.length)], [true, 0], "it follows the system again");
}));

/**
 * The lowest contrast, by WCAG's formula, of any text in the flame graph.
 * @param {Reader} reader
 * @param {string} theme
 */
function lowestContrast(reader, theme) {
  return reader.page.evaluate((wanted) => {
    document.documentElement.dataset.theme = wanted;
    const canvas = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }));
    /** @param {[string, number][]} layers each colour with its opacity, the lowest first */
    const luminance = (layers) => {
      for (const [fillStyle, globalAlpha] of layers) Object.assign(canvas, { fillStyle, globalAlpha }).fillRect(0, 0, 1, 1);
      const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => (it <= 10 ? it / 3294.6 : ((it / 255 + 0.055) / 1.055) ** 2.4));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const card = getComputedStyle(document.querySelectorAll("#flame")[0]).backgroundColor;
    const ratios = [...document.querySelectorAll(".box > *")].map((text) => {
      const [own, box] = [getComputedStyle(text), getComputedStyle(text.parentElement ?? text)];
      const ground = luminance([[card, 1], [box.backgroundColor, Number(box.opacity)]]);
      const ink = luminance([[own.color, Number(box.opacity) * Number(own.opacity)]]);
      return Math.max(ground, ink) / Math.min(ground, ink);
    });
    return ratios.length > 4 ? Math.min(...ratios) : 0;
  }, theme);
}

inBrowsers("every label of a flame graph has a contrast of 4.5, lit or dim, in both themes", async ({ report, diff }) => {
  const path = [0, 1, 2, 3].flatMap((at) => [`app::f${at} @ /app/src/main.rs:${at + 1}`, dependency(`serde::g${at}`), `app::h${at} @ /app/src/h.rs:${at + 1}`]);
  const [old, changed] = [MIB, 9 * MIB].map((bytes) => profileOf([{ path, bytes, size: MIB }, { path: path.slice(0, 2), bytes: 10 * MIB - bytes, size: MIB }]));
  /** @param {Reader} reader */
  const assertLegible = async (reader) => {
    for (const hash of ["", "&search=h", "&zoom=app::f0&zoom=serde::g0&zoom=app::h0"]) {
      await reader.paste(`#tab=flame&metric=allocated${hash}`);
      for (const theme of ["dark", "light"]) {
        const contrast = await lowestContrast(reader, theme);
        assert.ok(contrast >= 4.5, `${contrast} in the ${theme}, at ${hash}`);
      }
    }
  };
  await report(changed, assertLegible);
  await diff(old, changed, assertLegible);
});

inBrowsers("the timeline and the flame graph work by keyboard", ({ report }) => report(ordinary(), async (reader) => {
  await (await reader.find(".legend a")).focus();
  await reader.pressWithShift("Tab");
  assert.equal(await reader.text("#tooltip"), "40 MiB at 315 ms, the peak app::batch src/load.rs:18 32 MiB app::remember src/cache.rs:31 8 MiB");
  await reader.press("ArrowRight");
  assert.equal(await reader.text("#tooltip"), "8 MiB at 320 ms app::remember src/cache.rs:31 8 MiB");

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
