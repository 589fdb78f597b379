//! The call-path tree, in which stacks share their outer frames.
//!
//! The tree is a row of words that only grows. Each new stack appends one run: a header that names
//! the node it branches from, then its new frames, each the child of the word before. A node is
//! the index of its word, and 0 is the root. A run is published by linking it into a hash chain.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::memory::{Chains, InsertError, LazyArray, UpdateIf, mix};

/// In place of an address: the frames further out are unknown.
pub const CUT: u64 = 1;
/// In place of an address: the frames further out didn't fit in the table.
pub const OVERFLOW: u64 = 2;

/// Marks a header. Its high half has the next run in the chain, and its low half the parent.
const HEADER: u64 = 1 << 63;
const CHAINS: usize = 16 << 10;

/// One frame of the tree, as a snapshot has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// Its return address, or [`CUT`] or [`OVERFLOW`].
    pub address: u64,
    /// Its caller, which has a lower index; 0 if it is outermost.
    pub parent: u32,
}

pub(crate) struct Tree {
    words: LazyArray<AtomicU64>,
    /// The last word that has been taken.
    last: AtomicU32,
    runs: Chains,
}

fn run_hash(parent: u32, frame: u64) -> u64 {
    mix(u64::from(parent) << 32, frame)
}

impl Tree {
    pub(crate) const fn new() -> Self {
        Self {
            words: LazyArray::new(),
            last: AtomicU32::new(0),
            runs: Chains::new(),
        }
    }

    pub(super) const fn max_bytes(capacity: u32) -> usize {
        capacity as usize * size_of::<AtomicU64>() + CHAINS * size_of::<AtomicU32>()
    }

    /// The node of a path, given outermost frame first. New nodes stay under `limit`, which is at
    /// most `capacity`.
    pub(super) fn insert(
        &self,
        mut path: impl Iterator<Item = u64> + Clone,
        limit: u32,
        capacity: u32,
    ) -> Result<u32, InsertError> {
        let words = self.words.get_or_map(capacity as usize)?;
        let mut parent = 0;
        while let Some(frame) = path.clone().next() {
            parent = match self.child(parent, frame) {
                Some(child) => child,
                None => {
                    let run = self.append(words, path.clone(), limit)?;
                    let set_link = |next: u32| {
                        let header = HEADER | u64::from(next) << 32 | u64::from(parent);
                        words[run as usize].store(header, Relaxed);
                    };
                    let inspect = |run| self.inspect(run, parent, frame);
                    // If another thread has published an equal run first, the path continues along
                    // that one.
                    (self.runs).insert(CHAINS, run_hash(parent, frame), run, set_link, inspect)? + 1
                }
            };
            path.next();
        }
        Ok(parent)
    }

    #[inline]
    pub(crate) fn child(&self, parent: u32, frame: u64) -> Option<u32> {
        if self.word(parent + 1) == Some(frame) {
            return Some(parent + 1);
        }
        let inspect = |run| self.inspect(run, parent, frame);
        Some(self.runs.find(run_hash(parent, frame), inspect)? + 1)
    }

    #[inline]
    fn word(&self, index: u32) -> Option<u64> {
        Some(self.words.get().get(index as usize)?.load(Relaxed))
    }

    /// Whether the run branches from `parent` with `frame`, and the next run in its chain.
    fn inspect(&self, run: u32, parent: u32, frame: u64) -> Option<(bool, u32)> {
        let header = self.word(run)?;
        let is_match = header as u32 == parent && self.word(run + 1)? == frame;
        Some((is_match, ((header & !HEADER) >> 32) as u32))
    }

    /// Writes the frames after a word for their header, and returns the index of that word.
    fn append(
        &self,
        words: &[AtomicU64],
        frames: impl Iterator<Item = u64> + Clone,
        limit: u32,
    ) -> Result<u32, InsertError> {
        let run = self.reserve(1 + frames.clone().count() as u32, limit)?;
        // A plain loop, because `zip` takes much stack in a debug build, and this is near the
        // deepest point of a sample. The deepest is the first mapping under `Chains::insert`.
        let mut index = run as usize;
        for frame in frames {
            index += 1;
            words[index].store(frame, Relaxed);
        }
        Ok(run)
    }

    /// The first of `len` words that no other thread will write.
    fn reserve(&self, len: u32, limit: u32) -> Result<u32, InsertError> {
        let take = |last: u32| Some(last + len).filter(|&last| last < limit);
        let last = self.last.update_if(Relaxed, Relaxed, take);
        Ok(last.map_err(|_| InsertError::Full)? + 1)
    }

    /// One more than the highest node.
    pub(crate) fn node_limit(&self) -> u32 {
        self.last.load(Relaxed) + 1
    }

    /// The frame at `index`, which is on the path of a published site.
    pub(crate) fn node(&self, index: u32) -> Node {
        let [before, address] = [index - 1, index].map(|index| self.word(index).unwrap_or(0));
        let parent = match before & HEADER {
            0 => index - 1,
            _ => before as u32,
        };
        Node { address, parent }
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.last.load(Relaxed) as usize * size_of::<AtomicU64>() + self.runs.mapped_bytes()
    }
}
