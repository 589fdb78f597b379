//! Only Linux tells enough to split RSS.

use heapsift_allocator::recorder::Snapshot;

pub(super) fn measure(_: &Snapshot) -> Option<super::Resident> {
    None
}
