//! Labels in a sum of profiles, and in a window between two.

use heapsift_profile::{LabelSet, Labelled, Profile, Sign};

use super::pairing::{Pair, variance_of_change};
use crate::base::{Interner, Map, lightest_first};

/// Adds up the sets of many profiles.
#[derive(Debug, Default)]
pub(super) struct LabelSums {
    numbers: Interner<Vec<(String, String)>>,
    pub(super) sets: Vec<LabelSet>,
}

impl LabelSums {
    /// Gives the sum's set for each of `sets`.
    pub(super) fn add(&mut self, sets: &[LabelSet]) -> Vec<u32> {
        let add = |set: &LabelSet| {
            let number = self.numbers.number(set.labels.clone());
            match self.sets.get_mut(number as usize) {
                Some(sum) => sum.apply(Sign::Plus, set),
                None => self.sets.push(set.clone()),
            }
            number
        };
        sets.iter().map(add).collect()
    }
}

/// One part for each set, in the order of the sets.
pub(super) fn by_set(mut parts: Vec<Labelled>) -> Vec<Labelled> {
    lightest_first(&mut parts, |part| u64::from(part.set));
    parts.dedup_by(|later, kept| {
        let is_same = later.set == kept.set;
        if is_same {
            kept.add(*later);
        }
        is_same
    });
    parts
}

/// For each set of `profile`, the first one of `other` with the same labels.
fn sets_in(profile: &Profile, other: &Profile) -> Vec<Option<u32>> {
    let by_labels = Map::from_iter(other.label_sets.iter().map(|set| &set.labels).zip(0..));
    let sets = profile.label_sets.iter();
    sets.map(|set| by_labels.get(&&set.labels).copied())
        .collect()
}

/// Pairs the sets of two snapshots of one run.
pub(super) struct LabelPairing {
    /// For each set of `[later, earlier]`, the first one of the later with its labels.
    numbers: [Vec<Option<u32>>; 2],
}

impl LabelPairing {
    pub(super) fn new(later: &Profile, earlier: &Profile) -> Self {
        Self {
            numbers: [later, earlier].map(|profile| sets_in(profile, later)),
        }
    }

    /// The later sets, with what they allocated between the two. Of sets with the same labels, the
    /// first has it all.
    pub(super) fn sets(&self, later: &Profile, earlier: &Profile) -> Vec<LabelSet> {
        let [now, before] = [(0, later), (1, earlier)].map(|(side, profile)| {
            let mut sums = vec![LabelSet::default(); later.label_sets.len()];
            for (set, number) in profile.label_sets.iter().zip(&self.numbers[side]) {
                if let Some(number) = *number {
                    sums[number as usize].apply(Sign::Plus, set);
                }
            }
            sums
        });
        let between = |((mut sum, before), set): ((LabelSet, LabelSet), &LabelSet)| {
            // One that has less than before has been recycled meanwhile.
            if sum.allocated_bytes >= before.allocated_bytes {
                sum.apply(Sign::Minus, &before);
            }
            LabelSet {
                labels: set.labels.clone(),
                ..sum
            }
        };
        let sums = now.into_iter().zip(before);
        sums.zip(&later.label_sets).map(between).collect()
    }

    /// What each set has gained at a site.
    pub(super) fn gains(&self, pair: &Pair) -> Vec<Labelled> {
        let [later, earlier] = [(0, &pair.later), (1, &pair.earlier)].map(|(side, site)| {
            let renumbered = |part: &Labelled| {
                Some(Labelled {
                    set: self.numbers[side][part.set as usize]?,
                    ..*part
                })
            };
            by_set(site.labelled.iter().filter_map(renumbered).collect())
        });
        let gain = |now: Labelled| {
            let found = earlier.binary_search_by_key(&now.set, |part| part.set);
            let before = found.map(|at| earlier[at]).unwrap_or_default();
            Labelled {
                live_bytes: now.live_bytes.saturating_sub(before.live_bytes),
                live_count: (now.live_count - before.live_count).max(0.0),
                live_bytes_variance: variance_of_change(
                    [before.live(), now.live()],
                    pair.allocated_variance(),
                ),
                set: now.set,
            }
        };
        later
            .into_iter()
            .map(gain)
            .filter(|part| part.live_bytes > 0)
            .collect()
    }
}

/// Some sets' gains are others' losses. This scales them down to the site's own net gain.
pub(super) fn fit(gains: &mut Vec<Labelled>, net_bytes: u64) {
    let share = net_bytes as f64 / gains.iter().map(|part| part.live_bytes as f64).sum::<f64>();
    for part in gains.iter_mut().filter(|_| share < 1.0) {
        part.live_bytes = (part.live_bytes as f64 * share) as u64;
        part.live_count *= share;
    }
    gains.retain(|part| part.live_bytes > 0);
}
