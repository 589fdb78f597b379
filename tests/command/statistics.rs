//! How often a diff is wrong, with the real sampler on made-up programs.
//!
//! To measure the rates: `TRIALS=200 cargo test --test command statistics -- --nocapture`

use heapsift::{Interval, Sampler};
use heapsift_profile::{Frame, Node, Profile, Site};
use heapsift_reports::Diff;

const MIB: u64 = 1 << 20;

fn trials() -> u64 {
    std::env::var("TRIALS").map_or(20, |trials| trials.parse().unwrap())
}

/// A deterministic program. Site 0 has a twentieth of its bytes, and the others fall off as 1/n.
/// Each is reached by two callers, and keeps every third block.
#[derive(Clone, Copy, Debug)]
struct Program {
    sites: u64,
    bytes: u64,
    /// Whether site 0 runs last, when `auto` is at its coarsest, and not throughout.
    is_late: bool,
}

/// Programs that give about 5,000 samples, with the intervals of the old and the new run.
fn cases() -> impl Iterator<Item = (Program, [&'static str; 2])> {
    [
        (20, 26, false, ["4k", "4k"]),
        (2000, 27, false, ["4k", "4k"]),
        (200, 140, false, ["auto", "auto"]),
        (200, 140, true, ["auto", "auto"]),
        (200, 96, false, ["1", "16k"]),
        (200, 96, false, ["16k", "1k"]),
    ]
    .into_iter()
    .map(|(sites, mib, is_late, intervals)| {
        (
            Program {
                sites,
                bytes: mib * MIB,
                is_late,
            },
            intervals,
        )
    })
}

impl Program {
    /// `(site, size)` of each block, with `factor` times the usual number at site 0.
    fn blocks(self, factor: u64) -> Vec<(u64, u64)> {
        const ROUNDS: u64 = 16;
        // Some are recorded at their true size under one interval and sampled under another.
        const SIZES: [u64; 5] = [2048, 700, 3000, 1500, 9000];
        let harmonic: f64 = (1..self.sites).map(|site| 1.0 / site as f64).sum();
        let mut blocks = Vec::new();
        for site in 0..self.sites {
            let share = if site == 0 {
                0.05 * factor as f64
            } else {
                0.95 / harmonic / site as f64
            };
            let size = SIZES[site as usize % SIZES.len()];
            let count = (share * self.bytes as f64 / size as f64).round() as u64;
            let round = |block| {
                if site == 0 && self.is_late {
                    ROUNDS
                } else {
                    (block + site) % ROUNDS
                }
            };
            blocks.extend((0..count).map(|block| (round(block), site, size)));
        }
        blocks.sort_by_key(|&(round, ..)| round);
        blocks
            .into_iter()
            .map(|(_, site, size)| (site, size))
            .collect()
    }

    fn run(self, blocks: &[(u64, u64)], interval: &str, seed: u64) -> Profile {
        let mut sampler = Sampler::new(interval.parse::<Interval>().unwrap(), seed);
        let named = |name: String| Frame {
            function: Some(name),
            ..Frame::default()
        };
        let sites = self.sites as u32;
        let mut profile = Profile::default();
        // Two whole runs are compared, so bytes allocated lead.
        profile.run.at_exit = true;
        profile
            .frames
            .extend((0..sites).map(|site| named(format!("app::site{site}"))));
        profile
            .frames
            .extend(["app::main", "app::worker"].map(|name| named(name.to_owned())));
        let leaves = (0..2 * sites).map(|leaf| Node {
            frame: leaf / 2,
            parent: Some(leaf % 2),
        });
        profile.nodes.extend(
            [sites, sites + 1]
                .map(|frame| Node {
                    frame,
                    parent: None,
                })
                .into_iter()
                .chain(leaves),
        );
        profile
            .heaps
            .rust_mut()
            .extend((0..2 * sites).map(|leaf| Site {
                node: 2 + leaf,
                ..Site::default()
            }));
        for (index, &(site, size)) in blocks.iter().enumerate() {
            let Some(sample) = sampler.sample(size as usize) else {
                continue;
            };
            let site = &mut profile.heaps.rust_mut()[2 * site as usize + index % 2];
            site.samples += 1;
            site.allocated_bytes += sample.bytes;
            site.allocated_bytes_variance += sample.variance;
            if index % 3 == 0 {
                site.live_bytes += sample.bytes;
                site.live_bytes_variance += sample.variance;
            }
            if index % 3 < 2 {
                site.peak_bytes += sample.bytes;
                site.peak_bytes_variance += sample.variance;
            }
        }
        profile.heaps.rust_mut().retain(|site| site.samples > 0);
        profile.run.max_interval = sampler.interval_bytes();
        profile
    }

    /// In how many trials `holds` of the diff, and the fewest samples of any run.
    fn count(self, intervals: [&str; 2], factor: u64, holds: impl Fn(&Diff) -> bool) -> (u64, u64) {
        let blocks = [self.blocks(1), self.blocks(factor)];
        let (mut count, mut fewest) = (0, u64::MAX);
        for trial in 0..trials() {
            let [old, new] = [0, 1]
                .map(|side| self.run(&blocks[side], intervals[side], 2 * trial + side as u64));
            for profile in [&old, &new] {
                fewest = fewest.min(profile.heaps.rust().iter().map(|site| site.samples).sum());
            }
            count += u64::from(holds(&Diff::new(&old, &new)));
        }
        println!(
            "{self:?} {intervals:?} x{factor}: {count} of {} with {fewest} samples or more",
            trials()
        );
        (count, fewest)
    }
}

/// How often something with a chance of `chance` happens in `trials`, at most, 999 times in 1,000.
fn at_most(chance: f64, trials: u64) -> u64 {
    let (mut times, mut ln_exactly, mut so_far) = (0, trials as f64 * (-chance).ln_1p(), 0.0);
    loop {
        so_far += ln_exactly.exp();
        if so_far >= 0.999 {
            return times;
        }
        times += 1;
        ln_exactly += ((trials + 1 - times) as f64 / times as f64 * chance / (1.0 - chance)).ln();
    }
}

pub(crate) fn two_runs_of_one_program_seldom_differ() {
    let mut all = Vec::new();
    for (program, intervals) in cases() {
        let (false_alarms, _) = program.count(intervals, 1, |diff| !diff.rows.is_empty());
        assert!(
            false_alarms <= at_most(0.05, trials()),
            "{program:?} {intervals:?}: {false_alarms}"
        );
        all.push(false_alarms);
    }
    assert!(
        all.iter().sum::<u64>() * 20 <= all.len() as u64 * trials(),
        "{all:?}"
    );
}

pub(crate) fn a_twentieth_that_doubles_is_found() {
    for (program, intervals) in cases() {
        let is_found = |diff: &Diff| {
            diff.rows
                .iter()
                .any(|row| row.function == "app::site0" && row.changes.allocated.is_significant)
        };
        let (found, _) = program.count(intervals, 2, is_found);
        // At 64 KiB the late site goes from 112 points to 224. That is 6.1 deviations, against a
        // threshold of 3.4, so it is missed about once in 250. The others are 8 deviations or more.
        let misses = if program.is_late {
            at_most(0.004, trials())
        } else {
            0
        };
        assert!(
            found + misses >= trials(),
            "{program:?} {intervals:?}: {found}"
        );
    }
}

pub(crate) fn the_error_of_a_difference_covers_the_truth() {
    let (program, intervals) = cases().next().unwrap();
    let blocks = program.blocks(1);
    let (mut covered, mut all) = (0, 0);
    for trial in 0..trials() {
        let [old, new] =
            [0, 1].map(|side| program.run(&blocks, intervals[side], 2 * trial + side as u64));
        let leaves = Diff::new(&old, &new)
            .tree
            .into_iter()
            .filter(|node| node.parent.is_some());
        for change in leaves
            .map(|node| node.changes.allocated)
            .filter(|change| change.error > 0.0)
        {
            covered += u64::from(change.bytes().abs() as f64 <= change.error);
            all += 1;
        }
    }
    println!("{covered} of {all} differences are within their error");
    assert!(
        all - covered <= at_most(0.05, all) && covered <= at_most(0.95, all),
        "{covered} of {all}"
    );
}
