// The view lives in the address.

/** @import { Pages } from "./suite.js" */
/** @import { Reader } from "./reader.js" */
import assert from "node:assert/strict";
import { made } from "./command.js";
import { MIB, SITES, attributed, ordinary, planted, profileOf } from "./profiles.js";
import { inBrowsers } from "./suite.js";

/**
 * Takes each step, and checks that Back, Forward, a reload and a new tab all show what it showed.
 * @param {Pages["open"]} open
 * @param {string} file
 * @param {((reader: Reader) => Promise<unknown>)[]} steps
 */
async function assertRetraced(open, file, steps) {
  /** @type {{ hash: string, view: unknown }[]} */
  const seen = [];
  await open(file, async (reader) => {
    const now = async () => ({ hash: await reader.hash(), view: await reader.view() });
    seen.push(await now());
    for (const step of steps) {
      await step(reader);
      seen.push(await now());
      assert.notDeepEqual(seen.at(-1)?.view, seen.at(-2)?.view, String(step));
    }
    await reader.page.reload();
    for (const earlier of seen.toReversed()) {
      assert.deepEqual(await now(), earlier);
      await reader.go(earlier === seen[0] ? 1 : -1);
    }
    assert.deepEqual(await now(), seen[1]);
  });
  for (const { hash, view } of [seen[seen.length >> 1], seen[seen.length - 1]]) {
    await open(file, async (reader) => assert.deepEqual(await reader.view(), view), { hash });
  }
}

inBrowsers("Back, a reload and a new tab show the same graph and the same table", ({ open }) => assertRetraced(open, made("report", [ordinary()], "html"), [
  (reader) => reader.tab("Flame graph"),
  (reader) => reader.choose("Peak"),
  (reader) => reader.choose("Blocks"),
  (reader) => reader.choose("Inverted"),
  (reader) => reader.click(".box", "app::serve"),
  (reader) => reader.search("Main"),
  (reader) => reader.tab("Sites"),
  (reader) => reader.click("th button", "Samples"),
  (reader) => reader.click("th button", "Samples"),
  (reader) => reader.page.select("#filter label:last-of-type select", "1"),
  (reader) => reader.search("key.rs"),
  (reader) => reader.click(".toggle"),
]));

inBrowsers("Back, a reload and a new tab show the same timeline, owners and labels", ({ open }) =>
  assertRetraced(open, made("report", [{ ...attributed(), rss_timeline: [[0, MIB], [6e8, 200 * MIB]] }], "html"), [
    (reader) => reader.choose("Heap alone"),
    (reader) => reader.drag(0.25, 0.75),
    (reader) => reader.click("button", "Zoom to selection"),
    (reader) => reader.tab("Owners"),
    (reader) => reader.click(".box", "Cache<u8>"),
    (reader) => reader.search("str"),
    (reader) => reader.tab("Labels"),
    (reader) => reader.search("route"),
  ]));

inBrowsers("Back, a reload and a new tab show the same diff", ({ open }) => {
  const sites = SITES.map((site) => ({ ...site, phase: undefined }));
  return assertRetraced(open, made("diff", [profileOf(sites.slice(2)), profileOf(sites)], "html"), [
    (reader) => reader.click("th button", "Live"),
    (reader) => reader.search("batch"),
    (reader) => reader.click("#changes a", "app::batch"),
    (reader) => reader.choose("New"),
    (reader) => reader.click(".box", "app::load"),
  ]);
});

inBrowsers("Back returns to the place in a long list", ({ report }) => report(planted(), async (reader) => {
  await reader.click("#findings .churn li:last-child .name");
  assert.ok(await reader.isInSight(".toggle[aria-expanded=true]"));
  await reader.go(-1);
  await reader.page.waitForFunction(() => scrollY > 0);
  assert.ok(await reader.isInSight("#findings .churn li:last-child .name"));
}, { width: 390 }));

