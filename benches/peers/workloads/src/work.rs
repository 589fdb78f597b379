//! What each workload gives.

/// Work whose input is ready. It returns a checksum of its result, and keeps the input, so
/// that freeing the input is not timed.
pub type Work = Box<dyn FnMut() -> u64>;
