//! Which sites a diff matches, and which it lists.

use heapsift_profile::Profile;
use heapsift_reports::{Diff, Obstacle};

use crate::builder::{KIB, MIB, node, ordinary, run, site};
use crate::combine::snapshot;

/// Each site is a path and the KiB that it allocated, in blocks of `size`.
fn profile(size: u64, sites: &[(&[&str], u64)]) -> Profile {
    let mut profile = run();
    for &(path, kib) in sites {
        let leaf = node(&mut profile, path);
        profile
            .heaps
            .rust_mut()
            .push(site(leaf, kib * KIB, size, 1));
    }
    profile
}

/// Each row, with its callers and its change in KiB allocated.
fn listed(old: &Profile, new: &Profile) -> Vec<String> {
    let rows = Diff::new(old, new).rows.into_iter();
    rows.map(|row| {
        format!(
            "{} {} {:?} {:+}",
            row.function,
            row.location,
            row.callers,
            row.changes.allocated.bytes() / 1024
        )
    })
    .collect()
}

#[test]
fn moved_lines_checkouts_versions_and_inlining_change_nothing() {
    let build = |main: &str, key: &str, parse: &str, kib| {
        profile(64, &[(&[main, key], 90_000), (&[main, parse], kib)])
    };
    let old = build(
        "indexer::main @ /a/src/main.rs:3",
        "indexer::Key::new @ /a/src/key.rs:9",
        "json::de::parse @ DEPS/json-1.0.1/src/de.rs:5",
        50_000,
    );
    let new = |kib| {
        build(
            "indexer::main @ /b/c/src/main.rs:30",
            "new @ /b/c/src/key.rs:12",
            "parse @ DEPS/json-1.2.0/src/de.rs:8",
            kib,
        )
    };
    assert_eq!(listed(&old, &new(50_000)), [""; 0]);
    assert_eq!(
        listed(&old, &new(70_000)),
        ["indexer::main src/main.rs:30 [] +20000"]
    );
    let tree = Diff::new(&old, &new(70_000)).tree;
    let nodes: Vec<_> = tree
        .iter()
        .map(|node| {
            (
                node.parent,
                &*node.name,
                node.changes.allocated.old.bytes / KIB,
                node.changes.allocated.new.bytes / KIB,
            )
        })
        .collect();
    assert_eq!(
        nodes,
        [
            (None, "indexer::main", 140_000, 160_000),
            (Some(0), "indexer::Key::new", 90_000, 90_000),
            (Some(0), "json::de::parse", 50_000, 70_000)
        ]
    );
}

#[test]
fn two_functions_of_one_short_name_stay_apart() {
    let build = |a, b| {
        profile(
            64,
            &[
                (&["new @ /app/src/a.rs:1"], a),
                (&["new @ /app/src/b.rs:1"], b),
            ],
        )
    };
    assert_eq!(
        listed(&build(9000, 1000), &build(1000, 8000)),
        ["new src/a.rs:1 [] -8000", "new src/b.rs:1 [] +7000"]
    );
}

#[test]
fn an_inlined_function_is_told_from_its_namesake_in_the_same_file() {
    let build = |a, b, kib| profile(64, &[(&[a], 50_000), (&[b], kib)]);
    let (a, b) = (
        "app::A::new @ /app/src/lib.rs:5",
        "app::B::new @ /app/src/lib.rs:40",
    );
    let (old, inlined) = (build(a, b, 10_000), "new @ /app/src/lib.rs:40");
    for old in [old, build(a, inlined, 10_000)] {
        let rows = listed(&old, &build(a, inlined, 30_000));
        assert!(
            matches!(&rows[..], [row] if row.ends_with("lib.rs:40 [] +20000") && !row.contains("A::")),
            "{rows:?}"
        );
    }
}

#[test]
fn a_change_that_its_function_hides_is_found_by_its_path() {
    let build = |caller, kib| {
        profile(
            64,
            &[
                (&[caller, "indexer::text"], 300_000),
                (&["indexer::log", "indexer::text"], kib),
            ],
        )
    };
    let old = build("indexer::main", 4000);
    assert_eq!(
        listed(&old, &build("indexer::main", 8000)),
        [r#"indexer::text  ["indexer::log"] +4000"#]
    );
    assert_eq!(listed(&old, &build("indexer::renamed", 4000)), [""; 0]);
}

#[test]
fn an_exact_change_must_still_pass_the_floor() {
    let build = |large, small| {
        let mut profile = profile(
            16 * KIB,
            &[(&["indexer::large"], large), (&["indexer::small"], small)],
        );
        profile.run.max_interval = 1;
        profile
    };
    let old = build(100_000, 50);
    assert_eq!(listed(&old, &build(101_900, 140)), [""; 0]);
    assert_eq!(
        listed(&old, &build(102_100, 160)),
        ["indexer::large  [] +2100", "indexer::small  [] +110"]
    );
}

#[test]
fn snapshots_of_one_run_share_their_error() {
    let (old, mut new) = (
        snapshot(1, &[("indexer::leak", 40, 40, 0)]),
        snapshot(2, &[("indexer::leak", 42, 42, 0)]),
    );
    let changes = Diff::new(&old, &new).rows[0].changes;
    for change in [changes.allocated, changes.live] {
        // 128 points of 16 KiB.
        assert!(
            change.is_significant
                && (change.error / (1.96 * 128_f64.sqrt() * 16_384.0) - 1.0).abs() < 0.001
        );
    }
    new.run.id = "another".into();
    assert_eq!(listed(&old, &new), [""; 0]);
}

#[test]
fn a_named_heap_has_rows_of_its_own() {
    let (old, mut new) = (ordinary(), ordinary());
    let named = new.heaps.site_lists_mut().nth(1).unwrap();
    named[0] = site(named[0].node, 9 * MIB, 24, 1);
    let rows = Diff::new(&old, &new).rows;
    assert_eq!(
        (rows.len(), rows[0].heap.as_deref(), &*rows[0].function),
        (1, Some("symbols"), "indexer::intern")
    );
}

#[test]
fn offsets_are_matched_only_within_one_build() {
    let (mut old, named) = (ordinary(), ordinary());
    for (offset, frame) in (0..).zip(&mut old.frames) {
        *frame = heapsift_profile::Frame {
            module: Some(0),
            offset: Some(offset),
            ..Default::default()
        };
    }
    let mut new = old.clone();
    new.heaps.rust_mut()[1].allocated_bytes *= 2;
    assert_eq!(Diff::new(&old, &new).rows.len(), 1);
    new.modules[0].build_id = Some("00".into());
    for new in [new, named] {
        let diff = Diff::new(&old, &new);
        assert_eq!(
            (diff.obstacle, diff.rows.len()),
            (Some(Obstacle::Unnamed), 0)
        );
    }
}

#[test]
fn the_gate_takes_off_what_a_thread_may_not_have_counted() {
    let grew = |interval, new_bytes| {
        let (mut old, mut new) = (run(), run());
        (old.run.max_interval, new.run.max_interval) = (interval, interval);
        (old.totals.peak_bytes, new.totals.peak_bytes) = (1_000_000, new_bytes);
        Diff::new(&old, &new).totals.peak.grew_over(0.05)
    };
    assert_eq!(
        [
            grew(1, 1_050_000),
            grew(1, 1_050_001),
            grew(4096, 1_115_536),
            grew(4096, 1_115_537)
        ],
        [false, true, false, true]
    );
}
