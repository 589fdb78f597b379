//! Whether two estimates differ by more than sampling explains.
//!
//! If they have one truth, their difference d is nearly normal with variance V₁ + V₂. But each V is
//! itself estimated from the points that fell, so the lower side's is too low and the higher side's
//! too high. Where their points weigh the same, that cancels. Where the lower side's may be heavier
//! (a coarser interval, or blocks that the other side recorded exactly), it may have missed a few
//! heavy points: so d × the difference in weight is added to the variance.
//!
//! Each figure gets a part of the allowed false alarms equal to its share of the bytes. Shares add
//! up to 1, so the bound holds for any number of sites, and small ones cost large ones no power.

use std::f64::consts::FRAC_2_PI;

use super::{Change, Changes};
use crate::combine::variance_of_growth;
use crate::{Estimate, Profile, Site, Totals};

/// The chance that two runs of a deterministic program list any change: well within the 5% promised.
const FALSE_ALARMS: f64 = 0.02;
/// How that is dealt to allocated, peak and live bytes. Rows and call paths each get a half.
const PARTS: [f64; 3] = [0.8, 0.1, 0.1];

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
        let heaviest = |side: usize| {
            let stated = profiles[side].run.max_interval.saturating_sub(1) as f64;
            stated.max(grain(wholes[side].0[0]))
        };
        Self {
            wholes,
            grains: [heaviest(0), heaviest(1)],
            is_same_run: profiles[0].run.is_same_as(&profiles[1].run),
            false_alarms: FALSE_ALARMS / 2.0 / heaps as f64,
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
        let size = old.bytes.abs_diff(new.bytes) as f64;
        let (lower, higher) = if new.bytes < old.bytes {
            (1, old)
        } else {
            (0, new)
        };
        let missed = match self.is_same_run && measure == 0 {
            // The later snapshot has all the samples of the earlier.
            true => 0.0,
            false => size * (self.grains[lower] - grain(higher)).max(0.0),
        };
        let chance = two_tails(size / (variance + missed).sqrt());
        // What is live at exit is next to nothing, so it is held against the peak.
        let [old_heap, new_heap] = wholes(measure.min(1));
        let floor = FLOOR_BYTES
            .max(FLOOR_OF_ITSELF * higher.bytes as f64)
            .max(FLOOR_OF_THE_HEAP * old_heap.max(new_heap));
        Change {
            old,
            new,
            error: Z_95 * variance.sqrt(),
            is_significant: size > floor && chance < self.false_alarms * PARTS[measure] * share,
        }
    }
}

/// What one point of an estimate weighs, on average over its bytes.
fn grain(estimate: Estimate) -> f64 {
    estimate.variance / estimate.bytes.max(1) as f64
}

/// The chance that a normal variable is `z` deviations from its mean or further. This is Mills's
/// bound, which is under a tenth too high from z = 3.
fn two_tails(z: f64) -> f64 {
    FRAC_2_PI.sqrt() * (-z * z / 2.0).exp() / z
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
