//! A program's blocks, each with its call path, its birth and its death.

use std::f64::consts::TAU;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The sampling interval of a history, unless it is steered.
pub(crate) const INTERVAL: u64 = 64 << 10;
/// The death of a block that is held until the program's work is done.
pub(crate) const KEPT: f64 = f64::INFINITY;
/// The first line of a history, and the root of every path.
pub(crate) const MAIN: u32 = 0;

/// Lines, outermost first. Each is in a function of its own.
pub(crate) type Path = Vec<u32>;

/// Times are shares of the program's work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Life {
    pub(crate) path: usize,
    pub(crate) size: u64,
    pub(crate) born: f64,
    pub(crate) died: f64,
    /// The block that this one is a `realloc` of.
    pub(crate) regrows: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    /// The profile is a dump.
    Running,
    /// The program exits with all that it holds.
    Exit,
    /// It first frees everything, which takes this share of its time.
    TearDown(f64),
}

/// What a program's load is like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Load {
    /// It varies by up to 3 times.
    Busy,
    /// The program allocates little besides what it keeps.
    Quiet,
    /// It stops, and the program is then idle for up to 20 times as long.
    IdleTail,
    /// It rises and falls 5 times over each of 3 to 30 days.
    Daily,
    /// It has gone on for days or months, and any leak is recent.
    LongUptime,
}

pub(crate) const DAY_NS: f64 = 86_400e9;

pub(crate) struct History {
    pub(crate) seed: u64,
    pub(crate) random: Xoshiro256PlusPlus,
    pub(crate) paths: Vec<Path>,
    pub(crate) lives: Vec<Life>,
    pub(crate) ending: Ending,
    pub(crate) load: Load,
    /// The time between the work and the ending, as a multiple of the work's.
    pub(crate) idle: f64,
    /// The last share of the work, in which any leak lies.
    pub(crate) recent: f64,
    /// The nanoseconds that each equal part of the work takes.
    pub(crate) pace: Vec<f64>,
    /// Whether its interval is `auto`.
    pub(crate) is_steered: bool,
    lines: u32,
}

impl History {
    pub(crate) fn new(seed: u64) -> Self {
        use Load::*;
        Self::under(
            [Busy, Quiet, IdleTail, Daily, LongUptime][seed as usize % 5],
            seed,
        )
    }

    pub(crate) fn under(load: Load, seed: u64) -> Self {
        let mut history = Self {
            seed,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            paths: Vec::new(),
            lives: Vec::new(),
            ending: Ending::Running,
            load,
            idle: 0.0,
            recent: 1.0,
            pace: Vec::new(),
            is_steered: false,
            lines: MAIN + 1,
        };
        let tear_down = Ending::TearDown(history.log_uniform(0.001..0.3));
        history.ending = history.pick(&[Ending::Running, Ending::Exit, tear_down]);
        // From a tenth of a second to four months. A load that stops has lasted two seconds.
        let shortest = match load {
            Load::IdleTail => 2e8,
            Load::LongUptime => DAY_NS / 10.0,
            _ => 1e7,
        };
        let (part_ns, swing) = (
            history.log_uniform(shortest..1e15),
            history.uniform(1.001..3.0),
        );
        history.pace = (0..10)
            .map(|_| part_ns * history.log_uniform(1.0..swing))
            .collect();
        match load {
            Load::IdleTail => history.idle = history.log_uniform(0.2..20.0),
            Load::Daily => {
                // Each day has 12 parts of equal work.
                let (parts, phase) = (history.uniform(36.0..360.0), history.uniform(0.0..12.0));
                let slowness = |part| 1.5 + ((f64::from(part) + phase) * TAU / 12.0).sin();
                history.pace =
                    Vec::from_iter((0..parts as u32).map(|it| slowness(it) * DAY_NS / 18.0));
            }
            Load::LongUptime => {
                let ten_minutes = 600e9 / history.pace.iter().sum::<f64>();
                history.recent = history.log_uniform(ten_minutes..0.2);
                history.ending = history.pick(&[Ending::Running, Ending::Exit]);
            }
            Load::Busy | Load::Quiet => {}
        }
        history
    }

