//! Steering the sampler, and reading the counted totals.

use heapsift_allocator as recorder;

use crate::{Interval, profiler};

/// The counted, not sampled, bytes of the global heap.
///
/// Each is right to 64 KiB for every running thread, and to the byte at interval 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Totals {
    /// All bytes ever allocated. A `realloc` counts its whole new size.
    pub allocated_bytes: u64,
    /// Bytes not yet freed.
    pub live_bytes: u64,
    /// The most that were live at once.
    pub peak_bytes: u64,
}

/// The totals now, cheaply enough for a metrics gauge. They are zero if the profiler isn't
/// installed.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() {
/// drop(std::hint::black_box(vec![0u8; 1 << 20]));
/// let totals = heapsift::totals();
/// assert!(totals.peak_bytes >= totals.live_bytes + (1 << 20));
/// # }
/// ```
pub fn totals() -> Totals {
    let totals = recorder::totals();
    Totals {
        allocated_bytes: totals.allocated,
        live_bytes: totals.live,
        peak_bytes: totals.peak,
    }
}

/// Switches sampling on: for this thread at once, and for any other within 64 KiB of its
/// allocations.
///
/// With `HEAPSIFT_INTERVAL=off`, this and [`disable`] profile one part of a program:
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn interesting() {}
/// # fn main() {
/// heapsift::enable();
/// interesting();
/// heapsift::disable();
/// assert!(!heapsift::is_enabled());
/// # }
/// ```
pub fn enable() {
    profiler::is_installed();
    recorder::set_enabled(true);
}

/// Switches sampling off, with the reach of [`enable`]. The totals, and the frees of blocks that
/// were sampled earlier, are still seen.
pub fn disable() {
    profiler::is_installed();
    recorder::set_enabled(false);
}

/// Whether sampling is on. It never is if the profiler isn't installed.
pub fn is_enabled() -> bool {
    profiler::is_installed() && recorder::is_enabled()
}

/// Sets the sampling interval, with the reach of [`enable`]. Estimates stay unbiased across the
/// change.
///
/// ```
/// use heapsift::Interval;
///
/// heapsift::set_interval("4k".parse()?);
/// assert_eq!(heapsift::interval(), Interval::bytes(4096));
/// # Ok::<(), heapsift::ParseIntervalError>(())
/// ```
pub fn set_interval(interval: Interval) {
    profiler::is_installed();
    recorder::set_interval(interval);
}

/// The sampling interval as it was set.
pub fn interval() -> Interval {
    profiler::is_installed();
    recorder::interval()
}
