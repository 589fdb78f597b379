//! The totals and the parts of RSS now, for a program's own monitoring.

use super::installed::is_installed;
use super::memory::Memory;
use super::uncounted;
use crate::capture::Gauges;
use crate::output;

/// Where RSS goes now. It makes no profile, reads no debug info, and waits for no report.
///
/// It is `None` on systems other than Linux, if the profiler isn't installed, or if memory is too
/// short. It takes a few milliseconds, and up to a second for a heap of many gigabytes. With such a
/// heap, call it where blocking is allowed.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() {
/// if let Some(memory) = heapsift::memory() {
///     println!("{:?} of {} bytes are free", memory.kept_bytes, memory.rss_bytes);
/// }
/// # }
/// ```
pub fn memory() -> Option<Memory> {
    read()?.memory.map(Memory::new)
}

/// The text of `/metrics`, to append to the program's own in Prometheus's text format.
///
/// It is empty if the profiler isn't installed. It takes as long as [`memory()`].
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() {
/// let page = format!("requests_total 7\n{}", heapsift::metrics());
/// assert!(page.contains("\nheapsift_live_bytes "));
/// # }
/// ```
pub fn metrics() -> String {
    read().map_or_else(String::new, |gauges| output::metrics::text(&gauges))
}

fn read() -> Option<Gauges> {
    is_installed().then(|| {
        uncounted::work_at_once(|_, budget| Ok(Gauges::read(budget)))
            .unwrap_or_else(|_| Gauges::of_totals())
    })
}
