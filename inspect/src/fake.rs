//! A made-up process for tests, with a heap in glibc's format.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use heapsift_profile::{Allocator, Purging};

use crate::address_space::AddressSpace;
use crate::layout::HeapLayout;
use crate::pages::Pages;
use crate::process::{
    Backing, CLibrary, HugePages, LinkedAllocator, Mapping, PageReader, PageState, ProcessView,
    Status, Threads,
};
use crate::profiler::{LiveSamples, ProfilerView, SampledBlock};

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const PAGE: u64 = 4 * KIB;

pub(crate) const STATICS: Range<u64> = 0x1000_0000..0x1010_0000;
pub(crate) const HEAP: Range<u64> = 0x2000_0000..0x2400_0000;
pub(crate) const OURS: Range<u64> = 0x3000_0000..0x3010_0000;
/// No mapping is here until a test adds one.
pub(crate) const UNUSED: u64 = 0x4000_0000;
pub(crate) const STACK: Range<u64> = 0x7000_0000..0x7010_0000;
pub(crate) const THREAD_LOCALS: Range<u64> = STACK.end - KIB..STACK.end - KIB / 2;
pub(crate) const STACK_POINTER: u64 = STACK.end - 8 * KIB;

/// Changes the words of a read, as a program that runs on may.
pub(crate) type Tear = Box<dyn FnMut(&mut [[u8; 8]])>;

/// A page is resident once it has been written.
pub(crate) struct Fake {
    pages: BTreeMap<u64, Vec<u8>>,
    mappings: Vec<Mapping>,
    /// The start of the heap's last chunk, from which blocks are taken.
    top: u64,
    blocks: Vec<SampledBlock>,
    pub(crate) stack_tops: Vec<u64>,
    pub(crate) glibc_version: &'static str,
    pub(crate) malloc_address: u64,
    pub(crate) swapped_bytes: u64,
    pub(crate) can_open: bool,
    pub(crate) can_read: bool,
    /// The samples that the program frees after the snapshot.
    pub(crate) freed_later: Vec<u64>,
    pub(crate) bytes_read: Cell<u64>,
    pub(crate) linked: Vec<LinkedAllocator>,
    pub(crate) allocator_type: &'static str,
    /// Where samples have lain that are freed now, and whether those were large.
    pub(crate) ground: Vec<(Range<u64>, bool)>,
    pub(crate) huge_pages: HugePages,
    /// Whether a `fork` has shared every page.
    pub(crate) is_forked: bool,
    /// Two places at which one more mapping is listed in turn.
    pub(crate) wandering: Cell<Option<[u64; 2]>>,
    pub(crate) tear: RefCell<Option<Tear>>,
}

pub(crate) fn linked(allocator: Allocator, is_prefixed: bool) -> LinkedAllocator {
    LinkedAllocator {
        allocator,
        code_address: OURS.start + 64,
        purging: Some(Purging {
            is_prefixed,
            ..Purging::default()
        }),
        wants_huge_pages: false,
        retains_addresses: true,
        has_large_classes: true,
    }
}

fn mapping(range: Range<u64>, backing: Backing) -> Mapping {
    Mapping {
        range,
        backing,
        is_guarded: false,
        is_writable: true,
        is_own_copy: true,
        is_device: false,
    }
}

impl Fake {
    pub(crate) fn new() -> Self {
        let mut fake = Self {
            pages: BTreeMap::new(),
            mappings: Vec::new(),
            top: HEAP.start,
            blocks: Vec::new(),
            stack_tops: Vec::new(),
            glibc_version: "2.36",
            malloc_address: STATICS.start,
            swapped_bytes: 0,
            can_open: true,
            can_read: true,
            freed_later: Vec::new(),
            bytes_read: Cell::new(0),
            linked: Vec::new(),
            allocator_type: "app::Wrapper",
            ground: Vec::new(),
            huge_pages: HugePages::Never,
            is_forked: false,
            wandering: Cell::new(None),
            tear: RefCell::new(None),
        };
        fake.map(STATICS, Backing::File);
        fake.map(HEAP, Backing::Break);
        fake.map(OURS, Backing::Private);
        fake.map(STACK, Backing::MainStack);
        fake
    }

