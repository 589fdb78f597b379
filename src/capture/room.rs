//! Whether there is memory for a step. Rust aborts when an allocation fails.

use std::io;

use heapsift_allocator::recorder::has_memory_for;
use heapsift_reports::{Error, ErrorKind, Profile, Site};

/// No profile can be made just now.
pub(crate) struct Unavailable;

pub(crate) const UNAVAILABLE: &str = "no profile: there is no memory to make one";

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        Self::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), UNAVAILABLE)
    }
}

pub(super) fn require(bytes: u64) -> Result<(), Unavailable> {
    has_memory_for(bytes).then_some(()).ok_or(Unavailable)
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
