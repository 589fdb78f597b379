//! The verdict under `auto`, in runs that are long enough for a level heap to be sampled coarsely.

use std::ops::Range;

use heapsift_profile::Profile;
use heapsift_reports::{Report, Topic, since};

use crate::background::{self, Kind};
use crate::history::{Ending, History, INTERVAL, KEPT, Load};
use crate::leaks::{Leak, Place, Shape};
use crate::{Tally, judge, most_failures, replay, rows};

/// A run of about 60 rounds, with 20 MiB that is loaded at the start.
fn long_run(seed: u64) -> History {
    let mut history = History::under([Load::Busy, Load::Daily][seed as usize % 2], seed);
    (history.is_steered, history.ending) = (true, Ending::Running);
    let [churn, loaded] = [(); 2].map(|()| {
        let line = history.new_line();
        history.path(&[line])
    });
    for step in 0..32_000 {
        let born = f64::from(step) / 32_000.0;
        history.block(&[churn], INTERVAL - 1, born, born + 1e-9);
    }
    (0..640).for_each(|_| history.block(&[loaded], INTERVAL / 2, 0.0, KEPT));
    history
}

/// Leaks of every shape and place, which begin after the heap has been level for a while.
fn late_leaks(seeds: Range<u64>, samples: f64, is_level: bool) -> Tally {
    let mut all = Tally::default();
    for seed in seeds {
        let mut history = long_run(seed);
        if !is_level {
            background::add(&mut history);
        }
        history.recent = history.uniform(0.3..0.7);
        let leak = Leak::of_samples(&mut history, samples..samples + 0.1);
        // A sawtooth is no level heap.
        if !is_level || !matches!(leak.place, Place::UnderSawtooth) {
            all += judge(&history, &leak);
        }
    }
    println!("leaks of {samples} intervals, level {is_level}: {all:?}");
    all
}

fn grows_in_diff(earlier: &Profile, later: &Profile, line: u32) -> bool {
    let rows = heapsift_reports::Diff::new(earlier, later).rows;
    let mut own = rows
        .iter()
        .filter(|row| row.function == format!("app::f{line}"));
    own.any(|row| row.changes.live.is_significant && row.changes.live.bytes() > 0)
}

/// In how many runs a full cache is said to have grown: by the last profile, by the window from a
/// coarse dump to it, and by the diff of the two. A leak elsewhere has made sampling fine between them.
fn slandered_caches(seeds: Range<u64>) -> [usize; 3] {
    let mut counts = [0; 3];
    for seed in seeds.clone() {
        let mut history = long_run(seed);
        let [cache, leak] = [(); 2].map(|()| history.new_line());
        let [cache_path, leak_path] = [cache, leak].map(|line| history.path(&[line]));
        let (samples, start) = (history.log_uniform(16.0..100.0), history.uniform(0.7..0.9));
        let kind = history.pick(&[Kind::Ring, Kind::Ring, Kind::RandomCache]);
        kind.add(&mut history, &[cache_path], samples);
        Shape::Steady.add(&mut history, &[leak_path], 100.0, start);
        let [earlier, later] = replay::two_profiles(&history, start);
        assert_eq!(earlier.run.growth_interval, Some(INTERVAL));

        let growing = |profile: &Profile| rows(&Report::new(profile), Topic::Growing);
        let in_diff = grows_in_diff(&earlier, &later, cache);
        let [whole, window] = [&later, &since(&later, &earlier)]
            .map(|profile| growing(profile).iter().any(|row| row.0 == cache));
        if whole || window || in_diff {
            println!("seed {seed}: {kind:?} of {samples:.0} intervals");
        }
        for (count, is_so) in counts.iter_mut().zip([whole, window, in_diff]) {
            *count += usize::from(is_so);
        }
    }
    println!("of {} full caches, {counts:?} grew", seeds.count());
    counts
}

#[test]
fn a_leak_in_a_level_heap_is_found_at_twice_the_size_that_a_fixed_interval_needs() {
    let tally = late_leaks(0..30, 60.0, true);
    assert!(tally.missed <= most_failures(0.05, tally.runs));
    assert!(tally.mismeasured <= most_failures(0.05, tally.runs));
}

#[test]
fn a_coarse_stretch_and_then_a_fine_one_is_no_growth() {
    let counts = slandered_caches(0..30);
    assert!(counts.iter().all(|&it| it <= most_failures(0.01, 30)));
}

#[test]
#[ignore = "for a release build"]
fn of_a_thousand_leaks_95_in_100_are_found_by_4_mib_in_a_level_heap_and_16_in_any() {
    let cases = [(60.0, true), (256.0, false)];
    for tally in cases.map(|(samples, is_level)| late_leaks(160_000..161_000, samples, is_level)) {
        assert!(
            tally.missed <= tally.runs / 20 && tally.slandered <= most_failures(0.01, tally.runs)
        );
        assert!(tally.mismeasured <= most_failures(0.05, tally.runs));
    }
}

#[test]
#[ignore = "for a release build"]
fn of_a_thousand_full_caches_1_in_100_at_most_grows_when_sampling_turns_fine() {
    assert!(
        slandered_caches(170_000..171_000)
            .iter()
            .all(|&it| it <= 10)
    );
}

#[test]
#[ignore = "for a release build"]
fn of_a_thousand_sound_programs_1_in_100_at_most_gets_a_finding() {
    let gets_a_finding = |&seed: &u64| {
        let mut history = long_run(seed);
        background::add(&mut history);
        !rows(&Report::new(&replay::profile(&history)), Topic::Growing).is_empty()
    };
    let wrong = (180_000..181_000).filter(gets_a_finding).count();
    println!("steered, without a leak: {wrong} of 1000 get a finding");
    assert!(wrong <= 10);
}
