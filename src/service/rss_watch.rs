//! Reads RSS for the timeline, and for `HEAPSIFT_ON_RSS_GROWTH`.

use std::time::Duration;

use super::growth::{RSS_FLOOR, next_level};
use crate::capture::rss;

const SHORTEST_SLEEP: Duration = Duration::from_millis(50);
/// The timeline needs at most this many readings over the run so far.
const READINGS: u64 = 64;

pub(super) struct RssWatch {
    growth: Option<f64>,
    /// The level at which to write.
    next: u64,
}

impl RssWatch {
    pub(super) fn new(growth: Option<f64>) -> Self {
        let mut watch = Self {
            growth,
            next: u64::MAX,
        };
        match rss::read_and_log() {
            Some(_) => watch.count_from_now(),
            None if growth.is_some() => crate::os::warn(format_args!(
                "HEAPSIFT_ON_RSS_GROWTH will never fire: this system doesn't tell a process its RSS"
            )),
            None => {}
        }
        watch
    }

    /// Call it after a dump, so that memory which the dump left behind doesn't count as growth.
    pub(super) fn count_from_now(&mut self) {
        if let Some((share, now)) = self.growth.zip(rss::read_and_log()) {
            self.next = next_level(now, share, RSS_FLOOR);
        }
    }

    /// Whether to write now, and when to look again.
    pub(super) fn look(&self) -> (bool, Duration) {
        let sleep = match self.growth {
            Some(_) => SHORTEST_SLEEP,
            None => Duration::from_nanos(heapsift_allocator::elapsed_ns() / READINGS),
        };
        match rss::read_and_log() {
            Some(now) => (now >= self.next, sleep.max(SHORTEST_SLEEP)),
            // The failure may be temporary, such as a lack of file descriptors.
            None => (false, sleep.max(Duration::from_secs(1))),
        }
    }
}
