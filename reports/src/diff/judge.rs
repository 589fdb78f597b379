//! Whether two estimates differ by more than sampling explains.
//!
//! An estimate is a sum of Poisson points, none heavier than the run's coarsest interval R. With
//! probability about 1 − e⁻ᴸ its truth is at most √(2LV) below it, and at most √(2LV) + LR above it:
//! the last term is for points that happened not to fall, and matters when there are few or none.
//! So two estimates of one truth lie within √(2L(V₁ + V₂)) + LR of each other, R being the lower
//! one's, except with probability 2e⁻ᴸ.
//!
//! Each figure gets a part of the allowed false alarms equal to its share of the bytes. Shares add
//! up to 1, so the bound holds for any number of sites, and small ones cost large ones no power.

use super::{Change, Changes};
use crate::combine::variance_of_growth;
use crate::{Estimate, Profile, Site, Totals};

/// The chance that two runs of a deterministic program list any change.
const FALSE_ALARMS: f64 = 0.05;
/// Allocated, peak and live bytes; by row, and by call path.
const FAMILIES_OF_A_HEAP: f64 = 6.0;

/// Real programs jitter, so a change must also pass each of these.
const FLOOR_BYTES: f64 = 1024.0;
const FLOOR_OF_ITSELF: f64 = 0.02;
const FLOOR_OF_THE_HEAP: f64 = 0.001;

/// What a running thread may not yet have added to the counted totals.
const UNPOSTED_BYTES: f64 = 65_536.0;
const Z_95: f64 = 1.959_964;

/// The allocated, peak and live bytes of some sites.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weights([Estimate; 3]);

impl Weights {
    pub(super) fn of(site: &Site) -> Self {
        Self([site.allocated(), site.peak(), site.live()])
    }

    pub(super) fn add(&mut self, other: Self) {
        (0..3).for_each(|measure| self.0[measure] += other.0[measure]);
    }

    pub(super) fn allocated_bytes(self) -> u64 {
        self.0[0].bytes
    }
}

/// Judges the parts of one heap. Pairs are `[old, new]`.
pub(super) struct Judge {
    wholes: [Weights; 2],
    /// The most that one sample point weighs, or 0 where every block was recorded.
    grains: [f64; 2],
    is_same_run: bool,
    false_alarms: f64,
}

impl Judge {
    /// The heap is one of `heaps` that are compared.
    pub(super) fn new(profiles: [&Profile; 2], sites: [&[Site]; 2], heaps: usize) -> Self {
        let wholes = sites.map(|sites| {
            let mut whole = Weights::default();
            sites.iter().for_each(|site| whole.add(Weights::of(site)));
            whole
        });
        // A file need not state its interval.
        let grain = |side: usize| {
            let allocated = wholes[side].0[0];
            let stated = profiles[side].run.max_interval.saturating_sub(1) as f64;
            stated.max(allocated.variance / allocated.bytes.max(1) as f64)
        };
        Self {
            wholes,
            grains: [grain(0), grain(1)],
            is_same_run: profiles[0].run.is_same_as(&profiles[1].run),
            false_alarms: FALSE_ALARMS / FAMILIES_OF_A_HEAP / heaps as f64,
        }
    }

    pub(super) fn changes(&self, part: [Weights; 2]) -> Changes {
        let variances = |measure: usize| part.map(|side| side.0[measure].variance.max(0.0));
        let ([old, new], peak, live) = (variances(0), variances(1), variances(2));
        let (allocated, live) = match self.is_same_run {
            true if old <= new => (new - old, variance_of_growth(live[0], live[1], new - old)),
            true => (old - new, variance_of_growth(live[1], live[0], old - new)),
            false => (old + new, live[0] + live[1]),
        };
        Changes {
            allocated: self.change(part, 0, allocated),
            peak: self.change(part, 1, peak[0] + peak[1]),
            live: self.change(part, 2, live),
        }
    }

    fn change(&self, part: [Weights; 2], measure: usize, variance: f64) -> Change {
        let [old, new] = part.map(|side| side.0[measure]);
        let wholes = |measure: usize| self.wholes.map(|whole| whole.0[measure].bytes as f64);
        let share = (old.bytes as f64 + new.bytes as f64)
            / (wholes(measure)[0] + wholes(measure)[1]).max(1.0);
        let surprise = (2.0 / (self.false_alarms * share)).ln();
        let unseen = match self.is_same_run && measure == 0 {
            // The later snapshot has all the samples of the earlier, so none went unseen in one alone.
            true => 0.0,
            false => surprise * self.grains[usize::from(new.bytes < old.bytes)],
        };
        // What is live at exit is next to nothing, so it is held against the peak.
        let [old_heap, new_heap] = wholes(measure.min(1));
        let threshold = ((2.0 * surprise * variance).sqrt() + unseen)
            .max(FLOOR_BYTES)
            .max(FLOOR_OF_ITSELF * old.bytes.max(new.bytes) as f64)
            .max(FLOOR_OF_THE_HEAP * old_heap.max(new_heap));
        Change {
            old,
            new,
            error: Z_95 * variance.sqrt(),
            is_significant: old.bytes.abs_diff(new.bytes) as f64 > threshold,
        }
    }
}

/// The counted totals have no sampling error, but may lag.
pub(super) fn totals(profiles: [&Profile; 2]) -> Changes {
    let is_exact = profiles
        .iter()
        .all(|profile| profile.run.max_interval == 1 && !profile.run.paused);
    let error = if is_exact { 0.0 } else { UNPOSTED_BYTES };
    let change = |figure: fn(Totals) -> u64| {
        let [old, new] = profiles.map(|profile| figure(profile.totals));
        Change {
            old: Estimate::new(old, 0.0),
            new: Estimate::new(new, 0.0),
            error,
            is_significant: old.abs_diff(new) as f64 > error,
        }
    };
    Changes {
        allocated: change(|totals| totals.allocated_bytes),
        peak: change(|totals| totals.peak_bytes),
        live: change(|totals| totals.live_bytes),
    }
}
