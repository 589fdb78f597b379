// The flame graph of a service: folded frames, search, and growth.

import assert from "node:assert/strict";
import { MIB, dependency, holding, profileOf } from "./profiles.js";
import { inBrowsers } from "./suite.js";

const FLAME = { hash: "#tab=flame" };
const MAIN = "app::main @ /app/src/main.rs:5";
const SERVER = Array.from({ length: 30 }, (_, depth) => `hyper::layer${depth}`);
const ENCODE = "app::encode @ /app/src/codec.rs:9";

/** Two handlers under 30 frames of a server, which allocates too. */
function service() {
  const server = SERVER.map(dependency);
  return profileOf([
    { path: [...server, dependency("axum::first"), "app::upload @ /app/src/routes.rs:4", ENCODE], bytes: 40 * MIB, size: MIB },
    { path: [...server, dependency("axum::second"), "app::preview @ /app/src/routes.rs:8", ENCODE, ...["serde::to_vec", "serde::write"].map(dependency)], bytes: 16 * MIB, size: MIB },
    { path: server.slice(0, 12), bytes: 8 * MIB, size: MIB },
  ]);
}

inBrowsers("the graph opens on the program's code, and a search lights it or unfolds what it finds", ({ report }) => report(service(), async (reader) => {
  assert.deepEqual(await reader.boxes(), [
    "all, 64 MiB", "hyper::layer0, 64 MiB", "app::upload, 40 MiB", "app::preview, 16 MiB", "hyper::layer11, 8 MiB",
    "app::encode, 40 MiB", "app::encode, 16 MiB", "serde::to_vec, 16 MiB",
  ]);
  assert.equal(await reader.text(".box .fold"), "up to 30 more frames folded in");
  for (const query of ["encode", "codec.rs"]) {
    await reader.search(query);
    assert.deepEqual(await reader.boxes(".match"), ["app::encode, 40 MiB", "app::encode, 16 MiB"], query);
  }
  await reader.search("layer20");
  assert.deepEqual([await reader.boxes(".match"), await reader.text("#flame output")], [["hyper::layer20, 56 MiB"], "56 MiB in matches (88%)"]);
  await reader.choose("Inverted");
  assert.deepEqual(await reader.boxes(".match"), ["hyper::layer20, 40 MiB", "hyper::layer20, 16 MiB"]);
}, FLAME));

inBrowsers("a search brings deep matches into view, one after another", ({ report }) => report(service(), async (reader) => {
  assert.deepEqual(await reader.boxes(".program"), []);
  await reader.search("encode");
  assert.ok(await reader.isInSight(".match"));
  for (const match of ["app::encode, 40 MiB", "app::encode, 16 MiB", "app::encode, 40 MiB"]) {
    await reader.press("Enter");
    assert.deepEqual(await reader.boxes(".match"), [match]);
  }
  await reader.click("button", "Next match");
  assert.deepEqual(await reader.boxes(".match"), ["app::encode, 16 MiB"]);
}, { hash: "#tab=flame&frames=all" }));

inBrowsers("a zoom means the same frame, folded or not", ({ report }) => report(service(), async (reader) => {
  const zoomed = () => reader.text(".frame > p code");
  await reader.click(".box", "app::preview");
  await reader.choose("All frames");
  assert.deepEqual([await zoomed(), (await reader.boxes(".caller")).at(-1)], ["app::preview", "axum::second, 16 MiB"]);
  await reader.click(".box", "app::encode");
  await reader.choose("Folded");
  assert.deepEqual([await zoomed(), (await reader.boxes(".caller")).length], ["app::encode", 3]);

  await reader.paste("#tab=sites&open=app::encode+src/codec.rs:9");
  await reader.click(".frames a", "hyper::layer27");
  assert.deepEqual([await zoomed(), await reader.text("#missing")], ["hyper::layer27", ""]);
  await reader.paste("#tab=sites&filter=layer11");
  await reader.click(".toggle");
  await reader.click("a", "Find in flame graph");
  assert.deepEqual(await reader.boxes(".match"), ["hyper::layer11, 8 MiB"]);
}, FLAME));

inBrowsers("a tap zooms to a frame and describes it", ({ report }) => report(service(), async (reader) => {
  await (await reader.find(".box", "app::upload")).tap();
  await reader.page.waitForSelector(".frame:not([hidden])");
  assert.match(await reader.text(".frame > p"), /^app::upload 40 MiB in 40 blocks/);
}, { ...FLAME, width: 390, hasTouch: true }));

inBrowsers("a leak after the peak that is freed at exit leads to its own frames, and its path comes first", ({ report }) => {
  /** @param {string} caller */
  const through = (caller) => [MAIN, `app::${caller} @ /app/src/main.rs:20`, "app::store @ /app/src/store.rs:3"];
  const profile = profileOf([
    holding("store", (at) => (at > 8 && at < 12 ? 200 * MIB : 0), { path: through("innocent"), peak: 200 * MIB }),
    holding("store", (at) => (at < 64 ? Math.max(0, at - 16) * MIB : 0), { path: through("leaky"), peak: 0 }),
  ]);
  return report({ ...profile, run: { ...profile.run, peak_at_ns: 1e8 } }, async (reader) => {
    assert.match(await reader.text(".growing li"), /freed only as the run ended/);
    const gained = await reader.text(".growing li b");
    await reader.click(".growing .aside");
    assert.deepEqual(await reader.boxes(), ["all", "app::main", "app::leaky", "app::store"].map((name) => `${name}, ${gained}`));
    assert.equal(await reader.text(".choice label:has([value=growth]:checked)"), "Growth");
    await reader.go(-1);
    await reader.click(".growing .name");
    assert.deepEqual(await reader.texts(".frames li:nth-child(2) a"), ["app::leaky"]);
  });
});
