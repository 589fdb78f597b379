//! `HEAPSIFT_ON_LIMIT`: watches memory as the system counts it.

use std::time::Duration;

use heapsift_inspect::Cgroups;

use crate::os;
use crate::settings::triggers::Limit;

/// About as fast as a program can touch new pages. The watch sleeps for as long as reaching the
/// next level would take at this rate.
const BYTES_A_SECOND: f64 = 4e9;
const SLEEP_SECONDS: (f64, f64) = (0.02, 0.25);
/// The step from one dump to the next, as a share of the level.
const STEP: f64 = 0.1;
const SMALLEST_STEP: f64 = 0.01;

enum Gauge {
    Rss(u64),
    Cgroup(Cgroups, f64),
}

impl Gauge {
    /// The memory in use, and the level that was asked for.
    fn read(&self) -> Option<(f64, f64)> {
        match self {
            Self::Rss(level) => Some((heapsift_inspect::rss_bytes().0? as f64, *level as f64)),
            Self::Cgroup(groups, share) => groups
                .fullest()
                .map(|(used, limit)| (used as f64, limit as f64 * share)),
        }
    }
}

/// The thresholds at which to dump, in multiples of the level.
struct Ladder {
    next: f64,
    /// The cgroup's limit, which the steps must not pass over.
    top: f64,
}

impl Ladder {
    fn up_to(top: f64) -> Self {
        Self { next: 1.0, top }
    }

    fn is_reached(&mut self, multiple: f64) -> bool {
        let is_reached = multiple >= self.next;
        if is_reached {
            // Memory can exceed the limit only if the cgroup throttles instead of killing.
            let half_way = Some((self.top - multiple) / 2.0).filter(|&step| step >= 0.0);
            self.next = multiple + half_way.unwrap_or(STEP).clamp(SMALLEST_STEP, STEP);
        } else if multiple < 1.0 - STEP {
            // Memory is well below the level again, so reaching it should trigger a new dump.
            self.next = 1.0;
        }
        is_reached
    }
}

pub(super) struct Watch {
    gauge: Gauge,
    ladder: Ladder,
}

impl Watch {
    /// Prints a warning and returns `None` if the memory can't be measured.
    pub(super) fn new(limit: Limit) -> Option<Self> {
        let (gauge, lack) = match limit {
            Limit::Rss(bytes) => (
                Gauge::Rss(bytes),
                "this system doesn't tell a process its RSS",
            ),
            Limit::CgroupShare(share) => (
                Gauge::Cgroup(Cgroups::find(), share),
                "no cgroup limits this process's memory; give a size such as 2GiB",
            ),
        };
        if gauge.read().is_none() {
            os::warn(format_args!("HEAPSIFT_ON_LIMIT will never fire: {lack}"));
            return None;
        }
        let top = match limit {
            Limit::Rss(_) => f64::INFINITY,
            Limit::CgroupShare(share) => share.recip(),
        };
        Some(Self {
            gauge,
            ladder: Ladder::up_to(top),
        })
    }

    /// Whether to write now, and when to look again.
    pub(super) fn look(&mut self) -> (bool, Duration) {
        let (shortest, longest) = SLEEP_SECONDS;
        let Some((used, level)) = self.gauge.read() else {
            return (false, Duration::from_secs_f64(longest));
        };
        let is_reached = self.ladder.is_reached(used / level);
        let seconds = (self.ladder.next * level - used) / BYTES_A_SECOND;
        (
            is_reached,
            Duration::from_secs_f64(seconds.clamp(shortest, longest)),
        )
    }
}

#[test]
fn it_fires_for_each_tenth_and_not_while_level() {
    let mut ladder = Ladder::up_to(f64::INFINITY);
    let climb = [
        0.5, 0.99, 1.0, 1.0, 0.95, 1.09, 1.11, 1.2, 2.0, 2.05, 0.8, 1.01,
    ];
    let fired: Vec<_> = climb
        .into_iter()
        .filter(|&multiple| ladder.is_reached(multiple))
        .collect();
    assert_eq!(fired, [1.0, 1.11, 2.0, 1.01]);
}

#[test]
fn it_fires_again_before_the_limit_of_a_cgroup() {
    let mut ladder = Ladder::up_to(1.0 / 0.9);
    let permille =
        (800..1000).filter(|&used| ladder.is_reached((f64::from(used) * 1.000_001) / 900.0));
    assert_eq!(Vec::from_iter(permille), [900, 950, 975, 988, 997]);
}
