//! Watches the mappings for memory that moves.
//!
//! A pass lists the mappings and then reads them. Pages that move in between are never seen, and
//! they may be back in their place by the time that it ends.

use std::ops::Range;
use std::time::Duration;

use crate::clock::ScanClock;
use crate::process::ProcessView;
use crate::profiler::{ProfilerView, sorted_own_memory};
use crate::ranges::{clipped, merged, without};

/// Pages that go back and forth between two places pass this many glances once in 65,000 times.
const GLANCES: u32 = 16;
const PAUSE: Duration = Duration::from_micros(500);
/// A glance at tens of thousands of mappings is slow, so there are fewer then.
const MAX_WATCHING_TIME: Duration = Duration::from_millis(250);

/// The mapped addresses at the last glance.
pub(super) struct Watch<'a> {
    process: &'a dyn ProcessView,
    profiler: &'a dyn ProfilerView,
    mapped: Vec<Range<u64>>,
    ours: Vec<Range<u64>>,
}

impl<'a> Watch<'a> {
    pub(super) fn start(
        process: &'a dyn ProcessView,
        profiler: &'a dyn ProfilerView,
    ) -> Option<Self> {
        let mapped = merged(process.mappings()?.into_iter().map(|it| it.range).collect());
        Some(Self {
            process,
            profiler,
            mapped,
            ours: sorted_own_memory(profiler),
        })
    }

    /// Lets the program run on for a moment, in which a thread can finish moving a pointer. Says
    /// whether memory has moved since the last call.
    pub(super) fn sees_a_move(&mut self, clock: &dyn ScanClock) -> Option<bool> {
        let (until, mut has_moved) = (clock.elapsed() + MAX_WATCHING_TIME, false);
        for _ in 0..GLANCES {
            clock.pause(PAUSE);
            let now = Self::start(self.process, self.profiler)?;
            has_moved |= self.has_moved_to(&now);
            *self = now;
            if clock.elapsed() > until {
                break;
            }
        }
        Some(has_moved)
    }

    /// Whether some memory has gone and other memory has come.
    fn has_moved_to(&self, now: &Self) -> bool {
        // The profiler's own pages come and go too.
        let ours = merged([&self.ours[..], &now.ours].concat());
        let exceeds = |some: &Self, others: &Self| {
            (some.mapped.iter())
                .flat_map(|range| without(range.clone(), &others.mapped))
                .any(|range| clipped(&ours, range).next().is_none())
        };
        exceeds(self, now) && exceeds(now, self)
    }
}
