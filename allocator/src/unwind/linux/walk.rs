//! The walk itself. It is safe code over a passed-in reader, since the stack's contents can't be
//! trusted.
//!
//! A thread's outer frames seldom change between samples, so a cache remembers the last walk. A
//! walk depends only on where it starts and on the words that it reads. So once it reaches a
//! remembered frame, with every word read from there outwards unchanged, the rest is known. Checking
//! those words takes independent loads, where unwinding waits for a table lookup at each frame.

#![deny(unsafe_code)]

use std::hint::select_unpredictable;

use super::arch::strip_signature;
use super::rule::{Registers, Rule, Step};
use crate::memory::{mix, zeroable};
use crate::unwind::trace::{MAX_FRAMES, StackTrace, TAG_SHIFT, hash_seed};

/// The addresses that code can have.
const CODE: std::ops::Range<u64> = 4096..1 << TAG_SHIFT;

pub(super) trait Stack {
    /// The word at `address`, or `None` if that is outside the stack.
    fn read(&mut self, address: u64) -> Option<u64>;
}

zeroable! {
    /// A frame that has just been unwound.
    #[derive(Clone, Copy)]
    struct Fresh {
        address: u64,
        sp: u64,
        fp: u64,
        /// The bits of its rule.
        rule: u64,
        /// Where its caller's address was; 0 if it gave no step.
        return_slot: u64,
        /// Where its caller's `fp` was; 0 if it saved none.
        fp_slot: u64,
    }
}

zeroable! {
    /// A frame that has its place in the trace.
    #[derive(Clone, Copy)]
    struct Frame {
        sp: u64,
        fp: u64,
        /// The hash of the addresses from the outermost frame to this one.
        hash: u64,
    }
}

zeroable! {
    /// A saved frame pointer that the walk depended on.
    #[derive(Clone, Copy)]
    struct SavedFp {
        /// The index of the frame that saved it.
        frame: usize,
        slot: u64,
        word: u64,
    }
}

/// Replaces a frame's `fp` if the walk from that frame outwards doesn't depend on it. Most
/// functions use `fp` as a plain register. A frame that really has this value is not reused.
const ANY_FP: u64 = u64::MAX - 7;

zeroable! {
    #[repr(C)]
    pub(crate) struct WalkCache {
        /// How many of the outer frames a later walk may take over.
        reusable: usize,
        /// How many of `saved_fps` are in use.
        saved_fp_count: usize,
        is_cut: bool,
        /// Outermost first, as are the next two.
        addresses: [u64; MAX_FRAMES],
        /// Where each frame had its caller's address. Every walk checks them all.
        return_slots: [u64; MAX_FRAMES],
        frames: [Frame; MAX_FRAMES],
        saved_fps: [SavedFp; MAX_FRAMES],
        /// Innermost first.
        fresh: [Fresh; MAX_FRAMES],
    }
}

impl WalkCache {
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
    ) -> StackTrace<'_> {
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
                    && (frame.sp, self.addresses[known.len() - 1]) == (at.sp, at.pc)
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
            (frame.address, frame.sp, frame.fp, frame.rule) = (address, at.sp, at.fp, rule.bits());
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

    /// How many of the outer frames have slots that are all unchanged since the last walk.
    #[inline]
    fn count_unchanged(&self, stack: &mut impl Stack) -> usize {
        let Some((&outermost_slot, slots)) = self.return_slots[..self.reusable].split_first()
        else {
            return 0;
        };
        let mut holds = |slot, word| stack.read(slot).map(strip_signature) == Some(word);
        // The outermost frame gave no step, or returned to null.
        if outermost_slot != 0 && !holds(outermost_slot, 0) {
            return 0;
        }
        let mut returns = slots.iter().zip(&self.addresses);
        let count =
            1 + (returns.position(|(&slot, &caller)| !holds(slot, caller))).unwrap_or(slots.len());
        let mut fps = self.saved_fps[..self.saved_fp_count].iter();
        fps.find(|saved| stack.read(saved.slot) != Some(saved.word))
            .map_or(count, |saved| saved.frame.min(count))
    }

    /// Puts the `fresh` frames inside the `known` ones.
    #[inline(never)]
    fn extend(&mut self, known: usize, fresh: usize, is_repeatable: bool) -> StackTrace<'_> {
        let mut caller = self.frames[..known].last().copied().unwrap_or(Frame {
            sp: 0,
            fp: ANY_FP,
            hash: hash_seed(self.is_cut),
        });
        let saved_fps = self.saved_fps[..self.saved_fp_count].iter().rev();
        self.saved_fp_count -= saved_fps.take_while(|saved| saved.frame >= known).count();
        let mut repeatable = if is_repeatable { fresh } else { 0 };

        let places = &mut self.frames[known..][..fresh];
        let addresses = &mut self.addresses[known..][..fresh];
        let return_slots = &mut self.return_slots[known..][..fresh];
        let fresh_frames = &self.fresh[..fresh];
        for depth in 0..fresh {
            let frame = &fresh_frames[fresh - 1 - depth];
            let rule = Rule::from_bits(frame.rule);
            let mut needs_fp = caller.fp != ANY_FP;
            if needs_fp && frame.fp_slot != 0 {
                self.saved_fps[self.saved_fp_count] = SavedFp {
                    frame: known + depth,
                    slot: frame.fp_slot,
                    word: caller.fp,
                };
                self.saved_fp_count += 1;
                needs_fp = false;
            }
            needs_fp |= rule.uses_fp();
            if !rule.is_repeatable() || frame.fp == ANY_FP {
                repeatable = repeatable.min(depth);
            }
            (addresses[depth], return_slots[depth]) = (frame.address, frame.return_slot);
            caller = Frame {
                sp: frame.sp,
                fp: if needs_fp { frame.fp } else { ANY_FP },
                hash: mix(caller.hash, frame.address),
            };
            places[depth] = caller;
        }
        self.reusable = known + repeatable;
        // The innermost frame is the one that started the walk.
        let len = (known + fresh).saturating_sub(1);
        let hash = self.frames[..len].last().map_or(0, |frame| frame.hash);
        StackTrace::with_hash(&self.addresses[..len], self.is_cut, hash)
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
    // About half of all frames save `fp`, so read a word either way to avoid a branch.
    let saves_fp = step.fp_slot != 0;
    let saved = stack.read(select_unpredictable(
        saves_fp,
        step.fp_slot,
        step.return_slot,
    ));
    let caller = Registers {
        pc: pc.wrapping_add(rule.is_signal().into()),
        sp: step.caller_sp,
        // An unreadable `fp` doesn't end the walk. Otherwise the result would depend on a slot that
        // the cache doesn't check.
        fp: select_unpredictable(saves_fp, saved.unwrap_or(0), at.fp),
    };
    Some((step, caller))
}

#[cfg(test)]
mod tests;
