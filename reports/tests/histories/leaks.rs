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

impl Leak {
    pub(crate) fn add(history: &mut History) -> Self {
        use {Place::*, Shape::*};
        let shape = history.pick(&[Steady, Steady, Quickening, Stairs, Doubling]);
        let place = history.pick(&[
            OwnLine,
            TwoLines,
            ManyPaths,
            ManyLines,
            SharedHelper,
            UnderSawtooth,
        ]);
        let (samples, late) = (history.log_uniform(30.0..600.0), history.uniform(0.0..0.7));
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
        let bytes = if let Doubling = shape {
            history.container(&paths, samples * INTERVAL as f64, start..1.0, KEPT)
        } else {
            let (sizes, stairs) = (history.sizes(samples), history.uniform(8.0..30.0).floor());
            for &size in &sizes {
                let at = history.uniform(0.0..1.0);
                let at = match shape {
                    Quickening => at.sqrt(),
                    Stairs => ((at * stairs).floor() + 0.5) / stairs,
                    Steady | Doubling => at,
                };
                history.block(&paths, size, start + at * (1.0 - start), KEPT);
            }
            sizes.iter().sum()
        };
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
        if let Shape::Doubling = self.shape {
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