    pub(crate) fn map(&mut self, range: Range<u64>, backing: Backing) -> &mut Mapping {
        let index = self
            .mappings
            .partition_point(|it| it.range.start < range.start);
        self.mappings.insert(index, mapping(range, backing));
        &mut self.mappings[index]
    }

    fn page(&mut self, address: u64) -> &mut [u8] {
        // The filler is neither a pointer nor a chunk's header.
        self.pages
            .entry(address / PAGE)
            .or_insert_with(|| vec![0xee; PAGE as usize])
    }

    pub(crate) fn touch(&mut self, start: u64, bytes: u64) {
        for page in start / PAGE..(start + bytes).div_ceil(PAGE) {
            self.page(page * PAGE);
        }
    }

    pub(crate) fn fill_with_zeros(&mut self, start: u64, bytes: u64) {
        for page in (start..start + bytes).step_by(PAGE as usize) {
            self.page(page).fill(0);
        }
    }

    pub(crate) fn write(&mut self, address: u64, word: u64) {
        self.page(address)[(address % PAGE) as usize..][..8].copy_from_slice(&word.to_ne_bytes());
    }

    /// An unsampled block on the heap, with all its pages resident.
    pub(crate) fn malloc(&mut self, size: u64) -> u64 {
        let (chunk, bytes) = (self.top, ((size + 23) & !15).max(32));
        self.top += bytes;
        self.touch(chunk, bytes);
        self.write(chunk + 8, bytes | 1);
        self.write(self.top + 8, (HEAP.end - self.top) | 1);
        chunk + 16
    }

    /// Clears the flag in `next`, the block that follows, which says that this one is in use.
    pub(crate) fn free_before(&mut self, next: u64) {
        let mut head = [0; 8];
        (&*self).read(next - 8, &mut head);
        self.write(next - 8, u64::from_ne_bytes(head) & !1);
    }

    /// An unsampled block that has a mapping to itself, with only its first page resident.
    pub(crate) fn malloc_mapped(&mut self, start: u64, bytes: u64) -> u64 {
        self.map(start..start + bytes, Backing::Private);
        self.write(start, 0);
        self.write(start + 8, bytes | 2);
        start + 16
    }

    /// Makes a block a sample of the Rust heap that stands for itself alone.
    pub(crate) fn sample(&mut self, address: u64, size: u64, site: u32) -> u64 {
        self.sample_for(size, address, size, site)
    }

    /// The same, for a sample that stands for this many `bytes`.
    pub(crate) fn sample_for(&mut self, bytes: u64, address: u64, size: u64, site: u32) -> u64 {
        let block = SampledBlock {
            address,
            size,
            bytes,
            site,
            is_rust: true,
            is_large: size >= 2 * PAGE,
        };
        let index = self.blocks.partition_point(|it| it.address < address);
        self.blocks.insert(index, block);
        address
    }

    pub(crate) fn malloc_sampled(&mut self, size: u64, site: u32) -> u64 {
        let address = self.malloc(size);
        self.sample(address, size, site)
    }

    pub(crate) fn samples(&self) -> LiveSamples {
        LiveSamples {
            blocks: self.blocks.clone(),
            site_count: 4,
            live_bytes: self.live_bytes(),
            is_complete: true,
            modules: vec![STATICS],
            allocator_type: self.allocator_type,
            ..LiveSamples::default()
        }
    }

    pub(crate) fn pages(&self) -> Pages<'_> {
        Pages::open(self, &self.mappings).unwrap()
    }

    pub(crate) fn layout(&self) -> Box<dyn HeapLayout> {
        AddressSpace::read(
            self,
            self,
            &mut self.pages(),
            &self.mappings,
            &self.stack_tops,
            &self.samples(),
        )
        .layout
    }
}

