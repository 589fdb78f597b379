//! A value that one thread at a time may borrow. A second borrow fails instead of waiting.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Update, Zeroable};

#[repr(C, align(64))]
pub(crate) struct TryCell<T> {
    is_borrowed: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the flag lets one thread at a time reach the value.
unsafe impl<T: Send> Sync for TryCell<T> {}

// SAFETY: zeros are a valid value that is not borrowed.
unsafe impl<T: Zeroable> Zeroable for TryCell<T> {}

impl<T> TryCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self {
            is_borrowed: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub(crate) fn try_borrow(&self) -> Option<TryGuard<'_, T>> {
        let taken = self.is_borrowed.exchange(false, true, Acquire, Relaxed);
        taken.is_ok().then(|| TryGuard(self, PhantomData))
    }
}

/// Like the `&mut T` that it stands for, it is `Sync` only if `T` is.
pub(crate) struct TryGuard<'a, T>(&'a TryCell<T>, PhantomData<&'a mut T>);

impl<T> Deref for TryGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the cell's only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for TryGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the cell's only guard, and it is borrowed uniquely.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for TryGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.is_borrowed.store(false, Release);
    }
}
