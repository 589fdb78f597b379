// The pages as a reader uses them.

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { boxes, launch, made, textReport, texts, visit } from "./harness.js";
import { MIB, SITES, ordinary, profileOf, seeded } from "./profiles.js";

/** @type {Browser} */
let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

/** @type {(profile: object, use: (page: Page) => Promise<void>, options?: BrowserContextOptions) => Promise<void>} */
const report = (profile, use, options) => visit(browser, made("report", [profile], "html"), use, options);
/** @type {(old: object, changed: object, use: (page: Page) => Promise<void>) => Promise<void>} */
const diff = (old, changed, use) => visit(browser, made("diff", [old, changed], "html"), use);
/** @param {Page} page */
const siteNames = (page) => texts(page, "#sites .toggle");
/** @param {Page} page */
const focused = (page) => page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
/** @type {(page: Page, name: string) => Promise<void>} */
const click = (page, name) => page.getByRole("button", { name, exact: true }).click();

test("a real program's page opens on the findings of its text report", async () => {
  // A run of examples/planted.rs, with its folders renamed.
  const profile = JSON.parse(readFileSync(new URL("planted.json", import.meta.url), "utf8"));
  const text = textReport(profile);
  await report(profile, async (page) => {
    for (const [list, title] of [["growing", "Kept growing"], ["peak", "At the peak"], ["churn", "Churn"]]) {
      const line = text.split(`\n${title}\n`)[1].split("\n")[0];
      const parts = await texts(page, `#findings .${list} li:first-child :is(b, small, button, .where > *)`);
      assert.equal(parts.length, 5);
      for (const part of parts) assert.ok(line.includes(part), `${part} in ${line}`);
    }
    assert.ok(text.includes((await page.locator("text.peak").textContent()) ?? "none"));
  });
});

test("the scripts word figures of every magnitude as the text report does", async () => {
  const random = seeded(7);
  for (const scale of [2 ** 12, 2 ** 19, 2 ** 26, 2 ** 37]) {
    const profile = profileOf(Array.from({ length: 20 }, (_, index) => {
      const bytes = Math.round(scale * 16 ** random()) + 2 ** 16;
      return { path: [`app::f${index} @ /app/src/main.rs:${index + 1}`], bytes, peak: bytes - 2 ** 16, size: index % 5 ? 24 : 2 ** 14 };
    }));
    const lines = textReport(profile).split("\nAt the peak\n")[1].split("\nChurn\n")[0].matchAll(/^ +(.*?) +<?\d+% {2}app::f\d+ +src/gm);
    const expected = [...lines].map(([, figure]) => figure.replace(/ +/g, " "));
    assert.equal(expected.length, 20);
    await report(profile, async (page) => {
      await click(page, "Peak");
      assert.deepEqual(await texts(page, "#sites tbody td:nth-child(4)"), expected);
    });
  }
});

test("the flame graph switches measure, inverts, zooms and searches", () => report(ordinary(), async (page) => {
  assert.deepEqual(await boxes(page), [
    "all, 200 MiB", "app::main, 200 MiB", "app::serve, 110 MiB", "app::load, 94 MiB",
    "app::key, 90 MiB", "app::remember, 16 MiB", "app::batch, 64 MiB", "app::key, 30 MiB", "format!, 90 MiB", "format!, 30 MiB",
  ]);
  const batch = page.getByRole("treeitem", { name: "app::batch" });
  /** Its left edge and width, in 200ths of the graph. */
  const extent = async () => {
    const [whole, own] = [await page.locator(".flame").boundingBox(), await batch.boundingBox()];
    assert.ok(whole && own);
    return [own.x - whole.x, own.width].map((pixels) => Math.round((200 * pixels) / whole.width));
  };
  assert.deepEqual(await extent(), [106, 64]);

  await page.getByLabel("Search functions").fill("KEY");
  assert.deepEqual(await boxes(page, ".match"), ["app::key, 90 MiB", "app::key, 30 MiB"]);
  assert.deepEqual(await texts(page, "#flame output"), ["120 MiB in matches (60%)"]);

  await batch.click();
  assert.deepEqual(await extent(), [0, 200]);
  await page.getByRole("radio", { name: "Peak" }).check();
  assert.deepEqual(await boxes(page), ["all, 40 MiB", "app::main, 40 MiB", "app::load, 32 MiB", "app::batch, 32 MiB"]);
  await click(page, "Reset zoom");
  await page.getByLabel("Live", { exact: true }).check();
  await page.getByLabel("Blocks").check();
  assert.equal((await boxes(page)).at(-1), "app::remember, ~66 k blocks");

  for (const label of ["Allocated", "Bytes", "Inverted"]) await page.getByRole("radio", { name: label }).check();
  assert.deepEqual((await boxes(page)).slice(1, 6), [
    "app::key, 120 MiB", "app::batch, 64 MiB", "app::remember, 16 MiB", "app::serve, 90 MiB", "app::load, 30 MiB",
  ]);
}));

