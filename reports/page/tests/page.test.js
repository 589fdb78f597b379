// What each part of a report's page shows.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { made, textReport } from "./command.js";
import { MIB, SITES, attributed, ordinary, planted, profileOf, seeded, unnamed } from "./profiles.js";
import { inBrowsers } from "./suite.js";

const FLAME = { hash: "#tab=flame" };
const TABLE = { hash: "#tab=sites" };

inBrowsers("a real program's page opens on the findings of its text report", ({ report }) => report(planted(), async (reader) => {
  const text = textReport(planted());
  for (const [list, title] of [["growing", "Kept growing"], ["peak", "At the peak"], ["churn", "Churn"]]) {
    const line = text.split(`\n${title}\n`)[1].split("\n")[0];
    const parts = await reader.texts(`#findings .${list} li:first-child :is(b, small, .name, .where > *)`);
    assert.equal(parts.length, 5);
    for (const part of parts) assert.ok(line.includes(part), `${part} in ${line}`);
  }
  assert.ok(text.includes(await reader.text("text.peak")));
}));

inBrowsers("the page has every part that the full text says of a line, of RSS, of labels and of its own cost", async ({ report }) => {
  for (const profile of [planted(), attributed()]) {
    const sections = textReport(profile).split(/\n\n(?=\S)/).filter((it) => /^(Kept|At the peak|Churn|Live|Resident|Labels|Profiler)/.test(it));
    // A row's paths and histograms are laid out otherwise, and have their own test.
    const lines = sections.flatMap((it) => it.replace(/^ +(sizes|lifetimes|\S+ via) [^]*?(\n\n|(?![^]))/gm, "").split("\n").slice(1));
    // Each format cuts its lists at its own length, and counts what it leaves out.
    const parts = lines.flatMap((line) => line.trim().split(/ {2,}/)).filter((part) => /\w/.test(part) && !/^and \d+ more, /.test(part));
    assert.ok(parts.length > 40, `${parts.length} parts`);
    await report(profile, async (reader) => {
      let shown = await reader.text("main");
      for (const tab of (await reader.texts("nav a")).filter((title) => title === "Labels" || title === "Sites")) {
        await reader.tab(tab);
        await reader.page.evaluate(() => {
          for (const control of [".more", ".toggle"]) for (const it of document.querySelectorAll(`button${control}`)) if (it.checkVisibility()) /** @type {HTMLElement} */ (it).click();
        });
        shown += await reader.text("#panel");
      }
      assert.deepEqual(parts.filter((part) => !shown.includes(part)), []);
    });
  }
});

inBrowsers("the scripts word figures of every magnitude as the text report does", async ({ report }) => {
  const random = seeded(7);
  for (const scale of [2 ** 12, 2 ** 19, 2 ** 26, 2 ** 37]) {
    const profile = profileOf(Array.from({ length: 20 }, (_, index) => {
      const bytes = Math.round(scale * 16 ** random()) + 2 ** 16;
      return { path: [`app::f${index} @ /app/src/main.rs:${index + 1}`], bytes, peak: bytes - 2 ** 16, size: index % 5 ? 24 : 2 ** 14 };
    }));
    const lines = textReport(profile).split("\nAt the peak\n")[1].split("\nChurn\n")[0].matchAll(/^ +(.*?) +<?\d+% {2}app::f\d+ +src/gm);
    const expected = [...lines].map(([, figure]) => figure.replace(/ +/g, " "));
    assert.equal(expected.length, 20);
    await report(profile, async (reader) => assert.deepEqual(await reader.texts("#sites td[data-heading=Peak]"), expected), { hash: "#tab=sites&metric=peak" });
  }
});

