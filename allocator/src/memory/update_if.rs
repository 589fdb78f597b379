//! One name for an atomic update, on every Rust that heapsift supports.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering};

pub(crate) trait UpdateIf<T> {
    /// As `try_update`, which needs Rust 1.95. Its older name is deprecated from 1.99.
    fn update_if(
        &self,
        set: Ordering,
        fetch: Ordering,
        new: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T>;
}

macro_rules! update_if {
    ($($atomic:ty: $type:ty),*) => {$(
        impl UpdateIf<$type> for $atomic {
            #[inline(always)]
            #[allow(deprecated, deprecated_in_future)]
            fn update_if(
                &self,
                set: Ordering,
                fetch: Ordering,
                new: impl FnMut($type) -> Option<$type>,
            ) -> Result<$type, $type> {
                self.fetch_update(set, fetch, new)
            }
        }
    )*};
}
update_if! { AtomicU8: u8, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize }
