//! One live sample, and the slot that holds it.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use crate::memory::{Update, zeroable};
use crate::sys::prefetch;
use crate::tables::held_stacks::Hold;
use crate::tables::labels::{SET_ID_BITS, SetId};
use crate::tables::moment::Stamp;
use crate::tables::weight::SampleWeight;

/// A site's id and a hold share a word.
const SITE_BITS: u32 = 18;
const REGROWN: u32 = 1 << Stamp::BITS;
const UNDER_AUTO: u32 = 2 << Stamp::BITS;
/// The id of a set of labels is split. Its low bits lie above the flags, and its high bits above
/// `born_ns`, which still has room for nine years.
const LABELS_SHIFT: u32 = Stamp::BITS + 2;
const LOW_LABEL_BITS: u32 = u32::BITS - LABELS_SHIFT;
const BORN_NS_BITS: u32 = u64::BITS - (SET_ID_BITS - LOW_LABEL_BITS);
const BORN_NS: u64 = (1 << BORN_NS_BITS) - 1;

/// One sampled block that has not been freed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LiveSample {
    /// Its address. In a named heap, the scrambled address.
    pub(crate) key: u64,
    pub(crate) weight: SampleWeight,
    pub(crate) site: u32,
    /// Its whole stack, if the site has only the innermost frames.
    pub(crate) hold: Option<Hold>,
    /// The set of labels that it holds.
    pub(crate) labels: Option<SetId>,
    pub(crate) born_ns: u64,
    pub(crate) born: Stamp,
    /// The number of the heap's peak when it was allocated.
    pub(crate) peak_number: u32,
    pub(crate) regrown: bool,
    /// Whether `auto` chose its interval.
    pub(crate) under_auto: bool,
}

zeroable! {
    #[repr(C)]
    pub(super) struct Slot {
        /// It rises when a sample is added and when it is removed, so it is odd while the slot has one.
        version: AtomicU32,
        /// The peak's number, or the slot's link while it is in the free list.
        pub(super) peak_or_link: AtomicU32,
        key: AtomicU64,
        bytes: AtomicU64,
        born_ns: AtomicU64,
        count: AtomicU32,
        variance: AtomicU32,
        site_and_hold: AtomicU32,
        born_and_flags: AtomicU32,
    }
}

impl Slot {
    /// Prefetches both ends, since half of all slots lie across two cache lines.
    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(&self.version);
        prefetch(&self.born_and_flags);
    }

    /// Fills a slot that this thread has taken.
    #[inline]
    pub(super) fn write(&self, sample: &LiveSample) {
        // A reader that sees a new word must also see that the old sample is gone.
        fence(Release);
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let hold = u32::from(sample.hold.map_or(0, Hold::get));
        let flags = flag(sample.regrown, REGROWN) | flag(sample.under_auto, UNDER_AUTO);
        let labels = u32::from(sample.labels.map_or(0, SetId::get));
        let high_labels = u64::from(labels >> LOW_LABEL_BITS) << BORN_NS_BITS;
        self.peak_or_link.store(sample.peak_number, Relaxed);
        self.key.store(sample.key, Relaxed);
        self.bytes.store(sample.weight.bytes, Relaxed);
        self.born_ns
            .store(high_labels | sample.born_ns & BORN_NS, Relaxed);
        self.count.store(sample.weight.count.to_bits(), Relaxed);
        self.variance
            .store(sample.weight.variance.to_bits(), Relaxed);
        self.site_and_hold
            .store(hold << SITE_BITS | sample.site, Relaxed);
        self.born_and_flags
            .store(labels << LABELS_SHIFT | flags | sample.born.bits(), Relaxed);
    }

    /// Makes what [`Self::write`] wrote visible.
    #[inline]
    pub(super) fn publish(&self) {
        self.version
            .store(self.version.load(Relaxed).wrapping_add(1), Release);
    }

    /// The version, if the slot has a sample.
    #[inline]
    pub(super) fn live_version(&self) -> Option<u32> {
        Some(self.version.load(Acquire)).filter(|version| version % 2 == 1)
    }

    /// Whether all that was read since [`Self::live_version`] belongs to that sample.
    pub(super) fn still_has(&self, version: u32) -> bool {
        fence(Acquire);
        self.version.load(Relaxed) == version
    }

    /// Ends the sample, unless another thread has. The slot is then this thread's.
    #[inline]
    pub(super) fn claim(&self, version: u32) -> bool {
        (self.version)
            .exchange(version, version.wrapping_add(1), AcqRel, Relaxed)
            .is_ok()
    }

    #[inline]
    pub(super) fn key(&self) -> u64 {
        self.key.load(Relaxed)
    }

    #[inline]
    pub(super) fn read(&self) -> LiveSample {
        let site_and_hold = self.site_and_hold.load(Relaxed);
        let born_and_flags = self.born_and_flags.load(Relaxed);
        let born_ns = self.born_ns.load(Relaxed);
        let labels =
            ((born_ns >> BORN_NS_BITS) as u32) << LOW_LABEL_BITS | born_and_flags >> LABELS_SHIFT;
        LiveSample {
            key: self.key(),
            weight: SampleWeight {
                bytes: self.bytes.load(Relaxed),
                count: f32::from_bits(self.count.load(Relaxed)),
                variance: f32::from_bits(self.variance.load(Relaxed)),
            },
            site: site_and_hold & ((1 << SITE_BITS) - 1),
            hold: Hold::new((site_and_hold >> SITE_BITS) as u16),
            labels: SetId::new(labels as u16),
            born_ns: born_ns & BORN_NS,
            born: Stamp::from_bits(born_and_flags.into()),
            peak_number: self.peak_or_link.load(Relaxed),
            regrown: born_and_flags & REGROWN != 0,
            under_auto: born_and_flags & UNDER_AUTO != 0,
        }
    }
}
