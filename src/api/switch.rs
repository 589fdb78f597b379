//! Switches sampling, and sets its interval.

use heapsift_allocator as recorder;
use heapsift_sampler::Interval;

use super::installed::is_installed;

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
    is_installed();
    recorder::set_enabled(true);
}

/// Switches sampling off. It takes effect as soon as [`enable`] does. The totals, and the frees of
/// blocks that were sampled earlier, are still recorded.
pub fn disable() {
    is_installed();
    recorder::set_enabled(false);
}

/// Whether sampling is on. It never is if the profiler isn't installed.
pub fn is_enabled() -> bool {
    is_installed() && recorder::is_enabled()
}

/// Sets the sampling interval. It takes effect as soon as [`enable`] does. Estimates stay unbiased
/// across the change.
///
/// ```
/// use heapsift::Interval;
///
/// heapsift::set_interval("4k".parse()?);
/// assert_eq!(heapsift::interval(), Interval::bytes(4096));
/// # Ok::<(), heapsift::ParseIntervalError>(())
/// ```
pub fn set_interval(interval: Interval) {
    is_installed();
    recorder::set_interval(interval);
}

/// The sampling interval as it was set.
pub fn interval() -> Interval {
    is_installed();
    recorder::interval()
}
