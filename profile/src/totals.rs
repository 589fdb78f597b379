//! The counted figures of the Rust heap, in all and over time.

use serde::{Deserialize, Serialize};

use crate::{Metric, Sign};

/// Counted figures. The peak is right to 64 KiB a thread, and to the byte at interval 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// All bytes ever allocated. A `realloc` counts its whole new size.
    pub allocated_bytes: u64,
    /// Bytes not yet freed.
    pub live_bytes: u64,
    /// The most that were live at once.
    pub peak_bytes: u64,
}

impl Totals {
    /// The counted bytes by one metric.
    pub fn bytes(self, metric: Metric) -> u64 {
        match metric {
            Metric::Allocated => self.allocated_bytes,
            Metric::Peak => self.peak_bytes,
            Metric::Live => self.live_bytes,
        }
    }

    /// Adds those of another process. Peaks add too, as if both had come at once.
    pub fn add(&mut self, term: Self) {
        let Self {
            allocated_bytes,
            live_bytes,
            peak_bytes,
        } = term;
        Sign::Plus.whole(&mut self.allocated_bytes, allocated_bytes);
        Sign::Plus.whole(&mut self.live_bytes, live_bytes);
        Sign::Plus.whole(&mut self.peak_bytes, peak_bytes);
    }
}

/// One checkpoint of the Rust heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// From the start of profiling. A checkpoint is taken just before a sampled event, so after an
    /// idle window it shows what was held during that window.
    pub at_ns: u64,
    /// Estimated blocks allocated so far.
    pub blocks: u64,
    /// The clock of the program's work: estimated bytes allocated so far, of which a block counts at
    /// most 64 KiB. Only its shares mean something in a profile that was saved without it.
    pub work: u64,
    /// Counted live bytes.
    pub live_bytes: u64,
    /// The most that were live since the checkpoint before.
    pub highest_bytes: u64,
}

impl Checkpoint {
    /// The most that one block adds to `work`.
    pub const MAX_WORK: u64 = 64 << 10;
}
