//! Sets of labels, each kept for as long as a thread, a future or a live sample holds it.
//!
//! A set is a string of bytes that only the caller reads. A sample has its set's number, so labels
//! don't multiply the sites. A slot that nothing holds may be given to another set.

use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::float::add_f64;
use super::limits::Limits;
use super::weight::{Estimate, SampleWeight};
use crate::memory::{LazyArray, UpdateIf, mix, zeroable};

/// The length of a set's text. A shorter one is filled up with zeros.
pub const LABEL_TEXT_BYTES: usize = 256;
/// A set's text.
pub type LabelText = [u8; LABEL_TEXT_BYTES];

/// A set's slot plus one, or [`TOO_MANY`].
pub(crate) type SetId = NonZeroU16;
pub(crate) const SET_ID_BITS: u32 = 14;
/// Stands for every set that found no slot.
pub(crate) const TOO_MANY: SetId = SetId::new((1 << SET_ID_BITS) - 1).unwrap();

/// A set may be in any of this many slots. With nine in ten held, one set in 1,000 finds none.
const PROBES: usize = 64;

/// From the low bits up, a slot's state has its reference count, the flag `WRITTEN`, and its text's
/// tag.
const REFERENCES: u64 = WRITTEN - 1;
const WRITTEN: u64 = 1 << 32;
const TAG: u64 = !(WRITTEN | REFERENCES);

zeroable! {
    struct Slot {
        state: AtomicU64,
        /// What the Rust heap has allocated with this set.
        bytes: AtomicU64,
        variance: AtomicU64,
    }
}

/// Refers to a set without holding it. It no longer matches once the slot has another set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WeakLabels {
    pub(crate) id: SetId,
    tag: u32,
}

pub(crate) struct LabelTable<L> {
    slots: LazyArray<Slot>,
    texts: LazyArray<[AtomicU64; LABEL_TEXT_BYTES / 8]>,
    overflow: Slot,
    limits: PhantomData<fn() -> L>,
}

/// Skips the trailing zeros, since most texts are short.
#[inline]
fn hash_of(words: &[[u8; 8]]) -> u64 {
    let last_used = words.iter().rposition(|word| *word != [0; 8]);
    let used = &words[..last_used.map_or(0, |last| last + 1)];
    (used.iter()).fold(0, |hash, word| mix(hash, u64::from_ne_bytes(*word)))
}

impl<L: Limits> LabelTable<L> {
    pub(crate) const fn new() -> Self {
        Self {
            slots: LazyArray::new(),
            texts: LazyArray::new(),
            overflow: Slot {
                state: AtomicU64::new(0),
                bytes: AtomicU64::new(0),
                variance: AtomicU64::new(0),
            },
            limits: PhantomData,
        }
    }

    #[inline]
    fn slot(&self, id: SetId) -> Option<&Slot> {
        self.slots.get().get(usize::from(id.get() - 1))
    }

    /// Holds the set with this text. Two threads that add one text at once may each get a slot.
    pub(crate) fn intern(&self, text: &LabelText) -> SetId {
        self.try_intern(text).unwrap_or(TOO_MANY)
    }

    fn try_intern(&self, text: &LabelText) -> Option<SetId> {
        let texts = self.texts.get_or_map(L::LABEL_SETS).ok()?;
        let slots = self.slots.get_or_map(L::LABEL_SETS).ok()?;
        let words = text.as_chunks().0;
        let hash = hash_of(words);
        // The number of slots is prime, so any step reaches them all.
        let (first, step) = (
            hash as u32 as usize % L::LABEL_SETS,
            1 + (hash >> 16) as u32 as usize % (L::LABEL_SETS - 1),
        );
        let probes =
            (0..PROBES.min(L::LABEL_SETS)).map(|probe| (first + probe * step) % L::LABEL_SETS);
        let id = |index: usize| SetId::new(index as u16 + 1);

        let mut unused = None;
        for index in probes.clone() {
            match slots[index].state.load(Relaxed) {
                0 => {
                    unused = Some(index);
                    break;
                }
                state if state & TAG == hash & TAG && Self::hold_if(&slots[index], hash) => {
                    let stored = texts[index].iter().map(|word| word.load(Relaxed));
                    if stored.eq(words.iter().map(|word| u64::from_ne_bytes(*word))) {
                        return id(index);
                    }
                    slots[index].state.fetch_sub(1, Release);
                }
                _ => {}
            }
        }
        // Prefer an unused slot, so that a set which nothing holds keeps its figures as long as
        // possible.
        let take = |state| (state & REFERENCES == 0).then_some(hash & TAG | 1);
        let index = (unused.into_iter().chain(probes))
            .find(|&index| slots[index].state.update_if(Acquire, Relaxed, take).is_ok())?;
        for (word, bytes) in texts[index].iter().zip(words) {
            word.store(u64::from_ne_bytes(*bytes), Relaxed);
        }
        slots[index].bytes.store(0, Relaxed);
        slots[index].variance.store(0, Relaxed);
        slots[index].state.fetch_add(WRITTEN, Release);
        id(index)
    }

