//! The growth verdict, over seeded histories that drive a real recorder.
//!
//! The ignored tests run thousands:
//! `cargo test --release --package heapsift-reports --test histories -- --ignored --nocapture`.

mod background;
mod history;
mod leaks;
mod replay;
mod steered;

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use heapsift_profile::Estimate;
use heapsift_reports::{Report, Topic};

use history::{DAY_NS, Ending, History, INTERVAL, Load};
use leaks::{Leak, Shape};

/// The line of each row on a topic, and its bytes.
fn rows(report: &Report<'_>, topic: Topic) -> Vec<(u32, Estimate)> {
    let (stacks, rows) = (&report.stacks, report.of(topic).iter());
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
    let rows = rows(&Report::new(&replay::profile(history)), Topic::Growing);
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
            "seed {}: {leak:?}, {:?}, {:?}: {rows:?}",
            history.seed, history.load, history.ending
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
        for kind in [
            format!("load {:?}", history.load),
            format!("shape {:?}", leak.shape),
            format!("place {:?}", leak.place),
        ] {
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

/// How many histories have a row that kept growing.
fn without_leaks(seeds: Range<u64>) -> usize {
    // How often each kind occurs, is called growing, and is said to have stopped.
    let mut by_kind = BTreeMap::<_, [usize; 3]>::new();
    let gets_a_finding = |&seed: &u64| {
        let mut history = History::new(seed);
        let kinds = background::add(&mut history);
        let profile = replay::profile(&history);
        let report = Report::new(&profile);
        let [growing, stopped] = [Topic::Growing, Topic::Stopped].map(|it| rows(&report, it));
        let mut count = |name: String, lines: &Range<u32>| {
            let is_in = |rows: &[(u32, _)]| rows.iter().any(|row| lines.contains(&row.0));
            let counts = by_kind.entry(name).or_default();
            for (count, is_so) in counts
                .iter_mut()
                .zip([true, is_in(&growing), is_in(&stopped)])
            {
                *count += usize::from(is_so);
            }
        };
        count(format!("load {:?}", history.load), &(0..u32::MAX));
        (kinds.iter()).for_each(|(kind, lines)| count(format!("kind {kind:?}"), lines));
        if !growing.is_empty() {
            println!(
                "seed {seed}: {kinds:?}, {:?}, {:?}: {growing:?}",
                history.load, history.ending
            );
        }
        !growing.is_empty()
    };
    let wrong = seeds.clone().filter(gets_a_finding).count();
    for (kind, [count, growing, stopped]) in by_kind {
        println!("{kind}: of {count}, {growing} growing and {stopped} stopped");
    }
    println!("without a leak: {wrong} of {} get a finding", seeds.count());
    wrong
}

/// How many leaks of 30 samples are missed, which began ten minutes before the end of 30 days.
fn missed_after_a_month(seeds: Range<u64>) -> usize {
    let is_missed = |&seed: &u64| {
        let mut history = History::under(Load::LongUptime, seed);
        history.pace = vec![30.0 * DAY_NS * history.uniform(1.0..1.03)];
        (history.recent, history.ending) = (600e9 / history.pace[0], Ending::Running);
        background::add(&mut history);
        let line = history.new_line();
        let paths = [history.path(&[line])];
        history.lately(history.recent, |it| {
            Shape::Steady.add(it, &paths, 30.0, 0.0)
        });
        let profile = replay::profile(&history);
        assert!(profile.timeline.len() <= 600);
        let found = rows(&Report::new(&profile), Topic::Growing);
        found.iter().all(|row| row.0 != line)
    };
    let missed = seeds.clone().filter(is_missed).count();
    println!("after a month: {missed} of {} missed", seeds.count());
    missed
}

#[test]
fn a_leak_of_ten_minutes_is_found_after_a_month() {
    assert!(missed_after_a_month(0..40) <= most_failures(0.05, 40));
}

#[test]
fn a_cache_that_filled_has_stopped_and_what_came_at_start_up_is_neither() {
    let mut failures = 0;
    for seed in 0..60 {
        let mut history = History::under(Load::Busy, seed);
        history.ending = Ending::Running;
        background::churn(&mut history, 1000.0);
        let full = history.uniform(0.3..0.7);
        let [(cache, bytes), _] = [full, 0.005].map(|full| {
            let (line, sizes) = (history.new_line(), history.sizes(150.0));
            let paths = [history.path(&[line])];
            for &size in &sizes {
                let born = history.uniform(0.0..full);
                history.block(&paths, size, born, history::KEPT);
            }
            (line, sizes.iter().sum::<u64>() as f64)
        });
        let profile = replay::profile(&history);
        let report = Report::new(&profile);
        let is_right = matches!(rows(&report, Topic::Stopped)[..], [(line, gained)]
            if line == cache && gained.interval().contains(&bytes));
        failures += usize::from(!is_right || !report.of(Topic::Growing).is_empty());
    }
    assert!(failures <= most_failures(0.05, 60), "{failures}");
}

/// The samples of the leak are withheld, so that only the counted heap can tell.
#[test]
fn no_report_says_that_nothing_grew_while_the_counted_floor_rose() {
    let (mut said, mut unexplained) = ([0; 2], 0);
    for seed in 0..150 {
        let mut history = History::under([Load::Busy, Load::Daily][seed as usize % 2], seed);
        history.ending = Ending::Running;
        background::add(&mut history);
        let line = history.new_line();
        let paths = [history.path(&[line])];
        let (samples, start) = (history.log_uniform(1.0..1000.0), history.uniform(0.0..0.99));
        Shape::Steady.add(&mut history, &paths, samples, start);
        let mut profile = replay::profile(&history);
        let line_of = |node: u32| profile.frames[node as usize].line;
        let is_leak = Vec::from_iter(
            profile
                .heaps
                .rust()
                .iter()
                .map(|it| line_of(it.node) == Some(line + 1)),
        );
        for (site, _) in profile
            .heaps
            .rust_mut()
            .iter_mut()
            .zip(is_leak)
            .filter(|it| it.1)
        {
            site.spans.clear();
        }

        let headline = Report::new(&profile).headline;
        let floor = headline.floor.unwrap();
        let rise = history
            .lowest(0.75..1.0)
            .saturating_sub(history.lowest(0.1..0.3));
        assert!(floor.resolution >= 30 * INTERVAL);
        assert!(
            !headline.nothing_grew || rise <= floor.resolution,
            "seed {seed}: {rise}, {floor:?}"
        );
        said[usize::from(headline.nothing_grew)] += 1;
        unexplained += usize::from(floor.unexplained_bytes.is_some());
    }
    assert!(said.iter().all(|&count| count >= 20), "{said:?}");
    assert!(unexplained >= 20, "{unexplained}");
}

/// How many histories have a rise that no line explains, which `heapsift check` doesn't let pass.
fn unexplained(seeds: Range<u64>) -> usize {
    let is_unexplained = |&seed: &u64| {
        // After a long uptime only the latest cycles are played, so there the heap does rise.
        let loads = [Load::Busy, Load::Quiet, Load::IdleTail, Load::Daily];
        let mut history = History::under(loads[seed as usize % 4], seed);
        background::add(&mut history);
        let profile = replay::profile(&history);
        let floor = Report::new(&profile).headline.floor;
        let floor = floor.filter(|it| it.unexplained_bytes.is_some());
        floor
            .inspect(|it| println!("seed {seed}: {:?}, {it:?}", history.load))
            .is_some()
    };
    let count = seeds.clone().filter(is_unexplained).count();
    println!("unexplained: {count} of {}", seeds.count());
    count
}

#[test]
fn a_sound_program_has_no_unexplained_rise() {
    assert!(unexplained(0..200) <= most_failures(0.01, 200));
}

#[test]
#[ignore = "for a release build"]
fn of_thousands_of_sound_programs_1_in_100_at_most_has_an_unexplained_rise() {
    assert!(unexplained(40_000..44_000) <= 40);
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

#[test]
#[ignore = "for a release build"]
fn of_a_thousand_leaks_of_ten_minutes_95_in_100_are_found_after_a_month() {
    assert!(missed_after_a_month(50_000..51_000) <= 50);
}
