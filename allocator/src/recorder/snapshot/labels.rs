//! The sets of labels that a snapshot's live samples have.

use std::ops::Range;

use super::sums::Sum;
use crate::recorder::{Estimate, Limits};
use crate::tables::labels::{LABEL_TEXT_BYTES, LabelTable, LabelText, TOO_MANY, WeakLabels};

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
    /// The site's index in the batch.
    pub site: u32,
    /// An index into the snapshot's sets.
    pub set: u32,
    /// What they stand for.
    pub live: Estimate,
}

impl Sum for Labelled {
    fn key(&self) -> u64 {
        u64::from(self.site) << 32 | u64::from(self.set)
    }

    fn add(&mut self, other: &Self) {
        self.live.bytes = self.live.bytes.saturating_add(other.live.bytes);
        self.live.count += other.live.count;
        self.live.variance += other.live.variance;
    }
}

/// A set is copied when its first sample is read. By the end of the snapshot its samples may have
/// been freed, and its slot given to another set.
#[derive(Default)]
pub(super) struct LiveLabels {
    copies: Vec<Copied>,
    /// The copies' texts, without their trailing zeros.
    texts: Vec<u8>,
    /// By the number of a slot: one more than the index of its last copy, or 0.
    last_copy: Vec<u32>,
}

struct Copied {
    labels: WeakLabels,
    text: Option<Range<u32>>,
    allocated: Estimate,
}

impl LiveLabels {
    /// The index of the set's copy. Once the copies take `limit` bytes, it is that of the overflow.
    /// It is `None` if the set has been recycled, so that the sample which had it has been freed.
    pub(super) fn copy<L: Limits>(
        &mut self,
        table: &LabelTable<L>,
        labels: WeakLabels,
        limit: usize,
    ) -> Option<u32> {
        if let Some(index) = self.index_of(labels) {
            return Some(index);
        }
        if self.texts.len() + size_of_val(&self.copies[..]) >= limit && labels.id != TOO_MANY {
            return self.copy(table, table.downgrade(TOO_MANY), limit);
        }
        let (text, allocated) = table.read(labels)?;
        let start = self.texts.len() as u32;
        if let Some(text) = &text {
            let last_used = text.iter().rposition(|&byte| byte != 0);
            self.texts
                .extend(&text[..last_used.map_or(0, |last| last + 1)]);
        }
        self.copies.push(Copied {
            labels,
            text: text.map(|_| start..self.texts.len() as u32),
            allocated,
        });
        let slot = usize::from(labels.id.get());
        self.last_copy.resize(self.last_copy.len().max(slot + 1), 0);
        self.last_copy[slot] = self.copies.len() as u32;
        Some(self.copies.len() as u32 - 1)
    }

    fn index_of(&self, labels: WeakLabels) -> Option<u32> {
        let index = (self.last_copy.get(usize::from(labels.id.get()))?).checked_sub(1)?;
        (self.copies[index as usize].labels == labels).then_some(index)
    }

    /// The copies in order, and then the table's other sets that have allocated.
    pub(super) fn sets<L: Limits>(&self, table: &LabelTable<L>) -> impl Iterator<Item = LabelSet> {
        let copies = (0..).zip(&self.copies).map(|(index, copy)| {
            let padded = |range: Range<u32>| {
                let mut text = [0; LABEL_TEXT_BYTES];
                let used = &self.texts[range.start as usize..range.end as usize];
                text[..used.len()].copy_from_slice(used);
                text
            };
            // The set may have allocated more since it was copied, so take the newer figure.
            let is_last = self.index_of(copy.labels) == Some(index);
            let newer = is_last.then(|| table.read(copy.labels)).flatten();
            let newer = newer.filter(|(_, newer)| newer.bytes > copy.allocated.bytes);
            LabelSet {
                text: copy.text.clone().map(padded),
                allocated: newer.map_or(copy.allocated, |(_, newer)| newer),
            }
        });
        let others = table.iter().filter_map(|(labels, text, allocated)| {
            let is_new = allocated.bytes > 0 && self.index_of(labels).is_none();
            is_new.then_some(LabelSet { text, allocated })
        });
        copies.chain(others)
    }
}
