//! What is called growing, what churn, and what limits a report.

use heapsift_profile::{Format, Marker, Node, Profile, Site, Symbols};
use heapsift_reports::{Advice, Cause, Caveat, Cure, Figures, Report, Style, Topic, summary};
use proptest::prelude::*;

use crate::builder::{
    CHECKPOINTS, INTERVAL, MIB, add_holding, holding, node, ordinary, run, site, written,
};

fn findings(profile: &Profile) -> Report<'_> {
    Report::new(profile)
}

/// `profile` with one line that holds `shape(share of the run)` × 8 MiB until the tear-down.
fn with_shape(mut profile: Profile, shape: impl Fn(f64) -> f64) -> Profile {
    let node = node(&mut profile, &["indexer::hold @ /indexer/src/main.rs:5"]);
    let held = |step| (shape(step as f64 / (CHECKPOINTS - 2) as f64) * (8 * MIB) as f64) as u64;
    let series = (1..=CHECKPOINTS).map(|step| {
        if step < CHECKPOINTS - 1 {
            held(step)
        } else {
            0
        }
    });
    profile
        .heaps
        .rust_mut()
        .push(holding(series, site(node, 64 * MIB, 64, 1 << 30)));
    profile
}

fn grows(shape: impl Fn(f64) -> f64) -> bool {
    !findings(&with_shape(run(), shape))
        .of(Topic::Growing)
        .is_empty()
}

