//! What the system tells about a process. No call here may take one of the program's locks.

use std::ops::Range;

use heapsift_profile::{Allocator, Purging};

/// A process that is running.
pub trait ProcessView {
    /// Its accessible mappings, in order of address.
    fn mappings(&self) -> Option<Vec<Mapping>>;

    /// Its threads.
    fn threads(&self) -> Option<Threads>;

    /// The stack pointers of the threads that are blocked, in any order.
    fn stack_pointers(&self) -> Vec<u64>;

    /// The system's counts of its memory.
    fn status(&self) -> Status;

    /// Its C library, if that can be identified.
    fn c_library(&self) -> Option<CLibrary>;

    /// Which of jemalloc and mimalloc are linked in or preloaded.
    fn allocators(&self) -> Vec<LinkedAllocator>;

    /// Access to its memory; `None` if the system refuses.
    fn open_pages(&self) -> Option<Box<dyn PageReader + '_>>;
}

/// The residency and the contents of a process's pages.
pub trait PageReader {
    /// The size of a page, which is a power of two.
    fn page_size(&self) -> u64;

    /// Fills in the states of the pages from `start` on. They lie in one mapping, and are at most
    /// 512.
    fn states(&mut self, start: u64, states: &mut [PageState]);

    /// Visits each run of pages in `range` that map the kernel's page of zeros. Returns `false` if
    /// the system can't tell.
    fn for_each_zero_run(&mut self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) -> bool;

    /// Copies memory from `address` on, and returns how many bytes it could read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize;

    /// Whether reads work at all. A sandbox may grant access and then refuse every read.
    fn can_read(&mut self) -> bool;
}

pub(crate) const MAX_PAGES_AT_ONCE: usize = 512;

/// What the page tables have for a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageState {
    /// Nothing. Reading it would bring a page in.
    Absent,
    /// A page that counts towards RSS.
    Resident,
    /// A page that others may have too: after a `fork`, of a file, or the kernel's page of zeros.
    MaybeShared,
}

/// jemalloc or mimalloc, which the program may or may not use.
#[derive(Clone, Copy, Debug)]
pub struct LinkedAllocator {
    /// Which it is.
    pub allocator: Allocator,
    /// The address of one of its functions.
    pub code_address: u64,
    /// Its options, if they could be read.
    pub purging: Option<Purging>,
    /// Whether it asks for transparent huge pages.
    pub wants_huge_pages: bool,
    /// Whether it keeps the addresses that it has once had.
    pub retains_addresses: bool,
    /// Whether it rounds large blocks up to size classes too.
    pub has_large_classes: bool,
}

/// When the system gives the process transparent huge pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HugePages {
    /// It has none.
    #[default]
    Never,
    /// Where `madvise` asks for them.
    OnRequest,
    /// Wherever they fit.
    Always,
}

/// What lies behind a mapping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backing {
    /// A file, or the kernel's own code.
    File,
    /// The memory that `brk` grows.
    Break,
    /// The main thread's stack.
    MainStack,
    /// Anonymous memory of this process alone.
    Private,
    /// Anonymous memory that other processes can share.
    Shared,
}

/// A range of addresses with one backing and one set of permissions.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    /// Its addresses.
    pub range: Range<u64>,
    /// What lies behind it.
    pub backing: Backing,
    /// Whether it lies just above addresses that can't be accessed.
    pub is_guarded: bool,
    /// Whether it can be both read and written.
    pub is_writable: bool,
    /// Whether it is private to the process.
    pub is_own_copy: bool,
    /// Whether it is a device, which a read may have effects on.
    pub is_device: bool,
}

/// A process's threads.
#[derive(Clone, Debug)]
pub struct Threads {
    /// How many are running.
    pub count: u32,
    /// In order, an address near the top of each stack but the main one; `None` if unknown.
    pub stack_tops: Option<Vec<u64>>,
    /// In order, the executable's thread-locals of each thread for which they are known.
    pub thread_locals: Vec<Range<u64>>,
}

/// The system's counts of a process's memory. Each is `None` if the system doesn't report it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// The resident set size.
    pub rss_bytes: Option<u64>,
    /// The part of RSS that is mapped from files on disk.
    pub file_bytes: Option<u64>,
    /// The part of RSS that is shared memory, or is mapped from files in memory.
    pub shared_bytes: Option<u64>,
    /// The bytes in swap.
    pub swapped_bytes: Option<u64>,
    /// When it gets transparent huge pages.
    pub huge_pages: HugePages,
}

/// The C library that a process runs on.
#[derive(Clone, Copy, Debug)]
pub struct CLibrary {
    /// Its own `malloc`.
    pub allocator: Allocator,
    /// Such as `2.36`; empty if it is unknown.
    pub version: &'static str,
    /// The address of one of its functions.
    pub code_address: u64,
}
