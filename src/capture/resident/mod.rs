//! Where RSS goes.

#[cfg_attr(target_os = "linux", path = "split.rs")]
#[cfg_attr(not(target_os = "linux"), path = "absent.rs")]
mod split;

use std::collections::BTreeMap;

use heapsift_allocator::recorder::Snapshot;
use heapsift_profile::Memory;

pub(super) struct Resident {
    pub(super) memory: Memory,
    /// The live bytes that are not resident, by the recorder's site; `None` where unknown.
    pub(super) untouched: Option<BTreeMap<u32, u64>>,
}

/// `None` where the system doesn't tell, or memory is short.
pub(super) fn measure(raw: &Snapshot) -> Option<Resident> {
    let blocks = raw.blocks.as_ref().map_or(0, Vec::len);
    super::room::require(((1 << 20) + 64 * raw.sites.len() + 16 * blocks) as u64).ok()?;
    split::measure(raw)
}
