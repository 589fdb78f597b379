//! Atomic updates that are a plain load and store while the process has one thread.
//!
//! A sample makes about twenty updates. On Intel's processors each locked one takes some 20 cycles,
//! and waits for the cache misses before it. A signal handler can't come between the load and the
//! store, since a thread that is inside the recorder, or is not being counted, doesn't enter it.

use std::sync::atomic::Ordering::{self, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU32, AtomicU64};

use crate::sys::single_thread::is_single_threaded;

/// The two orderings apply to a success and to a failure.
pub(crate) trait Update<T> {
    /// As `try_update`.
    fn change(
        &self,
        set: Ordering,
        fetch: Ordering,
        new: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T>;

    /// As `compare_exchange`.
    fn exchange(&self, old: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T>;
}

pub(crate) trait Increase<T> {
    /// As `fetch_add`.
    fn increase(&self, term: T, order: Ordering) -> T;

    /// As `fetch_max`.
    fn raise(&self, least: T, order: Ordering) -> T;
}

macro_rules! update {
    ($($atomic:ty: $type:ty),*) => {$(
        impl Update<$type> for $atomic {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn change(
                &self,
                set: Ordering,
                fetch: Ordering,
                mut new: impl FnMut($type) -> Option<$type>,
            ) -> Result<$type, $type> {
                let mut old = self.load(fetch);
                loop {
                    let new = new(old).ok_or(old)?;
                    if is_single_threaded() {
                        self.store(new, Release);
                        return Ok(old);
                    }
                    match self.compare_exchange(old, new, set, fetch) {
                        Ok(_) => return Ok(old),
                        Err(newer) => old = newer,
                    }
                }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn exchange(
                &self,
                old: $type,
                new: $type,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$type, $type> {
                if !is_single_threaded() {
                    return self.compare_exchange(old, new, success, failure);
                }
                let found = self.load(Acquire);
                if found != old {
                    return Err(found);
                }
                self.store(new, Release);
                Ok(old)
            }
        }
    )*};
}
update! { AtomicBool: bool, AtomicU8: u8, AtomicU32: u32, AtomicU64: u64 }

macro_rules! increase {
    ($($atomic:ty: $type:ty),*) => {$(
        impl Increase<$type> for $atomic {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn increase(&self, term: $type, order: Ordering) -> $type {
                if !is_single_threaded() {
                    return self.fetch_add(term, order);
                }
                let old = self.load(Acquire);
                self.store(old.wrapping_add(term), Release);
                old
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn raise(&self, least: $type, order: Ordering) -> $type {
                if !is_single_threaded() {
                    return self.fetch_max(least, order);
                }
                let old = self.load(Acquire);
                self.store(old.max(least), Release);
                old
            }
        }
    )*};
}
increase! { AtomicU32: u32, AtomicU64: u64, AtomicI64: i64 }
