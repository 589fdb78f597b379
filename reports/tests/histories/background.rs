//! What sound programs do with memory.

use std::ops::Range;

use crate::history::{History, INTERVAL, KEPT, Load};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Requests come at random, and each holds its blocks for a while.
    InFlight,
    /// A cache fills early, and is never changed.
    WarmCache,
    /// A cache fills early, and then each new entry takes the oldest one's place.
    Ring,
    /// Likewise, but it takes a random one's.
    RandomCache,
    /// One batch after another is built and freed.
    Sawtooth,
    /// One batch is built, used and freed.
    Batch,
    /// A container doubles until it is large enough.
    FullContainer,
    /// A cache is loaded at start-up, and its entries are replaced through other paths.
    Moved,
    /// What is held rises and falls smoothly, as with the time of day.
    Tide,
}

const KINDS: [Kind; 9] = [
    Kind::Moved,
    Kind::Tide,
    Kind::InFlight,
    Kind::WarmCache,
    Kind::Ring,
    Kind::RandomCache,
    Kind::Sawtooth,
    Kind::Batch,
    Kind::FullContainer,
];

/// Adds short-lived blocks that make up about this many samples.
pub(crate) fn churn(history: &mut History, samples: f64) {
    let line = history.new_line();
    let path = history.path(&[line]);
    for size in history.sizes(samples) {
        let born = history.uniform(0.0..1.0);
        history.block(&[path], size, born, born + 1e-9);
    }
}

/// Adds what goes on under the history's load. Gives each thing's kind, with its lines.
pub(crate) fn add(history: &mut History) -> Vec<(Kind, Range<u32>)> {
    if history.load == Load::Quiet {
        let samples = history.log_uniform(1.0..30.0);
        churn(history, samples);
        return things(history, &[Kind::InFlight, Kind::Sawtooth], &[0, 0, 1]);
    }
    let mut added = busy(history, &KINDS);
    if history.load == Load::LongUptime {
        // These have short cycles, of which only the latest are played.
        let share = (history.recent * history.log_uniform(1.0..10.0)).min(1.0);
        let kinds = [Kind::InFlight, Kind::Ring, Kind::Sawtooth, Kind::Tide];
        added.extend(history.lately(share, |history| busy(history, &kinds)));
    }
    added
}

fn busy(history: &mut History, kinds: &[Kind]) -> Vec<(Kind, Range<u32>)> {
    let samples = history.log_uniform(100.0..1000.0);
    churn(history, samples);
    things(history, kinds, &[1, 2, 3, 4, 6])
}

fn things(history: &mut History, kinds: &[Kind], counts: &[u32]) -> Vec<(Kind, Range<u32>)> {
    let count = history.pick(counts);
    let thing = |_| {
        let (kind, caller, line) = (history.pick(kinds), history.new_line(), history.new_line());
        let paths = match history.pick(&[1, 1, 1, 4, 200]) {
            count @ 2.. if history.pick(&[false, true]) => {
                let lines: Vec<_> = (0..count).map(|_| history.new_line()).collect();
                lines
                    .into_iter()
                    .map(|line| history.path(&[caller, line]))
                    .collect()
            }
            count => history.paths_to(caller, line, count),
        };
        let samples = history.log_uniform(3.0..300.0);
        kind.add(history, &paths, samples);
        (kind, caller..history.new_line())
    };
    (0..count).map(thing).collect()
}

impl Kind {
    /// It holds about this many samples at its fullest.
    pub(crate) fn add(self, history: &mut History, paths: &[usize], samples: f64) {
        let (sizes, full) = (history.sizes(samples), history.log_uniform(0.005..0.3));
        let (stay, count) = (history.log_uniform(0.04..0.2), sizes.len() as f64);
        let from = history.uniform(0.0..0.6);
        let built = history.uniform(from..0.75);
        let freed = history.uniform(built..0.8);
        let cut = history.uniform(0.0..stay);
        if let Self::FullContainer = self {
            history.container(paths, samples * INTERVAL as f64, 0.0..full, KEPT);
            return;
        }
        if let Self::Moved = self {
            return replace_entries(history, paths, &sizes);
        }
        // A tide has 3 to 30 cycles, and each block stays for up to a whole one.
        let (cycle, phase) = (history.log_uniform(0.033..0.33), history.uniform(0.0..1.0));
        for (index, size) in sizes.into_iter().enumerate() {
            let place = index as f64 / count;
            let mut born = match self {
                Self::WarmCache | Self::RandomCache => place * full,
                Self::Batch => from + place * (built - from),
                Self::Sawtooth => place * stay - cut,
                Self::Tide => (place / 2.0 - phase) * cycle,
                _ => place * stay,
            };
            while born < 1.0 {
                let mut random = |mean: f64| -mean * history.uniform(1e-9..1.0).ln();
                let (died, next) = match self {
                    Self::InFlight => (born + random(stay / 4.0), born + random(stay / 2.0)),
                    Self::Ring => (born + stay, born + stay),
                    Self::RandomCache => [born + random(4.0 * stay); 2].into(),
                    Self::Sawtooth => (born + (1.0 - place) * stay, born + stay),
                    Self::Tide => (born + (1.0 - place) * cycle, born + cycle),
                    Self::Batch => (freed, KEPT),
                    Self::WarmCache | Self::FullContainer | Self::Moved => (KEPT, KEPT),
                };
                if born >= 0.0 {
                    history.block(paths, size, born, died);
                }
                born = next;
            }
        }
    }
}

/// The entries are loaded at the same line as that of the first path, or at one of their own.
fn replace_entries(history: &mut History, paths: &[usize], sizes: &[u64]) {
    let (loader, own) = (history.new_line(), history.new_line());
    let shared = *history.paths[paths[0]].last().unwrap();
    let line = history.pick(&[shared, own]);
    let (loading, is_random) = (history.path(&[loader, line]), history.pick(&[false, true]));
    let turnover = history.log_uniform(0.3..3.0);
    for &size in sizes {
        let (mut born, mut through) = (history.uniform(0.0..0.01), &[loading][..]);
        let mut stay = history.uniform(0.0..1.0);
        while born < 1.0 {
            if is_random {
                stay = -history.uniform(1e-9..1.0).ln();
            }
            let died = born + stay * turnover;
            history.block(through, size, born, died);
            (born, through, stay) = (died, paths, 1.0);
        }
    }
}
