//! `merge` and `since`.

use heapsift_profile::{LabelSet, Metric, Profile, Site, Totals};
use heapsift_reports::{Diff, Figures, Merger, Style, describe_site, since, summary};

use crate::builder::{INTERVAL, KIB, MIB, holding, node, ordinary, run, site};

fn merged(profiles: &[&Profile]) -> Profile {
    let mut merger = Merger::default();
    profiles.iter().for_each(|profile| merger.add("a", profile));
    merger.finish()
}

#[test]
fn merging_adds_figures_and_variances_but_no_stacks() {
    let (one, mut other) = (ordinary(), ordinary());
    other.heaps.rust_mut().reverse();
    other.modules[0].path = "/elsewhere/indexer".into();
    other.modules[0].bias = 0x1000;
    let sum = merged(&[&one, &other, &one]);
    let lengths = |p: &Profile| {
        [
            p.modules.len(),
            p.frames.len(),
            p.nodes.len(),
            p.heaps.rust().len(),
            p.phases.len(),
            p.heaps.len(),
            p.sizes.bins.len(),
        ]
    };
    assert_eq!(lengths(&sum), lengths(&one));
    assert_eq!(
        Figures::of(sum.heaps.rust()),
        Figures::of(one.heaps.rust().iter().cycle().take(12))
    );
    assert_eq!(
        sum.totals,
        Totals {
            allocated_bytes: 1836 * MIB,
            live_bytes: 3 * KIB,
            peak_bytes: 363 * MIB
        }
    );
    assert_eq!((sum.run.merged, merged(&[&sum, &one]).run.merged), (3, 4));
    assert_eq!(sum.heaps[1].sites[0].allocated_bytes, 9 * MIB);
    assert_eq!((sum.phases[1].count, sum.phases[1].parent), (600, Some(0)));
    assert_eq!(sum.sizes.bins[0], (48, 3.0 * one.sizes.bins[0].1));
}

#[test]
fn merging_matches_by_name_and_not_by_index() {
    let (one, mut other) = (ordinary(), run());
    other.phases = vec![one.phases[0].clone(); 2];
    other.phases[0].name = "other".into();
    let leaf = node(&mut other, &["_start", "other::main"]);
    *other.heaps.rust_mut() = vec![Site {
        phase: Some(0),
        ..site(leaf, MIB, 64, 1)
    }];
    let sum = merged(&[&one, &other]);
    assert_eq!(sum.nodes.len(), one.nodes.len() + 1);
    let added = sum
        .heaps
        .rust()
        .iter()
        .find(|site| site.allocated_bytes == MIB)
        .unwrap();
    assert_eq!(describe_site(&sum, added.node), "other::main");
    assert_eq!(
        (
            &*sum.phases[added.phase.unwrap() as usize].name,
            sum.phases[0].count
        ),
        ("other", 2)
    );
}

/// A snapshot at `at_ms`, whose sites are `(function, MiB allocated, MiB live, MiB at the peak)`.
pub(crate) fn snapshot(at_ms: u64, sites: &[(&str, u64, u64, u64)]) -> Profile {
    let mut profile = run();
    (profile.run.id, profile.run.duration_ns) = ("run".into(), at_ms * 1_000_000);
    profile
        .timeline
        .retain(|checkpoint| checkpoint.at_ns <= profile.run.duration_ns);
    profile.totals = Totals::default();
    for &(name, allocated, live, peak) in sites {
        let leaf = node(&mut profile, &["indexer::main", name]);
        profile.heaps.rust_mut().push(Site {
            live_bytes: live * MIB,
            live_bytes_variance: (live * MIB * INTERVAL) as f64,
            peak_bytes: peak * MIB,
            ..site(leaf, allocated * MIB, 64, 1)
        });
        profile.totals.allocated_bytes += allocated * MIB;
        profile.totals.live_bytes += live * MIB;
        profile.totals.peak_bytes += peak * MIB;
    }
    profile
}

