//! The global allocator.

use std::alloc::{GlobalAlloc, Layout, System};

use heapsift_allocator::hooks::malloc::for_rust_heap;
use heapsift_allocator::hooks::{self, Host};
use heapsift_allocator::recorder::Config;

use super::exit;
use crate::settings::{self, Holders};
use crate::{capture, service};

/// The values that hold a service's state are small, and are made at start-up. A holder can be named
/// only if it was recorded, so where holders may be asked for, `auto` records this many blocks in full.
const START_UP_BLOCKS: u32 = 4096;

/// An allocator that samples what passes through it, and reports when the program ends.
///
/// Every call goes on to the inner allocator unchanged.
///
/// ```standalone_crate
/// #[global_allocator]
/// static ALLOC: heapsift::Profiler = heapsift::Profiler::system();
///
/// fn main() {
///     let buffer = std::hint::black_box(vec![0u8; 1 << 20]);
///     assert!(heapsift::totals().live_bytes >= buffer.len() as u64);
/// }
/// ```
#[derive(Debug)]
pub struct Profiler<A = System> {
    inner: Inner<A>,
    wiring: Wiring,
}

#[derive(Debug)]
struct Wiring {
    quiet: bool,
    inner_type: fn() -> &'static str,
}

impl<A: Default> Default for Profiler<A> {
    fn default() -> Self {
        Self::new(A::default())
    }
}

impl Profiler {
    /// A profiler over the system's allocator.
    pub const fn system() -> Self {
        Self::new(System)
    }
}

impl<A> Profiler<A> {
    /// A profiler over any allocator, such as mimalloc or jemalloc.
    ///
    /// ```standalone_crate
    /// # use std::alloc::System as MiMalloc;
    /// #[global_allocator]
    /// static ALLOC: heapsift::Profiler<MiMalloc> = heapsift::Profiler::new(MiMalloc);
    /// # fn main() {}
    /// ```
    pub const fn new(inner: A) -> Self {
        Self {
            inner: Inner(inner),
            wiring: Wiring {
                quiet: false,
                inner_type: std::any::type_name::<A>,
            },
        }
    }

    /// Gives no output unless `HEAPSIFT_OUT` or [`Settings`](crate::Settings) asks for it: for shipped
    /// programs and test binaries.
    ///
    /// ```standalone_crate
    /// #[global_allocator]
    /// static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
    /// # fn main() {}
    /// ```
    #[must_use]
    pub const fn quiet(mut self) -> Self {
        self.wiring.quiet = true;
        self
    }

    /// The allocator that does the work.
    pub const fn inner(&self) -> &A {
        &self.inner.0
    }
}

impl Host for Wiring {
    fn configure(&self) -> Config {
        let settings = settings::load(self.quiet);
        Config {
            exact_blocks: if settings.holders == Holders::Off {
                0
            } else {
                START_UP_BLOCKS
            },
            ..settings.sampling
        }
    }

    fn started(&self) {
        capture::note_allocator((self.inner_type)());
        if let Some(settings) = settings::get() {
            exit::register(settings);
            service::start(settings);
        }
    }

    fn refused(&self) {
        #[cfg(unix)]
        super::abort::watch();
    }

    fn recovered(&self) {
        #[cfg(unix)]
        super::abort::stop_watching(false);
    }
}

/// Keeps the blocks that the inner allocator takes from `malloc` from being sampled again in the C
/// heap.
#[derive(Debug)]
struct Inner<A>(A);

// SAFETY: each method passes its arguments on, and its result back, unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Inner<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        for_rust_heap(|| unsafe { self.0.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        for_rust_heap(|| unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { self.0.dealloc(block, layout) }
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        for_rust_heap(|| unsafe { self.0.realloc(block, layout, new_size) })
    }
}

// SAFETY: each hook passes its arguments to `inner`, and its result back, unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Profiler<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the hook has the same contract as this method.
        unsafe { hooks::alloc(layout, &self.inner, &self.wiring) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the hook has the same contract as this method.
        unsafe { hooks::alloc_zeroed(layout, &self.inner, &self.wiring) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the hook has the same contract as this method.
        unsafe { hooks::dealloc(block, layout, &self.inner) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the hook has the same contract as this method.
        unsafe { hooks::realloc(block, layout, new_size, &self.inner, &self.wiring) }
    }
}
