//! The walk itself: safe code over a passed-in reader, since the stack is bad input.
//!
//! A thread's outer frames seldom change between samples, so a trail remembers the last walk. A
//! walk depends only on where it starts and on the words that it reads. So once it reaches a
//! remembered frame, with every word read from there outwards unchanged, the rest is known. Checking
//! those words takes independent loads, where unwinding waits for a table lookup at each frame.

#![forbid(unsafe_code)]

use std::hint::select_unpredictable;

use super::arch::strip_signature;
use super::rule::{Registers, Rule, Step};
use crate::capture::{MAX_FRAMES, TAG_SHIFT};
use crate::tables::mix;

/// The addresses that code can have.
const CODE: std::ops::Range<u64> = 4096..1 << TAG_SHIFT;

pub(super) trait Stack {
    /// The word at `address`, or `None` if that is outside the stack.
    fn read(&mut self, address: u64) -> Option<u64>;
}

/// A frame that has just been unwound.
#[derive(Clone, Copy)]
struct Fresh {
    address: u64,
    sp: u64,
    fp: u64,
    rule: Rule,
    /// Where its caller's address was; 0 if it gave no step.
    return_slot: u64,
    /// Where its caller's `fp` was; 0 if it saved none.
    fp_slot: u64,
}

/// A frame that has its place in the path.
#[derive(Clone, Copy)]
struct Frame {
    address: u64,
    sp: u64,
    fp: u64,
    /// Of the addresses from the outermost frame to this one.
    hash: u64,
}

const NO_FRAME: Frame = Frame {
    address: 0,
    sp: 0,
    fp: 0,
    hash: 0,
};

/// A word of the stack that the walk depended on.
#[derive(Clone, Copy)]
struct Read {
    slot: u64,
    word: u64,
}

const NO_READ: Read = Read { slot: 0, word: 0 };

/// The `fp` of a frame from which the walk doesn't depend on it. Most functions use it as a plain
/// register. A frame that really has this value is not reused.
const ANY_FP: u64 = u64::MAX - 7;

#[repr(C)]
pub(crate) struct Trail {
    /// How many of the outer frames a later walk may take over.
    reusable: usize,
    /// How many of `fp_reads` are in use.
    fp_read_count: usize,
    is_cut: bool,
    /// Outermost first.
    frames: [Frame; MAX_FRAMES],
    /// For each of `frames`, its caller's address. They lie apart, as each walk checks them all.
    return_reads: [Read; MAX_FRAMES],
    /// The few saved frame pointers that mattered, each with the index of the frame that saved it.
    fp_reads: [(usize, Read); MAX_FRAMES],
    /// Innermost first.
    fresh: [Fresh; MAX_FRAMES],
}

/// The callers of the frame that a walk started from.
#[derive(Clone, Copy)]
pub(crate) struct Path<'a> {
    frames: &'a [Frame],
    is_cut: bool,
}

impl Path<'_> {
    pub(crate) const UNKNOWN: Self = Self {
        frames: &[],
        is_cut: true,
    };

    #[inline]
    pub(crate) fn hash(self) -> u64 {
        self.frames.last().map_or(0, |frame| frame.hash)
    }

    pub(crate) fn is_cut(self) -> bool {
        self.is_cut || self.frames.is_empty()
    }

    /// Outermost first.
    pub(crate) fn frames(self) -> impl ExactSizeIterator<Item = u64> + Clone {
        self.frames.iter().map(|frame| frame.address)
    }
}

impl Trail {
    pub(crate) const EMPTY: Self = Self {
        reusable: 0,
        fp_read_count: 0,
        is_cut: false,
        frames: [NO_FRAME; _],
        return_reads: [NO_READ; _],
        fp_reads: [(0, NO_READ); _],
        fresh: [Fresh {
            address: 0,
            sp: 0,
            fp: 0,
            rule: Rule::from_bits(0),
            return_slot: 0,
            fp_slot: 0,
        }; _],
    };

    pub(crate) fn forget(&mut self) {
        self.reusable = 0;
    }

