//! The counted totals.

/// The counted, not sampled, bytes of the Rust heap.
///
/// The bytes allocated and live are exact. The peak is accurate to 64 KiB for each thread, or to
/// less when there are many threads. At interval 1 it is exact.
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
    let totals = heapsift_allocator::totals();
    Totals {
        allocated_bytes: totals.allocated,
        live_bytes: totals.live,
        peak_bytes: totals.peak,
    }
}
