//! The stacks that freed samples from the peak. Their drop glue shows the blocks' owners.
//!
//! They have a table of their own, so that the drop of a deep tree can't crowd out the stacks that
//! allocate. The outermost owner is in the outer frames, so a stack that doesn't fit keeps those.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::limits::Limits;
use super::peak_sums::PeakSums;
use super::stacks::Stack;
use super::tree::{OVERFLOW, Tree};
use super::weight::Estimate;
use crate::memory::{Chains, InsertError, Segmented, UpdateIf, mix, zeroable};

/// The outer frames that a shortened stack keeps.
const SHORT_LENGTHS: [usize; 5] = [48, 32, 24, 16, 0];
const CHAINS: usize = 4 << 10;

zeroable! {
    struct Entry {
        key: AtomicU64,
        /// The next entry in its hash chain.
        next: AtomicU32,
        node: AtomicU32,
        at_peak: PeakSums,
    }
}

pub(crate) struct FreeTable<L> {
    by_key: Chains,
    /// By id, from 1.
    entries: Segmented<Entry, 64>,
    last_entry: AtomicU32,
    /// The entries made for whole stacks, and for each of the short lengths.
    quotas_used: [AtomicU32; SHORT_LENGTHS.len() + 1],
    pub(crate) tree: Tree,
    limits: PhantomData<fn() -> L>,
}

impl<L: Limits> FreeTable<L> {
    const WHOLE_ENTRIES: u32 = L::WHOLE_SITES.div_ceil(16);
    const WHOLE_WORDS: u32 = L::WHOLE_FRAMES / 16;
    const SHORT_ENTRIES: u32 = L::SHORT_SITES.div_ceil(4);
    /// A shortened stack takes a word for each frame, one for its marker and one for its header.
    const MAX_WORDS: u32 = {
        let (mut words, mut index) = (Self::WHOLE_WORDS + 1, 0);
        while index < SHORT_LENGTHS.len() {
            words += (SHORT_LENGTHS[index] as u32 + 2) * Self::SHORT_ENTRIES;
            index += 1;
        }
        words
    };
    pub(crate) const MAX_BYTES: usize = size_of::<Entry>()
        * (1 + Self::WHOLE_ENTRIES as usize + SHORT_LENGTHS.len() * Self::SHORT_ENTRIES as usize)
        + CHAINS * size_of::<AtomicU32>()
        + Tree::max_bytes(Self::MAX_WORDS);

    pub(crate) const fn new() -> Self {
        Self {
            by_key: Chains::new(),
            entries: Segmented::new(),
            last_entry: AtomicU32::new(0),
            quotas_used: [const { AtomicU32::new(0) }; _],
            tree: Tree::new(),
            limits: PhantomData,
        }
    }

    /// The sums of the stack, or of as much of it as there is room for.
    pub(crate) fn sums_of(&self, whole: Stack<'_>) -> Result<&PeakSums, InsertError> {
        for (rank, used) in self.quotas_used.iter().enumerate() {
            let (stack, entries, words) = match rank.checked_sub(1) {
                None => (whole, Self::WHOLE_ENTRIES, Self::WHOLE_WORDS),
                Some(short) => (
                    outermost(whole, SHORT_LENGTHS[short]),
                    Self::SHORT_ENTRIES,
                    Self::MAX_WORDS,
                ),
            };
            let take_one = |used| (used < entries).then_some(used + 1);
            let id = match self.find(stack.hash) {
                Some(id) => Ok(id),
                None if used.update_if(Relaxed, Relaxed, take_one).is_err() => continue,
                None => self.create(stack, words),
            };
            match id {
                Err(InsertError::Full) => used.store(entries, Relaxed),
                Err(InsertError::OutOfMemory) => {
                    used.fetch_sub(1, Relaxed);
                    return Err(InsertError::OutOfMemory);
                }
                Ok(id) => return Ok(&self.entries.get(id).ok_or(InsertError::Full)?.at_peak),
            }
        }
        Err(InsertError::Full)
    }

    fn find(&self, key: u64) -> Option<u32> {
        self.by_key.find(key, |id| self.inspect(id, key))
    }

    fn inspect(&self, id: u32, key: u64) -> Option<(bool, u32)> {
        let entry = self.entries.get(id)?;
        Some((entry.key.load(Relaxed) == key, entry.next.load(Relaxed)))
    }

    #[cold]
    fn create(&self, stack: Stack<'_>, word_limit: u32) -> Result<u32, InsertError> {
        // Map first, so that a refusal uses up no id and no words.
        self.entries.get_or_map(self.last_entry.load(Relaxed) + 1)?;
        let node = (self.tree).insert(stack.path(), word_limit, Self::MAX_WORDS)?;
        let id = self.last_entry.fetch_add(1, Relaxed) + 1;
        let (entry, key) = (self.entries.get_or_map(id)?, stack.hash);
        entry.key.store(key, Relaxed);
        entry.node.store(node, Relaxed);
        let set_link = |next| entry.next.store(next, Relaxed);
        (self.by_key).insert(CHAINS, key, id, set_link, |id| self.inspect(id, key))
    }

    /// The node of each stack that has freed some of peak number `peak`, and how much it freed. Any
    /// later copy of the tree has that node.
    pub(crate) fn at_peak(&self, peak: u32) -> impl Iterator<Item = (u32, Estimate)> {
        (1..=self.last_entry.load(Relaxed)).filter_map(move |id| {
            let entry = self.entries.get(id)?;
            (self.find(entry.key.load(Relaxed)) == Some(id)).then_some(())?;
            Some((entry.node.load(Relaxed), entry.at_peak.read(peak))).filter(|it| it.1.bytes > 0)
        })
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.last_entry.load(Relaxed) as usize * size_of::<Entry>()
            + self.by_key.mapped_bytes()
            + self.tree.used_bytes()
    }
}

/// The same stack with at most `len` frames. With none, it is the overflow.
fn outermost(stack: Stack<'_>, len: usize) -> Stack<'_> {
    let marker = if len == 0 {
        Some(OVERFLOW)
    } else {
        stack.marker
    };
    match stack.frames.split_at_checked(len) {
        Some((frames, [_, ..])) => Stack {
            frames,
            marker,
            hash: (frames.iter().copied()).fold(mix(OVERFLOW, marker.unwrap_or(0)), mix),
        },
        _ => stack,
    }
}
