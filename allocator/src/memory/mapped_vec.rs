//! A growing array with one owner.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::slice;

use super::Zeroable;
use crate::sys;

/// Its items are zero until they are written.
pub(crate) struct MappedVec<T: Zeroable + Copy> {
    start: NonNull<T>,
    len: usize,
}

impl<T: Zeroable + Copy> MappedVec<T> {
    pub(crate) const fn new() -> Self {
        Self {
            start: NonNull::dangling(),
            len: 0,
        }
    }

    /// The item at `index`. It is `None` if the system refuses the memory.
    pub(crate) fn get_or_grow(&mut self, index: usize) -> Option<&mut T> {
        if index >= self.len {
            let len = (2 * index).max(4096 / size_of::<T>());
            let start = sys::map(len.checked_mul(size_of::<T>())?)?.cast();
            let mut grown = Self { start, len };
            grown[..self.len].copy_from_slice(self);
            *self = grown;
        }
        self.get_mut(index)
    }
}

impl<T: Zeroable + Copy> Deref for MappedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `len` items are mapped here, and zeros are valid items.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T: Zeroable + Copy> DerefMut for MappedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T: Zeroable + Copy> Drop for MappedVec<T> {
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: `get_or_grow` mapped this many bytes here.
            unsafe { sys::unmap(self.start.cast(), self.len * size_of::<T>()) };
        }
    }
}
