//! The growth verdict, over seeded histories that drive a real recorder.
//!
//! The ignored tests run thousands:
//! `cargo test --release --package heapsift-reports --test histories -- --ignored --nocapture`.

mod background;
mod history;
mod leaks;
mod replay;

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use heapsift_profile::{Estimate, Profile};
use heapsift_reports::{Report, Topic};

use history::History;
use leaks::Leak;

/// The line of each growing row, and what it gained.
fn growing(profile: &Profile) -> Vec<(u32, Estimate)> {
    let report = Report::new(profile);
    let stacks = &report.stacks;
    let rows = report.of(Topic::Growing).iter();
    rows.map(|finding| (stacks.line(finding.row.home).unwrap() - 1, finding.bytes))
        .collect()
}

/// The most failures that a rule with this true rate has, in all but 1 of 700 sets of seeds.
fn most_failures(rate: f64, runs: usize) -> usize {
    let mean = rate * runs as f64;
    (mean + 3.0 * (mean * (1.0 - rate)).sqrt()).ceil() as usize
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    runs: usize,
    missed: usize,
    /// Found, but with the true size of the lines named outside the 95% interval.
    mismeasured: usize,
    /// Found, but the lines named have under three quarters of it.
    in_part: usize,
    /// Runs in which something else was called growing.
    slandered: usize,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.runs += other.runs;
        self.missed += other.missed;
        self.mismeasured += other.mismeasured;
        self.in_part += other.in_part;
        self.slandered += other.slandered;
    }
}

fn judge(history: &History, leak: &Leak) -> Tally {
    let rows = growing(&replay::profile(history));
    let (own, others): (Vec<_>, Vec<_>) = rows.iter().partition(|row| leak.lines.contains(&row.0));
    let (lines, gains): (Vec<u32>, Vec<Estimate>) = own.into_iter().copied().unzip();
    let (is_found, truth) = (
        !lines.is_empty(),
        leak.bytes_through(history, &lines) as f64,
    );
    let (low, high) = gains.into_iter().sum::<Estimate>().interval().into_inner();
    // A figure is printed with three digits at most.
    let is_within = (low - truth / 200.0..=high + truth / 200.0).contains(&truth);
    if !is_found || !is_within || !others.is_empty() {
        println!(
            "seed {}: {leak:?}, {:?}: {rows:?}",
            history.seed, history.ending
        );
    }
    Tally {
        runs: 1,
        missed: usize::from(!is_found),
        mismeasured: usize::from(is_found && !is_within),
        in_part: usize::from(is_found && truth < 0.75 * leak.bytes as f64),
        slandered: usize::from(!others.is_empty()),
    }
}

fn with_leaks(seeds: Range<u64>) -> Tally {
    let (mut all, mut by_kind) = (Tally::default(), BTreeMap::<_, Tally>::new());
    for seed in seeds {
        let mut history = History::new(seed);
        background::add(&mut history);
        let leak = Leak::add(&mut history);
        let tally = judge(&history, &leak);
        for kind in [format!("{:?}", leak.shape), format!("{:?}", leak.place)] {
            *by_kind.entry(kind).or_default() += tally;
        }
        all += tally;
    }
    for (kind, tally) in by_kind {
        println!("{kind}: {tally:?}");
    }
    println!("with a leak: {all:?}");
    all
}

/// How many histories get a finding.
fn without_leaks(seeds: Range<u64>) -> usize {
    let gets_a_finding = |&seed: &u64| {
        let mut history = History::new(seed);
        let kinds = background::add(&mut history);
        let rows = growing(&replay::profile(&history));
        if !rows.is_empty() {
            println!("seed {seed}: {kinds:?}, {:?}: {rows:?}", history.ending);
        }
        !rows.is_empty()
    };
    let wrong = seeds.clone().filter(gets_a_finding).count();
    println!("without a leak: {wrong} of {} get a finding", seeds.count());
    wrong
}

#[test]
fn a_leak_is_found_at_its_true_size() {
    let tally = with_leaks(0..200);
    assert!(tally.missed <= most_failures(0.05, tally.runs));
    assert!(tally.mismeasured <= most_failures(0.05, tally.runs));
    assert!(tally.slandered <= most_failures(0.01, tally.runs));
}

#[test]
fn nothing_else_is_called_growing() {
    assert!(without_leaks(0..200) <= most_failures(0.01, 200));
}

#[test]
#[ignore = "for a release build"]
fn of_thousands_of_leaks_95_in_100_are_found_at_their_true_size() {
    let tally = with_leaks(30_000..34_000);
    assert!(tally.missed <= tally.runs / 20);
    assert!(tally.mismeasured <= most_failures(0.05, tally.runs - tally.missed));
}

#[test]
#[ignore = "for a release build"]
fn of_thousands_of_sound_programs_1_in_100_at_most_gets_a_finding() {
    assert!(without_leaks(40_000..44_000) <= 40);
}
