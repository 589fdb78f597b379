//! The allocator under the Rust heap.

use serde::{Deserialize, Serialize};

/// An allocator that heapsift can recognize.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Allocator {
    /// The `malloc` of the GNU C library.
    Glibc,
    /// jemalloc.
    Jemalloc,
    /// mimalloc.
    Mimalloc,
    /// The `malloc` of musl.
    Musl,
}

impl Allocator {
    /// What a reader knows it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Glibc => "glibc",
            Self::Jemalloc => "jemalloc",
            Self::Mimalloc => "mimalloc",
            Self::Musl => "musl",
        }
    }
}

/// The options of jemalloc or mimalloc that decide when free pages go back to the system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Purging {
    /// How long a free page is kept; negative for ever. It is `dirty_decay_ms`, or `purge_delay`.
    pub delay_ms: i64,
    /// Whether a thread of the allocator's purges while the program is idle.
    pub in_background: bool,
    /// Whether purged pages stay in RSS until the system needs them, as after `MADV_FREE`.
    pub is_lazy: bool,
    /// Whether jemalloc's names have the prefix `_rjem_`, as its variable then has.
    pub is_prefixed: bool,
    /// Whether jemalloc can run a background thread on this target.
    pub has_background_option: bool,
    /// Whether this version of mimalloc has the option `allow_thp`.
    pub has_huge_page_option: bool,
}
