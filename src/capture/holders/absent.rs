//! Only Linux lets a process read its own memory without the risk of a fault.

use heapsift_allocator::recorder::Snapshot;
use heapsift_profile::Scan;

use super::answer::Found;

pub(crate) fn find(_: &Snapshot) -> Found {
    Scan::Unsupported.into()
}
