// The page that compares two profiles.

import assert from "node:assert/strict";
import { MIB, SITES, dependency, profileOf, unnamed } from "./profiles.js";
import { inBrowsers } from "./suite.js";

const [LEAK, BATCH, SERVED, LOADED] = SITES.map((site) => ({ ...site, phase: undefined }));
const OLD = profileOf([LEAK, BATCH, SERVED, LOADED]);
const NEW = profileOf([{ ...LEAK, bytes: LEAK.bytes + 2 ** 16 }, { ...BATCH, bytes: 128 * MIB }, LOADED]);

inBrowsers("a diff lists the changes, and colours only those", ({ diff }) => diff(OLD, NEW, async (reader) => {
  assert.deepEqual(await reader.texts("#changes tbody th > a"), ["app::key", "app::batch"]);
  assert.equal(await reader.text("#changes .grew"), "+64 MiB +100% 64 MiB to 128 MiB");
  await reader.tab("Flame graph");
  assert.deepEqual(await reader.boxes(".grew"), ["app::load, +64 MiB", "app::batch, +64 MiB"]);
  assert.deepEqual(await reader.boxes(".shrank"), ["all, -25.9 MiB", "app::main, -26 MiB", "app::serve, -90 MiB", "app::key, -90 MiB"]);
  await reader.choose("New");
  assert.ok(!(await reader.boxes()).includes("app::key, -90 MiB"), "what is gone has no width in the new profile");
  await reader.choose("Peak");
  assert.deepEqual(await reader.boxes(":is(.grew, .shrank)"), []);
}));

inBrowsers("a diff says what ± means, and which heap each row is in", ({ diff }) =>
  diff(profileOf([LOADED], { heaps: { arena: [] } }), profileOf([SERVED, LOADED], { heaps: { arena: [BATCH] } }), async (reader) => {
    assert.match(await reader.text("#changes .grew"), /±/);
    assert.match(await reader.text("footer"), /± is a 95% interval/);
    assert.deepEqual(await reader.texts("#changes .heap"), ["in the Rust heap", "in the heap arena"]);
  }));

inBrowsers("a diff's rows and frames lead to each other, under a metric that changed", ({ diff }) => diff(OLD, NEW, async (reader) => {
  await reader.click("#changes a", "app::batch");
  assert.deepEqual(await reader.boxes(".match"), ["app::batch, +64 MiB"]);
  await reader.click(".box", "app::serve");
  await reader.click(".frame a", "app::key");
  assert.deepEqual([await reader.texts("#changes tbody th > a"), await reader.text("[aria-sort=descending]")], [["app::key"], "Allocated"]);
}, { hash: "#metric=live" }));

inBrowsers("a diff says \"within its error\" only of a change that is", ({ diff }) => {
  const [old, changed] = [0, 1].map((side) => profileOf([
    { ...LEAK, bytes: (1024 + 16 * side) * MIB, live: (16 + side / 16) * MIB, peak: (8 + 24 * side) * MIB },
  ]));
  return diff(old, changed, async (reader) => {
    const [allocated, , live] = await reader.texts("#changes .change");
    assert.match(allocated, /^\+16 MiB ±11 MiB too small to stand out/);
    assert.match(live, /^\+64 KiB ±1.4 MiB within its error/);
    await reader.paste("#tab=flame&metric=allocated&zoom=app::main");
    assert.match(await reader.text(".frame > p"), /\+16 MiB ±11 MiB \(too small to stand out\)$/);
  });
});

inBrowsers("a diff's graph folds runs of dependencies too", ({ diff }) => {
  const path = [...["hyper::a", "hyper::b", "axum::c"].map(dependency), "app::handle @ /app/src/main.rs:3"];
  const [old, changed] = [MIB, 9 * MIB].map((bytes) => profileOf([{ path, bytes, size: MIB }]));
  return diff(old, changed, async (reader) => {
    assert.deepEqual(await reader.boxes(), ["all, +8 MiB", "hyper::a, +8 MiB", "app::handle, +8 MiB"]);
    await reader.choose("All frames");
    assert.equal((await reader.boxes()).length, 5);
  }, { hash: "#tab=flame" });
});

inBrowsers("a diff of a stripped build says why it has no names", ({ diff }) => diff(unnamed(OLD, "stripped", "b1d0"), unnamed(NEW, "stripped", "b1d0"), async (reader) => {
  assert.match(await reader.text(".caveat"), /frames are offsets.*--binary/);
}));
