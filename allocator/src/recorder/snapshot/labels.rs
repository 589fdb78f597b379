//! What each site holds with each set of labels.

use super::held::final_id;
use super::reserve::grow;
use crate::recorder::{Estimate, Limits};
use crate::tables::labels::{LabelTable, LabelText, WeakLabels};
use crate::tables::weight::SampleWeight;

/// A set of labels that has allocated something.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelSet {
    /// `None` for the one that stands for all sets past the limit.
    pub text: Option<LabelText>,
    /// Its bytes in the Rust heap since it was last recycled. It has no count.
    pub allocated: Estimate,
}

/// The live samples of one site that have one set of labels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Labelled {
    /// The site's id.
    pub site: u32,
    /// An index into the snapshot's sets.
    pub set: u32,
    /// What they stand for.
    pub live: Estimate,
}

/// The labels of the live samples that a snapshot has read so far.
///
/// A set is copied when its first sample is read. By the end of the snapshot its samples may have
/// been freed, and its slot given to another set.
#[derive(Default)]
pub(super) struct LiveLabels {
    sets: Vec<LabelSet>,
    /// By the number of a slot: the last set that was copied from it, with its index in `sets`.
    copied: Vec<Option<(WeakLabels, u32)>>,
    /// By site and index in `sets`.
    sums: Vec<((u32, u32), Estimate)>,
}

/// The set has been recycled, so the sample that had it has been freed.
pub(super) struct Recycled;

impl LiveLabels {
    /// The index of the set's copy. It is `None` if memory is refused.
    pub(super) fn copy<L: Limits>(
        &mut self,
        table: &LabelTable<L>,
        labels: WeakLabels,
    ) -> Option<Result<u32, Recycled>> {
        if let Some(index) = self.index_of(labels) {
            return Some(Ok(index));
        }
        let Some((text, allocated)) = table.read(labels) else {
            return Some(Err(Recycled));
        };
        let (slot, index) = (usize::from(labels.id.get()), self.sets.len() as u32);
        grow(&mut self.copied, slot + 1)?;
        self.sets.try_reserve(1).ok()?;
        self.sets.push(LabelSet { text, allocated });
        self.copied[slot] = Some((labels, index));
        Some(Ok(index))
    }

    fn index_of(&self, labels: WeakLabels) -> Option<u32> {
        let (known, index) = (*self.copied.get(usize::from(labels.id.get()))?)?;
        (known == labels).then_some(index)
    }

    /// `set` is what [`Self::copy`] gave.
    pub(super) fn add(&mut self, site: u32, set: u32, weight: SampleWeight) -> Option<()> {
        // Millions of samples may make few sums, so merging comes before growing.
        if self.sums.len() == self.sums.capacity() {
            self.merge();
            self.sums.try_reserve(self.sums.len() + 256).ok()?;
        }
        let mut live = Estimate::default();
        live.add(weight);
        self.sums.push(((site, set), live));
        Some(())
    }

    fn merge(&mut self) {
        self.sums.sort_unstable_by_key(|&(key, _)| key);
        self.sums.dedup_by(|(key, later), (kept_key, kept)| {
            if key == kept_key {
                kept.bytes = kept.bytes.saturating_add(later.bytes);
                kept.count += later.count;
                kept.variance += later.variance;
            }
            key == kept_key
        });
    }

    /// The sums are in the order of their sites. `first_held` is the id of the first of the held ones.
    pub(super) fn finish<L: Limits>(
        mut self,
        table: &LabelTable<L>,
        first_held: u32,
    ) -> Option<(Vec<LabelSet>, Vec<Labelled>)> {
        for (labels, text, allocated) in table.iter() {
            if let Some(index) = self.index_of(labels) {
                // The set may have allocated more since it was copied, so take the newer figure.
                let copy = &mut self.sets[index as usize].allocated;
                if allocated.bytes > copy.bytes {
                    *copy = allocated;
                }
            } else if allocated.bytes > 0 {
                self.sets.try_reserve(1).ok()?;
                self.sets.push(LabelSet { text, allocated });
            }
        }
        self.merge();
        let mut labelled = Vec::new();
        labelled.try_reserve_exact(self.sums.len()).ok()?;
        labelled.extend(self.sums.iter().map(|&((site, set), live)| Labelled {
            site: final_id(site, first_held),
            set,
            live,
        }));
        labelled.sort_unstable_by_key(|it| (it.site, it.set));
        Some((self.sets, labelled))
    }
}
