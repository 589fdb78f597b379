// The timeline: what it draws, and what a selected stretch of it shows.

/** @import { Reader } from "./reader.js" */
import assert from "node:assert/strict";
import { made, saved } from "./command.js";
import { MIB, holding, planted, profileOf, running, seeded } from "./profiles.js";
import { inBrowsers } from "./suite.js";

const SECOND = 1e9;
const POINT = 2 ** 14;
const PHONE = { width: 390, height: 844, hasTouch: true };
const MAIN = "app::main @ /app/src/main.rs:5";

/** @type {(from: number, to: number, step: number) => (checkpoint: number) => number} */
const ramp = (from, to, step) => (at) => step * Math.max(0, Math.min(at, to) - from);

/** A checkpoint a second. One line fills early, one late, and one is freed in between. */
function staged(step_ns = SECOND) {
  return running(profileOf([
    holding("early", ramp(0, 16, 4 * MIB), { phase: 0 }),
    holding("late", ramp(40, 64, MIB), { phase: 0 }),
    holding("passing", (at) => (at < 56 ? ramp(32, 48, MIB / 4)(at) : 0), { phase: 0 }),
    holding("small", ramp(0, 64, POINT), { phase: 1 }),
  ], { step_ns, phases: [{ name: "work", parent: null }, { name: "tick", parent: null }] }));
}

/** @param {Reader} reader */
const risen = (reader) => reader.texts("#findings .rose li :is(b, .name)");
/** @param {Reader} reader */
const sizes = (reader) => reader.texts(".plot .size");

inBrowsers("the timeline is on the first screen, of a laptop and of a phone", async ({ report }) => {
  for (const visit of [{ height: 640 }, PHONE]) await report(planted(), async (reader) => assert.ok(await reader.isInSight(".plot svg")), visit);
});

inBrowsers("a drag shows what rose in that time, in the findings, the sites and the flame graph", ({ report }) => report(staged(), async (reader) => {
  await reader.drag(48 / 64, 32 / 64);
  assert.equal(await reader.hash(), "#from=32.0&to=48.0");
  assert.equal(await reader.text(".verdict"), "What rose from 32 s to 48 s. The whole heap rose 12.3 MiB, to 76.8 MiB.");
  assert.deepEqual(await risen(reader), ["+8 MiB", "app::late", "+4 MiB", "app::passing", "+256 KiB", "app::small"]);
  assert.deepEqual(await reader.texts(".rose .remarks > :first-child"), ["all of what it added is still live", "freed since", "all of what it added is still live"]);
  assert.match(await reader.text(".rose li"), /^\+8 MiB 510 KiB a second/);

  await reader.click(".rose .name", "app::passing");
  assert.deepEqual(await reader.texts("#sites td[data-heading]"), ["8 MiB", "4 MiB", "256 KiB"]);
  await reader.click("a", "Find in flame graph");
  assert.deepEqual([await reader.boxes(".match"), await reader.boxes()],
    [["app::passing, 4 MiB"], ["all, 12.3 MiB", "app::main, 12.3 MiB", "app::late, 8 MiB", "app::passing, 4 MiB", "app::small, 256 KiB"]]);
  await reader.page.select("#filter select", "1");
  assert.equal((await reader.boxes())[0], "all, 256 KiB");
  await reader.click(".chip");
  await reader.tab("Overview");
  assert.deepEqual([await risen(reader), (await reader.texts(".growing .name")).includes("app::late")], [[], true]);
}));

inBrowsers("the keys select a stretch, as one step of the history, and drop it", ({ report }) => report(staged(), async (reader) => {
  await (await reader.find(".plot svg")).evaluate((chart) => chart.focus());
  await reader.press("End", "ArrowLeft");
  await reader.pressWithShift("ArrowLeft", "PageUp", "ArrowRight");
  assert.equal(await reader.hash(), "#from=53.0&to=63.0");
  assert.deepEqual(await risen(reader), ["+10 MiB", "app::late", "+160 KiB", "app::small"]);
  await reader.press("Escape");
  assert.deepEqual(await risen(reader), []);
  await reader.go(-2);
  assert.equal(await reader.hash(), "");
}));

