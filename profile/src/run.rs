//! The process that a profile came from, and what profiling it took.

use serde::{Deserialize, Serialize};

use crate::{Sign, View};

/// The process that a profile came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// Equal in all snapshots of one process, and in no others. Empty where unknown.
    pub id: String,
    /// The file name of the executable.
    pub program: String,
    /// The process id.
    pub pid: u32,
    /// The start of profiling, in nanoseconds since the Unix epoch.
    pub started_unix_ns: u64,
    /// From the start of profiling to the snapshot.
    pub duration_ns: u64,
    /// Whether the profile is a time window, which starts at an earlier snapshot.
    #[serde(rename = "is_stretch")]
    pub is_window: bool,
    /// How many profiles were added up to make this one; 0 if it is no sum.
    pub merged: u32,
    /// When the heap peaked, from the start of profiling.
    pub peak_at_ns: u64,
    /// Whether the snapshot was taken as the program ended.
    pub at_exit: bool,
    /// The finest sampling interval in force during the run, in bytes; 0 if sampling was never on.
    pub min_interval: u64,
    /// The coarsest one.
    pub max_interval: u64,
    /// The coarsest one while the heap grew, if `auto` has been coarser while it was level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub growth_interval: Option<u64>,
    /// Whether sampling was off for a part of the run, so that sites add up to less than totals.
    pub paused: bool,
    /// Whether samples were lost because the system refused memory to the profiler.
    pub out_of_memory: bool,
    /// Whether the feature `malloc` was on, and could do nothing in this build.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub malloc_unseen: bool,
    /// If there was no room for a scan, how long before the snapshot the holders were found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_age_ns: Option<u64>,
    /// The resident set size at the snapshot.
    pub rss_bytes: Option<u64>,
    /// The highest resident set size up to the snapshot.
    pub peak_rss_bytes: Option<u64>,
    /// Whether an earlier report's memory may hide a higher one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub peak_rss_is_lower_bound: bool,
    /// How the profile was narrowed after it was taken.
    #[serde(skip_serializing_if = "View::is_default")]
    pub view: View,
}

impl Run {
    /// Whether both are snapshots of one run from one starting point, and so share samples.
    pub fn is_same_as(&self, other: &Self) -> bool {
        !self.id.is_empty() && self.id == other.id
    }

    /// The coarsest interval at which growth has been sampled.
    pub fn max_growth_interval(&self) -> u64 {
        self.growth_interval.unwrap_or(self.max_interval)
    }

    /// The run of a sum of profiles. It lasts from the first start to the last snapshot.
    #[must_use]
    pub fn plus(&self, other: &Self) -> Self {
        let (a, b) = (self, other);
        let least_known = |a: u64, b: u64| if a == 0 || b == 0 { a.max(b) } else { a.min(b) };
        let started_unix_ns = least_known(a.started_unix_ns, b.started_unix_ns);
        let end_ns = |run: &Self| {
            (run.started_unix_ns.saturating_sub(started_unix_ns)).saturating_add(run.duration_ns)
        };
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        Self {
            id: String::new(),
            program: a.program.clone(),
            pid: 0,
            started_unix_ns,
            duration_ns: end_ns(a).max(end_ns(b)),
            is_window: a.is_window && b.is_window,
            merged: a.merged.max(1).saturating_add(b.merged.max(1)),
            peak_at_ns: 0,
            at_exit: a.at_exit && b.at_exit,
            min_interval: least_known(a.min_interval, b.min_interval),
            max_interval: a.max_interval.max(b.max_interval),
            growth_interval: (a.growth_interval.or(b.growth_interval))
                .map(|_| a.max_growth_interval().max(b.max_growth_interval())),
            paused: a.paused || b.paused || (a.max_interval == 0) != (b.max_interval == 0),
            out_of_memory: a.out_of_memory || b.out_of_memory,
            malloc_unseen: a.malloc_unseen || b.malloc_unseen,
            scan_age_ns: a.scan_age_ns.max(b.scan_age_ns),
            rss_bytes: sum(a.rss_bytes, b.rss_bytes),
            peak_rss_bytes: sum(a.peak_rss_bytes, b.peak_rss_bytes),
            peak_rss_is_lower_bound: a.peak_rss_is_lower_bound || b.peak_rss_is_lower_bound,
            view: a.view.and(&b.view),
        }
    }

    /// The run of the time window from `start_ns` on, in which the heap peaked at `peak_at_ns`.
    #[must_use]
    pub fn since(&self, start_ns: u64, peak_at_ns: u64) -> Self {
        Self {
            // Only windows with the same start share all their samples.
            id: format!("{}+{start_ns:x}", self.id),
            program: self.program.clone(),
            pid: self.pid,
            started_unix_ns: self.started_unix_ns.saturating_add(start_ns),
            duration_ns: self.duration_ns.saturating_sub(start_ns),
            is_window: true,
            merged: self.merged,
            peak_at_ns: peak_at_ns.saturating_sub(start_ns),
            at_exit: self.at_exit,
            min_interval: self.min_interval,
            max_interval: self.max_interval,
            growth_interval: self.growth_interval,
            paused: self.paused,
            out_of_memory: self.out_of_memory,
            malloc_unseen: self.malloc_unseen,
            scan_age_ns: self.scan_age_ns,
            rss_bytes: self.rss_bytes,
            // The peak of RSS may be from before the window.
            peak_rss_bytes: None,
            peak_rss_is_lower_bound: false,
            view: self.view.clone(),
        }
    }
}

/// What profiling took.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    /// The memory of the profiler's tables.
    pub memory_bytes: u64,
    /// The steps of making this profile, such as `snapshot` and `symbolizing`, with their nanoseconds.
    pub steps: Vec<(String, u64)>,
}

impl Cost {
    /// Adds that of another process. A sum was made by no steps of its own.
    pub fn add(&mut self, term: &Self) {
        let Self {
            memory_bytes,
            steps: _,
        } = term;
        Sign::Plus.whole(&mut self.memory_bytes, *memory_bytes);
    }
}
