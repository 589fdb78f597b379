//! A lock for short holds. It never allocates, and never waits for a thread that no longer exists.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// The state of a [`Lock`], apart from its data.
pub(crate) struct RawLock(AtomicBool);

impl RawLock {
    #[inline]
    pub(crate) fn try_acquire(&self) -> bool {
        !self.0.swap(true, Acquire)
    }

    /// Fails only in the child of a fork that ran no handlers, where the holder is gone for ever.
    #[inline]
    pub(crate) fn acquire(&self) -> bool {
        self.try_acquire() || self.wait()
    }

    #[cold]
    fn wait(&self) -> bool {
        let mut attempts = 0u32;
        while self.0.load(Relaxed) || !self.try_acquire() {
            attempts = attempts.saturating_add(1);
            match attempts {
                ..200 => std::hint::spin_loop(),
                _ if crate::fork::holder_is_gone() => return false,
                200..220 => std::thread::yield_now(),
                // Yielding doesn't let a holder of lower priority run; sleeping does.
                _ => std::thread::sleep(Duration::from_micros(50)),
            }
        }
        true
    }

    /// # Safety
    /// The caller acquired the lock, or its holder no longer exists.
    #[inline]
    pub(crate) unsafe fn release(&self) {
        self.0.store(false, Release);
    }
}

/// Data behind a lock, on cache lines of its own.
#[repr(C, align(64))]
pub(crate) struct Lock<T> {
    pub(crate) raw: RawLock,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Guard`, and only one of those exists at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self {
            raw: RawLock(AtomicBool::new(false)),
            value: UnsafeCell::new(value),
        }
    }

    /// See [`RawLock::acquire`] for when this fails.
    #[inline]
    pub(crate) fn lock(&self) -> Option<Guard<'_, T>> {
        self.raw.acquire().then(|| Guard(self))
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.raw.try_acquire().then(|| Guard(self))
    }
}

pub(crate) struct Guard<'a, T>(&'a Lock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed uniquely.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the guard holds the lock.
        unsafe { self.0.raw.release() };
    }
}