inBrowsers("the flame graph switches metric, inverts, zooms and searches", ({ report }) => report(ordinary(), async (reader) => {
  assert.deepEqual(await reader.boxes(), [
    "all, 200 MiB", "app::main, 200 MiB", "app::serve, 110 MiB", "app::load, 94 MiB",
    "app::key, 90 MiB", "app::remember, 16 MiB", "app::batch, 64 MiB", "app::key, 30 MiB", "format!, 90 MiB", "format!, 30 MiB",
  ]);
  /** The batch's left edge and width, in 200ths of the graph. */
  const extent = async () => {
    const [whole, own] = [await (await reader.find(".flame")).boundingBox(), await (await reader.find(".box", "app::batch")).boundingBox()];
    assert.ok(whole && own);
    return [own.x - whole.x, own.width].map((pixels) => Math.round((200 * pixels) / whole.width));
  };
  assert.deepEqual(await extent(), [106, 64]);

  await reader.search("KEY");
  assert.deepEqual(await reader.boxes(".match"), ["app::key, 90 MiB", "app::key, 30 MiB"]);
  assert.equal(await reader.text("#flame output"), "120 MiB in matches (60%)");

  await reader.click(".box", "app::batch");
  assert.deepEqual(await extent(), [0, 200]);
  await reader.choose("Peak");
  assert.deepEqual(await reader.boxes(), ["all, 40 MiB", "app::main, 40 MiB", "app::load, 32 MiB", "app::batch, 32 MiB"]);
  await reader.click("button", "Reset zoom");
  await reader.choose("Live", "Blocks");
  assert.equal((await reader.boxes()).at(-1), "app::remember, ~66 k blocks");

  await reader.choose("Allocated", "Bytes", "Inverted");
  assert.deepEqual((await reader.boxes()).slice(1, 6), [
    "app::key, 120 MiB", "app::batch, 64 MiB", "app::remember, 16 MiB", "app::serve, 90 MiB", "app::load, 30 MiB",
  ]);
}, FLAME));

inBrowsers("the table sorts, filters, and opens to paths and histograms", ({ report }) => report(ordinary(), async (reader) => {
  assert.deepEqual(await reader.siteNames(), ["app::key", "app::batch", "app::remember"]);
  await reader.click("th button", "Blocks");
  assert.deepEqual(await reader.siteNames(), ["app::key", "app::remember", "app::batch"]);
  await reader.click("[aria-sort=descending] button");
  assert.deepEqual(await reader.siteNames(), ["app::batch", "app::remember", "app::key"]);
  assert.deepEqual(await reader.texts("#sites tbody tr:first-child .bar u"), [], "an exact figure has no whiskers");

  await reader.search("key.rs");
  await reader.click(".toggle");
  assert.deepEqual(await reader.texts(".paths > li"), [
    "75% 90 MiB app::key src/key.rs:9 app::serve src/serve.rs:20 app::main src/main.rs:5",
    "25% 30 MiB app::key src/key.rs:9 app::load src/load.rs:30 app::main src/main.rs:5",
  ]);
  assert.deepEqual(await reader.texts(".details .histogram"), ["≤64 B 100%", "≤1 µs 100%"]);
  // 7,680 points: ±1.96 / √7680 is ±2.2%.
  assert.equal((await reader.texts(".details dd"))[0], "117 MiB to 123 MiB in ~2.6 M blocks");
}, TABLE));

inBrowsers("a row shows the call that has the bytes it is sorted by, and is cut down to the call that is asked for", ({ report }) => {
  const line = "app::log @ /app/src/log.rs:4";
  const profile = profileOf([
    { path: [line, "alloc::fmt::format @ /rustc/0/library/alloc/src/fmt.rs:649"], bytes: 90 * MIB, size: 48, phase: 0 },
    { path: [line, "alloc::vec::Vec<T,A>::push @ /rustc/0/library/alloc/src/vec/mod.rs:9"], bytes: 4 * MIB, size: MIB, live: 4 * MIB, phase: 0 },
    { path: [line, "alloc::vec::Vec<T,A>::reserve @ /rustc/0/library/alloc/src/vec/mod.rs:5"], bytes: MIB, size: MIB, phase: 0 },
    { path: ["app::other @ /app/src/log.rs:9"], bytes: MIB, size: MIB, live: MIB, phase: 0 },
  ], { phases: [{ name: "run", parent: null }] });
  return report(profile, async (reader) => {
    const calls = () => reader.texts("#sites tbody th .call");
    // In a phase the page works out the call itself, and elsewhere it has the finding's.
    for (const hash of ["#tab=sites&phase=run", "#tab=sites"]) {
      await reader.paste(hash);
      assert.deepEqual(await calls(), ["format!"]);
      await reader.click("th button", "Live");
      assert.deepEqual(await calls(), ["Vec::push"]);
      await reader.click("th button", "Allocated");
      for (const [call, bytes] of [["Vec::push", "4 MiB"], ["Vec::reserve", "1 MiB"], ["log.rs:4", "95 MiB"]]) {
        await reader.search(call.toLowerCase());
        assert.deepEqual([await reader.siteNames(), await reader.texts("#sites td[data-heading=Allocated]")], [["app::log"], [bytes]]);
        assert.deepEqual(await calls(), [call.startsWith("Vec") ? call : "format!"]);
      }
    }
  });
});

