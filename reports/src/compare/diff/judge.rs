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

use heapsift_profile::{Estimate, Metric, Profile, Site, Z_95};

use super::change::{Change, Changes};
use crate::compare::pairing::Pairing;

/// The chance that two runs of a deterministic program list any change: well within the 5% promised.
const FALSE_ALARMS: f64 = 0.02;
/// The part of that for the leading metric, and for each other. Rows and call paths each get a half.
const PARTS: [f64; 2] = [0.8, 0.1];

/// Real programs jitter, so a change must also pass each of these.
const FLOOR_BYTES: f64 = 1024.0;
const FLOOR_OF_ITSELF: f64 = 0.02;
const FLOOR_OF_THE_HEAP: f64 = 0.001;

/// What a running thread may not yet have added to the counted totals.
const UNFLUSHED_BYTES: f64 = 65_536.0;

/// The bytes of some sites, by metric.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weights {
    bytes: [Estimate; 3],
    /// What they add to the variance of a change.
    variances: [f64; 3],
}

impl Weights {
    pub(super) fn add(&mut self, other: Self) {
        for metric in 0..Metric::ALL.len() {
            self.bytes[metric] += other.bytes[metric];
            self.variances[metric] += other.variances[metric];
        }
    }

    pub(super) fn bytes(self, metric: Metric) -> Estimate {
        self.bytes[metric as usize]
    }
}

/// Judges the parts of one heap. Pairs are `[old, new]`.
pub(super) struct Judge<'a> {
    sites: [&'a [Site]; 2],
    /// For snapshots of one run, each site's variances without what the two share.
    unshared: Option<[Vec<[f64; 3]>; 2]>,
    wholes: [Weights; 2],
    /// The most that one sample point weighs, or 0 where every block was recorded.
    point_weights: [f64; 2],
    leading: Metric,
    false_alarms: f64,
}

impl<'a> Judge<'a> {
    /// The heap is one of `heaps` that are compared.
    pub(super) fn new(
        profiles: [&Profile; 2],
        sites: [&'a [Site]; 2],
        leading: Metric,
        heaps: usize,
    ) -> Self {
        let unshared = profiles[0].run.is_same_as(&profiles[1].run).then(|| {
            let later = usize::from(profiles[1].run.duration_ns >= profiles[0].run.duration_ns);
            let pairing = Pairing::new(profiles[later], profiles[1 - later]);
            let mut variances = pairing.variances([sites[later], sites[1 - later]]);
            variances.rotate_left(later);
            variances
        });
        let mut judge = Self {
            sites,
            unshared,
            wholes: Default::default(),
            point_weights: [0.0; 2],
            leading,
            false_alarms: FALSE_ALARMS / 2.0 / heaps as f64,
        };
        for (side, profile) in profiles.iter().enumerate() {
            let mut whole = Weights::default();
            judge
                .sites(side)
                .for_each(|(_, weights)| whole.add(weights));
            // A file need not state its interval.
            let stated = profile.run.max_interval.saturating_sub(1) as f64;
            judge.point_weights[side] = stated.max(whole.bytes(Metric::Allocated).point_weight());
            judge.wholes[side] = whole;
        }
        judge
    }

    /// The sites of one side, with their weights.
    pub(super) fn sites(&self, side: usize) -> impl Iterator<Item = (&'a Site, Weights)> {
        self.sites[side]
            .iter()
            .enumerate()
            .map(move |(index, site)| {
                let bytes = Metric::ALL.map(|metric| site.bytes(metric));
                let variances = match &self.unshared {
                    Some(unshared) => unshared[side][index],
                    None => bytes.map(|bytes| bytes.variance.max(0.0)),
                };
                (site, Weights { bytes, variances })
            })
    }

    pub(super) fn changes(&self, part: [Weights; 2]) -> Changes {
        Changes::by(|metric| self.change(part, metric))
    }

    fn change(&self, part: [Weights; 2], metric: Metric) -> Change {
        let [old, new] = part.map(|side| side.bytes(metric));
        let variance: f64 = part
            .iter()
            .map(|side| side.variances[metric as usize])
            .sum();
        let wholes = |metric| self.wholes.map(|whole| whole.bytes(metric).bytes as f64);
        let share =
            (old.bytes as f64 + new.bytes as f64) / wholes(metric).iter().sum::<f64>().max(1.0);
        let size = old.bytes.abs_diff(new.bytes) as f64;
        let (lower, higher) = if new.bytes < old.bytes {
            (1, old)
        } else {
            (0, new)
        };
        let missed = match self.unshared.is_some() {
            // The later snapshot has seen all the samples of the earlier.
            true => 0.0,
            false => size * (self.point_weights[lower] - higher.point_weight()).max(0.0),
        };
        let chance = two_tails(size / (variance + missed).sqrt());
        // What is live at exit is next to nothing, so it is held against the peak.
        let [old_heap, new_heap] = wholes(match metric {
            Metric::Live if self.leading != Metric::Live => Metric::Peak,
            _ => metric,
        });
        let floor = FLOOR_BYTES
            .max(FLOOR_OF_ITSELF * higher.bytes as f64)
            .max(FLOOR_OF_THE_HEAP * old_heap.max(new_heap));
        Change {
            old,
            new,
            error: Z_95 * variance.sqrt(),
            is_significant: size > floor
                && chance < self.false_alarms * PARTS[usize::from(metric != self.leading)] * share,
        }
    }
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
    let error = if is_exact { 0.0 } else { UNFLUSHED_BYTES };
    Changes::by(|metric| {
        let [old, new] = profiles.map(|profile| profile.totals.bytes(metric));
        Change {
            old: Estimate::new(old, 0.0),
            new: Estimate::new(new, 0.0),
            error,
            is_significant: old.abs_diff(new) as f64 > error,
        }
    })
}
