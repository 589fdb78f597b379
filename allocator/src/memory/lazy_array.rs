//! An array that is mapped at first use, and then never moves.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::{InsertError, Zeroable};
use crate::sys;

/// An array up to this size gets its pages at once, and a larger one as they are written.
const MAX_RESIDENT_BYTES: usize = 128 << 10;

pub(crate) struct LazyArray<T: Zeroable> {
    start: AtomicPtr<T>,
    /// It is set once, before `start`.
    len: AtomicUsize,
    owns: PhantomData<T>,
}

impl<T: Zeroable> LazyArray<T> {
    pub(crate) const fn new() -> Self {
        Self {
            start: AtomicPtr::new(ptr::null_mut()),
            len: AtomicUsize::new(0),
            owns: PhantomData,
        }
    }

    /// The items, or none before the array is mapped.
    #[inline]
    pub(crate) fn get(&self) -> &[T] {
        self.if_mapped().unwrap_or_default()
    }

    #[inline]
    fn if_mapped(&self) -> Option<&[T]> {
        let start = NonNull::new(self.start.load(Acquire))?;
        // SAFETY: `map` published `len` zeroed items here, which stay until `self` is dropped.
        Some(unsafe { slice::from_raw_parts(start.as_ptr(), self.len.load(Relaxed)) })
    }

    /// Returns the items, and maps them if needed. Only the first call's `len` is used. It must not
    /// be 0.
    #[inline]
    pub(crate) fn get_or_map(&self, len: usize) -> Result<&[T], InsertError> {
        match self.if_mapped() {
            Some(items) => Ok(items),
            None => self.map(len).ok_or(InsertError::OutOfMemory),
        }
    }

    /// Threads that race here each map pages, and all but one give theirs back.
    #[cold]
    fn map(&self, len: usize) -> Option<&[T]> {
        let earlier_len = self.len.compare_exchange(0, len.max(1), Relaxed, Relaxed);
        let bytes = size_of::<T>().checked_mul(earlier_len.err().unwrap_or(len.max(1)))?;
        let pages = match bytes {
            ..=MAX_RESIDENT_BYTES => sys::map_resident(bytes),
            _ => sys::map(bytes),
        };
        if let Some(pages) = pages
            && (self.start)
                .compare_exchange(ptr::null_mut(), pages.as_ptr().cast(), AcqRel, Acquire)
                .is_err()
        {
            // SAFETY: nobody else has seen these pages.
            unsafe { sys::unmap(pages, bytes) };
        }
        self.if_mapped()
    }

    pub(crate) fn mapped_bytes(&self) -> usize {
        size_of_val(self.get())
    }
}

impl<T: Zeroable> Drop for LazyArray<T> {
    /// Leaves a valid, empty array, since a library's static is dropped in place when it is unloaded.
    fn drop(&mut self) {
        let bytes = self.mapped_bytes();
        if let Some(start) = NonNull::new(self.start.swap(ptr::null_mut(), Relaxed)) {
            // SAFETY: `map` mapped this many bytes here, and no borrow of them is left.
            unsafe { sys::unmap(start.cast(), bytes) };
        }
    }
}