test("the table sorts, filters, and opens to paths and histograms", () => report(ordinary(), async (page) => {
  assert.deepEqual(await siteNames(page), ["app::key", "app::batch", "app::remember"]);
  await click(page, "Blocks");
  assert.deepEqual(await siteNames(page), ["app::key", "app::remember", "app::batch"]);
  await page.locator("[aria-sort=descending] button").click();
  assert.deepEqual(await siteNames(page), ["app::batch", "app::remember", "app::key"]);
  assert.equal(await page.locator("#sites tbody tr:first-child .bar u").count(), 0, "an exact figure has no whiskers");

  await page.getByLabel("Filter by function or file").fill("key.rs");
  await page.locator(".toggle").click();
  assert.deepEqual(await texts(page, ".paths > li"), [
    "75% 90 MiB app::key src/key.rs:9 app::serve src/serve.rs:20 app::main src/main.rs:5",
    "25% 30 MiB app::key src/key.rs:9 app::load src/load.rs:30 app::main src/main.rs:5",
  ]);
  assert.deepEqual(await texts(page, ".details .histogram"), ["≤64 B 100%", "≤1 µs 100%"]);
  // 7,680 points: ±1.96 / √7680 is ±2.2%.
  assert.equal((await texts(page, ".details dd"))[0], "117 MiB to 123 MiB in ~2.6 M blocks");
}));

test("phases and heaps filter, and a finding leads back to its site", () => report(ordinary(), async (page) => {
  await click(page, "load");
  assert.equal((await boxes(page))[0], "all, 94 MiB", "with the phase within it");
  assert.deepEqual(await siteNames(page), ["app::batch", "app::key"]);
  assert.deepEqual(await texts(page, ".legend button"), ["app::batch"]);
  await page.locator("#filter select").last().selectOption("1");
  assert.equal((await boxes(page))[0], "all, 30 MiB");
  await click(page, "Show all");
  await click(page, "arena");
  assert.deepEqual(await siteNames(page), ["app::intern"]);

  await page.locator("#findings .growing button").click();
  assert.equal(await focused(page), "app::remember");
  assert.deepEqual(await texts(page, ".toggle[aria-expanded=true]"), ["app::remember"]);
}));

test("RSS has its parts and its line, and a finding in C leads to its row", () => {
  const leak = { path: ["app::open @ /app/src/image.rs:14", "png_create @ /app/src/png.c:90"], bytes: 90 * MIB, size: MIB, live: 90 * MIB, peak: 90 * MIB };
  const profile = {
    ...profileOf(SITES.map((site) => ({ ...site, phase: undefined })), { heaps: { malloc: [leak] } }),
    memory: { rss_bytes: 200 * MIB, heap_bytes: 16 * MIB, malloc_bytes: 90 * MIB, other_bytes: 94 * MIB, asked_bytes: 16 * MIB },
    rss_timeline: [[0, MIB], [3e8, 50 * MIB], [6e8, 200 * MIB]],
  };
  return report(profile, async (page) => {
    assert.deepEqual(await texts(page, "#resident td:nth-child(2)"), ["94 MiB", "90 MiB", "16 MiB"]);
    assert.match((await texts(page, "#resident .keys"))[0], /^Unknown here.*stacks/);
    assert.equal((await page.locator("polyline.rss").getAttribute("points"))?.split(" ").length, 3);
    await page.getByLabel("Heap alone").check();
    assert.equal(await page.locator("polyline.rss").count(), 0);

    assert.deepEqual(await texts(page, "#findings .peak li:first-child .call"), ["png_create (C)"]);
    await page.locator("#findings .peak li:first-child button").click();
    assert.deepEqual(await siteNames(page), ["app::open"]);
  });
});

