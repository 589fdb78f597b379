//! What sound programs do with memory.

use crate::history::{History, INTERVAL, KEPT};

#[derive(Clone, Copy, Debug)]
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
}

const KINDS: [Kind; 7] = [
    Kind::InFlight,
    Kind::WarmCache,
    Kind::Ring,
    Kind::RandomCache,
    Kind::Sawtooth,
    Kind::Batch,
    Kind::FullContainer,
];

/// Adds some churn and up to six other things. Gives each one's kind, with its first line.
pub(crate) fn add(history: &mut History) -> Vec<(Kind, u32)> {
    let line = history.new_line();
    let (path, samples) = (history.path(&[line]), history.log_uniform(100.0..1000.0));
    for size in history.sizes(samples) {
        let born = history.uniform(0.0..1.0);
        history.block(&[path], size, born, born + 1e-6);
    }
    let count = history.pick(&[1, 2, 3, 4, 6]);
    let thing = |_| {
        let (kind, caller, line) = (history.pick(&KINDS), history.new_line(), history.new_line());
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
        (kind, line)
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
        for (index, size) in sizes.into_iter().enumerate() {
            let place = index as f64 / count;
            let mut born = match self {
                Self::WarmCache | Self::RandomCache => place * full,
                Self::Batch => from + place * (built - from),
                Self::Sawtooth => place * stay - cut,
                _ => place * stay,
            };
            while born < 1.0 {
                let mut random = |mean: f64| -mean * history.uniform(1e-9..1.0).ln();
                let (died, next) = match self {
                    Self::InFlight => (born + random(stay / 4.0), born + random(stay / 2.0)),
                    Self::Ring => (born + stay, born + stay),
                    Self::RandomCache => [born + random(4.0 * stay); 2].into(),
                    Self::Sawtooth => (born + (1.0 - place) * stay, born + stay),
                    Self::Batch => (freed, KEPT),
                    Self::WarmCache | Self::FullContainer => (KEPT, KEPT),
                };
                if born >= 0.0 {
                    history.block(paths, size, born, died);
                }
                born = next;
            }
        }
    }
}
