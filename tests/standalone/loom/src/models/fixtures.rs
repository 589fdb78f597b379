//! Small limits, and values to fill the tables with.

use std::sync::atomic::AtomicU8;

use crate::tables::filter::Filter;
use crate::tables::limits::{LIVE_SEGMENTS, Limits};
use crate::tables::live::{LiveSample, LiveTable};
use crate::tables::moment::Stamp;
use crate::tables::stacks::Stack;
use crate::tables::weight::SampleWeight;
use crate::unwind::StackTrace;

pub struct Tiny<const FIRST_SEGMENT: u32 = 2>;

impl<const FIRST_SEGMENT: u32> Limits for Tiny<FIRST_SEGMENT> {
    type Filter = [AtomicU8; 1];
    #[allow(
        clippy::declare_interior_mutable_const,
        reason = "it is an initial value"
    )]
    const EMPTY_FILTER: Self::Filter = [AtomicU8::new(0)];
    const WHOLE_SITES: u32 = 2;
    const WHOLE_FRAMES: u32 = 64;
    const SHORT_SITES: u32 = 1;
    const HELD_STACKS: usize = 8;
    const LIVE_SEGMENTS: [u32; LIVE_SEGMENTS] = [FIRST_SEGMENT, 2, 2, 2, 2, 2, 2];
    const LIVE_UNDER_AUTO: u32 = 8;
    const HISTORY_BUCKETS: usize = 2;
    const LABEL_SETS: usize = 2;
    const GROUND_SLOTS: usize = 1;
}

pub fn stack(frames: &[u64]) -> Stack<'_> {
    Stack::new(frames, false, StackTrace::new(frames, false).hash())
}

/// Every figure follows from `bytes`, so a mixture of two weights is no weight.
pub fn weight(bytes: u64) -> SampleWeight {
    SampleWeight {
        bytes,
        count: bytes as f32,
        variance: 2.0 * bytes as f32,
    }
}

/// Every figure but the key follows from `number`.
pub fn sample(key: u64, number: u32) -> LiveSample {
    LiveSample {
        key,
        weight: weight(number.into()),
        site: number,
        hold: None,
        labels: std::num::NonZero::new(number as u16 % 4 * 0x1111),
        born_ns: number.into(),
        born: Stamp::default(),
        peak_number: 1000 + number,
        regrown: number % 2 == 1,
        under_auto: false,
    }
}

/// A live table with its filter, which has one byte for all keys.
pub struct Live<L: Limits = Tiny> {
    pub table: LiveTable<L>,
    filter: L::Filter,
}

impl<L: Limits> Live<L> {
    pub fn with(samples: impl IntoIterator<Item = LiveSample>) -> Self {
        let live = Self {
            table: LiveTable::new(),
            filter: L::EMPTY_FILTER,
        };
        samples.into_iter().for_each(|sample| live.insert(sample));
        live
    }

    pub fn filter(&self) -> Filter<'_> {
        Filter(self.filter.as_ref())
    }

    pub fn insert(&self, sample: LiveSample) {
        let vacancy = self.table.reserve(|_| true).unwrap();
        (self.table.insert_drainable(vacancy, &sample, self.filter())).unwrap();
    }

    pub fn remove(&self, key: u64) -> Option<LiveSample> {
        let (sample, vacancy) = self.table.remove(key, self.filter())?;
        self.table.release(vacancy);
        Some(sample)
    }

    pub fn drain(&self) -> Vec<LiveSample> {
        let mut samples = Vec::new();
        (self.table).drain(self.filter(), |sample| samples.push(sample));
        samples
    }

    /// Each sample that a snapshot would find, with what `read_more` makes of it.
    pub fn read<T>(&self, read_more: impl FnMut(&LiveSample) -> T) -> Vec<(LiveSample, T)> {
        let mut found = Vec::new();
        self.table.for_each(read_more, |sample, more| {
            found.push((sample, more));
            Some(())
        });
        found
    }

    /// Checks that the table has these samples and no others, and empties it.
    pub fn assert_has(&self, samples: &[LiveSample]) {
        assert_eq!(self.read(|_| ()).len(), samples.len());
        for sample in samples {
            assert_eq!(self.remove(sample.key), Some(*sample));
        }
        assert!(!self.filter().is_near_sample(0));
    }
}
