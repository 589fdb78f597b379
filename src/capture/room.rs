//! Whether there is memory for a step. Rust aborts when an allocation fails.

use std::io;

use heapsift_allocator::recorder::has_memory_for;
use heapsift_reports::{Error, ErrorKind, Profile, Site};

use crate::os::{self, cgroup::Groups};

/// No profile can be made just now.
pub(crate) struct Unavailable;

pub(crate) const UNAVAILABLE: &str = "no profile: there is no memory to make one";

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        Self::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), UNAVAILABLE)
    }
}

/// What reading the cgroup's files takes.
const READING_BYTES: u64 = 256 << 10;

/// For a step that a report can do without. It must leave the program a quarter of its room, under
/// the address limit and in the cgroup, and must not get it throttled or swapped out.
pub(super) fn require(bytes: u64) -> Result<(), Unavailable> {
    require_with_files(bytes, 0)
}

/// The same for a step that also maps files. They take addresses, but the cgroup can drop their pages.
pub(super) fn require_with_files(bytes: u64, file_bytes: u64) -> Result<(), Unavailable> {
    let with_reserve = |bytes: u64| bytes.saturating_add(bytes / 3);
    let addresses = bytes.saturating_add(file_bytes);
    let fits = can_map(addresses, with_reserve(addresses))
        && with_reserve(bytes) <= Groups::find().headroom().before_stall;
    fits.then_some(()).ok_or(Unavailable)
}

/// For a step without which there is no report at all.
pub(super) fn require_essential(bytes: u64) -> Result<(), Unavailable> {
    let fits = can_map(bytes, bytes) && bytes <= Groups::find().headroom().before_kill;
    fits.then_some(()).ok_or(Unavailable)
}

/// The limit is asked first, since a trial takes the memory from the program for a moment. Only the
/// trial knows of other limits, such as `RLIMIT_DATA`, or of a system that doesn't overcommit.
fn can_map(bytes: u64, with_reserve: u64) -> bool {
    with_reserve <= os::address_space_left() && has_memory_for(bytes.max(READING_BYTES))
}

/// A generous guess at the memory that writing the profile in every format takes. Some formats
/// spell out each site's whole path.
pub(super) fn writers_need(profile: &Profile) -> u64 {
    let mut depths = Vec::with_capacity(profile.nodes.len());
    for node in &profile.nodes {
        depths.push(node.parent.map_or(1, |parent| depths[parent as usize] + 1));
    }
    let heap_sites = profile.heaps.iter().flat_map(|heap| &heap.sites);
    let need = |site: &Site| 512 + 32 * depths[site.node as usize];
    (2 << 20)
        + 256 * depths.len() as u64
        + profile
            .sites
            .iter()
            .chain(heap_sites)
            .map(need)
            .sum::<u64>()
}
