//! What each site holds with each set of labels.

use super::held::final_id;
use crate::recorder::{Estimate, Limits};
use crate::tables::labels::{LabelTable, LabelText, WeakLabels};
use crate::tables::weight::Weight;

/// A set of labels that has allocated something.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelSet {
    /// `None` for the one that stands for all sets past the limit.
    pub text: Option<LabelText>,
    /// Its bytes in the global heap since it was last recycled. It has no count.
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

#[derive(Default)]
pub(super) struct LiveLabels(Vec<((WeakLabels, u32), Estimate)>);

impl LiveLabels {
    pub(super) fn add(&mut self, site: u32, labels: WeakLabels, weight: Weight) -> Option<()> {
        // Millions of samples may make few sums, so merging comes before growing.
        if self.0.len() == self.0.capacity() {
            self.merge();
            self.0.try_reserve(self.0.len() + 256).ok()?;
        }
        let mut live = Estimate::default();
        live.add(weight);
        self.0.push(((labels, site), live));
        Some(())
    }

    fn merge(&mut self) {
        self.0.sort_unstable_by_key(|&(key, _)| key);
        self.0.dedup_by(|(key, later), (kept_key, kept)| {
            if key == kept_key {
                kept.bytes = kept.bytes.saturating_add(later.bytes);
                kept.count += later.count;
                kept.variance += later.variance;
            }
            key == kept_key
        });
    }

    /// The sums are in the order of their sites. `first_held` is the id of the first of the held ones.
    /// A sample that has been freed since, and whose set has been recycled, goes without labels.
    pub(super) fn finish<L: Limits>(
        mut self,
        table: &LabelTable<L>,
        first_held: u32,
    ) -> Option<(Vec<LabelSet>, Vec<Labelled>)> {
        self.merge();
        let (mut sets, mut labelled) = (Vec::new(), Vec::new());
        labelled.try_reserve_exact(self.0.len()).ok()?;
        for (labels, text, allocated) in table.iter() {
            let from_first = &self.0[self.0.partition_point(|it| it.0.0 < labels)..];
            let own = &from_first[..from_first.partition_point(|it| it.0.0 == labels)];
            if allocated.bytes > 0 || !own.is_empty() {
                labelled.extend(own.iter().map(|&((_, site), live)| Labelled {
                    site: final_id(site, first_held),
                    set: sets.len() as u32,
                    live,
                }));
                sets.try_reserve(1).ok()?;
                sets.push(LabelSet { text, allocated });
            }
        }
        labelled.sort_unstable_by_key(|it| (it.site, it.set));
        Some((sets, labelled))
    }
}
