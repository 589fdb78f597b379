//! Labels in a sum of profiles, and in a stretch between two.

use std::collections::BTreeMap;

use super::Sign;
use super::pairing::{Pair, variance_of_change};
use crate::intern::Interner;
use crate::{LabelSet, Labelled, Profile};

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
                Some(sum) => Sign::Plus.label_set(sum, set),
                None => self.sets.push(set.clone()),
            }
            number
        };
        sets.iter().map(add).collect()
    }
}

impl Sign {
    fn label_set(self, sum: &mut LabelSet, term: &LabelSet) {
        self.whole(&mut sum.allocated_bytes, term.allocated_bytes);
        self.real(
            &mut sum.allocated_bytes_variance,
            term.allocated_bytes_variance,
        );
    }
}

/// One part for each set, in the order of the sets.
pub(super) fn by_set(parts: impl IntoIterator<Item = Labelled>) -> BTreeMap<u32, Labelled> {
    let mut sums = BTreeMap::new();
    for part in parts {
        let sum = sums.entry(part.set).or_insert(Labelled {
            set: part.set,
            ..Labelled::default()
        });
        Sign::Plus.whole(&mut sum.live_bytes, part.live_bytes);
        Sign::Plus.real(&mut sum.live_count, part.live_count);
        Sign::Plus.real(&mut sum.live_bytes_variance, part.live_bytes_variance);
    }
    sums
}

/// Pairs the sets of two snapshots of one run.
pub(super) struct LabelPairing {
    /// For each set of `[later, earlier]`, the first one of the later with its labels.
    numbers: [Vec<Option<u32>>; 2],
}

impl LabelPairing {
    pub(super) fn new(later: &Profile, earlier: &Profile) -> Self {
        Self {
            numbers: [later, earlier].map(|profile| profile.label_sets_in(later)),
        }
    }

    /// The later sets, with what they allocated between the two. Of sets with the same labels, the
    /// first has it all.
    pub(super) fn sets(&self, later: &Profile, earlier: &Profile) -> Vec<LabelSet> {
        let [now, before] = [(0, later), (1, earlier)].map(|(side, profile)| {
            let mut sums = vec![LabelSet::default(); later.label_sets.len()];
            for (set, number) in profile.label_sets.iter().zip(&self.numbers[side]) {
                if let Some(number) = *number {
                    Sign::Plus.label_set(&mut sums[number as usize], set);
                }
            }
            sums
        });
        let between = |((mut sum, before), set): ((LabelSet, LabelSet), &LabelSet)| {
            // One that has less than before has been recycled meanwhile.
            if sum.allocated_bytes >= before.allocated_bytes {
                Sign::Minus.label_set(&mut sum, &before);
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
            by_set(site.labelled.iter().filter_map(renumbered))
        });
        let gain = |now: Labelled| {
            let before = earlier.get(&now.set).copied().unwrap_or_default();
            Labelled {
                live_bytes: now.live_bytes.saturating_sub(before.live_bytes),
                live_count: (now.live_count - before.live_count).max(0.0),
                live_bytes_variance: variance_of_change(
                    [before.live(), now.live()],
                    pair.allocated_variance(),
                ),
                ..now
            }
        };
        later
            .into_values()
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
