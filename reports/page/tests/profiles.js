// Saved profiles, made from call paths written as text.

import { readFileSync } from "node:fs";

export const MIB = 2 ** 20;
const INTERVAL = 16384;
const CHECKPOINTS = 64;
const MS = 1e6;

/**
 * @typedef {object} SiteSketch
 * @property {string[]} path outermost first, each `function` or `function @ file:line`
 * @property {number} bytes
 * @property {number} size of a block; exact from the interval up
 * @property {number} [peak]
 * @property {number} [live]
 * @property {number} [phase]
 * @property {(checkpoint: number) => number} [held] at the checkpoints from 1
 * @property {number[][]} [spans] in place of that, as a profile has them; for all sites or none
 */

/** @typedef {{ name: string, parent: number | null }} PhaseSketch */

/**
 * @param {SiteSketch} sketch
 * @param {number} checkpoint from 1
 */
function heldAt({ held, spans }, checkpoint) {
  return spans?.reduce((sum, [from, to, bytes]) => sum + (from < checkpoint && checkpoint <= to ? bytes : 0), 0) ?? held?.(checkpoint);
}

/**
 * @param {SiteSketch[]} sketches
 * @param {{ phases?: PhaseSketch[], heaps?: Record<string, SiteSketch[]>, program?: string, step_ns?: number }} rest
 */
export function profileOf(sketches, { phases = [], heaps = {}, program = "app", step_ns = 10 * MS } = {}) {
  /** @type {{ function?: string, file?: string, line?: number, module?: number, offset?: number }[]} */
  const frames = [];
  /** @type {{ frame: number, parent: number | null }[]} */
  const nodes = [];
  /** @type {Map<string, number>} */
  const known = new Map();
  /** @type {<T>(list: T[], key: string, make: () => T) => number} */
  const intern = (list, key, make) => {
    if (!known.has(key)) known.set(key, list.push(make()) - 1);
    return Number(known.get(key));
  };
  /** @type {(parent: number | null, text: string) => number} */
  const nodeOf = (parent, text) => {
    const frame = intern(frames, `frame ${text}`, () => {
      const [, name, file, line] = /^(.*) @ (.*):(\d+)$/s.exec(text) ?? [];
      return name ? { function: name, file, line: Number(line) } : { function: text };
    });
    return intern(nodes, `${parent} ${frame}`, () => ({ frame, parent }));
  };
  const checkpoints = Array.from({ length: CHECKPOINTS }, (_, index) => index + 1);
  /** @param {SiteSketch} sketch */
  const siteOf = ({ path, bytes, size, peak = 0, live = 0, phase, held, spans }) => ({
    node: path.reduce(nodeOf, /** @type {number | null} */ (null)),
    phase,
    samples: Math.ceil(bytes / Math.max(size, INTERVAL)),
    ...Object.fromEntries(Object.entries({ allocated: bytes, peak, live }).flatMap(([measure, amount]) => [
      [`${measure}_bytes`, amount],
      [`${measure}_count`, amount / size],
      [`${measure}_bytes_variance`, size < INTERVAL ? amount * INTERVAL : 0],
    ])),
    sizes: [...Array(Math.min(9, Math.max(0, Math.ceil(Math.log2(size / 16) / 2)))).fill(0), bytes / size],
    lifetimes: [0, (bytes - live) / size],
    series: held && checkpoints.map(held),
    spans,
  });
  /** @param {(sketch: SiteSketch) => number | undefined} of */
  const total = (of) => sketches.reduce((sum, sketch) => sum + (of(sketch) ?? 0), 0);
  return {
    format: "heapsift",
    version: 1,
    run: { program, duration_ns: CHECKPOINTS * step_ns, peak_at_ns: 31.5 * step_ns, at_exit: true, min_interval: INTERVAL, max_interval: INTERVAL },
    totals: { allocated_bytes: total((it) => it.bytes), peak_bytes: total((it) => it.peak), live_bytes: total((it) => it.live) },
    modules: [{ path: "/app/app", symbols: "lines" }],
    sites: sketches.map(siteOf),
    heaps: Object.entries(heaps).map(([name, sites]) => ({ name, sites: sites.map(siteOf) })),
    phases: phases.map((phase) => ({ ...phase, count: 1, total_ns: 100 * MS, exclusive_ns: 50 * MS })),
    timeline: checkpoints.map((checkpoint) => ({ at_ns: checkpoint * step_ns, blocks: checkpoint * 1000, live_bytes: total((it) => heldAt(it, checkpoint)) })),
    frames,
    nodes,
  };
}

