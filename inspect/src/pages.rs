//! Counts and reads a process's resident pages, and never makes another page resident.

use std::ops::Range;

use crate::process::{Backing, MAX_PAGES_AT_ONCE, Mapping, PageReader, PageState, ProcessView};

/// A range that is sampled is looked up in runs of this many pages.
const BATCH: u64 = MAX_PAGES_AT_ONCE as u64;
/// Where the system can't list the pages of zeros, one page is read for each run of this many.
const PAGES_OF_A_PROBE: usize = 64;
/// No process has memory from here on.
const MAX_ADDRESS: u64 = 1 << 57;
/// The pages that may be looked up one by one. A program can reserve far more than it has.
const MAX_LOOKUPS: u64 = 32 << 20;
const RECENT_PAGES: usize = 4096;

pub(crate) struct Pages<'a> {
    reader: Box<dyn PageReader + 'a>,
    mappings: &'a [Mapping],
    size: u64,
    lookups_left: u64,
    /// The addresses whose pages are in `states`.
    window: Range<u64>,
    states: [PageState; MAX_PAGES_AT_ONCE],
    /// Whether the window may still have pages of zeros, which count towards no RSS.
    may_have_zeros: bool,
    /// The ends of pages from which [`Self::words`] has read, each at its number's place.
    recent: Vec<u64>,
}

impl<'a> Pages<'a> {
    pub(crate) fn open(process: &'a dyn ProcessView, mappings: &'a [Mapping]) -> Option<Self> {
        let reader = process.open_pages()?;
        Some(Self {
            size: reader.page_size(),
            reader,
            mappings,
            lookups_left: MAX_LOOKUPS,
            window: 0..0,
            states: [PageState::Absent; _],
            may_have_zeros: false,
            recent: vec![0; RECENT_PAGES],
        })
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn can_read(&mut self) -> bool {
        self.reader.can_read()
    }

    /// Whether the page can be read without bringing it in. The answer may be cached.
    pub(crate) fn is_present(&mut self, address: u64) -> bool {
        let index = self.move_window(address);
        self.states[index] != PageState::Absent
    }

    /// Returns the index of the address's page.
    #[inline]
    fn move_window(&mut self, address: u64) -> usize {
        if !self.window.contains(&address) {
            self.load_window(address);
        }
        ((address - self.window.start) >> self.size.trailing_zeros()) as usize
    }

    fn load_window(&mut self, address: u64) {
        let (all, span) = (self.mappings, BATCH * self.size);
        let next = all.partition_point(|it| it.range.end <= address);
        // A heap may have grown into the gap between two mappings since they were listed.
        let (bounds, backing) = match all.get(next) {
            Some(it) if it.range.start <= address => (it.range.clone(), it.backing),
            after => {
                let start = next.checked_sub(1).map_or(0, |it| all[it].range.end);
                (
                    start..after.map_or(u64::MAX, |it| it.range.start),
                    Backing::Private,
                )
            }
        };
        let first = address - address % span;
        self.window = first.max(bounds.start)..first.saturating_add(span).min(bounds.end);
        let count = (self.window.end - self.window.start).div_ceil(self.size) as usize;
        self.states[count..].fill(PageState::Absent);
        (self.reader).states(self.window.start, &mut self.states[..count]);
        self.may_have_zeros = !matches!(backing, Backing::File | Backing::Shared);
    }

    /// Marks the window's pages of zeros as absent. They look like pages that a `fork` has shared.
    fn drop_zero_pages(&mut self) {
        if !std::mem::take(&mut self.may_have_zeros)
            || !self.states.contains(&PageState::MaybeShared)
        {
            return;
        }
        let (start, size, states) = (self.window.start, self.size, &mut self.states);
        let index = |address: u64| ((address - start) / size) as usize;
        let mut clear =
            |run: Range<u64>| states[index(run.start)..index(run.end)].fill(PageState::Absent);
        if self
            .reader
            .for_each_zero_run(self.window.clone(), &mut clear)
        {
            return;
        }
        for first in (0..MAX_PAGES_AT_ONCE).step_by(PAGES_OF_A_PROBE) {
            let run = first..first + PAGES_OF_A_PROBE;
            let shared =
                Vec::from_iter(run.filter(|&at| self.states[at] == PageState::MaybeShared));
            let mut probes = [1, 3]
                .iter()
                .filter_map(|it| shared.get(shared.len() * it / 4));
            if probes.all(|&at| self.is_all_zeros(start + at as u64 * size)) {
                shared
                    .iter()
                    .for_each(|&at| self.states[at] = PageState::Absent);
            }
        }
    }

    /// Whether the 4 KiB from `address` on, which are present, can be read and are all zeros.
    pub(crate) fn is_all_zeros(&mut self, address: u64) -> bool {
        let mut bytes = [0; 4096];
        self.reader.read(address, &mut bytes) == bytes.len() && bytes == [0; 4096]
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
            let first = self.move_window(at);
            self.drop_zero_pages();
            let end = range.end.min(self.window.end);
            let pages = &self.states[first..=((end - 1 - self.window.start) / self.size) as usize];
            let count = |pages: &[PageState]| {
                pages.iter().filter(|&&it| it != PageState::Absent).count() as u64
            };
            bytes += count(pages) * self.size
                - count(&pages[..1]) * (at % self.size)
                - count(&pages[pages.len() - 1..]) * (end.wrapping_neg() % self.size);
            at = end;
        }
        bytes
    }

    /// Copies memory from `address` into `words`, and returns how many it filled. It stops at
    /// unmapped memory, and at a page that is not present, since reading that page would bring it
    /// in.
    pub(crate) fn read(&mut self, address: u64, words: &mut [[u8; 8]]) -> usize {
        // Any word of the program's may be given as an address.
        if address >= MAX_ADDRESS {
            return 0;
        }
        let (mut end, wanted) = (address, address + size_of_val(words) as u64);
        while end < wanted && self.is_present(end) {
            end = wanted.min((end | (self.size - 1)) + 1);
        }
        let bytes = &mut words.as_flattened_mut()[..(end - address) as usize];
        if bytes.is_empty() {
            0
        } else {
            self.reader.read(address, bytes) / 8
        }
    }

    /// An allocator's metadata is read in turn with its blocks, and would move the window each time.
    /// So a page that was present is taken to be so still.
    pub(crate) fn words<const N: usize>(&mut self, address: u64) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        let place = (address / self.size) as usize % RECENT_PAGES;
        let page_end = (address | (self.size - 1)).checked_add(1)?;
        let filled = match self.recent[place] == page_end && page_end - address >= 8 * N as u64 {
            true => self.reader.read(address, words.as_flattened_mut()) / 8,
            false => self.read(address, &mut words),
        };
        (filled == N).then(|| {
            self.recent[place] = page_end;
            words.map(u64::from_ne_bytes)
        })
    }
}
