// The page that compares two profiles.

import assert from "node:assert/strict";
import { MIB, SITES, profileOf, unnamed } from "./profiles.js";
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

inBrowsers("a diff of a stripped build says why it has no names", ({ diff }) => diff(unnamed(OLD, "stripped", "b1d0"), unnamed(NEW, "stripped", "b1d0"), async (reader) => {
  assert.match(await reader.text(".caveat"), /frames are offsets.*--binary/);
}));