inBrowsers("a row has the type of its blocks, and is found by it", ({ report }) => {
  const profile = profileOf([
    { path: ["app::log @ /app/src/log.rs:4", "alloc::vec::Vec<T,A>::push @ /rustc/0/library/alloc/src/vec/mod.rs:9"], bytes: MIB, size: MIB, peak: MIB },
    { path: ["app::other @ /app/src/log.rs:9"], bytes: MIB, size: MIB, peak: MIB },
  ]);
  Object.assign(profile.frames[1], { type_arguments: "app::Ticket, alloc::alloc::Global" });
  return report(profile, async (reader) => {
    assert.deepEqual(await reader.texts("#sites tbody th"), ["app::log src/log.rs:4 Vec<Ticket>::push"]);
  }, { hash: "#tab=sites&filter=ticket" });
});

inBrowsers("phases and heaps narrow the sites and the charts", ({ report }) => report(ordinary(), async (reader) => {
  await reader.click("#phases a", "load");
  assert.deepEqual(await reader.siteNames(), ["app::batch", "app::key"]);
  await reader.tab("Overview");
  assert.deepEqual(await reader.texts(".legend a"), ["app::batch"]);
  await reader.tab("Flame graph");
  assert.equal((await reader.boxes())[0], "all, 94 MiB", "with the phase within it");
  await reader.page.select("#filter label:last-of-type select", "1");
  assert.equal((await reader.boxes())[0], "all, 30 MiB");
  await reader.tab("Heaps");
  await reader.click("#heaps a", "arena");
  assert.deepEqual(await reader.siteNames(), ["app::intern"]);
  await reader.click("button", "Show all");
  assert.equal((await reader.siteNames()).length, 3);
}, { hash: "#tab=phases" }));

inBrowsers("RSS has its parts and its line, and a finding in C leads to its row", ({ report }) => {
  const leak = { path: ["app::open @ /app/src/image.rs:14", "png_create @ /app/src/png.c:90"], bytes: 90 * MIB, size: MIB, live: 90 * MIB, peak: 90 * MIB };
  const profile = {
    ...profileOf(SITES.map((site) => ({ ...site, phase: undefined })), { heaps: { malloc: [leak] } }),
    memory: { rss_bytes: 200 * MIB, heap_bytes: 16 * MIB, malloc_bytes: 90 * MIB, other_bytes: 94 * MIB, asked_bytes: 16 * MIB },
    rss_timeline: [[0, MIB], [3e8, 50 * MIB], [6e8, 200 * MIB]],
  };
  return report(profile, async (reader) => {
    assert.deepEqual(await reader.texts("#resident td:nth-child(2)"), ["94 MiB", "90 MiB", "16 MiB"]);
    assert.match(await reader.text("#resident .keys"), /^Unknown here.*stacks/);
    assert.equal(await reader.page.$eval("polyline.rss", (line) => line.points.length), 3);
    await reader.choose("Heap alone");
    assert.deepEqual(await reader.texts("polyline.rss"), []);

    assert.equal(await reader.text("#findings .peak li:first-child .call"), "png_create (C)");
    await reader.click("#findings .peak .name");
    assert.deepEqual(await reader.texts(".toggle[aria-expanded=true]"), ["app::open"]);
  });
});