#[test]
fn a_window_has_what_came_after_and_its_variance_alone() {
    let earlier = snapshot(
        400,
        &[
            ("indexer::idle", 9, 9, 9),
            ("indexer::leak", 10, 10, 10),
            ("indexer::churn", 50, 2, 2),
        ],
    );
    let later = snapshot(
        1000,
        &[
            ("indexer::churn", 90, 3, 6),
            ("indexer::leak", 14, 14, 13),
            ("indexer::idle", 9, 0, 9),
        ],
    );
    let window = since(&later, &earlier);
    let in_mib = |site: &Site| {
        let bytes =
            [site.allocated_bytes, site.live_bytes, site.peak_bytes].map(|bytes| bytes / MIB);
        let variances = [site.allocated_bytes_variance, site.live_bytes_variance]
            .map(|variance| variance as u64 / MIB / INTERVAL);
        (describe_site(&window, site.node), bytes, variances)
    };
    // All that the churning site holds was replaced, so its two readings share nothing.
    assert_eq!(
        window.heaps.rust().iter().map(in_mib).collect::<Vec<_>>(),
        [
            ("indexer::churn".into(), [40, 1, 4], [40, 5]),
            ("indexer::leak".into(), [4, 4, 3], [4, 4])
        ]
    );
    assert_eq!(
        window.totals,
        Totals {
            allocated_bytes: 44 * MIB,
            live_bytes: 0,
            peak_bytes: 7 * MIB
        }
    );
    assert_eq!(
        (window.run.duration_ns, window.timeline.len()),
        (600_000_000, 30)
    );
    assert!(!window.run.is_same_as(&later.run));
}

/// One line with two callers, which hold these MiB.
fn two_callers(at_ms: u64, live: [u64; 2]) -> Profile {
    let mut profile = snapshot(at_ms, &live.map(|mib| ("indexer::copy", at_ms, mib, 0)));
    profile.heaps.rust_mut()[1].node = node(&mut profile, &["indexer::serve", "indexer::copy"]);
    profile.run.at_exit = false;
    profile
}

#[test]
fn a_window_has_a_lines_net_gain_and_says_so_as_a_diff_does() {
    let (earlier, later) = (two_callers(400, [20, 20]), two_callers(1000, [32, 13]));
    let window = since(&later, &earlier);
    let gained = Figures::of(window.heaps.rust()).bytes(Metric::Live);
    assert_eq!(gained.bytes, 5 * MIB);
    let report = summary(&window, Style::default());
    assert!(
        report.contains("gained 5 MiB") && !report.contains("Live now"),
        "{report}"
    );

    let change = Diff::new(&earlier, &later).rows[0].changes.live;
    assert_eq!(change.bytes(), gained.bytes.into());
    assert!((change.error / (1.96 * gained.variance.sqrt()) - 1.0).abs() < 0.001);
}

/// Threads that first set a label at the same instant may each get a set for it.
#[test]
fn a_window_takes_sets_with_the_same_labels_as_one() {
    let with_sets = |at_ms, bytes: [u64; 2]| {
        let set = |allocated_bytes| LabelSet {
            labels: vec![("tenant".into(), "t1".into())],
            allocated_bytes,
            ..LabelSet::default()
        };
        Profile {
            label_sets: bytes.map(set).into(),
            ..snapshot(at_ms, &[])
        }
    };
    let window = since(&with_sets(1000, [120, 55]), &with_sets(400, [100, 50]));
    let bytes = window.label_sets.iter().map(|set| set.allocated_bytes);
    assert_eq!(bytes.sum::<u64>(), 25);
}

#[test]
fn a_window_with_no_record_peaks_at_its_highest_checkpoint() {
    let earlier = snapshot(400, &[("indexer::batch", 50, 1, 50)]);
    let mut later = snapshot(1000, &[("indexer::batch", 58, 1, 50)]);
    let mut series = vec![MIB; 50];
    for (checkpoint, bytes) in [(5, 50 * MIB), (30, 9 * MIB)] {
        (later.timeline[checkpoint].live_bytes, series[checkpoint]) = (bytes, bytes);
    }
    later.heaps.rust_mut()[0] = holding(series, later.heaps.rust()[0].clone());
    let window = since(&later, &earlier);
    assert_eq!(
        (
            window.totals.peak_bytes,
            window.heaps.rust()[0].peak_bytes,
            window.run.peak_at_ns
        ),
        (8 * MIB, 8 * MIB, 220_000_000)
    );
}

#[test]
fn nothing_happened_since_now_or_later_and_everything_since_another_run() {
    let mut profile = ordinary();
    profile.run.id = "run".into();
    let mut other = profile.clone();
    other.run.duration_ns += 1;
    for empty in [since(&profile, &profile), since(&profile, &other)] {
        assert!(
            empty.heaps.rust().is_empty()
                && empty.heaps[1].sites.is_empty()
                && empty.sizes.bins.is_empty()
        );
        assert_eq!(
            (empty.totals, empty.phases[1].count),
            (Totals::default(), 0)
        );
    }
    other.run.id = "another".into();
    assert_eq!(since(&profile, &other), profile);
}
