//! One site's samples that were live at the heap's peak, and have since been freed.
//!
//! A new peak costs nothing for each site. The sums carry the number of their peak, and the first
//! free after a later peak resets them. Three words can't be cleared at once, so each word has a
//! tag in its lowest byte, and one with an old tag counts as zero.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::level::is_later;
use super::weight::{Estimate, SampleWeight, blocks};
use crate::memory::{Update, zeroable};

const TAG: u64 = 0xff;

zeroable! {
    pub(crate) struct PeakSums {
        /// The peak's number in the high half, and the current tag in the lowest byte.
        header: AtomicU64,
        bytes: AtomicU64,
        fixed_count: AtomicU64,
        variance: AtomicU64,
    }
}

fn peak_of(header: u64) -> u32 {
    (header >> 32) as u32
}

fn value_of(word: u64, header: u64) -> u64 {
    if word & TAG == header & TAG {
        word & !TAG
    } else {
        0
    }
}

impl PeakSums {
    /// Adds a sample that was live at peak number `peak`, unless a later peak has been seen.
    #[inline]
    pub(crate) fn add(&self, peak: u32, weight: SampleWeight) {
        let advanced = |header: u64| u64::from(peak) << 32 | (header + 1) & TAG;
        // A header of 0 is unused, and older than any number.
        let advance =
            |header| (header == 0 || is_later(peak, peak_of(header))).then(|| advanced(header));
        let header =
            (self.header.change(AcqRel, Acquire, advance)).map_or_else(|same| same, advanced);
        if peak_of(header) != peak {
            return;
        }
        let add_integer = |sum: u64, term: u64| sum.saturating_add(term.saturating_mul(TAG + 1));
        self.update(&self.bytes, header, |sum| add_integer(sum, weight.bytes));
        self.update(&self.fixed_count, header, |sum| {
            add_integer(sum, weight.fixed_count())
        });
        self.update(&self.variance, header, |sum| {
            (f64::from_bits(sum) + f64::from(weight.variance)).to_bits()
        });
    }

    #[inline]
    fn update(&self, word: &AtomicU64, header: u64, add: impl Fn(u64) -> u64) {
        _ = word.change(AcqRel, Acquire, |old| {
            let new = add(value_of(old, header)) & !TAG | header & TAG;
            // A word with a later peak's tag was written after that peak's header.
            (new != old && self.header.load(Acquire) == header).then_some(new)
        });
    }

    /// The sums for peak number `peak`, or for one that has come since that was read.
    pub(crate) fn read(&self, peak: u32) -> Estimate {
        let header = self.header.load(Acquire);
        if is_later(peak, peak_of(header)) {
            return Estimate::default();
        }
        let value = |word: &AtomicU64| value_of(word.load(Acquire), header);
        Estimate {
            bytes: value(&self.bytes) / (TAG + 1),
            count: blocks(value(&self.fixed_count) / (TAG + 1)),
            variance: f64::from_bits(value(&self.variance)),
        }
    }
}