inBrowsers("owners, holders and labels are on the page", ({ report }) => report(attributed(), async (reader) => {
  assert.match(await reader.text("#findings .growing li"), /all with tenant=t1 held by a block from app::serve src\/serve.rs:207/);
  await reader.tab("Labels");
  assert.deepEqual(await reader.texts("#labels tbody tr"), ["tenant=t1 16 MiB 20 MiB", "route=/up 0 B 1 MiB"]);
  await reader.search("route");
  assert.deepEqual(await reader.texts("#labels tbody th"), ["route=/up"]);
  await reader.tab("Owners");
  assert.deepEqual(await reader.boxes(), ["all, 40 MiB", "Server, 30 MiB", "Cache<u8>, 30 MiB", "String, 30 MiB"]);
  assert.match(await reader.text("#owners"), /25% has no known owner/);
  assert.deepEqual(await reader.texts("#types tbody tr"), ["Server graph 30 MiB 75%", "Cache<u8> graph 30 MiB 75%", "String graph 30 MiB 75%"]);
  await reader.click("#types .aside", "Cache<u8>");
  assert.deepEqual(await reader.boxes(".caller"), ["all, 40 MiB", "Server, 30 MiB"]);
}));

inBrowsers("a page says so when nothing grew", ({ report }) =>
  report(profileOf([{ ...SITES[0], phase: undefined, held: () => 16 * MIB }]), async (reader) => {
    assert.match(await reader.text(".verdict"), /^No line's live memory kept growing: the heap's floor is level, to within /);
  }));

inBrowsers("a viewer that strips scripts shows the text report", ({ open }) => {
  const file = made("report", [ordinary()], "html");
  writeFileSync(file, readFileSync(file, "utf8").replace(/<script[^]*<\/script>/, ""));
  return open(file, async (reader) => assert.match(await reader.text("body"), /^heapsift: app.*Kept growing.*app::remember/));
});

inBrowsers("empty, bare, stripped and merged profiles say what they lack", async ({ open, report }) => {
  const { format, version, totals, frames, nodes, sites } = profileOf(SITES.map((site) => ({ ...site, phase: undefined, held: undefined })));
  await report(profileOf([]), async (reader) => {
    assert.match(await reader.text("#panel"), /^No allocation was sampled/);
    assert.deepEqual(await reader.texts("nav a"), ["Overview", "Text"]);
  }, TABLE);
  await report({ format, version, totals, frames, nodes, sites }, async (reader) => {
    assert.match(await reader.text("#timeline"), /too few checkpoints/);
    await reader.tab("Sites");
    assert.equal((await reader.siteNames()).length, 3);
  });
  for (const [symbols, caveat] of [["stripped", "The binary is stripped"], ["unread", "Symbolizing was off"]]) {
    await report(unnamed(ordinary(), symbols), async (reader) => {
      assert.ok((await reader.text(".caveat")).startsWith(caveat));
      assert.equal((await reader.boxes())[1], "app+0x1000, 200 MiB");
      await reader.click(".box", "app+0x1000");
      assert.doesNotMatch(await reader.text("main"), /undefined|NaN|null/);
    }, FLAME);
  }
  const stripped = unnamed(ordinary(), "stripped");
  await open(made("merge", [stripped, stripped], "html"), async (reader) => {
    assert.match(await reader.text("#timeline"), /A sum of profiles has no timeline/);
    assert.match(await reader.text(".caveat"), /^The binary is stripped/);
  });
});

inBrowsers("a very deep path and a long table come a part at a time", ({ report }) => {
  const deep = Array.from({ length: 20_000 }, (_, depth) => `app::f${depth % 2} @ /app/src/deep.rs:${1 + (depth % 2)}`);
  const many = Array.from({ length: 50 }, (_, index) => ({ path: [`app::g${index}`], bytes: 2 ** 14, size: 8 }));
  return report(profileOf([{ path: deep, bytes: 1000 * MIB, size: 8 }, ...many]), async (reader) => {
    await reader.choose("Inverted");
    assert.equal((await reader.boxes()).length, 24);
    await reader.click("button", "Show deeper frames");
    assert.equal((await reader.boxes()).length, 48);
    await reader.page.reload();
    assert.equal((await reader.boxes()).length, 48, "the depth is in the address");
    await reader.go(-1);
    assert.equal((await reader.boxes()).length, 24);
    await reader.tab("Sites");
    await reader.click("button", "Show more (31 left)");
    await reader.click(".toggle");
    assert.equal((await reader.siteNames()).length, 40, "opening a row keeps the others");
    assert.equal((await reader.texts(".frames li")).length, 12);
    await reader.click("a", "Find in flame graph");
    assert.deepEqual(await reader.boxes(".match"), ["app::f1, 0.98 GiB"]);
  }, FLAME);
});
