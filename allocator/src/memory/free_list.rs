//! A lock-free stack of the ids of unused slots (Treiber's).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::Update;

/// The list links its slots through one word of each, which the slot can't use meanwhile.
pub(crate) struct FreeList {
    /// The low half is the first id plus one, or 0. The high half counts the pushes, so that a pop
    /// fails if its slot has left the list and come back meanwhile.
    head: AtomicU64,
}

impl FreeList {
    pub(crate) const fn new() -> Self {
        Self {
            head: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(crate) fn push(&self, id: u32, link: &AtomicU32) {
        _ = self.head.change(Release, Relaxed, |head| {
            link.store(head as u32, Relaxed);
            Some(((head >> 32) + 1) << 32 | u64::from(id + 1))
        });
    }

    /// The id that is likely to be popped next.
    #[inline]
    pub(crate) fn peek(&self) -> Option<u32> {
        (self.head.load(Relaxed) as u32).checked_sub(1)
    }

    #[inline]
    pub(crate) fn pop<'a>(&self, link_of: impl Fn(u32) -> Option<&'a AtomicU32>) -> Option<u32> {
        let unlink = |head: u64| {
            let next = link_of((head as u32).checked_sub(1)?)?.load(Relaxed);
            Some(head >> 32 << 32 | u64::from(next))
        };
        let head = self.head.change(Acquire, Acquire, unlink).ok()?;
        Some(head as u32 - 1)
    }
}