test("the timeline and the flame graph work by keyboard", () => report(ordinary(), async (page) => {
  await page.locator(".plot svg").focus();
  assert.deepEqual(await texts(page, "#tooltip"), ["40 MiB at 315 ms, the peak app::batch 32 MiB app::remember 8 MiB"]);
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await texts(page, "#tooltip"), ["8 MiB at 320 ms app::remember 8 MiB"]);

  for (const key of ["/", "Tab", "ArrowDown", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
  assert.equal(await focused(page), "app::load, 94 MiB");
  assert.match((await texts(page, "#tooltip"))[0], /^app::load src\/load.rs 94 MiB .* 47% of the bytes$/);
  await page.keyboard.press("Enter");
  assert.equal((await boxes(page)).length, 6);
  for (const key of ["ArrowDown", "ArrowUp", "ArrowUp"]) await page.keyboard.press(key);
  assert.equal(await focused(page), "app::main, 200 MiB");
  await page.keyboard.press("Escape");
  assert.equal((await boxes(page)).length, 10);
}));

test("a narrow dark window gets a dark page that fits, and can be made light", () => report(ordinary(), async (page) => {
  const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)?.[0]));
  await page.locator(".toggle").first().click();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.ok(await red() < 64);
  await page.locator("#theme").click();
  assert.ok(await red() > 192);
}, { colorScheme: "dark", viewport: { width: 360, height: 700 } }));

test("without scripts the text report shows", () => report(ordinary(), async (page) => {
  assert.match(await page.locator("pre").innerText(), /Kept growing\n.*app::remember/);
}, { javaScriptEnabled: false }));

test("names that look like markup stay text", async () => {
  const name = "</script></title></pre><!--<script><img src=x>&amp;\"'{{data}}";
  const sites = SITES.map((site) => ({ ...site, path: [`app::main @ /app/src/${name.replaceAll("/", "")}.rs:1`], phase: 0 }));
  const rest = { program: name, phases: [{ name, parent: null }], heaps: { [name]: sites } };
  /** @param {Page} page */
  const isInert = async (page) => {
    assert.equal(await page.locator("img, script").count(), 2);
    assert.equal(await page.title(), `${name} · heapsift`);
    assert.ok((await texts(page, ".where")).at(-1)?.includes("<img src=x>&amp;"));
  };
  await report(profileOf(sites, rest), async (page) => {
    await page.locator(".toggle").click();
    await page.locator(".box").last().hover();
    assert.deepEqual(await texts(page, ".scopes button"), [name, "Global heap", name]);
    await isInert(page);
  });
  await diff(profileOf(sites.slice(1), rest), profileOf(sites, rest), isInert);
});

test("empty, bare, stripped and unnamed profiles say what they lack", async () => {
  const { format, version, totals, frames, nodes, sites } = profileOf(SITES.map((site) => ({ ...site, phase: undefined, held: undefined })));
  await report(profileOf([]), async (page) => {
    assert.match((await texts(page, "main"))[0], /At exit 0 B No allocation was sampled/);
    assert.equal(await page.locator("section").count(), 0);
  });
  await report({ format, version, totals, frames, nodes, sites }, async (page) => assert.equal((await siteNames(page)).length, 3));
  for (const [symbols, caveat] of [["stripped", "The binary is stripped"], ["unread", "Naming was off"]]) {
    const profile = ordinary();
    profile.modules[0].symbols = symbols;
    profile.frames = profile.frames.map((_, index) => ({ module: 0, offset: 0x1000 + index }));
    await report(profile, async (page) => {
      assert.ok((await texts(page, ".caveat"))[0].startsWith(caveat));
      assert.equal((await boxes(page))[1], "app+0x1000, 200 MiB");
      assert.doesNotMatch((await texts(page, "main"))[0], /undefined|NaN|null/);
    });
  }
});

