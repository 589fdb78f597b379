//! The walk itself: safe code over a passed-in reader, since the stack is bad input.
//!
//! A thread's outer frames seldom change between samples, so a trail remembers the last walk. A
//! walk depends only on where it starts and on the words that it reads. So once it reaches a
//! remembered frame, with every word read from there outwards unchanged, the rest is known. Checking
//! those words takes independent loads, where unwinding waits for a table lookup at each frame.

#![forbid(unsafe_code)]

use super::arch::strip_signature;
use super::rule::{Registers, Rule};
use crate::capture::{MAX_FRAMES, TAG_SHIFT};
use crate::tables::mix;

/// The addresses that code can have.
const CODE: std::ops::Range<u64> = 4096..1 << TAG_SHIFT;

pub(super) trait Stack {
    /// The word at `address`, or `None` if that is outside the stack.
    fn read(&mut self, address: u64) -> Option<u64>;
}

/// A remembered frame.
#[derive(Clone, Copy)]
struct Frame {
    address: u64,
    sp: u64,
    fp: u64,
    /// Of the addresses from the outermost frame to this one.
    hash: u64,
    /// How many of the words the walk from here outwards depends on.
    words: u32,
    /// Whether it also depends on `fp`, which most functions use as a plain register.
    needs_fp: bool,
}

/// A word that the last walk read.
#[derive(Clone, Copy)]
struct Word {
    address: u64,
    value: u64,
}

/// A frame that has just been unwound.
#[derive(Clone, Copy)]
struct Unwound {
    address: u64,
    sp: u64,
    fp: u64,
    rule: u64,
    /// Its address is 0 if the frame gave no step.
    return_word: Word,
    fp_slot: u64,
}

const NO_FRAME: Frame = Frame {
    address: 0,
    sp: 0,
    fp: 0,
    hash: 0,
    words: 0,
    needs_fp: false,
};
const NO_WORD: Word = Word {
    address: 0,
    value: 0,
};

pub(crate) struct Trail {
    /// How many of the outer frames a later walk may take over.
    reusable: usize,
    is_cut: bool,
    /// Outermost first, as are the words.
    frames: [Frame; MAX_FRAMES],
    words: [Word; 2 * MAX_FRAMES],
    /// Innermost first.
    unwound: [Unwound; MAX_FRAMES],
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
        words: [NO_WORD; _],
        unwound: [Unwound {
            address: 0,
            sp: 0,
            fp: 0,
            rule: 0,
            return_word: NO_WORD,
            fp_slot: 0,
        }; _],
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
        let mut known = unchanged(&self.frames[..self.reusable], &self.words, &mut stack);
        let mut fresh = 0;
        let mut is_repeatable = true;
        loop {
            while known.last().is_some_and(|frame| frame.sp < at.sp) {
                known = &known[..known.len() - 1];
            }
            if let Some(frame) = known.last()
                && (frame.sp, frame.address) == (at.sp, at.pc)
                && (!frame.needs_fp || frame.fp == at.fp)
                && known.len() + fresh <= MAX_FRAMES
            {
                let known = known.len();
                return self.extend(known, fresh, true);
            }
            let Some(unwound) = self.unwound.get_mut(fresh) else {
                (self.is_cut, is_repeatable) = (true, false);
                break;
            };
            fresh += 1;
            let (address, rule) = rule_of(at.pc);
            *unwound = Unwound {
                address,
                sp: at.sp,
                fp: at.fp,
                rule: rule.bits(),
                return_word: NO_WORD,
                fp_slot: 0,
            };
            match unwind(at, rule, &mut stack, unwound) {
                Some(caller) if CODE.contains(&caller.pc) => at = caller,
                // Some runtimes end a stack with a null return address.
                Some(caller) => {
                    self.is_cut = caller.pc != 0;
                    break;
                }
                None => {
                    (self.is_cut, is_repeatable) = (!rule.is_outermost(), rule.is_last());
                    break;
                }
            }
        }
        self.extend(0, fresh, is_repeatable)
    }

    /// Puts the `fresh` frames inside the `known` ones.
    #[inline]
    fn extend(&mut self, known: usize, fresh: usize, mut is_repeatable: bool) -> Path<'_> {
        let mut caller = match known.checked_sub(1) {
            Some(last) => self.frames[last],
            None => Frame {
                hash: self.is_cut.into(),
                ..NO_FRAME
            },
        };
        let mut reusable = known;
        let fresh_frames = self.unwound[..fresh].iter().rev();
        for (frame, unwound) in self.frames[known..].iter_mut().zip(fresh_frames) {
            let rule = Rule::from_bits(unwound.rule);
            let mut words = caller.words as usize;
            // Both are written either way, and counted only if they matter: that takes no branch.
            self.words[words] = unwound.return_word;
            words += usize::from(unwound.return_word.address != 0);
            self.words[words] = Word {
                address: unwound.fp_slot,
                value: caller.fp,
            };
            let saves_fp = unwound.fp_slot != 0;
            words += usize::from(saves_fp & caller.needs_fp);
            caller = Frame {
                address: unwound.address,
                sp: unwound.sp,
                fp: unwound.fp,
                hash: mix(caller.hash, unwound.address),
                words: words as u32,
                needs_fp: rule.uses_fp() | (caller.needs_fp & !saves_fp),
            };
            *frame = caller;
            is_repeatable &= rule.is_repeatable();
            reusable += usize::from(is_repeatable);
        }
        self.reusable = reusable;
        Path {
            frames: &self.frames[..(known + fresh).saturating_sub(1)],
            is_cut: self.is_cut,
        }
    }
}

/// The outer frames whose words are all as they were.
#[inline]
fn unchanged<'a>(mut frames: &'a [Frame], words: &[Word], stack: &mut impl Stack) -> &'a [Frame] {
    let words = &words[..frames.last().map_or(0, |frame| frame.words as usize)];
    let same = words
        .iter()
        .take_while(|word| stack.read(word.address) == Some(word.value))
        .count();
    while let [outer @ .., innermost] = frames
        && innermost.words as usize > same
    {
        frames = outer;
    }
    frames
}

/// The caller's registers; `None` if the rule or the stack gives none.
#[inline]
fn unwind(
    at: Registers,
    rule: Rule,
    stack: &mut impl Stack,
    unwound: &mut Unwound,
) -> Option<Registers> {
    let step = rule.step(at, |address| stack.read(address))?;
    // Every step goes outwards, so every walk ends.
    if step.caller_sp <= at.sp {
        return None;
    }
    let value = stack.read(step.return_slot)?;
    let fp = if step.fp_slot == 0 {
        at.fp
    } else {
        // Not the end of the walk, or that would depend on a word which it doesn't remember.
        stack.read(step.fp_slot).unwrap_or(0)
    };
    unwound.return_word = Word {
        address: step.return_slot,
        value,
    };
    unwound.fp_slot = step.fp_slot;
    Some(Registers {
        pc: strip_signature(value).wrapping_add(rule.is_signal().into()),
        sp: step.caller_sp,
        fp,
    })
}

#[cfg(test)]
mod tests;
