//! The walk itself: safe code over a passed-in reader, since the stack is bad input.
//!
//! A thread's outer frames seldom change between samples, so a trail remembers the last walk. A
//! walk depends only on where it starts and on the words that it reads. So once it reaches a
//! remembered frame, with every word read from there outwards unchanged, the rest is known. Checking
//! those words takes independent loads, where unwinding waits for a table lookup at each frame.

#![forbid(unsafe_code)]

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

/// A frame, and where the step to its caller read.
#[derive(Clone, Copy)]
struct Frame {
    address: u64,
    sp: u64,
    fp: u64,
    /// Where its caller's address was; 0 if it gave no step.
    return_slot: u64,
    /// Where its caller's `fp` was; 0 if it saved none, or if the walk doesn't depend on that.
    fp_slot: u64,
    /// Of the addresses from the outermost frame to this one. Until that is known, its rule.
    hash: u64,
}

const NO_FRAME: Frame = Frame {
    address: 0,
    sp: 0,
    fp: 0,
    return_slot: 0,
    fp_slot: 0,
    hash: 0,
};

/// The `fp` of a frame from which the walk doesn't depend on it. Most functions use it as a plain
/// register. A frame that really has this value is not reused.
const ANY_FP: u64 = u64::MAX - 7;

#[repr(C)]
pub(crate) struct Trail {
    /// How many of the outer frames a later walk may take over.
    reusable: usize,
    is_cut: bool,
    /// Outermost first.
    frames: [Frame; MAX_FRAMES],
    /// Those that have just been unwound, innermost first.
    fresh: [Frame; MAX_FRAMES],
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
        is_cut: false,
        frames: [NO_FRAME; _],
        fresh: [NO_FRAME; _],
    };

    pub(crate) fn forget(&mut self) {
        self.reusable = 0;
    }

    /// `rule_of` gives a return address's tagged form, and its rule.
    #[inline]
    pub(super) fn walk(
        &mut self,
        mut at: Registers,
        mut stack: impl Stack,
        rule_of: impl Fn(u64) -> (u64, Rule),
    ) -> Path<'_> {
        let mut known = unchanged(&self.frames[..self.reusable], &mut stack);
        // The stack pointer of the innermost frame that is known.
        let known_from = |known: &[Frame]| known.last().map_or(u64::MAX, |frame| frame.sp);
        let mut meeting_sp = known_from(known);
        let mut fresh = 0;
        let (is_cut, is_repeatable) = loop {
            if at.sp >= meeting_sp {
                while known_from(known) < at.sp {
                    known = &known[..known.len() - 1];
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
            (frame.address, frame.sp, frame.fp, frame.hash) = (address, at.sp, at.fp, rule.bits());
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

    /// Puts the `fresh` frames inside the `known` ones.
    #[inline(never)]
    fn extend(&mut self, known: usize, fresh: usize, is_repeatable: bool) -> Path<'_> {
        let (mut hash, mut needs_fp) = match known.checked_sub(1) {
            Some(last) => (self.frames[last].hash, self.frames[last].fp != ANY_FP),
            None => (self.is_cut.into(), false),
        };
        let (placed, fresh_frames) = (&mut self.frames[known..][..fresh], &self.fresh[..fresh]);
        let mut repeatable = if is_repeatable { fresh } else { 0 };
        for depth in 0..fresh {
            let mut frame = fresh_frames[fresh - 1 - depth];
            let rule = Rule::from_bits(frame.hash);
            if !rule.is_repeatable() || frame.fp == ANY_FP {
                repeatable = repeatable.min(depth);
            }
            let passes_fp_on = needs_fp && frame.fp_slot == 0;
            if !needs_fp {
                frame.fp_slot = 0;
            }
            needs_fp = rule.uses_fp() || passes_fp_on;
            if !needs_fp {
                frame.fp = ANY_FP;
            }
            hash = mix(hash, frame.address);
            placed[depth] = Frame { hash, ..frame };
        }
        self.reusable = known + repeatable;
        Path {
            frames: &self.frames[..(known + fresh).saturating_sub(1)],
            is_cut: self.is_cut,
        }
    }
}

/// The outer frames whose slots all hold what they held.
#[inline]
fn unchanged<'a>(frames: &'a [Frame], stack: &mut impl Stack) -> &'a [Frame] {
    let mut leads_to = |frame: &Frame, caller: &Frame| {
        stack.read(frame.return_slot).map(strip_signature) == Some(caller.address)
            && (frame.fp_slot == 0 || stack.read(frame.fp_slot) == Some(caller.fp))
    };
    match frames.first() {
        Some(outermost) if outermost.return_slot == 0 || leads_to(outermost, &NO_FRAME) => {
            let steps = frames
                .windows(2)
                .take_while(|pair| leads_to(&pair[1], &pair[0]));
            &frames[..1 + steps.count()]
        }
        _ => &[],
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
    let mut caller = Registers {
        pc: strip_signature(stack.read(step.return_slot)?),
        sp: step.caller_sp,
        fp: at.fp,
    };
    if step.fp_slot != 0 {
        // Not the end of the walk, or that would depend on a slot which it doesn't remember.
        caller.fp = stack.read(step.fp_slot).unwrap_or(0);
    }
    caller.pc = caller.pc.wrapping_add(rule.is_signal().into());
    Some((step, caller))
}

#[cfg(test)]
mod tests;
