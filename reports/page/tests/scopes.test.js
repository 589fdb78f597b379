// Labels, phases, holders and owners lead to their rows. C's heap, RSS and replicas read as in the text.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { made, textReport } from "./command.js";
import { MIB, attributed, holding, profileOf, running } from "./profiles.js";
import { inBrowsers } from "./suite.js";

const OPEN = ".toggle[aria-expanded=true]";

inBrowsers("a finding leads to its label, its phase and its holder, and each of those to its rows", ({ report }) => report(attributed(), async (reader) => {
  await reader.click(".growing .advice a", "tenant=t1");
  assert.deepEqual([await reader.text(".chip"), await reader.siteNames()], ["With tenant=t1", ["app::remember"]]);
  assert.deepEqual(await reader.texts("#sites thead th"), ["Site", "Live", "Live blocks"]);
  await reader.go(-1);
  await reader.click(".growing .advice a", "serve");
  assert.deepEqual([await reader.siteNames(), await reader.text("#filter option:checked")], [["app::remember", "app::key"], "serve"]);
  await reader.go(-1);
  await reader.click(".growing .advice:last-child a");
  assert.equal(await reader.text(".related"), "Holds app::remember src/cache.rs:31");
  await reader.click(".related a");
  assert.deepEqual([await reader.texts(OPEN), await reader.texts(".related a")], [["app::remember"], ["serve", "tenant=t1"]]);
}));

inBrowsers("a holder that is no block leads to all the rows that it holds", ({ report }) => {
  const profile = profileOf(["a", "b", "c"].map((name, at) => holding(name, (checkpoint) => checkpoint * MIB * (3 - at))));
  const sites = profile.sites.map((site, at) => ({ ...site, holders: [{ samples: 9, bytes: MIB, root: at === 1 ? "stack" : "nothing" }] }));
  return report({ ...running(profile), sites }, async (reader) => {
    await reader.click(".growing .advice a", "nothing: it was forgotten or leaked");
    assert.deepEqual(await reader.siteNames(), ["app::a", "app::c"]);
  });
});

inBrowsers("the last of 1,500 labels is found, and leads to just its own bytes", ({ report }) => {
  const profile = profileOf([holding("large", () => 4000 * MIB), holding("shared", () => 64 * MIB)]);
  const label_sets = Array.from({ length: 1500 }, (_, set) => ({ labels: [["tenant", `t${set}`]] }));
  const parts = label_sets.map((_, set) => ({ set, live_bytes: (1500 - set) * 2048, live_count: 2, live_bytes_variance: 0 }));
  const sites = [{ ...profile.sites[0], labelled: parts.slice(0, -1) }, { ...profile.sites[1], labelled: parts.slice(-1) }];
  return report({ ...running(profile), sites, label_sets }, async (reader) => {
    await reader.search("t1499");
    await reader.click("#labels tbody a");
    assert.deepEqual(await reader.texts("#sites :is(.toggle, td)"), ["app::shared", "2 KiB", "2"]);
    await reader.tab("Flame graph");
    assert.deepEqual(await reader.boxes(), ["all, 2 KiB", "app::main, 2 KiB", "app::shared, 2 KiB"]);
  }, { hash: "#tab=labels" });
});

inBrowsers("an owner leads to the rows that have its types, and says that it knows no more", ({ report }) => {
  const vec = "alloc::vec::Vec<T,A>::push @ /rustc/0/library/alloc/src/vec/mod.rs:9";
  const glue = ["app::Index", "alloc::vec::Vec<app::Key>"].map((type) => `core::ptr::drop_in_place<${type}>`);
  const paths = [["app::keys @ /app/src/a.rs:1", vec], ["app::bytes @ /app/src/a.rs:2", `${vec}9`], ["app::Index::new @ /app/src/a.rs:3"], glue];
  const profile = profileOf(paths.map((path, at) => ({ path, bytes: (9 - at) * MIB, size: MIB, peak: (9 - at) * MIB })));
  for (const [frame, type] of [[1, "app::Key"], [3, "u8"]]) Object.assign(profile.frames[Number(frame)], { type_arguments: `${type}, alloc::alloc::Global` });
  const frees = [{ node: profile.sites[3].node, peak_bytes: 9 * MIB, peak_bytes_variance: 0 }];
  return report({ ...profile, sites: profile.sites.slice(0, 3), frees }, async (reader) => {
    await reader.click("#types a", "Index");
    assert.deepEqual(await reader.siteNames(), ["app::keys", "app::Index::new"]);
    assert.match(await reader.text("#filter output"), /may have other owners too/);
    await reader.go(-1);
    await reader.click(".box", "Vec<Key>");
    await reader.click(".frame a");
    assert.deepEqual(await reader.siteNames(), ["app::keys"]);
  }, { hash: "#tab=owners" });
});

inBrowsers("a page narrowed by a label has only live figures", ({ open }) =>
  open(made("report", [{ ...attributed(), heaps: [{ name: "arena", sites: [] }] }], "html", ["--label", "tenant=t1"]), async (reader) => {
    assert.deepEqual(await reader.texts(".totals dt"), ["At exit"]);
    assert.match(await reader.text("text.peak"), /^highest ~16 MiB/);
    for (const tab of ["Flame graph", "Sites", "Phases"]) {
      await reader.tab(tab);
      if (tab === "Sites") await reader.click(".toggle");
      assert.doesNotMatch(await reader.text("#panel"), /peak|allocated|samples|was freed/i, tab);
    }
  }));

