//! Which pages are resident, from `pagemap`, and what is in them, from `mem`.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::process::PageReader;

const PRESENT: u64 = 1 << 63;
/// No other process has the page. The kernel's shared page of zeros never has this bit.
const EXCLUSIVE: u64 = 1 << 56;
/// The page belongs to a file, or was mapped to be shared.
const FILE: u64 = 1 << 61;
/// The entries that are read at once.
const BATCH: u64 = 512;

pub(super) struct Pagemap<'a> {
    pagemap: &'a File,
    memory: &'a File,
    on_read: fn(),
    page_size: u64,
    /// Whether a page that is not exclusive may be shared by a `fork`, and not be the page of zeros.
    shares_pages: bool,
    /// The number of the batch in `entries`.
    batch: Option<u64>,
    entries: Vec<[u8; 8]>,
}

impl<'a> Pagemap<'a> {
    pub(super) fn new([pagemap, memory]: &'a [File; 2], on_read: fn()) -> Option<Self> {
        let mut pages = Self {
            pagemap,
            memory,
            on_read,
            // SAFETY: it takes no pointers.
            page_size: u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?,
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

    fn entry(&mut self, address: u64) -> u64 {
        let page = address >> self.page_size.trailing_zeros();
        if self.batch.replace(page / BATCH) != Some(page / BATCH) {
            (self.on_read)();
            let entries = self.entries.as_flattened_mut();
            let count = self.pagemap.read_at(entries, page / BATCH * BATCH * 8);
            entries[count.unwrap_or(0)..].fill(0);
        }
        u64::from_ne_bytes(self.entries[(page % BATCH) as usize])
    }
}

impl PageReader for Pagemap<'_> {
    fn page_size(&self) -> u64 {
        self.page_size
    }

    fn is_resident(&mut self, address: u64) -> bool {
        let entry = self.entry(address);
        entry & PRESENT != 0 && (self.shares_pages || entry & (EXCLUSIVE | FILE) != 0)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        (self.on_read)();
        self.memory.read_at(bytes, address).unwrap_or(0)
    }

    fn can_read(&mut self) -> bool {
        let (probe, mut copy) = (std::hint::black_box(u64::MAX), [0; 8]);
        let address = (&raw const probe).addr() as u64;
        self.is_resident(address)
            && self.read(address, &mut copy) == 8
            && copy == probe.to_ne_bytes()
    }
}
