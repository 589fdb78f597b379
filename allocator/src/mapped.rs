//! Memory for the tables. It comes straight from the system, so the program's allocator never
//! sees it; when the system refuses, sampling stops.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{control, os};

static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How much the tables have mapped.
pub(crate) fn bytes() -> usize {
    MAPPED_BYTES.load(Relaxed)
}

/// Room for `count` values, zeroed and aligned to a cache line at least.
pub(crate) fn zeroed<T>(count: usize) -> Option<NonNull<T>> {
    let bytes = count.checked_mul(size_of::<T>())?;
    let Some(pages) = os::map(bytes) else {
        control::run_out_of_memory();
        return None;
    };
    MAPPED_BYTES.fetch_add(bytes, Relaxed);
    Some(pages.cast())
}

/// A vector whose growth is explicit and may fail.
pub(crate) struct MappedVec<T: Copy> {
    /// `None` rather than dangling, so that an empty table is all zeros and takes no file space.
    start: Option<NonNull<T>>,
    len: usize,
    capacity: usize,
}

// SAFETY: the vector owns its values, as a `Vec` does.
unsafe impl<T: Copy + Send> Send for MappedVec<T> {}

impl<T: Copy> MappedVec<T> {
    pub(crate) const fn new() -> Self {
        Self {
            start: None,
            len: 0,
            capacity: 0,
        }
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    fn start(&self) -> *mut T {
        self.start.unwrap_or(NonNull::dangling()).as_ptr()
    }

    /// Makes the capacity at least `capacity`.
    pub(crate) fn grow_to(&mut self, capacity: usize) -> Option<()> {
        if capacity > self.capacity {
            let start = zeroed::<T>(capacity)?;
            let (from, to) = (self.start(), start.as_ptr());
            // SAFETY: the new pages are distinct from the old, and hold `len` values or more.
            unsafe { to.copy_from_nonoverlapping(from, self.len) };
            *self = Self {
                start: Some(start),
                len: self.len,
                capacity,
            };
        }
        Some(())
    }

    /// Makes room for `more` values, unless the length would pass `limit`.
    pub(crate) fn reserve(&mut self, more: usize, limit: usize) -> Option<()> {
        let needed = self.len.checked_add(more).filter(|&len| len <= limit)?;
        if needed <= self.capacity {
            return Some(());
        }
        let at_least = (16 << 10) / size_of::<T>();
        self.grow_to((self.capacity * 4).max(at_least).clamp(needed, limit))
    }

    /// Appends within the capacity.
    #[inline]
    pub(crate) fn push(&mut self, value: T) -> Option<()> {
        (self.len < self.capacity).then(|| {
            // SAFETY: the slot is inside the mapping.
            unsafe { self.start().add(self.len).write(value) };
            self.len += 1;
        })
    }

    /// Appends copies of `value` up to a length of `len`, or as far as the capacity allows.
    pub(crate) fn fill_to(&mut self, len: usize, value: T) {
        while self.len < len && self.push(value).is_some() {}
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }
}

impl<T: Copy> Deref for MappedVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` values have been written.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T: Copy> DerefMut for MappedVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T: Copy> Drop for MappedVec<T> {
    fn drop(&mut self) {
        if let Some(start) = self.start {
            let bytes = self.capacity * size_of::<T>();
            MAPPED_BYTES.fetch_sub(bytes, Relaxed);
            // SAFETY: `grow_to` mapped this many bytes here.
            unsafe { os::unmap(start.cast(), bytes) };
        }
    }
}