#[test]
fn leaks_keep_growing_though_freed_at_the_end() {
    assert!(grows(|at| at));
    assert!(grows(|at| (at - 0.7).max(0.0)), "starting late");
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

/// The tables of a sharded map double in turn, and between two checkpoints none may.
#[test]
fn a_step_that_pauses_for_one_checkpoint_is_one_step() {
    let doubling = |at: f64, last_step: f64| (at / last_step).log2().floor().exp2();
    let pause = 2.0 / (CHECKPOINTS - 2) as f64;
    let in_halves = |at, last_step| doubling(at, last_step) + doubling(at, last_step + pause);
    for last_step in [0.6, 0.62, 0.64, 0.66] {
        assert!(grows(|at| in_halves(at, last_step)), "at {last_step}");
    }
    assert!(!grows(|at| in_halves(at.min(0.4), 0.3)), "done doubling");
}

/// A ring frees a block just before it allocates the next, and one early checkpoint came between.
#[test]
fn a_dip_that_only_early_checkpoints_caught_is_no_rise() {
    let floor = |late_mib: u64| {
        let mut profile = run();
        profile.run.at_exit = false;
        for (index, checkpoint) in (1..).zip(&mut profile.timeline[1..]) {
            let top = if index < CHECKPOINTS / 2 { 5 } else { late_mib } * MIB;
            checkpoint.highest_bytes = top;
            checkpoint.live_bytes = top - u64::from(index == CHECKPOINTS / 5) * 4 * MIB;
        }
        findings(&profile).headline.floor.unwrap()
    };
    let (ring, leak) = (floor(5), floor(9));
    assert_eq!(ring.to_bytes - ring.from_bytes, 4 * MIB);
    assert!(ring.is_level && ring.resolution >= 4 * MIB && ring.unplaced_bytes.is_none());
    assert!(!leak.is_level && leak.unexplained_bytes.is_some());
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
    for (step, checkpoint) in (0_u64..).zip(&mut profile.timeline) {
        // The first half of the checkpoints are a quick load with nine tenths of the blocks.
        let (load, serve) = (step.min(32), step.saturating_sub(32));
        (checkpoint.blocks, checkpoint.at_ns) = (load * 9000 + serve * 1000, load + serve * 100);
    }
    assert_eq!(
        findings(&with_shape(profile, |at| (at - 0.5).max(0.0)))
            .of(Topic::Growing)
            .len(),
        1
    );
}

#[test]
fn what_grew_until_all_was_idle_says_for_how_long() {
    let mut profile = with_shape(run(), |at| at);
    profile.totals.allocated_bytes = 2 * profile.totals.peak_bytes;
    assert_eq!(findings(&profile).of(Topic::Growing).len(), 1);
    profile
        .timeline
        .iter_mut()
        .rev()
        .take(3)
        .for_each(|checkpoint| checkpoint.at_ns *= 4);
    let report = findings(&profile);
    let growth = report.of(Topic::Growing)[0].growth.as_ref().unwrap();
    assert!(growth.idle_ns.unwrap() > 2 * growth.to_ns, "{growth:?}");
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
    *profile.heaps.rust_mut() = vec![
        site(huge, 500 * MIB, MIB, 1 << 30),
        site(tiny, MIB, 8, 500),
        Site {
            peak_bytes: 300 * MIB,
            ..site(kept, 300 * MIB, MIB, 1 << 30)
        },
    ];
    let churn: Vec<_> = findings(&profile)
        .of(Topic::Churn)
        .iter()
        .map(|finding| (finding.row.home, finding.advice))
        .collect();
    assert_eq!(
        churn,
        [
            (
                tiny,
                Some(Advice {
                    cause: Cause::ShortLived { within_ns: 1000 },
                    cure: None
                })
            ),
            (huge, None)
        ]
    );
}

/// The advice for a line of 100 MiB that makes this call, after `edit`.
fn advice(call: &str, edit: impl Fn(&mut Site)) -> Option<(Cause, Option<Cure>)> {
    let mut profile = run();
    let call = format!("alloc::{call} @ STD/alloc/src/lib.rs:1");
    let leaf = node(
        &mut profile,
        &["indexer::work @ /indexer/src/main.rs:1", &call],
    );
    profile
        .heaps
        .rust_mut()
        .push(site(leaf, 100 * MIB, 64, 500));
    edit(&mut profile.heaps.rust_mut()[0]);
    let findings = findings(&profile);
    let mut rows = findings
        .lists()
        .flat_map(|section| &section.ranking.findings);
    rows.next()?
        .advice
        .map(|advice| (advice.cause, advice.cure))
}

#[test]
fn advice_is_true_of_the_call_and_of_the_data() {
    let regrown = |site: &mut Site| site.regrown_count = site.allocated_count;
    let kept = |site: &mut Site| {
        regrown(site);
        (site.peak_bytes, site.live_bytes) = (50 * MIB, 50 * MIB);
        *site = holding(vec![50 * MIB; CHECKPOINTS as usize], site.clone());
    };
    let (push, short) = ("vec::Vec<T>::push", Cause::ShortLived { within_ns: 1000 });
    assert_eq!(
        advice(push, regrown),
        Some((Cause::Regrown, Some(Cure::Reserve)))
    );
    assert_eq!(
        advice("vec::Vec<T>::reserve_exact", regrown),
        Some((Cause::Regrown, Some(Cure::ReserveOnce)))
    );
    assert_eq!(
        advice(push, kept),
        Some((Cause::NeverShrank, Some(Cure::Shrink)))
    );
    assert_eq!(advice(push, |_| ()), Some((short, Some(Cure::ReuseBuffer))));
    assert_eq!(advice("boxed::Box<T>::new", |_| ()), Some((short, None)));
}

#[test]
fn a_size_is_exact_only_where_every_sample_had_it() {
    let mut profile = ordinary();
    let report = |profile: &Profile| summary(profile, Style::default());
    assert!(report(&profile).contains(" 48 B on average"));
    profile.heaps.rust_mut()[1].block_bytes = Some(1001);
    assert!(report(&profile).contains(" 1001 B each"));
    let other = profile.heaps.rust()[1].clone();
    profile.heaps.rust_mut().push(Site {
        block_bytes: Some(48),
        ..other
    });
    assert!(!report(&profile).contains(" B each"));
}

#[test]
fn a_profile_without_a_variance_of_blocks_gets_one_from_its_sizes() {
    let error = |site: &Site| {
        let mut profile = run();
        node(&mut profile, &["indexer::main"]);
        profile.heaps.rust_mut().push(site.clone());
        let old = written(&profile, Format::Json).replace("allocated_count_variance", "unknown");
        let loaded = Profile::read(old.as_bytes(), "old.json").unwrap();
        Figures::of(loaded.heaps.rust()).blocks.relative_error()
    };
    // 1,024 samples.
    let mut site = site(0, 16 * MIB, 64, 1);
    assert!((error(&site) / (1.96 / 32.0) - 1.0).abs() < 0.05);
    // A few samples of small blocks then stand for half of them.
    site.sizes = vec![131_072.0, 0.0, 0.0, 0.0, 131_072.0];
    assert!(error(&site) > 0.4);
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
        .heaps
        .rust_mut()
        .push(site(profile.nodes.len() as u32 - 1, 204 * MIB, 64, 1));
    let expected = [
        Caveat::Symbols(Symbols::Names),
        Caveat::Paused,
        Caveat::Marked(Marker::CutStack, 0.25),
        Caveat::RssAboveHeap(15 << 30),
    ];
    assert_eq!(findings(&profile).caveats, expected);
}

#[test]
fn stacks_inside_the_standard_library_say_nothing_of_debug_info() {
    let mut profile = run();
    profile.modules = ordinary().modules;
    profile.modules[0].symbols = Symbols::Names;
    let path = ["main", "std::rt::lang_start_internal @ STD/std/src/rt.rs:9"];
    *profile.heaps.rust_mut() = vec![site(node(&mut profile, &path), 544, 544, 1)];
    assert_eq!(findings(&profile).caveats, []);
}

#[test]
fn one_regrown_block_is_not_blamed_on_its_label() {
    let names_the_tenant = |blocks: f64| {
        let mut profile = with_shape(run(), |share| share);
        (
            profile.heaps.rust_mut()[0].live_bytes,
            profile.heaps.rust_mut()[0].live_count,
        ) = (8 * MIB, blocks);
        add_holding(&mut profile);
        let text = summary(&profile, Style::default());
        assert!(text.contains("Kept growing"), "{text}");
        text.contains("with tenant=t1")
    };
    assert!(names_the_tenant(1000.0) && !names_the_tenant(1.0));
}

#[test]
fn the_screen_has_every_step_of_the_profilers_cost() {
    let mut profile = ordinary();
    let steps = ["snapshot", "RSS split", "holder scan", "symbolizing"];
    profile.cost.steps = Vec::from_iter(steps.map(|step| (step.to_owned(), 45_600_000)));
    let text = summary(&profile, Style::default());
    assert!(
        text.contains("holder scan 45.6 ms,\n  symbolizing 45.6 ms"),
        "{text}"
    );
}