inBrowsers("a label that has a small part of each line has no timeline, and says why", ({ open }) => {
  const profile = running(profileOf([holding("shared", (at) => at * MIB)]));
  const sites = [{ ...profile.sites[0], labelled: [{ set: 0, live_bytes: MIB, live_count: 64, live_bytes_variance: 0 }] }];
  return open(made("report", [{ ...profile, sites, label_sets: [{ labels: [["tenant", "t1"]] }] }], "html", ["--label", "tenant=t1"]), async (reader) => {
    assert.match(await reader.text("#timeline"), /history is not recorded by label/);
  });
});

inBrowsers("a leak in C is in the totals, the timeline, the graph and its phase, as in the text", ({ report }) => {
  const path = ["app::open @ /app/src/image.rs:14", "png_create @ /app/src/png.c:90"];
  const profile = running(profileOf([holding("open", () => 3 * MIB, { path: path.slice(0, 1) })], {
    phases: [{ name: "decode", parent: null }], heaps: { malloc: [holding("open", (at) => at * 1.25 * MIB, { path, phase: 0, peak: 80 * MIB })] },
  }));
  assert.match(textReport(profile), /\n {2}decode .* 80 MiB +80 MiB\n/);
  return report(profile, async (reader) => {
    assert.deepEqual((await reader.texts(".totals > div")).slice(0, 2), ["Live now, Rust 3 MiB", "Live now, C 80 MiB"]);
    assert.match(await reader.text(".verdict"), /^In Rust, the heap's floor is level/);
    assert.deepEqual([(await reader.texts(".plot .size")).at(-1), await reader.texts(".legend a")], ["80 MiB", ["app::open", "app::open"]]);
    assert.equal(await reader.text("text.peak"), "highest ~83 MiB at 640 ms");
    await reader.drag(0.5, 0.75);
    assert.deepEqual(await reader.texts(".rose li :is(b, .call)"), ["+20 MiB", "png_create (C)"]);
    await reader.click(".chip");
    await reader.click(".growing .name");
    assert.deepEqual(await reader.texts(`tr:has(${OPEN}) .call`), ["png_create (C)"], "the same line's Rust row stays shut");
    await reader.paste("#tab=flame");
    assert.equal((await reader.boxes())[0], "all, 83 MiB");
    await reader.tab("Phases");
    assert.deepEqual(await reader.texts("#phases td[data-heading=Live]"), ["80 MiB"]);
    await reader.paste("#tab=sites&heap=malloc&open=app::open+src/image.rs:14");
    assert.deepEqual([await reader.siteNames(), await reader.texts(OPEN), await reader.text("#missing")], [["app::open"], ["app::open"], ""]);
  });
});

inBrowsers("kept memory stands where the text has it, its pinning line leads to its row, and RSS is never above its peak", ({ report }) => {
  const sketch = running(profileOf([holding("cache", () => 8 * MIB), holding("intern", () => MIB)]), { rss_bytes: 200 * MIB, peak_rss_bytes: 190 * MIB });
  const profile = {
    ...sketch,
    sites: [sketch.sites[0], { ...sketch.sites[1], pinned_bytes: 180 * MIB }],
    memory: { rss_bytes: 200 * MIB, heap_bytes: 9 * MIB, asked_bytes: 9 * MIB, allocator: "glibc", arenas: 1, kept_bytes: 190 * MIB, pinned_bytes: 180 * MIB },
  };
  const text = textReport(profile);
  assert.match(text, /peak RSS 200 MiB +RSS now 200 MiB/);
  return report(profile, async (reader) => {
    assert.deepEqual((await reader.texts(".totals > div")).slice(-2), ["Peak RSS 200 MiB", "RSS 200 MiB"]);
    assert.deepEqual(await reader.texts("#findings h2"), text.match(/^(Resident memory|Live now)/gm));
    const [pinned] = await reader.texts("#resident .advice");
    assert.ok(/pinned by app::intern/.test(pinned) && text.replace(/\s+/g, " ").includes(pinned), pinned);
    await reader.click("#resident .advice a");
    assert.deepEqual(await reader.texts(OPEN), ["app::intern"]);
  });
});

inBrowsers("a sum opens on its replicas and on what grew in them, as its text does", ({ open }) => {
  const replicas = [0, 0, MIB].map((step) => running(profileOf([holding("base", () => 16 * MIB), holding("leak", (at) => MIB + at * step)])));
  const text = readFileSync(made("merge", replicas, "txt"), "utf8").replace(/\s+/g, " ");
  return open(made("merge", replicas, "html"), async (reader) => {
    assert.deepEqual((await reader.texts("#panel h2")).slice(0, 2), ["Replicas", "Kept growing"]);
    const cells = await reader.text("#replicas tbody tr:first-child td:not(:empty)");
    assert.ok(/outlier/.test(cells) && text.includes(cells), cells);
    assert.match(await reader.text(".growing .advice"), /^in 1 of 3 replicas: /);
    const gained = await reader.text(".growing li b");
    await reader.click(".growing .aside");
    assert.deepEqual(await reader.boxes(".match"), [`app::leak, ${gained}`]);
  });
});
