//! What the driver asks of a runner, and what the runner answers. Both travel as JSON: the
//! request as the runner's one argument, the outcome as a file in its working folder.

use serde::{Deserialize, Serialize};

/// The file in which a runner leaves its [`Outcome`].
pub const OUTCOME_FILE: &str = "outcome.json";

/// A piece of allocation-heavy work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Workload {
    /// serde_json parses and prints documents.
    Json,
    /// syn parses Rust source files.
    Syn,
    /// regex compiles patterns.
    Regex,
    /// A BTreeMap of about 75 MB is filled and dropped.
    Btree,
    /// One thread makes messages and another frees them.
    Channel,
    /// Allocations at the ends of many different stacks, over 100 frames deep.
    Deep,
    /// Blocks are replaced at random in a heap of a million.
    Live,
    /// A tokio server answers JSON requests over in-process connections.
    Server,
    /// Nothing but allocating and freeing one small block.
    Bare,
}

impl Workload {
    /// The workloads that make up the geometric mean.
    pub const CORE: [Self; 5] = [
        Self::Json,
        Self::Syn,
        Self::Regex,
        Self::Btree,
        Self::Channel,
    ];
}

/// A workload and its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    /// What to run.
    pub workload: Workload,
    /// Cuts the uniform loops, `Deep`, `Server` and `Bare`, to a tenth: at full length they take
    /// too long under a profiler that records every allocation.
    pub short: bool,
    /// How many times over the work is done.
    pub repeats: u32,
}

impl Job {
    /// How many times a uniform loop of `full` turns goes round in this job.
    pub fn turns(self, full: u64) -> u64 {
        if self.short { full / 10 } else { full }
    }

    /// How many blocks [`Workload::Bare`] allocates and frees each time.
    pub fn bare_blocks(self) -> u64 {
        self.turns(12_000_000)
    }
}

/// How far a runner goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    /// Make the input and leave. Its instructions are subtracted from those of `Work`.
    Input,
    /// Make the input, time the work, and leave.
    Work,
    /// As `Work`, and then read the profile back.
    Profile,
}

/// One run of a runner.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request {
    /// What to run.
    pub job: Job,
    /// How far to go.
    pub extent: Extent,
    /// Mean bytes between samples, or `None` for the tool's defaults.
    pub interval: Option<u64>,
}

/// What came of a run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Wall time of the work alone.
    pub seconds: f64,
    /// CPU time of the work alone, in all threads and in the kernel.
    pub cpu_seconds: f64,
    /// A digest of the work's result, which no profiler may change.
    pub checksum: u64,
    /// The bytes that the whole run allocated, according to the profile.
    pub profiled_bytes: Option<u64>,
}
