//! Whole stacks that didn't fit in the stack table, each kept for as long as it has a live sample.
//!
//! Their sums are always charged to their shortened stack. So a slot that has no live sample can be
//! given to another stack at once, and the table never stays full.

use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::limits::Limits;
use super::stacks::Stack;
use crate::memory::{LazyArray, UpdateIf};

/// A stack may be in any slot of one group of this many.
const WAYS: usize = 8;
/// The words of a slot: a marker and the innermost frames. A 0 ends a shorter path.
pub(crate) const PATH_WORDS: usize = 96;

/// From the low bits up, a slot's state has the count of samples that hold it, the flag `WRITTEN`,
/// and its key's tag.
const REFERENCES: u64 = WRITTEN - 1;
const WRITTEN: u64 = 1 << 24;
const TAG: u64 = !(WRITTEN | REFERENCES);

/// One sample's hold on a slot: the slot's index plus one.
pub(crate) type Hold = NonZeroU16;

pub(crate) struct HeldStacks<L> {
    states: LazyArray<AtomicU64>,
    paths: LazyArray<[AtomicU64; PATH_WORDS]>,
    limits: PhantomData<fn() -> L>,
}

impl<L: Limits> HeldStacks<L> {
    pub(crate) const MAX_BYTES: usize = L::HELD_STACKS * (PATH_WORDS + 1) * size_of::<u64>();

    pub(crate) const fn new() -> Self {
        Self {
            states: LazyArray::new(),
            paths: LazyArray::new(),
            limits: PhantomData,
        }
    }

    /// It is `None` if every slot that the stack may have is held by others.
    #[cold]
    pub(crate) fn hold(&self, stack: Stack<'_>) -> Option<Hold> {
        let states = self.states.get_or_map(L::HELD_STACKS).ok()?;
        let paths = self.paths.get_or_map(L::HELD_STACKS).ok()?;
        let first = stack.hash as usize % (L::HELD_STACKS / WAYS) * WAYS;
        let tag = stack.hash & TAG;
        let take_first = |change: &dyn Fn(u64) -> Option<u64>| {
            (first..first + WAYS)
                .find(|&slot| states[slot].update_if(Acquire, Relaxed, change).is_ok())
        };
        let share = |state| {
            (state & !REFERENCES == tag | WRITTEN && state & REFERENCES < REFERENCES)
                .then_some(state + 1)
        };
        let slot = take_first(&share).or_else(|| {
            let slot = take_first(&|state| (state & REFERENCES == 0).then_some(tag + 1))?;
            // A reader that sees a new word must also see that the old samples have released the slot.
            fence(Release);
            let path = stack.innermost(PATH_WORDS - 1).path().chain([0]);
            for (word, frame) in paths[slot].iter().zip(path) {
                word.store(frame, Relaxed);
            }
            states[slot].fetch_add(WRITTEN, Release);
            Some(slot)
        })?;
        Hold::new(slot as u16 + 1)
    }

    #[cold]
    pub(crate) fn release(&self, hold: Hold) {
        if let Some(state) = self.states.get().get(usize::from(hold.get() - 1)) {
            state.fetch_sub(1, Release);
        }
    }

    /// The slot's path, outermost frame first. It is right only if the sample with this hold is
    /// still live after it has been read.
    pub(crate) fn path(&self, hold: Hold) -> impl Iterator<Item = u64> {
        let words = self.paths.get().get(usize::from(hold.get() - 1));
        let frames = words.into_iter().flatten().map(|word| word.load(Relaxed));
        frames.take_while(|&frame| frame != 0)
    }

    pub(crate) fn mapped_bytes(&self) -> usize {
        self.states.mapped_bytes() + self.paths.mapped_bytes()
    }
}
