//! Profiles from call paths written as text.

use heapsift_profile::{
    Checkpoint, Cost, Format, Frame, Free, Heap, LabelSet, Labelled, Module, Node, Phase, Profile,
    Root, Run, Scan, Site, Symbols, Totals, Vote, migration,
};
use heapsift_reports::{Histogram, distribution_of, write};

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const INTERVAL: u64 = 16 * KIB;
pub(crate) const CHECKPOINTS: u64 = 64;
const MS: u64 = 1_000_000;

/// The node at the end of `path`, whose frames read `function` or `function @ file:line`. In a file,
/// `STD` and `DEPS` stand for the folders of the standard library and of fetched crates.
pub(crate) fn node(profile: &mut Profile, path: &[&str]) -> u32 {
    fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> u32 {
        let known = items.iter().position(|known| *known == item);
        known.unwrap_or_else(|| {
            items.push(item);
            items.len() - 1
        }) as u32
    }
    let mut parent = None;
    for text in path {
        let (function, place) = text
            .split_once(" @ ")
            .map_or((*text, None), |(function, place)| {
                (function, place.rsplit_once(':'))
            });
        let frame = Frame {
            function: Some(function.to_owned()),
            file: place.map(|(file, _)| {
                file.replace("STD", "/rustc/5980/library")
                    .replace("DEPS", "/cargo/registry/src/index-19f0")
            }),
            line: place.map(|(_, line)| line.parse().unwrap()),
            ..Frame::default()
        };
        let frame = intern(&mut profile.frames, frame);
        parent = Some(intern(&mut profile.nodes, Node { frame, parent }));
    }
    parent.unwrap()
}

/// A site that allocated `bytes` in blocks of `size`, and holds nothing.
pub(crate) fn site(node: u32, bytes: u64, size: u64, lifetime_ns: u64) -> Site {
    let count = (bytes / size) as f64;
    let buckets = |bounds: &[u64], value| {
        let mut counts = vec![0.0; bounds.partition_point(|&bound| bound < value)];
        counts.push(count as f32);
        counts
    };
    let mut site = Site {
        node,
        samples: bytes / size.max(INTERVAL),
        allocated_bytes: bytes,
        allocated_count: count,
        allocated_bytes_variance: if size < INTERVAL {
            (bytes * INTERVAL) as f64
        } else {
            0.0
        },
        sizes: buckets(&Site::SIZE_BOUNDS, size),
        lifetimes: buckets(&Site::LIFETIME_BOUNDS_NS, lifetime_ns),
        ..Site::default()
    };
    site.allocated_count_variance = migration::count_variance(&site);
    site
}

/// The site, holding these bytes at the checkpoints.
pub(crate) fn holding(series: impl IntoIterator<Item = u64>, mut site: Site) -> Site {
    site.spans = migration::spans_from_series(&site, &Vec::from_iter(series));
    site
}

/// An even run of 1.28 s that allocated 1 GiB, with no sites.
pub(crate) fn run() -> Profile {
    Profile {
        run: Run {
            program: "indexer".to_owned(),
            pid: 4121,
            duration_ns: CHECKPOINTS * 20 * MS,
            at_exit: true,
            min_interval: 4 * KIB,
            max_interval: INTERVAL,
            ..Run::default()
        },
        totals: Totals {
            allocated_bytes: 1 << 30,
            live_bytes: KIB,
            peak_bytes: 121 * MIB,
        },
        timeline: (1..=CHECKPOINTS)
            .map(|step| Checkpoint {
                at_ns: step * 20 * MS,
                blocks: step * 50_000,
                work: step * 50_000,
                ..Checkpoint::default()
            })
            .collect(),
        ..Profile::default()
    }
}