const MAIN = "app::main @ /app/src/main.rs:5";
const KEY = ["app::key @ /app/src/key.rs:9", "alloc::fmt::format @ /rustc/0/library/alloc/src/fmt.rs:649"];
const SERVE = [MAIN, "app::serve @ /app/src/serve.rs:20"];
const LOAD = [MAIN, "app::load @ /app/src/load.rs:30"];

/** @type {SiteSketch[]} a leak, a batch at the peak, and churn by two paths */
export const SITES = [
  { path: [...SERVE, "app::remember @ /app/src/cache.rs:31"], bytes: 16 * MIB, size: 256, peak: 8 * MIB, live: 16 * MIB, phase: 2, held: (at) => (at * MIB) / 4 },
  { path: [...LOAD, "app::batch @ /app/src/load.rs:18"], bytes: 64 * MIB, size: 32 * MIB, peak: 32 * MIB, phase: 0, held: (at) => (at === 31 ? 32 * MIB : 0) },
  { path: [...SERVE, ...KEY], bytes: 90 * MIB, size: 48, phase: 2 },
  { path: [...LOAD, ...KEY], bytes: 30 * MIB, size: 48, phase: 1 },
];

export function ordinary() {
  return profileOf(SITES, {
    phases: [{ name: "load", parent: null }, { name: "parse", parent: 0 }, { name: "serve", parent: null }],
    heaps: { arena: [{ path: [MAIN, "app::intern @ /app/src/key.rs:22"], bytes: 3 * MIB, size: 24 }] },
  });
}

/**
 * A function that `main` calls, and what it holds at each checkpoint. Its blocks are recorded exactly, and none is replaced.
 * @param {string} name
 * @param {(checkpoint: number) => number} held
 * @param {Partial<SiteSketch>} rest
 * @returns {SiteSketch}
 */
export function holding(name, held, rest = {}) {
  const most = Math.max(...Array.from({ length: CHECKPOINTS }, (_, index) => held(index + 1)));
  return { path: [MAIN, `app::${name} @ /app/src/${name}.rs:1`], bytes: most, size: INTERVAL, peak: held(31), live: held(CHECKPOINTS), held, ...rest };
}

/**
 * The profile as a dump of a program that is still running.
 * @template {ReturnType<typeof profileOf>} Profile
 * @param {Profile} profile
 * @param {object} run
 */
export function running(profile, run = {}) {
  return { ...profile, run: { ...profile.run, at_exit: false, ...run } };
}

/** @param {string} name of a function in a package from a registry */
export function dependency(name) {
  return `${name} @ /home/me/.cargo/registry/src/index-0/${name.split("::")[0]}-1.0.0/src/lib.rs:7`;
}

/** A run of examples/planted.rs, with its folders renamed. */
export function planted() {
  return JSON.parse(readFileSync(new URL("planted.json", import.meta.url), "utf8"));
}

/**
 * The ordinary sites with owners, a label, and a holder for the leak.
 * @param {string} tenant
 */
export function attributed(tenant = "t1") {
  const glue = ["app::Server", "app::Cache<u8>", "alloc::string::String"].map((type) => `core::ptr::drop_in_place<${type}>`);
  // Its place starts as that of the leak's caller does, which is on line 20.
  const map = { path: [MAIN, "app::serve @ /app/src/serve.rs:207"], bytes: MIB / 16, size: MIB / 16, live: MIB / 16 };
  const sketch = profileOf([{ path: glue, bytes: 0, size: 1 }, map, ...SITES], { phases: ordinary().phases });
  const [freeing, table, leak, ...others] = sketch.sites;
  const labelled = [{ set: 0, live_bytes: 16 * MIB, live_count: 65536, live_bytes_variance: 0 }];
  return {
    ...sketch,
    sites: [{ ...leak, holders: [{ samples: 9, bytes: MIB, container: table.node }], labelled }, table, ...others],
    frees: [{ node: freeing.node, peak_bytes: 30 * MIB, peak_bytes_variance: 0 }],
    label_sets: [{ labels: [["tenant", tenant]], allocated_bytes: 20 * MIB }, { labels: [["route", "/up"]], allocated_bytes: MIB }],
    memory: { rss_bytes: 200 * MIB, heap_bytes: 16 * MIB, other_bytes: 184 * MIB, asked_bytes: 16 * MIB },
  };
}

/**
 * The same with offsets in place of names.
 * @param {ReturnType<typeof profileOf>} profile
 * @param {string} symbols why it has none
 * @param {string} [build_id]
 */
export function unnamed(profile, symbols, build_id) {
  const frames = profile.frames.map((_, index) => ({ module: 0, offset: 0x1000 + index }));
  return { ...profile, modules: [{ path: "/app/app", build_id, symbols }], frames };
}

/**
 * Numbers from 0 to 1, the same on every run.
 * @param {number} seed
 */
export function seeded(seed) {
  let state = seed;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}