    /// Squeezes all that `add` adds into the last `share` of the work.
    pub(crate) fn lately<T>(&mut self, share: f64, add: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.lives.len();
        let added = add(self);
        for life in &mut self.lives[first..] {
            for time in [&mut life.born, &mut life.died] {
                *time = 1.0 - share * (1.0 - *time);
            }
        }
        added
    }

    /// The least that was live, at 100 points of a stretch of the work.
    pub(crate) fn lowest(&self, stretch: Range<f64>) -> u64 {
        let live_at = |step: u8| {
            let at = stretch.start + (stretch.end - stretch.start) * f64::from(step) / 100.0;
            let live = (self.lives.iter()).filter(|life| (life.born..life.died).contains(&at));
            live.map(|life| life.size).sum()
        };
        (0..100).map(live_at).min().unwrap()
    }

    pub(crate) fn uniform(&mut self, range: Range<f64>) -> f64 {
        self.random.random_range(range)
    }

    pub(crate) fn log_uniform(&mut self, range: Range<f64>) -> f64 {
        self.uniform(range.start.ln()..range.end.ln()).exp()
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    pub(crate) fn new_line(&mut self) -> u32 {
        self.lines += 1;
        self.lines - 1
    }

    /// The path from `main` through `lines`.
    pub(crate) fn path(&mut self, lines: &[u32]) -> usize {
        self.paths.push([&[MAIN], lines].concat());
        self.paths.len() - 1
    }

    /// `count` paths to `line` through `caller`, each by a line of its own between the two.
    pub(crate) fn paths_to(&mut self, caller: u32, line: u32, count: usize) -> Vec<usize> {
        let path = |_| {
            let between = self.new_line();
            self.path(&[caller, between, line])
        };
        (0..count).map(path).collect()
    }

    /// Sizes for blocks that make up about this many samples. Most are sampled by chance, and a few
    /// always. They are large, so that a history has few events.
    pub(crate) fn sizes(&mut self, samples: f64) -> Vec<u64> {
        let usual = self.log_uniform(0.06..0.5) * INTERVAL as f64;
        let spread = self.pick(&[1.000_001, 1.5, 4.0]);
        let (mut sizes, mut left) = (Vec::new(), samples);
        while left > 0.0 {
            let size = usual * self.log_uniform(1.0 / spread..spread);
            left -= match size / INTERVAL as f64 {
                1.0.. => 1.0,
                points => 1.0 - (-points).exp(),
            };
            sizes.push(size as u64);
        }
        sizes
    }

    /// A block from a random one of `paths`.
    pub(crate) fn block(&mut self, paths: &[usize], size: u64, born: f64, died: f64) {
        if born < 1.0 {
            let (path, died) = (self.pick(paths), if died < 1.0 { died } else { KEPT });
            self.lives.push(Life {
                path,
                size,
                born,
                died,
                regrows: None,
            });
        }
    }

    /// A container that gains `bytes` evenly over a window, and doubles whenever it is full. It is
    /// a `Vec`, or a hash table that is copied. Gives its last size.
    pub(crate) fn container(
        &mut self,
        paths: &[usize],
        bytes: f64,
        window: Range<f64>,
        died: f64,
    ) -> u64 {
        let (is_table, item) = (self.pick(&[false, true]), self.pick(&[8, 24, 33, 40]));
        let (mut capacity, mut last) = (item * 4, None::<usize>);
        loop {
            let born = window.start + (window.end - window.start) * (capacity / 2) as f64 / bytes;
            if born >= window.end {
                return last.map_or(0, |last| self.lives[last].size);
            }
            self.block(paths, capacity + if is_table { 16 } else { 0 }, born, died);
            let new = self.lives.len() - 1;
            if let Some(old) = last.replace(new) {
                self.lives[old].died = born + if is_table { 1e-4 } else { 0.0 };
                self.lives[new].regrows = (!is_table).then_some(old);
            }
            capacity *= 2;
        }
    }
}
