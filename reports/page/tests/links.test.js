// Findings, rows and frames lead to each other, under the same metric.

import assert from "node:assert/strict";
import { textReport } from "./command.js";
import { MIB, attributed, ordinary, planted, profileOf } from "./profiles.js";
import { inBrowsers } from "./suite.js";

const OPEN = ".toggle[aria-expanded=true]";
const MAIN = "app::main @ /app/src/main.rs:5";

inBrowsers("a growing finding has the text's rate and advice, and its row has the same", ({ report }) => report(planted(), async (reader) => {
  const [line, ...rest] = textReport(planted()).split("\nKept growing\n")[1].split(/\n +sizes /)[0].split("\n").map((it) => it.trim().replace(/ +/g, " "));
  assert.match(rest[0], /^gained .* a second/);
  assert.deepEqual(await reader.texts("#findings .growing li:first-child .advice"), rest);
  const figure = await reader.text("#findings .growing li:first-child > :first-child");
  assert.ok(line.startsWith(figure), line);

  await reader.click("#findings .growing .name");
  assert.deepEqual(await reader.texts(".row-findings .growing .advice"), rest);
  assert.ok((await reader.text(".row-findings .growing")).startsWith(`Kept growing ${figure}`));
  assert.equal(await reader.text(`tr:has(${OPEN}) .badge`), `Kept growing: +${figure.split(" ±")[0]}`);
}));

inBrowsers("each finding opens its row under its metric, whatever was hiding it", ({ report }) => report(ordinary(), async (reader) => {
  for (const [list, name, column] of [["growing", "app::remember", "Growth"], ["peak", "app::batch", "Peak"], ["churn", "app::key", "Allocated"]]) {
    await reader.click(`#findings .${list} .name`);
    assert.deepEqual([await reader.texts(OPEN), await reader.focused(), await reader.text("[aria-sort=descending]")], [[name], name, column]);
    await reader.go(-1);
  }
}, { hash: "#heap=arena&phase=load&filter=none&sort=name&order=reversed" }));

inBrowsers("a finding lights its frames, and its remarks lead to the caller and to the holder's row", ({ report }) => report(attributed(), async (reader) => {
  await reader.click("#findings .growing .aside");
  assert.deepEqual(await reader.boxes(".match"), ["app::remember, 16 MiB"]);
  assert.equal((await reader.boxes())[0], "all, 16 MiB");
  await reader.go(-1);
  await reader.click("#findings .growing .advice a");
  assert.deepEqual(await reader.boxes(".match"), ["app::serve, 16 MiB"]);
  await reader.go(-1);
  await reader.click("#findings .growing .advice:last-child a");
  assert.deepEqual(await reader.texts(`tr:has(${OPEN}) .where`), ["src/serve.rs:207"]);
}));

inBrowsers("a row is lit in the flame graph under its metric, and no other row of its function is", ({ report }) => {
  const profile = profileOf([
    { path: [MAIN, "app::a @ /app/src/a.rs:1", "app::put @ /app/src/put.rs:3"], bytes: 50 * MIB, size: MIB, live: 2 * MIB },
    { path: [MAIN, "app::b @ /app/src/b.rs:1", "app::put @ /app/src/put.rs:8"], bytes: 9 * MIB, size: MIB, live: 6 * MIB },
    { path: [MAIN, "app::temporary @ /app/src/b.rs:7"], bytes: 4 * MIB, size: MIB },
  ]);
  return report(profile, async (reader) => {
    await reader.click(".toggle");
    await reader.click("a", "Find in flame graph");
    assert.deepEqual([await reader.boxes(".match"), await reader.focused()], [["app::put, 6 MiB"], "app::put, 6 MiB"]);
    assert.equal(await reader.text("#flame output"), "app::put src/put.rs:8: 6 MiB (75%)");
    await reader.choose("Inverted");
    assert.deepEqual(await reader.boxes(".match"), ["app::put, 8 MiB"]);
    await reader.click("#flame output a");
    assert.deepEqual(await reader.texts(`tr:has(${OPEN}) .where`), ["src/put.rs:8"]);

    await reader.click(OPEN);
    await reader.click(".toggle", "app::temporary");
    await reader.click("a", "Find in flame graph");
    assert.deepEqual(await reader.boxes(".match"), ["app::temporary, 4 MiB"], "with nothing live, it is shown by what it allocated");
  }, { hash: "#tab=sites&metric=live&search=other&zoom=app::main&zoom=app::a&direction=up" });
});

