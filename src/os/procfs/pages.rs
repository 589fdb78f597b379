//! Which pages are resident, from `pagemap`, and what is in them, from `mem`.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::Mapping;

const PRESENT: u64 = 1 << 63;
/// No other process has the page. That also tells it from the page of zeros that all share.
const EXCLUSIVE: u64 = 1 << 56;
/// The page is a file's, or was mapped to be shared.
const FILE: u64 = 1 << 61;
/// The entries that are read at once.
const BATCH: u64 = 512;
/// The pages that may be looked up one by one. A program can reserve far more than it has.
const MAX_LOOKS: u64 = 32 << 20;

pub(crate) struct Pages<'a> {
    mappings: &'a [Mapping],
    pagemap: File,
    memory: File,
    size: u64,
    /// Whether pages that are not exclusive may be real ones.
    shares_pages: bool,
    /// The number of the batch in `entries`.
    batch: Option<u64>,
    entries: Vec<[u8; 8]>,
    looks_left: u64,
}

impl<'a> Pages<'a> {
    /// `None` where the system keeps these from the process, as it does after a change of user.
    pub(crate) fn open(mappings: &'a [Mapping]) -> Option<Self> {
        let mut pages = Self {
            mappings,
            looks_left: MAX_LOOKS,
            pagemap: File::open("/proc/thread-self/pagemap").ok()?,
            memory: File::open("/proc/thread-self/mem").ok()?,
            // SAFETY: it takes no pointers.
            size: u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?,
            shares_pages: false,
            batch: None,
            entries: vec![[0; 8]; BATCH as usize],
        };
        // The loader writes this pointer, and nothing writes its page again. So that page is shared
        // for as long as a parent or a child of a `fork` lives.
        static RELOCATED: &u8 = &0;
        let address = std::hint::black_box(&raw const RELOCATED).addr();
        pages.shares_pages = pages.entry(address as u64) & (EXCLUSIVE | FILE) != EXCLUSIVE;
        Some(pages)
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    fn entry(&mut self, address: u64) -> u64 {
        let page = address >> self.size.trailing_zeros();
        if self.batch.replace(page / BATCH) != Some(page / BATCH) {
            let entries = self.entries.as_flattened_mut();
            let count = self.pagemap.read_at(entries, page / BATCH * BATCH * 8);
            entries[count.unwrap_or(0)..].fill(0);
        }
        u64::from_ne_bytes(self.entries[(page % BATCH) as usize])
    }

    pub(crate) fn is_resident(&mut self, address: u64) -> bool {
        let entry = self.entry(address);
        entry & PRESENT != 0 && (self.shares_pages || entry & (EXCLUSIVE | FILE) != 0)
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

    /// One range may take a quarter of the looks that are left. A longer one is sampled evenly.
    fn look_up_or_sample(&mut self, range: Range<u64>) -> u64 {
        let (length, batch_bytes) = (range.end - range.start, BATCH * self.size);
        let batches = (self.looks_left / 4 / BATCH).max(1);
        self.looks_left = self
            .looks_left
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

    /// Fills the start of `words` from `address` on, and says how many it filled. It stops at a page
    /// that is not resident, which reading would bring in. Memory that is gone ends it too.
    pub(crate) fn read(&mut self, address: u64, words: &mut [[u8; 8]]) -> usize {
        let (mut end, wanted) = (address, address + size_of_val(words) as u64);
        while end < wanted && self.is_resident(end) {
            end = wanted.min((end | (self.size - 1)) + 1);
        }
        let bytes = &mut words.as_flattened_mut()[..(end - address) as usize];
        self.memory.read_at(bytes, address).unwrap_or(0) / 8
    }

    pub(crate) fn words<const N: usize>(&mut self, address: u64) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        (self.read(address, &mut words) == N).then(|| words.map(u64::from_ne_bytes))
    }
}