test("a very deep path and a long table come a part at a time", () => {
  const deep = Array.from({ length: 20_000 }, (_, depth) => `app::f${depth % 2} @ /app/src/deep.rs:${1 + (depth % 2)}`);
  const many = Array.from({ length: 50 }, (_, index) => ({ path: [`app::g${index}`], bytes: 2 ** 14, size: 8 }));
  return report(profileOf([{ path: deep, bytes: 1000 * MIB, size: 8 }, ...many]), async (page) => {
    await page.getByLabel("Inverted").check();
    assert.equal((await boxes(page)).length, 24);
    await click(page, "Show deeper frames");
    assert.equal((await boxes(page)).length, 48);
    await click(page, "Show more (31 left)");
    assert.equal((await siteNames(page)).length, 40);
  });
});

test("a diff lists the changes, and colours only those", () => {
  const [leak, batch, served, loaded] = SITES.map((site) => ({ ...site, phase: undefined }));
  const changed = [{ ...leak, bytes: leak.bytes + 2 ** 16 }, { ...batch, bytes: 128 * MIB }, loaded];
  return diff(profileOf([leak, batch, served, loaded]), profileOf(changed), async (page) => {
    assert.deepEqual(await texts(page, "#changes tbody th > code"), ["app::key", "app::batch"]);
    assert.deepEqual(await boxes(page, ".grew"), ["app::load, +64 MiB", "app::batch, +64 MiB"]);
    assert.deepEqual(await boxes(page, ".shrank"), ["all, -25.9 MiB", "app::main, -26 MiB", "app::serve, -90 MiB", "app::key, -90 MiB"]);
    await page.getByLabel("New", { exact: true }).check();
    assert.ok(!(await boxes(page)).includes("app::key, -90 MiB"), "what is gone has no width in the new profile");
    await page.getByRole("radio", { name: "Peak" }).check();
    assert.deepEqual(await boxes(page, ":is(.grew, .shrank)"), []);
  });
});

test("owners, holders and labels are on the page, and their names stay text", async () => {
  const glue = ["app::Server", "app::Cache<u8>", "alloc::string::String"].map((type) => `core::ptr::drop_in_place<${type}>`);
  const sketch = profileOf([...SITES, { path: glue, bytes: 0, size: 1 }, { path: ["app::insert @ /app/src/map.rs:7"], bytes: 0, size: 1 }], { phases: ordinary().phases });
  const [leak, ...others] = sketch.sites;
  const [freeing, table] = others.splice(-2).map((site) => site.node);
  const live = { live_bytes: 16 * MIB, live_count: 65536, live_bytes_variance: 0 };
  const profile = {
    ...sketch,
    sites: [{ ...leak, holders: [{ samples: 9, bytes: MIB, container: table }], labelled: [{ set: 0, ...live }] }, ...others],
    frees: [{ node: freeing, peak_bytes: 30 * MIB, peak_bytes_variance: 0 }],
    label_sets: [{ labels: [["tenant", "<b>t1</b>"]], allocated_bytes: 20 * MIB }],
  };
  await report(profile, async (page) => {
    const [finding] = await texts(page, "#findings .growing li");
    assert.match(finding, /all with tenant=<b>t1<\/b> held by a block from app::insert \S*map.rs:7/);
    assert.deepEqual(await texts(page, "#labels tbody tr"), ["tenant=<b>t1</b> 16 MiB 20 MiB"]);
    assert.match((await texts(page, "#owners"))[0], /Server.*30 MiB.*Cache<u8>.*String.*25% has no known owner/);
  });
});