inBrowsers("a bad or stale address shows the nearest view that exists, and says what is missing", ({ report }) => report(ordinary(), async (reader) => {
  const stale = "metric=__proto__&unit=x&direction=x&sort=constructor&order=x&heap=gone&phase=gone&open=gone&lit=gone&zoom=gone&scale=%FF%";
  /** @type {[string, string, RegExp][]} */
  const addresses = [
    ["#", "#%E0%A4%A&&==&tab=toString&range=x&range=1", /no tab toString/],
    ["#tab=overview", `#tab=owners&${stale}`, /no tab owners.*no phase gone.*no heap gone/],
    ["#tab=flame", `#tab=flame&depth=x&${stale}`, /no frame gone.*has no gone/],
    ["#tab=sites", `#tab=sites&${stale}`, /has no gone/],
    ["#tab=flame&zoom=app::main&phase=load", "#tab=flame&zoom=app::main&zoom=gone&zoom=app::load&phase=load&phase=gone", /no phase gone.*no frame gone/],
    ["#tab=sites", "#tab=sites&labelled=a=b", /no label a=b/],
    ["#tab=sites", "#tab=sites&holder=gone", /held by gone/],
    ["#tab=sites", "#tab=sites&owner=Gone", /no owner Gone/],
    ["#", "#from=7&to=9", /no timeline from 7 s to 9 s/],
    ["#", "#from=0.3&to=x", /no timeline/],
  ];
  for (const [plain, bad, missing] of addresses) {
    await reader.paste(bad);
    const [shown, note] = [await reader.view(), await reader.text("#missing")];
    assert.match(note, missing);
    await reader.paste(plain);
    assert.deepEqual({ ...shown, text: shown.text?.replace(`\n${note}\n\n`, "") }, await reader.view(), bad);
  }
}, { hash: "#tab=%&zoom" }));

inBrowsers("an address means the same row in a later profile", async ({ report }) => {
  let hash = "";
  await report(ordinary(), async (reader) => {
    await reader.click("#findings .growing .name");
    hash = await reader.hash();
  });
  assert.equal(hash, "#tab=sites&metric=growth&open=app::remember+src/cache.rs:31");
  await report(profileOf(SITES.toReversed(), { phases: ordinary().phases }), async (reader) => {
    assert.deepEqual(await reader.texts(".toggle[aria-expanded=true]"), ["app::remember"]);
  }, { hash });
});

inBrowsers("a link to a line that has moved opens the nearest in its function, and says so", ({ report }) => report(ordinary(), async (reader) => {
  const note = "This profile has no app::remember src/cache.rs:28. The nearest line of that function is src/cache.rs:31.";
  assert.deepEqual([await reader.texts(".toggle[aria-expanded=true]"), await reader.text("#missing")], [["app::remember"], note]);
  await reader.click(".toggle", "app::remember");
  assert.deepEqual([await reader.hash(), await reader.text("#missing")], ["#tab=sites&metric=live", ""]);
  await reader.paste("#tab=flame&lit=app::remember+src/cache.rs:28");
  assert.deepEqual([await reader.boxes(".match"), await reader.text("#missing")], [["app::remember, 16 MiB"], note]);
}, { hash: "#tab=sites&metric=live&open=app::remember+src/cache.rs:28" }));

inBrowsers("names that look like markup or like an address stay text", async ({ open, report, diff }) => {
  const name = "</script></title></pre><!--<script><img src=x>&amp;\"'{{data}}#&tab=text%41+é😀";
  const sites = SITES.map((site) => ({ ...site, path: [`app::main @ /app/src/${name.replaceAll("/", "")}.rs:1`], phase: 0 }));
  const rest = { program: name, phases: [{ name, parent: null }], heaps: { [name]: sites } };
  /** @param {Reader} reader */
  const assertInert = async (reader) => {
    assert.equal((await reader.texts("img, script")).length, 2);
    assert.equal(await reader.page.title(), `${name} · heapsift`);
    assert.match(await reader.hash(), /^#[\w%+=&:/.*-]*$/);
    assert.ok((await reader.text("#panel")).includes("<img src=x>&amp;"));
  };
  const file = made("report", [profileOf(sites, rest)], "html");
  await open(file, async (reader) => {
    await reader.click("#heaps a", name);
    await reader.page.select("#filter label:last-of-type select", "0");
    await reader.click(".toggle");
    await assertInert(reader);
    await reader.click("a", "Find in flame graph");
    await reader.click(".match");
    await assertInert(reader);
    await reader.search("<img src=x>&amp;\"'{{data}}#&tab");
    await reader.click(".match");
    const shown = await reader.view();
    assert.deepEqual(shown.chosen, ["1", "0"]);
    await reader.page.reload();
    assert.deepEqual(await reader.view(), shown);
    await assertInert(reader);
  }, { hash: "#tab=heaps" });
  await diff(profileOf(sites.slice(1), rest), profileOf(sites, rest), assertInert, { hash: "#tab=changes" });
  await report(attributed("<b>t1</b>"), async (reader) => {
    assert.deepEqual(await reader.texts("#labels tbody th"), ["tenant=<b>t1</b>"]);
    await reader.click("#labels tbody a");
    assert.deepEqual([await reader.text(".chip"), await reader.siteNames()], ["With tenant=<b>t1</b>", ["app::remember"]]);
  }, { hash: "#tab=labels&label=<b>" });
});
