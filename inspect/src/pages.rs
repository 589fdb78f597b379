//! Counts and reads a process's resident pages, and never makes another page resident.

use std::ops::Range;

use crate::process::{Mapping, PageReader, ProcessView};

/// A range that is sampled is looked up in runs of this many pages.
const BATCH: u64 = 512;
/// The pages that may be looked up one by one. A program can reserve far more than it has.
const MAX_LOOKUPS: u64 = 32 << 20;

pub(crate) struct Pages<'a> {
    reader: Box<dyn PageReader + 'a>,
    mappings: &'a [Mapping],
    size: u64,
    lookups_left: u64,
}

impl<'a> Pages<'a> {
    pub(crate) fn open(process: &'a dyn ProcessView, mappings: &'a [Mapping]) -> Option<Self> {
        let reader = process.open_pages()?;
        Some(Self {
            size: reader.page_size(),
            reader,
            mappings,
            lookups_left: MAX_LOOKUPS,
        })
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn can_read(&mut self) -> bool {
        self.reader.can_read()
    }

    pub(crate) fn is_resident(&mut self, address: u64) -> bool {
        self.reader.is_resident(address)
    }

    /// How many of these bytes lie in resident pages.
    pub(crate) fn resident_bytes(&mut self, range: Range<u64>) -> u64 {
        if range.end <= range.start.saturating_add(16 * self.size) {
            return self.look_up(range);
        }
        let (all, Range { start, end }) = (self.mappings, range);
        let from_first = &all[all.partition_point(|it| it.range.end <= start)..];
        let overlapping = from_first.iter().take_while(|it| it.range.start < end);
        let parts = overlapping.map(|it| start.max(it.range.start)..end.min(it.range.end));
        parts.map(|part| self.look_up_or_sample(part)).sum()
    }

    /// One range may use a quarter of the remaining look-ups. A longer one is sampled evenly.
    fn look_up_or_sample(&mut self, range: Range<u64>) -> u64 {
        let (length, batch_bytes) = (range.end - range.start, BATCH * self.size);
        let batches = (self.lookups_left / 4 / BATCH).max(1);
        self.lookups_left = self
            .lookups_left
            .saturating_sub((length / self.size).min(batches * BATCH));
        if length <= batches * batch_bytes {
            return self.look_up(range);
        }
        let step = length / batches;
        let starts =
            (0..batches).map(|batch| range.start + batch * step + (step - batch_bytes) / 2);
        let found: u64 = starts
            .map(|start| self.look_up(start..start + batch_bytes))
            .sum();
        (u128::from(found) * u128::from(length) / u128::from(batches * batch_bytes)) as u64
    }

    fn look_up(&mut self, range: Range<u64>) -> u64 {
        let (mut at, mut bytes) = (range.start, 0);
        while at < range.end {
            let next = range.end.min((at | (self.size - 1)) + 1);
            bytes += u64::from(self.is_resident(at)) * (next - at);
            at = next;
        }
        bytes
    }

    /// Copies memory from `address` into `words`, and returns how many it filled. It stops at
    /// unmapped memory, and at a page that is not resident, since reading that page would bring it
    /// in.
    pub(crate) fn read(&mut self, address: u64, words: &mut [[u8; 8]]) -> usize {
        let (mut end, wanted) = (address, address + size_of_val(words) as u64);
        while end < wanted && self.is_resident(end) {
            end = wanted.min((end | (self.size - 1)) + 1);
        }
        let bytes = &mut words.as_flattened_mut()[..(end - address) as usize];
        self.reader.read(address, bytes) / 8
    }

    pub(crate) fn words<const N: usize>(&mut self, address: u64) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        (self.read(address, &mut words) == N).then(|| words.map(u64::from_ne_bytes))
    }
}
