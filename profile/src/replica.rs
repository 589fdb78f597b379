//! What a sum keeps of each profile in it. Their runs share no clock, so it has no timeline.

use serde::{Deserialize, Serialize};

/// One of the processes that were added up, or that should have been.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replica {
    /// The file or the URL that its profile came from.
    pub name: String,
    /// Why there is no profile of it. Its figures then mean nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// How long it had run.
    pub duration_ns: u64,
    /// The counted live bytes of its Rust heap.
    pub live_bytes: u64,
    /// Its resident set size.
    pub rss_bytes: Option<u64>,
    /// Whether its profile could tell if anything grew.
    pub is_judged: bool,
    /// How far its heap's floor rose, beyond what its lines gained.
    pub unplaced_bytes: u64,
    /// The same, without what a warm-up or a cycle may explain.
    pub unexplained_bytes: u64,
}

/// The growth of one row in one replica. Times count back from that replica's snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rise {
    /// An index into the profile's replicas.
    pub replica: u32,
    /// What the row gained.
    pub bytes: u64,
    /// The variance of `bytes`.
    pub variance: f64,
    /// Whether it has since stayed level while work went on.
    pub has_stopped: bool,
    /// When it began.
    pub began_ago_ns: u64,
    /// When it stopped, or else when the program's work did.
    pub ended_ago_ns: u64,
    /// How long the program was then idle, if it was.
    pub idle_ns: Option<u64>,
    /// Its rate; 0 if it has stopped.
    pub bytes_per_second: f64,
    /// Whether most of the bytes were freed as the program ended.
    pub freed_at_end: bool,
    /// The row's live bytes at the end of each eighth of the run.
    pub shape: [u64; 8],
    /// The lines that it is spread over.
    pub lines: u32,
}

impl Rise {
    /// The part of this rise that `bytes` are, from 0 to 1. Its variance and rate divide the same
    /// way.
    pub fn share_of(&self, bytes: u64) -> f64 {
        (bytes as f64 / self.bytes.max(1) as f64).min(1.0)
    }
}

/// One site's part in a [`Rise`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gain {
    /// An index into the profile's rises.
    pub rise: u32,
    /// Estimated bytes.
    pub bytes: u64,
}