inBrowsers("on a phone, a tap shows that moment and a swipe selects", ({ report }) => report(staged(), async (reader) => {
  await reader.touch(8 / 64);
  assert.match(await reader.text("#tooltip:not([hidden])"), /^32.1 MiB at 8 s app::early/);
  await reader.touch(44 / 64, 50 / 64, 56 / 64, 60 / 64);
  assert.equal(await reader.hash(), "#from=44.0&to=60.0");
  assert.deepEqual((await risen(reader)).slice(0, 2), ["+16 MiB", "app::late"]);
  await reader.touch(50 / 64);
  assert.match(await reader.text("#tooltip:not([hidden])"), / at 50 s /);
  assert.equal(await reader.hash(), "#from=44.0&to=60.0", "a tap keeps the selection");
}, PHONE));

inBrowsers("a rise has the error of only the samples that came or went, and noise is no rise", ({ report }) => {
  const random = seeded(3);
  /** @type {(from: number, to: number, points: number) => number[]} */
  const span = (from, to, points) => [from, to, points * POINT, points * POINT ** 2];
  const points = () => Array.from({ length: 200 }).filter(() => random() < 0.1).length;
  /** @type {(name: string, spans: number[][]) => import("./profiles.js").SiteSketch} */
  const line = (name, spans) => ({ path: [MAIN, `app::${name} @ /app/src/${name}.rs:1`], bytes: 900 * MIB, size: 64, peak: MIB, spans });
  // Each holds about 20 samples, and replaces them all. Some rise by twice their deviation.
  const level = Array.from({ length: 300 }, (_, index) => line(`level${index}`, [span(0, 32, points()), span(32, 64, points())]));
  const leak = line("leak", [span(0, 64, 40_000), span(20, 64, 100)]);
  return report(profileOf([...level, leak], { step_ns: SECOND }), async (reader) => {
    // 100 points: ±1.96 / √100. With the error of the 40,000 it would be ±550%.
    assert.deepEqual(await reader.texts(".rose li > :first-child, .rose .name"), ["+1.6 MiB ±20%", "app::leak"]);
    assert.equal(await reader.text(".rose .rest p"), "No other line rose by more than its sampling error.");
    await reader.tab("Flame graph");
    assert.deepEqual(await reader.boxes(), ["all, 1.6 MiB", "app::main, 1.6 MiB", "app::leak, 1.6 MiB"]);
    await reader.paste("#tab=sites&from=25&to=50");
    assert.deepEqual([await reader.siteNames(), await reader.text("#sites .empty")], [[], "No line rose by more than its sampling error in this stretch."]);
  }, { hash: "#from=10&to=50" });
});

inBrowsers("a rise that is spread over many lines leads to their caller, and claims none of them", ({ report }) => {
  const lines = Array.from({ length: 64 }, (_, index) => ({
    path: [MAIN, "app::route @ /app/src/route.rs:2", `app::h${index} @ /app/src/h.rs:${index + 1}`],
    bytes: 2 * POINT, size: 64, live: 2 * POINT, peak: 2 * POINT, spans: [[20, 64, 2 * POINT, 2 * POINT ** 2]],
  }));
  return report(profileOf(lines, { step_ns: SECOND }), async (reader) => {
    assert.equal(await reader.text(".rose .rest p"), "No line stands out, but together they rose 2 MiB ±17%: see their callers.");
    await reader.click(".rose .rest a");
    assert.deepEqual(await reader.boxes(":not(.unclear)"), ["all, 2 MiB", "app::main, 2 MiB", "app::route, 2 MiB"]);
    assert.equal((await reader.boxes(".unclear"))[0], "app::h0, no clear rise");
  }, { hash: "#from=10&to=50" });
});

