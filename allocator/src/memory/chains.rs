//! A lock-free hash set of ids that only grows. The items live elsewhere, each with its link.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::{InsertError, LazyArray};

/// An id is never 0, which ends a chain.
pub(crate) struct Chains {
    heads: LazyArray<AtomicU32>,
}

impl Chains {
    pub(crate) const fn new() -> Self {
        Self {
            heads: LazyArray::new(),
        }
    }

    /// `inspect` returns whether an item matches, and the id that it links to.
    #[inline]
    pub(crate) fn find(
        &self,
        hash: u64,
        inspect: impl Fn(u32) -> Option<(bool, u32)>,
    ) -> Option<u32> {
        Self::search(self.head(hash)?.load(Acquire), inspect)
    }

    #[inline]
    pub(crate) fn prefetch(&self, hash: u64) {
        self.head(hash).inspect(|&head| crate::sys::prefetch(head));
    }

    #[inline]
    fn head(&self, hash: u64) -> Option<&AtomicU32> {
        let heads = self.heads.get();
        heads.get(hash as usize & heads.len().wrapping_sub(1))
    }

    #[inline]
    fn search(mut id: u32, inspect: impl Fn(u32) -> Option<(bool, u32)>) -> Option<u32> {
        while id != 0 {
            match inspect(id)? {
                (true, _) => return Some(id),
                (false, next) => id = next,
            }
        }
        None
    }

    /// Publishes the finished item `id`, unless another thread has published an equal one. Returns
    /// the id that is in the set. `heads` is a power of two.
    pub(crate) fn insert(
        &self,
        heads: usize,
        hash: u64,
        id: u32,
        set_link: impl Fn(u32),
        inspect: impl Fn(u32) -> Option<(bool, u32)>,
    ) -> Result<u32, InsertError> {
        let heads = self.heads.get_or_map(heads)?;
        let head = &heads[hash as usize & (heads.len() - 1)];
        let mut first = head.load(Acquire);
        loop {
            if let Some(equal) = Self::search(first, &inspect) {
                return Ok(equal);
            }
            set_link(first);
            match head.compare_exchange(first, id, AcqRel, Acquire) {
                Ok(_) => return Ok(id),
                Err(newer) => first = newer,
            }
        }
    }

    pub(crate) fn mapped_bytes(&self) -> usize {
        self.heads.mapped_bytes()
    }
}
