//! A value that outlives the work that made it, in pages of its own.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::arena::Arena;
use super::arenas;
use super::step::{self, Budget, OutOfMemory};
use crate::hooks::thread::Counting;

static BYTES: AtomicUsize = AtomicUsize::new(0);

/// The memory that all [`PagedArc`]s hold now.
pub fn paged_bytes() -> usize {
    BYTES.load(Relaxed)
}

/// Like an `Arc`, but the value and all its blocks are uncounted, in an arena that goes back to the
/// system with the last clone, on whichever thread. No allocator is left holding freed memory.
pub struct PagedArc<T> {
    value: ManuallyDrop<Arc<T>>,
    arena: NonNull<Arena>,
    bytes: usize,
}

// SAFETY: as for `Arc`. The arena is only read until the last clone is dropped.
unsafe impl<T: Send + Sync> Send for PagedArc<T> {}
// SAFETY: a shared reference never reaches the arena.
unsafe impl<T: Send + Sync> Sync for PagedArc<T> {}
impl<T: RefUnwindSafe> UnwindSafe for PagedArc<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for PagedArc<T> {}

impl<T> PagedArc<T> {
    /// Runs `make` as a step, and keeps the step's arena for its value. Small blocks that `make` has
    /// freed stay mapped as well.
    ///
    /// # Errors
    /// As for [`attempt`](super::attempt).
    ///
    /// # Safety
    /// As for [`attempt`](super::attempt). Each block that `make` allocates is freed by it, or is a
    /// part of its result. The value has no block of other scratch memory, and can't be changed
    /// through a shared reference. A clone of an error shares no block with it.
    pub unsafe fn try_new<E: Clone>(
        budget: Budget<'_>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Result<Self, E>, OutOfMemory> {
        // SAFETY: the caller's promises. An error is dropped before the scope.
        let (scope, made) = unsafe { step::run(budget, || make().map(Arc::new)) }?;
        let value = match made {
            Ok(value) => ManuallyDrop::new(value),
            Err(error) => return Ok(Err(error.clone())),
        };
        let arena = scope.detach().ok_or(OutOfMemory)?;
        let bytes = arena.used_bytes();
        BYTES.fetch_add(bytes, Relaxed);
        Ok(Ok(Self {
            value,
            arena: arena.into(),
            bytes,
        }))
    }
}

impl<T> Clone for PagedArc<T> {
    fn clone(&self) -> Self {
        Self {
            value: self.value.clone(),
            ..*self
        }
    }
}

impl<T> Deref for PagedArc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for PagedArc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T> Drop for PagedArc<T> {
    fn drop(&mut self) {
        let _uncounted = Counting::off();
        // SAFETY: the field is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.value) };
        let drop_if_last = || Arc::into_inner(value).is_some();
        // SAFETY: only the thread with the last clone frees anything, and it then has the arena alone.
        unsafe {
            if arenas::with_shared(self.arena, drop_if_last) {
                BYTES.fetch_sub(self.bytes, Relaxed);
                Arena::destroy(self.arena);
            }
        }
    }
}