inBrowsers("a line that grew, or rose in the stretch, has a band however little it holds", ({ report }) => {
  const large = Array.from({ length: 9 }, (_, index) => holding(`large${index}`, () => 64 * MIB));
  const blip = holding("blip", (at) => (at >= 20 && at < 24 ? MIB : 0));
  return report(running(profileOf([...large, holding("leak", ramp(0, 64, MIB / 4)), blip], { step_ns: SECOND })), async (reader) => {
    const small = async () => (await reader.texts(".legend a")).filter((name) => !name.includes("large")).sort();
    assert.deepEqual(await small(), ["app::leak"]);
    await reader.paste("#from=10&to=22");
    assert.deepEqual(await small(), ["app::blip", "app::leak"]);
  });
});

inBrowsers("the timeline of three days zooms to its last minutes, and to a selection", ({ report }) => {
  const profile = staged();
  // Checkpoints are dense near the present: the last 20 are 30 s apart.
  const timeline = profile.timeline.map((it, at) => ({ ...it, at_ns: (at < 44 ? at * 5800 : 259_200 - 30 * (63 - at)) * SECOND }));
  return report({ ...profile, timeline, run: { ...profile.run, duration_ns: 259_200 * SECOND } }, async (reader) => {
    assert.deepEqual(await reader.texts("#timeline header option:not([hidden])"), ["Whole run", "Last day", "Last hour", "Last 10 min"]);
    await reader.page.select("#timeline header select", "600");
    assert.deepEqual((await reader.texts(".plot .moment")).slice(0, 2), ["2d 23:50:00", "2d 23:52:00"]);
    await reader.drag(0.6, 0.9);
    assert.match(await reader.text(".verdict"), /^What rose from 2d 23:56:00 to 2d 23:59:00\./);
    assert.deepEqual((await risen(reader)).slice(0, 2), ["+6 MiB", "app::late"]);
    await reader.click("button", "Zoom to selection");
    const moments = await reader.texts(".plot .moment");
    assert.deepEqual([moments[0], moments.at(-1)], ["2d 23:56:00", "2d 23:59:00"]);
  });
});

inBrowsers("a small phase has its own scale and total", ({ report }) => report(staged(), async (reader) => {
  assert.equal((await sizes(reader)).at(-1), "80 MiB");
  await reader.page.select("#filter select", "1");
  assert.deepEqual([(await sizes(reader)).at(-1), await reader.text("text.peak")], ["1 MiB", "highest ~1 MiB at 1.07 min"]);
  assert.equal(await reader.text("#filter output"), "Allocated 1 MiB · Peak 496 KiB · Live 1 MiB");
  assert.deepEqual([await reader.texts(".legend .lines li"), await reader.texts("path.counted")], [["these sites, estimated"], []]);
}));

inBrowsers("a window draws the heap and RSS as gains, and says so", ({ open }) => {
  const [earlier, later] = [32, 64].map((end) => {
    const profile = profileOf([holding("base", () => 400 * MIB), holding("leak", ramp(0, end, MIB))], { step_ns: SECOND });
    const rss_bytes = (500 + end) * MIB;
    const run = { id: "one", duration_ns: end * SECOND, peak_at_ns: end * SECOND, rss_bytes, peak_rss_bytes: rss_bytes };
    const sites = profile.sites.map((site, at) => ({ ...site, series: site.series?.slice(0, end), peak_bytes: [400, end][at] * MIB }));
    const totals = { ...profile.totals, peak_bytes: profile.totals.live_bytes };
    return { ...running(profile, run), sites, totals, timeline: profile.timeline.slice(0, end), rss_timeline: [[end * SECOND, rss_bytes]] };
  });
  return open(made("report", [later], "html", ["--since", saved(earlier)]), async (reader) => {
    assert.deepEqual([await reader.text("#timeline h2"), await reader.text("text.peak")], ["Heap gained over time", "most gained 32 MiB at 32 s"]);
    assert.deepEqual((await reader.texts(".legend .lines li")).slice(0, 2), ["RSS gained", "heap gained, counted"]);
    assert.deepEqual([(await sizes(reader)).at(-1), await reader.texts(".legend a")], ["30 MiB", ["app::leak"]]);
    await reader.tab("Sites");
    assert.deepEqual((await reader.texts("#sites th button.link:not(.toggle)")).filter((title) => /live|^peak/i.test(title)), []);
  });
});
