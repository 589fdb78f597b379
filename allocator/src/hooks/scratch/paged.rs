//! A value that outlives the work that made it, in pages of its own.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::arena::Arena;
use super::scope::{self, Scope};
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
    /// Runs `make` on scratch memory, and keeps that for its value. Small blocks that `make` has
    /// freed stay mapped as well. It is `None` if the system refuses an arena.
    ///
    /// # Safety
    /// Each block that `make` allocates is freed by it, or is a part of its result. The value has no
    /// block of other scratch memory, and can't be changed through a shared reference. A clone of an
    /// error shares no block with it.
    pub unsafe fn try_new<E: Clone>(
        make: impl FnOnce() -> Result<T, E>,
    ) -> Option<Result<Self, E>> {
        let scope = Some(Scope::open()).filter(Scope::has_arena)?;
        let value = match scope.run(|| make().map(Arc::new)) {
            Ok(value) => ManuallyDrop::new(value),
            Err(error) => return Some(Err(error.clone())),
        };
        let arena = scope.detach()?;
        let bytes = arena.used_bytes();
        BYTES.fetch_add(bytes, Relaxed);
        Some(Ok(Self {
            value,
            arena: arena.into(),
            bytes,
        }))
    }

    /// The memory that the value holds. It is 0 if the profiler is not the global allocator.
    pub fn bytes(this: &Self) -> usize {
        this.bytes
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
            if scope::with_shared(self.arena, drop_if_last) {
                BYTES.fetch_sub(self.bytes, Relaxed);
                Arena::destroy(self.arena);
            }
        }
    }
}
