//! Leaks of random size, start, shape and place.

use std::ops::{Range, RangeInclusive};

use crate::background::Kind;
use crate::history::{History, INTERVAL, KEPT};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Steady,
    Quickening,
    /// In 8 to 30 bursts.
    Stairs,
    /// One container, regrown by any of the paths.
    Doubling,
    /// An arena that takes 6 to 40 chunks of one size.
    Chunks,
    /// A slab whose every page is twice as large as the last.
    Slab,
    /// 16 to 64 containers that fill side by side.
    Sharded,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    OwnLine,
    TwoLines,
    /// One line, by up to a thousand paths.
    ManyPaths,
    /// Up to a hundred lines under one caller.
    ManyLines,
    /// A line that also serves a larger, level caller.
    SharedHelper,
    /// The very path of a larger sawtooth.
    UnderSawtooth,
}

#[derive(Debug)]
#[allow(dead_code, reason = "a failure prints every field")]
pub(crate) struct Leak {
    pub(crate) shape: Shape,
    pub(crate) place: Place,
    start: f64,
    samples: f64,
    pub(crate) bytes: u64,
    /// Its blocks, among the history's lives.
    lives: Range<usize>,
    /// The lines that a finding may name: those that allocate, and their caller.
    pub(crate) lines: RangeInclusive<u32>,
}

impl Shape {
    /// Gives the bytes that it has leaked by the end.
    pub(crate) fn add(
        self,
        history: &mut History,
        paths: &[usize],
        samples: f64,
        start: f64,
    ) -> u64 {
        let bytes = samples * INTERVAL as f64;
        let mut blocks = Vec::new();
        match self {
            Self::Doubling => return history.container(paths, bytes, start..1.0, KEPT),
            Self::Sharded => {
                let (shards, random) = (history.pick(&[16, 32, 64]), history.random.clone());
                let shard = |shard| {
                    // All have one type, and their shares of the keys differ a little.
                    history.random = random.clone();
                    let share =
                        (0.95 + 0.1 * f64::from(shard) / f64::from(shards)) / f64::from(shards);
                    history.container(paths, bytes * share, start..1.0, KEPT)
                };
                return (0..shards).map(shard).sum();
            }
            Self::Chunks => {
                let count = history.uniform(6.0..40.0);
                let chunk = |number| ((bytes / count) as u64, f64::from(number) / count);
                blocks.extend((0..=count as u32).map(chunk));
            }
            Self::Slab => {
                let pages = (0..).map(|page| {
                    (
                        4096_u64 << page,
                        (4096 * ((1_u64 << page) - 1)) as f64 / bytes,
                    )
                });
                blocks.extend(pages.take_while(|&(_, at)| at < 1.0));
            }
            Self::Steady | Self::Quickening | Self::Stairs => {
                let (sizes, stairs) = (history.sizes(samples), history.uniform(8.0..30.0).floor());
                for size in sizes {
                    let at = history.uniform(0.0..1.0);
                    blocks.push(match self {
                        Self::Quickening => (size, at.sqrt()),
                        Self::Stairs => (size, ((at * stairs).floor() + 0.5) / stairs),
                        _ => (size, at),
                    });
                }
            }
        }
        for &(size, at) in &blocks {
            history.block(paths, size, start + at * (1.0 - start), KEPT);
        }
        blocks.iter().map(|&(size, _)| size).sum()
    }
}

impl Leak {
    /// It lies in the history's recent share.
    pub(crate) fn add(history: &mut History) -> Self {
        Self::of_samples(history, 30.0..600.0)
    }

    /// The same, with a size in this range of intervals.
    pub(crate) fn of_samples(history: &mut History, samples: Range<f64>) -> Self {
        history.lately(history.recent, |it| Self::add_throughout(it, samples))
    }

    fn add_throughout(history: &mut History, samples: Range<f64>) -> Self {
        use {Place::*, Shape::*};
        let shape = history.pick(&[
            Steady, Steady, Quickening, Stairs, Doubling, Chunks, Slab, Sharded,
        ]);
        let place = history.pick(&[
            OwnLine,
            TwoLines,
            ManyPaths,
            ManyLines,
            SharedHelper,
            UnderSawtooth,
        ]);
        // A few large blocks come from few lines.
        let place = match (shape, place) {
            (Chunks | Slab | Sharded, ManyLines) => OwnLine,
            _ => place,
        };
        let (samples, late) = (history.log_uniform(samples), history.uniform(0.0..0.7));
        let start = history.pick(&[0.0, late, late]);

        let caller = history.new_line();
        let count = match place {
            TwoLines => 2,
            ManyLines => history.log_uniform(5.0..100.0) as usize,
            _ => 1,
        };
        let lines: Vec<_> = (0..count).map(|_| history.new_line()).collect();
        let paths: Vec<_> = match place {
            ManyPaths => {
                let count = history.log_uniform(5.0..1000.0) as usize;
                history.paths_to(caller, lines[0], count)
            }
            _ => lines
                .iter()
                .map(|&line| history.path(&[caller, line]))
                .collect(),
        };
        let larger = samples.min(150.0) * history.uniform(1.0..3.0);
        match place {
            SharedHelper => {
                let (other, kind) = (
                    history.new_line(),
                    history.pick(&[Kind::Ring, Kind::WarmCache, Kind::RandomCache]),
                );
                let path = history.path(&[other, lines[0]]);
                kind.add(history, &[path], larger);
            }
            UnderSawtooth => Kind::Sawtooth.add(history, &paths, larger),
            _ => {}
        }

        let first_life = history.lives.len();
        let bytes = shape.add(history, &paths, samples, start);
        let lines = caller..=lines[count - 1];
        Self {
            shape,
            place,
            start,
            samples,
            bytes,
            lives: first_life..history.lives.len(),
            lines,
        }
    }

    /// What it leaked through any of these lines.
    pub(crate) fn bytes_through(&self, history: &History, lines: &[u32]) -> u64 {
        if let Shape::Doubling | Shape::Sharded = self.shape {
            return self.bytes;
        }
        let is_through = |path: usize| history.paths[path].iter().any(|line| lines.contains(line));
        let lives = history.lives[self.lives.clone()].iter();
        (lives
            .filter(|life| is_through(life.path))
            .map(|life| life.size))
        .sum()
    }
}
