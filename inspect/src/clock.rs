//! The time, for the limits of the scan.

use std::time::{Duration, Instant};

/// The clock that the scan's deadlines are set by.
pub trait ScanClock {
    /// The time since the scan began.
    fn elapsed(&self) -> Duration;

    /// Lets the program run on for this long.
    fn pause(&self, time: Duration);
}

/// The system's clock, for a scan that began at this instant.
impl ScanClock for Instant {
    fn elapsed(&self) -> Duration {
        Instant::elapsed(self)
    }

    fn pause(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Deadline<'a> {
    pub(crate) clock: &'a dyn ScanClock,
    pub(crate) at: Duration,
}

impl Deadline<'_> {
    pub(crate) fn has_passed(self) -> bool {
        self.clock.elapsed() > self.at
    }
}
