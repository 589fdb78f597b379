//! The setting for scans.

/// Which reports scan memory for what holds the live blocks, as `HEAPSIFT_HOLDERS` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Holders {
    /// None.
    Off,
    /// Those for a request to the server that has `?holders=1`.
    Ask,
    /// All.
    On,
}
