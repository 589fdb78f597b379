//! What the system tells about a process. No call here may take one of the program's locks.

use std::ops::Range;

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

    /// Access to its memory; `None` if the system refuses, as it does after a change of user.
    fn open_pages(&self) -> Option<Box<dyn PageReader + '_>>;
}

/// The residency and the contents of a process's pages.
pub trait PageReader {
    /// The size of a page, which is a power of two.
    fn page_size(&self) -> u64;

    /// Whether the page with this address counts towards RSS. The answer may be cached.
    fn is_resident(&mut self, address: u64) -> bool;

    /// Copies memory from `address` on, and returns how many bytes it could read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize;

    /// Whether reads work at all. A sandbox may grant access and then refuse every read.
    fn can_read(&mut self) -> bool;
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
    /// Whether it is private to the process, and is not a device.
    pub is_own_copy: bool,
}

/// A process's threads.
#[derive(Clone, Debug)]
pub struct Threads {
    /// How many are running.
    pub count: u32,
    /// In order, an address near the top of each stack but the main one; `None` if unknown.
    pub stack_tops: Option<Vec<u64>>,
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
}

/// The C library that a process runs on.
#[derive(Clone, Copy, Debug)]
pub struct CLibrary {
    /// Such as `glibc`.
    pub name: &'static str,
    /// Such as `2.36`.
    pub version: &'static str,
    /// The address of one of its functions.
    pub code_address: u64,
}
