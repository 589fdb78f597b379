//! The setting for scans.

/// Which reports scan memory for what holds the live blocks, as `HEAPSIFT_HOLDERS` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Holders {
    /// No report scans.
    Off,
    /// Only a request to the server with `?holders=1` scans.
    Ask,
    /// Every report scans.
    On,
}
