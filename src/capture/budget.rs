//! The memory budget: whether a step of a report may take the memory that it needs. Each step asks
//! first, because Rust aborts when an allocation fails.
//!
//! Asking allocates a little, so call these on scratch memory.

use std::io;

use heapsift_allocator::recorder::has_memory_for;
use heapsift_inspect::Cgroups;
use heapsift_profile::{Error, ErrorKind, Format, Profile};

/// No profile can be made just now.
#[derive(Clone, Copy)]
pub(crate) struct Unavailable;

pub(crate) const UNAVAILABLE: &str = "no profile: there is no memory to make one";

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        Self::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), UNAVAILABLE)
    }
}

/// What reading the cgroup's files takes.
const READING_BYTES: u64 = 256 << 10;

/// For an optional step. It must leave the program a quarter of what is free under the address
/// limit and in the cgroup, and must not get it throttled or swapped out.
pub(super) fn require(bytes: u64) -> Result<(), Unavailable> {
    require_with_files(bytes, 0)
}

/// The same for a step that also maps files. They take addresses, but the cgroup can drop their pages.
pub(super) fn require_with_files(bytes: u64, file_bytes: u64) -> Result<(), Unavailable> {
    let with_reserve = |bytes: u64| bytes.saturating_add(bytes / 3);
    let addresses = bytes.saturating_add(file_bytes);
    let fits = can_map(addresses, with_reserve(addresses))
        && with_reserve(bytes) <= Cgroups::find().headroom().before_stall;
    fits.then_some(()).ok_or(Unavailable)
}

/// For a step without which there is no report at all.
pub(crate) fn require_essential(bytes: u64) -> Result<(), Unavailable> {
    let fits = can_map(bytes, bytes) && bytes <= Cgroups::find().headroom().before_kill;
    fits.then_some(()).ok_or(Unavailable)
}

/// Whether the budget allows writing the profile in this format.
pub(crate) fn can_write(profile: &Profile, format: Format) -> bool {
    heapsift_reports::budget::can_write(profile, format, |bytes| require_essential(bytes).is_ok())
}

/// Checks the address limit first, since a trial mapping briefly takes the memory from the program.
/// Only the trial detects other limits, such as `RLIMIT_DATA` or a system that doesn't overcommit.
fn can_map(bytes: u64, with_reserve: u64) -> bool {
    with_reserve <= heapsift_inspect::address_space_left()
        && has_memory_for(bytes.max(READING_BYTES))
}