/// A program with something for every section.
pub(crate) fn ordinary() -> Profile {
    let mut profile = run();
    let mut under_main = |path: &[&str]| {
        let start = [
            "_start",
            "main",
            "std::rt::lang_start_internal @ STD/std/src/rt.rs:171",
        ];
        node(&mut profile, &[&start, path].concat())
    };
    let (main, ingest) = (
        "indexer::main @ /indexer/src/main.rs:14",
        "indexer::ingest::{{closure}} @ /indexer/src/main.rs:40",
    );
    let executor =
        "tokio::runtime::Runtime::block_on @ DEPS/tokio-1.47.0/src/runtime/runtime.rs:330";
    let leak = under_main(&[
        main,
        executor,
        ingest,
        "indexer::Cache::remember @ /indexer/src/cache.rs:31",
        "<T as alloc::string::ToString>::to_string @ STD/alloc/src/string.rs:2800",
    ]);
    let churn = under_main(&[
        main,
        executor,
        ingest,
        "indexer::key @ /indexer/src/key.rs:9",
        "alloc::fmt::format @ STD/alloc/src/fmt.rs:649",
    ]);
    let parse = under_main(&[
        main,
        executor,
        "indexer::ingest::{{closure}} @ /indexer/src/main.rs:38",
        "serde_json::de::from_str @ DEPS/serde_json-1.0.140/src/de.rs:2699",
        "serde_json::de::Deserializer<R>::parse_string @ DEPS/serde_json-1.0.140/src/de.rs:1500",
    ]);
    let batch = under_main(&[
        "indexer::main @ /indexer/src/main.rs:15",
        "indexer::read_batch @ /indexer/src/load.rs:18",
        "alloc::vec::Vec<T,A>::push @ STD/alloc/src/vec/mod.rs:2500",
    ]);
    let arena = under_main(&[main, "indexer::intern @ /indexer/src/key.rs:22"]);

    let leaked = |step| {
        if step < CHECKPOINTS {
            step * 640 * KIB
        } else {
            0
        }
    };
    let batched = |step| if step == 40 { 96 * MIB } else { 0 };
    let series = |bytes: fn(u64) -> u64| (1..=CHECKPOINTS).map(bytes);
    *profile.heaps.rust_mut() = vec![
        Site {
            phase: Some(0),
            peak_bytes: 25 * MIB,
            peak_bytes_variance: (25 * MIB * INTERVAL) as f64,
            ..holding(series(leaked), site(leak, 40 * MIB, 200, 600 * MS))
        },
        Site {
            phase: Some(0),
            ..site(churn, 210 * MIB, 48, 300)
        },
        Site {
            phase: Some(1),
            ..site(parse, 170 * MIB, 256, 40_000)
        },
        Site {
            peak_bytes: 96 * MIB,
            regrown_count: 23.0,
            ..holding(series(batched), site(batch, 192 * MIB, 8 * MIB, 2 * MS))
        },
    ];
    profile.heaps.push(Heap::named(
        "symbols",
        vec![Site {
            peak_bytes: MIB,
            peak_bytes_variance: (MIB * INTERVAL) as f64,
            ..site(arena, 3 * MIB, 24, MS)
        }],
    ));
    for (step, checkpoint) in (1..).zip(&mut profile.timeline) {
        checkpoint.live_bytes = leaked(step) + batched(step);
        checkpoint.highest_bytes = checkpoint.live_bytes;
    }
    let distribution = |values: [u64; 4]| {
        let mut histogram = Histogram::new();
        values
            .into_iter()
            .zip(profile.heaps.rust())
            .for_each(|(value, site)| histogram.add_weighted(value, site.allocated_count));
        distribution_of(&histogram)
    };
    (profile.sizes, profile.lifetimes) = (
        distribution([200, 48, 256, 8 * MIB]),
        distribution([600 * MS, 300, 40_000, 2 * MS]),
    );
    let phase = |name: &str, parent, count, total_ns, exclusive_ns| Phase {
        name: name.to_owned(),
        parent,
        count,
        total_ns,
        exclusive_ns,
        durations: distribution_of(&Histogram::from_iter([total_ns / count])),
    };
    profile.phases = vec![
        phase("load", None, 1, 700 * MS, 80 * MS),
        phase("parse", Some(0), 200, 620 * MS, 620 * MS),
    ];
    profile.totals.allocated_bytes = 612 * MIB;
    profile.run.peak_at_ns = 800 * MS;
    profile.run.peak_rss_bytes = Some(141 * MIB);
    profile.modules = vec![Module {
        path: "/indexer/indexer".to_owned(),
        build_id: Some("5f1e".repeat(10)),
        symbols: Symbols::Lines,
        ..Module::default()
    }];
    profile.cost = Cost {
        memory_bytes: 2 * MIB,
        steps: vec![
            ("snapshot".to_owned(), MS),
            ("symbolizing".to_owned(), 12 * MS),
        ],
    };
    profile
}

pub(crate) fn written(profile: &Profile, format: Format) -> String {
    let mut bytes = Vec::new();
    write(profile, format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Gives the first site a holder and a label, and the peak an owner.
pub(crate) fn add_holding(profile: &mut Profile) {
    let table = node(
        profile,
        &["indexer::Cache::insert @ /indexer/src/cache.rs:40"],
    );
    let variable = node(profile, &["indexer::CACHE"]);
    let glue = [
        "core::ptr::drop_in_place<indexer::Cache>",
        "core::ptr::drop_in_place<alloc::string::String>",
    ];
    let free = Free {
        node: node(profile, &glue),
        peak_bytes: 60 * MIB,
        peak_bytes_variance: 1e12,
    };
    (profile.frees, profile.scan) = (vec![free], Some(Scan::Complete));
    profile.label_sets = vec![LabelSet {
        labels: vec![("tenant".into(), "t1".into())],
        allocated_bytes: 50 * MIB,
        allocated_bytes_variance: 1e12,
    }];
    let site = &mut profile.heaps.rust_mut()[0];
    site.holders = vec![Vote {
        samples: 9,
        bytes: site.live_bytes,
        container: Some(table),
        root: Some(Root::Static),
        variable: Some(variable),
        ..Vote::default()
    }];
    site.labelled = vec![Labelled {
        set: 0,
        live_bytes: site.live_bytes,
        live_count: site.live_count,
        live_bytes_variance: 1e9,
    }];
}
