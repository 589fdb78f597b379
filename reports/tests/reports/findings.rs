//! What is called growing, what churn, and what limits a report.

use heapsift_reports::{
    Advice, Caveat, Cutoff, Findings, Marker, Node, Profile, Site, Stacks, Symbols,
};
use proptest::prelude::*;

use crate::builder::{INTERVAL, MIB, MOMENTS, node, ordinary, run, site};

fn findings(profile: &Profile) -> Findings<'_> {
    Findings::new(
        &Stacks::new(profile),
        Cutoff {
            rows: 5,
            share: 0.02,
        },
    )
}

/// `profile` with one line that holds `shape(share of the run)` × 8 MiB until the tear-down.
fn with_shape(mut profile: Profile, shape: impl Fn(f64) -> f64) -> Profile {
    let node = node(&mut profile, &["indexer::hold @ /indexer/src/main.rs:5"]);
    let held = |step| (shape(step as f64 / (MOMENTS - 2) as f64) * (8 * MIB) as f64) as u64;
    let series = (1..=MOMENTS)
        .map(|step| if step < MOMENTS - 1 { held(step) } else { 0 })
        .collect();
    profile.sites.push(Site {
        series,
        ..site(node, 64 * MIB, 64, 1 << 30)
    });
    profile
}

fn grows(shape: impl Fn(f64) -> f64) -> bool {
    !findings(&with_shape(run(), shape)).growing.is_empty()
}

#[test]
fn leaks_keep_growing_though_freed_at_the_end() {
    assert!(grows(|at| at));
    assert!(
        grows(|at| at.min(0.3) + (at - 0.65).max(0.0)),
        "resting while other work runs"
    );
    assert!(
        grows(|at| 2.0 * at + (at * 9.3).fract()),
        "under batches from the same line"
    );
    for last_step in [0.55, 0.7, 0.95] {
        assert!(
            grows(|at| (at / last_step).log2().floor().exp2()),
            "doubling at {last_step}"
        );
    }
}

#[test]
fn caches_and_batches_do_not() {
    assert!(!grows(|at| at.min(0.3)), "full early");
    assert!(!grows(|at| at.min(0.68)), "full late");
    assert!(
        !grows(|at| 1.0 - (-4.0 * at).exp()),
        "filling ever more slowly"
    );
    assert!(
        !grows(|at| (at.min(0.4) / 0.4).log2().floor().exp2()),
        "done doubling"
    );
    assert!(
        !grows(|at| if at < 0.8 { at } else { 0.0 }),
        "freed in good time"
    );
    assert!(!grows(|at| (at - 0.5).max(0.0)), "the last batch");
    assert!(!grows(|at| (at * 3.99).fract()), "one batch after another");
    assert!(
        !grows(|at| at.min(0.2) + (at * 2.99).fract()),
        "likewise, in a buffer that is kept"
    );
    assert!(!grows(|at| at / 200.0), "a few samples");
}

#[test]
fn a_leak_shows_by_time_when_loading_took_most_blocks() {
    let mut profile = run();
    for (step, moment) in (0_u64..).zip(&mut profile.timeline) {
        // The first half of the moments are a quick load with nine tenths of the blocks.
        let (load, serve) = (step.min(32), step.saturating_sub(32));
        (moment.blocks, moment.at_ns) = (load * 9000 + serve * 1000, load + serve * 100);
    }
    assert_eq!(
        findings(&with_shape(profile, |at| (at - 0.5).max(0.0)))
            .growing
            .len(),
        1
    );
}

#[test]
fn what_is_built_then_used_at_length_is_no_leak() {
    let mut profile = with_shape(run(), |at| at);
    profile.totals.allocated_bytes = 2 * profile.totals.peak_bytes;
    assert_eq!(findings(&profile).growing.len(), 1);
    profile
        .timeline
        .iter_mut()
        .rev()
        .take(2)
        .for_each(|moment| moment.at_ns *= 4);
    assert!(findings(&profile).growing.is_empty());
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    /// Each of a cache's blocks is sampled afresh when it is replaced, so its estimate wanders.
    #[test]
    fn a_full_cache_that_evicts_is_not_growing(slots in prop::collection::vec(prop::bool::weighted(0.25), 8 * 80)) {
        let points = |at: f64| {
            let newest = (at * slots.len() as f64) as usize;
            slots[newest.saturating_sub(slots.len() / 4)..newest].iter().filter(|&&sampled| sampled).count()
        };
        prop_assert!(!grows(|at| (points(at) as u64 * INTERVAL) as f64 / (8 * MIB) as f64));
    }
}

#[test]
fn churn_ranks_by_blocks_as_well_as_bytes_and_advises_only_on_evidence() {
    let mut profile = run();
    let mut line = |line: u32| {
        node(
            &mut profile,
            &[&format!("indexer::work @ /indexer/src/main.rs:{line}")],
        )
    };
    let (tiny, huge, kept) = (line(1), line(2), line(3));
    profile.sites = vec![
        site(huge, 500 * MIB, MIB, 1 << 30),
        site(tiny, MIB, 8, 500),
        Site {
            peak_bytes: 300 * MIB,
            ..site(kept, 300 * MIB, MIB, 1 << 30)
        },
    ];
    let churn: Vec<_> = findings(&profile)
        .churn
        .iter()
        .map(|finding| (finding.row.home, finding.advice))
        .collect();
    assert_eq!(
        churn,
        [
            (
                tiny,
                Some(Advice::ShortLived {
                    mean_bytes: 8.0,
                    within_ns: 1000
                })
            ),
            (huge, None)
        ]
    );
}

#[test]
fn each_limit_of_a_profile_is_noted() {
    let mut profile = ordinary();
    assert_eq!(findings(&profile).caveats, []);
    profile.modules[0].symbols = Symbols::Names;
    profile
        .frames
        .iter_mut()
        .for_each(|frame| frame.file = None);
    profile.run.paused = true;
    profile.run.peak_rss_bytes = Some(15 << 30);
    profile.frames.push(Marker::CutStack.frame());
    profile.nodes.push(Node {
        frame: profile.frames.len() as u32 - 1,
        parent: None,
    });
    profile
        .sites
        .push(site(profile.nodes.len() as u32 - 1, 204 * MIB, 64, 1));
    let expected = [
        Caveat::Symbols(Symbols::Names),
        Caveat::Paused,
        Caveat::Marked(Marker::CutStack, 0.25),
        Caveat::RssAboveHeap(15 << 30),
    ];
    assert_eq!(findings(&profile).caveats, expected);
}