    /// Holds the slot's set, if that is written in full and has this tag.
    fn hold_if(slot: &Slot, tag: u64) -> bool {
        let share = |state| (state & !REFERENCES == tag & TAG | WRITTEN).then_some(state + 1);
        slot.state.update_if(Acquire, Relaxed, share).is_ok()
    }

    /// Holds the set, unless it has been recycled.
    pub(crate) fn upgrade(&self, weak: WeakLabels) -> Option<SetId> {
        let hold = |slot| Self::hold_if(slot, u64::from(weak.tag) << 32);
        self.slot(weak.id).is_none_or(hold).then_some(weak.id)
    }

    /// The set must stay held until this returns, or the result may refer to the slot's next set.
    pub(crate) fn downgrade(&self, id: SetId) -> WeakLabels {
        let state = self.slot(id).map_or(0, |slot| slot.state.load(Relaxed));
        WeakLabels {
            id,
            tag: ((state & TAG) >> 32) as u32,
        }
    }

    /// Holds a set that the caller holds already.
    #[inline]
    pub(crate) fn hold_again(&self, id: SetId) {
        self.slot(id).map(|slot| slot.state.fetch_add(1, Relaxed));
    }

    #[inline(never)]
    pub(crate) fn release(&self, id: SetId) {
        self.slot(id).map(|slot| slot.state.fetch_sub(1, Release));
    }

    /// Charges a sample to a set that the caller holds.
    pub(crate) fn add_allocation(&self, id: SetId, weight: SampleWeight) {
        let slot = self.slot(id).unwrap_or(&self.overflow);
        slot.bytes.fetch_add(weight.bytes, Relaxed);
        add_f64(&slot.variance, weight.variance.into());
    }

    /// The text of a set that the caller holds; `None` for the overflow.
    pub(crate) fn text(&self, id: SetId) -> Option<LabelText> {
        let (words, mut text) = (self.texts.get().get(usize::from(id.get() - 1))?, [0; _]);
        for (bytes, word) in text.as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = word.load(Relaxed).to_ne_bytes();
        }
        Some(text)
    }

    /// A set's text and what it has allocated, unless it has been recycled.
    pub(crate) fn read(&self, weak: WeakLabels) -> Option<(Option<LabelText>, Estimate)> {
        let id = self.upgrade(weak)?;
        let (slot, text) = (self.slot(id).unwrap_or(&self.overflow), self.text(id));
        let allocated = Estimate {
            bytes: slot.bytes.load(Relaxed),
            variance: f64::from_bits(slot.variance.load(Relaxed)),
            count: 0.0,
        };
        self.release(id);
        Some((text, allocated))
    }

    /// Each set in order, with its text and what it has allocated.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (WeakLabels, Option<LabelText>, Estimate)> {
        let ids = (1..=self.slots.get().len() as u16).filter_map(SetId::new);
        ids.chain([TOO_MANY]).filter_map(|id| {
            let weak = self.downgrade(id);
            let (text, allocated) = self.read(weak)?;
            Some((weak, text, allocated))
        })
    }

    pub(crate) fn used_bytes(&self) -> usize {
        let used = self
            .slots
            .get()
            .iter()
            .filter(|slot| slot.state.load(Relaxed) != 0);
        self.slots.mapped_bytes() + used.count() * LABEL_TEXT_BYTES
    }
}
