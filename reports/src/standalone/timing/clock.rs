//! The clocks that a logger can read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::nanoseconds;

/// What a [`TimingLogger`](crate::TimingLogger) measures.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Clock {
    /// Elapsed time, from [`Instant`].
    #[default]
    Wall,
    /// The processor time of the calling thread, so waits do not count. The logger must be used on
    /// one thread.
    ThreadCpu,
    /// A time that a test sets.
    Manual(ManualClock),
}

impl Clock {
    /// Nanoseconds from a fixed instant, which for the wall clock is `epoch`.
    pub(super) fn read(&self, epoch: Instant) -> u64 {
        match self {
            Self::Wall => nanoseconds(epoch.elapsed()),
            Self::ThreadCpu => nanoseconds(cpu_time::ThreadTime::now().as_duration()),
            Self::Manual(clock) => clock.0.load(Relaxed),
        }
    }
}

/// A clock that moves only when it is told to. Its clones show the same time.
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<AtomicU64>);

impl ManualClock {
    /// A clock at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the time forward.
    pub fn advance(&self, by: Duration) {
        let later = |now: u64| Some(now.saturating_add(nanoseconds(by)));
        #[allow(
            deprecated,
            deprecated_in_future,
            reason = "`try_update` needs Rust 1.95"
        )]
        let _ = self.0.fetch_update(Relaxed, Relaxed, later);
    }
}
