//! The global allocator of a suite that `tests/standalone/allocators` builds again over others.

#![allow(dead_code, reason = "each suite uses a part")]

#[cfg(not(any(feature = "jemalloc", feature = "mimalloc")))]
use std::alloc::System as Inner;

use heapsift_profile::Allocator;
#[cfg(all(feature = "mimalloc", not(feature = "jemalloc")))]
use mimalloc::MiMalloc as Inner;
#[cfg(feature = "jemalloc")]
use tikv_jemallocator::Jemalloc as Inner;

#[global_allocator]
static ALLOC: heapsift::Profiler<Inner> = heapsift::Profiler::new(Inner).quiet();

pub(crate) const WRAPPED: Allocator = match (cfg!(feature = "jemalloc"), cfg!(feature = "mimalloc"))
{
    (true, _) => Allocator::Jemalloc,
    (_, true) => Allocator::Mimalloc,
    _ => Allocator::Glibc,
};

/// Whether jemalloc or mimalloc has replaced C's `malloc` too.
pub(crate) const SERVES_C: bool = cfg!(any(feature = "jemalloc-for-c", feature = "mimalloc-for-c"));