impl ProcessView for Fake {
    fn mappings(&self) -> Option<Vec<Mapping>> {
        let mut all = self.mappings.clone();
        if let Some([here, there]) = self.wandering.get() {
            self.wandering.set(Some([there, here]));
            let index = all.partition_point(|it| it.range.start < here);
            all.insert(index, mapping(here..here + PAGE, Backing::Private));
        }
        Some(all)
    }

    fn threads(&self) -> Option<Threads> {
        Some(Threads {
            count: 1 + self.stack_tops.len() as u32,
            stack_tops: Some(self.stack_tops.clone()),
            thread_locals: vec![THREAD_LOCALS],
        })
    }

    fn stack_pointers(&self) -> Vec<u64> {
        Vec::new()
    }

    fn status(&self) -> Status {
        let file_pages = self.pages.range(STATICS.start / PAGE..STATICS.end / PAGE);
        Status {
            rss_bytes: Some(self.pages.len() as u64 * PAGE),
            file_bytes: Some(file_pages.count() as u64 * PAGE),
            shared_bytes: Some(0),
            swapped_bytes: Some(self.swapped_bytes),
            huge_pages: self.huge_pages,
        }
    }

    fn c_library(&self) -> Option<CLibrary> {
        Some(CLibrary {
            allocator: Allocator::Glibc,
            version: self.glibc_version,
            code_address: STATICS.start,
        })
    }

    fn allocators(&self) -> Vec<LinkedAllocator> {
        self.linked.clone()
    }

    fn open_pages(&self) -> Option<Box<dyn PageReader + '_>> {
        self.can_open.then(|| Box::new(self) as _)
    }
}

impl PageReader for &Fake {
    fn page_size(&self) -> u64 {
        PAGE
    }

    fn states(&mut self, start: u64, states: &mut [PageState]) {
        for (page, state) in (start / PAGE..).zip(states) {
            *state = match (self.pages.contains_key(&page), self.is_forked) {
                (false, _) => PageState::Absent,
                (true, false) => PageState::Resident,
                (true, true) => PageState::MaybeShared,
            };
        }
    }

    fn for_each_zero_run(&mut self, _: Range<u64>, _: &mut dyn FnMut(Range<u64>)) -> bool {
        false
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        let mut done = 0;
        while self.can_read && done < bytes.len() {
            let at = address + done as u64;
            let page = self.pages.get(&(at / PAGE));
            let rest = &page.expect("a read must not bring a page in")[(at % PAGE) as usize..];
            let count = rest.len().min(bytes.len() - done);
            bytes[done..][..count].copy_from_slice(&rest[..count]);
            done += count;
        }
        if let Some(tear) = &mut *self.tear.borrow_mut() {
            tear(bytes[..done].as_chunks_mut().0);
        }
        self.bytes_read.update(|read| read + done as u64);
        done
    }

    fn can_read(&mut self) -> bool {
        self.can_read
    }
}

impl ProfilerView for Fake {
    fn live_bytes(&self) -> u64 {
        self.blocks.iter().map(|block| block.bytes).sum()
    }

    fn may_be_sampled(&self, address: u64) -> bool {
        !self.freed_later.contains(&address)
    }

    fn for_each_survivor(&self, visit: &mut dyn FnMut(u64)) {
        let addresses = self.blocks.iter().map(|block| block.address);
        addresses
            .filter(|&address| self.may_be_sampled(address))
            .for_each(visit);
    }

    fn for_each_ground(&self, visit: &mut dyn FnMut(Range<u64>, bool)) -> bool {
        let live = self
            .blocks
            .iter()
            .map(|it| (it.address..it.address + 1, false));
        (live.chain(self.ground.clone())).for_each(|(range, is_large)| visit(range, is_large));
        true
    }

    fn ground_cell_bytes(&self) -> u64 {
        512 * KIB
    }

    fn own_memory(&self) -> Vec<Range<u64>> {
        vec![OURS]
    }

    fn first_block(&self) -> u64 {
        HEAP.start + 16
    }

    fn malloc_address(&self) -> u64 {
        self.malloc_address
    }

    fn own_stack_pointer(&self) -> Option<u64> {
        Some(STACK_POINTER)
    }
}