inBrowsers("a row that is far down the table, and too thin and deep for the whole graph, is still shown", ({ report }) => {
  const callers = Array.from({ length: 40 }, (_, depth) => `app::level${depth} @ /app/src/deep.rs:${depth + 1}`);
  const large = Array.from({ length: 300 }, (_, index) => ({ path: [MAIN, `app::g${index} @ /app/src/g.rs:${index + 1}`], bytes: 64 * MIB, size: MIB }));
  const profile = profileOf([...large, { path: [MAIN, ...callers, "app::tiny @ /app/src/tiny.rs:1"], bytes: MIB, size: MIB }]);
  return report(profile, async (reader) => {
    assert.match(await reader.text(`tr:has(${OPEN})`), /^app::tiny .*Number 301 in this order/);
    await reader.click("a", "Find in flame graph");
    assert.deepEqual(await reader.boxes(".match"), ["app::tiny, 1 MiB"]);
    assert.ok(await reader.isInSight(".match"));
    await reader.click("button", "Reset zoom");
    assert.deepEqual(await reader.boxes(".caller"), []);
    await reader.paste("#tab=sites&open=app::g150+src/g.rs:151");
    assert.deepEqual([(await reader.siteNames()).indexOf("app::g150"), await reader.isInSight(OPEN)], [150, true]);
  }, { hash: "#tab=sites&open=app::tiny+src/tiny.rs:1" });
});

inBrowsers("a frame shows its lines and leads to its rows, and a row's frames lead back", ({ report }) => {
  const format = "alloc::fmt::format @ /rustc/0/library/alloc/src/fmt.rs:649";
  const profile = profileOf([
    { path: [MAIN, "app::serve @ /app/src/serve.rs:20", "app::key @ /app/src/key.rs:9", format], bytes: 90 * MIB, size: MIB, peak: 3 * MIB },
    { path: [MAIN, "app::serve @ /app/src/serve.rs:24"], bytes: 9 * MIB, size: MIB, peak: 5 * MIB },
    { path: [MAIN, "app::key @ /app/src/key.rs:9", format], bytes: 9 * MIB, size: MIB, peak: 2 * MIB },
  ]);
  return report(profile, async (reader) => {
    await reader.click(".box", "app::serve");
    assert.deepEqual(await reader.texts(".frame ol"), [
      "5 MiB src/serve.rs:24 3 MiB src/serve.rs:20",
      "5 MiB app::serve src/serve.rs:24 3 MiB app::key src/key.rs:9",
    ]);
    await reader.click(".box", "format!");
    assert.equal(await reader.text(".frame .pair"), "Called at 3 MiB src/key.rs:9 Its rows under Sites 3 MiB app::key src/key.rs:9");
    await reader.choose("Inverted");
    await reader.click(".box", "app::serve, 3 MiB");
    assert.deepEqual(await reader.texts(".frame ol"), ["3 MiB src/serve.rs:20", "3 MiB app::key src/key.rs:9"]);

    await reader.click(".frame a");
    assert.deepEqual([await reader.texts(OPEN), await reader.text("[aria-sort=descending]")], [["app::key"], "Peak"]);
    await reader.click(".frames a", "app::serve");
    assert.deepEqual([await reader.boxes(".caller"), await reader.focused()], [["all, 10 MiB", "app::main, 10 MiB"], "app::serve, 8 MiB"]);
  }, { hash: "#tab=flame&metric=peak" });
});

inBrowsers("growth that is spread over many lines leads to their caller's frame", ({ report }) => {
  const profile = profileOf(Array.from({ length: 64 }, (_, index) => ({
    path: [MAIN, "app::route @ /app/src/route.rs:2", `app::h${index} @ /app/src/h.rs:${index + 1}`],
    bytes: 2 ** 15, size: 64, live: 2 ** 15, peak: 2 ** 15, held: (/** @type {number} */ at) => 2 ** 14 * Math.floor((at + (index % 32)) / 32),
  })));
  return report(profile, async (reader) => {
    assert.match(await reader.text("#findings .growing"), /spread over 64 lines/);
    await reader.click("#findings .growing .name");
    assert.deepEqual(await reader.boxes(".match"), ["app::route, 2 MiB"]);
  });
});
