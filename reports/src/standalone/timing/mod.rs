//! Loggers of nested, named spans of time.

mod clock;
mod cumulative;
mod logger;

use std::time::Duration;

pub use clock::{Clock, ManualClock};
pub use cumulative::CumulativeLogger;
pub use logger::{Split, SplitGuard, TimingLogger};

/// Stops at `u64::MAX`, which is 584 years.
fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