    /// `rule_of` gives a return address's tagged form, and its rule.
    #[inline(never)]
    pub(super) fn walk(
        &mut self,
        start: &Registers,
        mut stack: impl Stack,
        rule_of: impl Fn(u64) -> (u64, Rule),
    ) -> Path<'_> {
        let mut known = &self.frames[..self.count_unchanged(&mut stack)];
        // The stack pointer of the innermost frame that is known.
        let known_from = |known: &[Frame]| known.last().map_or(u64::MAX, |frame| frame.sp);
        let mut meeting_sp = known_from(known);
        let (mut at, mut fresh) = (*start, 0);
        let (is_cut, is_repeatable) = loop {
            if at.sp >= meeting_sp {
                while let [outer @ .., frame] = known
                    && frame.sp < at.sp
                {
                    known = outer;
                }
                meeting_sp = known_from(known);
                if let Some(frame) = known.last()
                    && (frame.sp, frame.address) == (at.sp, at.pc)
                    && (frame.fp == ANY_FP || frame.fp == at.fp)
                    && known.len() + fresh <= MAX_FRAMES
                {
                    let known = known.len();
                    return self.extend(known, fresh, true);
                }
            }
            let Some(frame) = self.fresh.get_mut(fresh) else {
                break (true, false);
            };
            fresh += 1;
            let (address, rule) = rule_of(at.pc);
            (frame.address, frame.sp, frame.fp, frame.rule) = (address, at.sp, at.fp, rule);
            let Some((step, caller)) = unwind(at, rule, &mut stack) else {
                (frame.return_slot, frame.fp_slot) = (0, 0);
                break (!rule.is_outermost(), rule.is_last());
            };
            (frame.return_slot, frame.fp_slot) = (step.return_slot, step.fp_slot);
            if !CODE.contains(&caller.pc) {
                // Some runtimes end a stack with a null return address.
                break (caller.pc != 0, caller.pc == 0);
            }
            at = caller;
        };
        self.is_cut = is_cut;
        self.extend(0, fresh, is_repeatable)
    }

    /// How many of the outer frames have slots that all hold what they held.
    #[inline]
    fn count_unchanged(&self, stack: &mut impl Stack) -> usize {
        let returns = &self.return_reads[..self.reusable];
        // Only the outermost frame can have given no step.
        let first = usize::from(returns.first().is_some_and(|read| read.slot == 0));
        let changed = returns[first..]
            .iter()
            .position(|read| stack.read(read.slot).map(strip_signature) != Some(read.word));
        let count = changed.map_or(returns.len(), |at| first + at);
        let mut fps = self.fp_reads[..self.fp_read_count].iter();
        fps.find(|(_, read)| stack.read(read.slot) != Some(read.word))
            .map_or(count, |&(frame, _)| frame.min(count))
    }

    /// Puts the `fresh` frames inside the `known` ones.
    #[inline(never)]
    fn extend(&mut self, known: usize, fresh: usize, is_repeatable: bool) -> Path<'_> {
        let mut caller = self.frames[..known].last().copied().unwrap_or(Frame {
            fp: ANY_FP,
            hash: self.is_cut.into(),
            ..NO_FRAME
        });
        let fp_reads = &self.fp_reads[..self.fp_read_count];
        self.fp_read_count -= fp_reads.iter().rev().take_while(|at| at.0 >= known).count();
        let mut repeatable = if is_repeatable { fresh } else { 0 };

        let places = &mut self.frames[known..][..fresh];
        let return_reads = &mut self.return_reads[known..][..fresh];
        let fresh_frames = &self.fresh[..fresh];
        for depth in 0..fresh {
            let frame = &fresh_frames[fresh - 1 - depth];
            let mut needs_fp = caller.fp != ANY_FP;
            if needs_fp && frame.fp_slot != 0 {
                let (slot, word) = (frame.fp_slot, caller.fp);
                self.fp_reads[self.fp_read_count] = (known + depth, Read { slot, word });
                self.fp_read_count += 1;
                needs_fp = false;
            }
            needs_fp |= frame.rule.uses_fp();
            if !frame.rule.is_repeatable() || frame.fp == ANY_FP {
                repeatable = repeatable.min(depth);
            }
            return_reads[depth] = Read {
                slot: frame.return_slot,
                word: caller.address,
            };
            caller = Frame {
                address: frame.address,
                sp: frame.sp,
                fp: if needs_fp { frame.fp } else { ANY_FP },
                hash: mix(caller.hash, frame.address),
            };
            places[depth] = caller;
        }
        self.reusable = known + repeatable;
        Path {
            frames: &self.frames[..(known + fresh).saturating_sub(1)],
            is_cut: self.is_cut,
        }
    }
}

/// The caller's registers; `None` if the rule or the stack gives none.
#[inline]
fn unwind(at: Registers, rule: Rule, stack: &mut impl Stack) -> Option<(Step, Registers)> {
    let step = rule.step(at, |address| stack.read(address))?;
    // Every step goes outwards, so every walk ends.
    if step.caller_sp <= at.sp {
        return None;
    }
    let pc = strip_signature(stack.read(step.return_slot)?);
    // About half of all frames save it, so a word is read either way to spare a branch.
    let saves_fp = step.fp_slot != 0;
    let saved = stack.read(select_unpredictable(
        saves_fp,
        step.fp_slot,
        step.return_slot,
    ));
    let caller = Registers {
        pc: pc.wrapping_add(rule.is_signal().into()),
        sp: step.caller_sp,
        // Not the end of the walk, or that would depend on a slot which it doesn't remember.
        fp: select_unpredictable(saves_fp, saved.unwrap_or(0), at.fp),
    };
    Some((step, caller))
}

#[cfg(test)]
mod tests;
