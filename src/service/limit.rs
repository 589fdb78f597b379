//! `HEAPSIFT_ON_LIMIT`: watches memory as the system counts it.
//!
//! It has a thread of its own, so that it never waits for a report or a scan. That thread allocates
//! nothing outside the steps of its dump.

use std::thread;
use std::time::{Duration, Instant};

use heapsift_allocator::resident_scratch_bytes;
use heapsift_inspect::Cgroups;

use super::spawn::{self, OncePerProcess};
use super::wake::Job;
use crate::capture::{Extent, rss};
use crate::settings::triggers::Limit;
use crate::{os, output, settings};

/// About as fast as a program can touch new pages. The watch sleeps for as long as reaching the
/// next level would take at this rate.
const BYTES_A_SECOND: f64 = 4e9;
const SLEEP_SECONDS: (f64, f64) = (0.02, 0.25);
/// The step from one dump to the next, as a share of the level.
const STEP: f64 = 0.1;
const SMALLEST_STEP: f64 = 0.01;
/// The shares of the level at which holders are found, while there is still room for that.
const SCAN_AT: [f64; 3] = [0.5, 0.75, 0.9];
/// Memory that rises and falls repeats those scans no sooner than this.
const SCAN_REST: Duration = Duration::from_secs(600);

pub(super) fn start() {
    static THREAD: OncePerProcess = OncePerProcess::new();
    THREAD.start(|| spawn::uncounted(c"heapsift-limit", spawn::SMALL_STACK, watch));
}

fn watch() {
    let (mut limit, mut watch) = (None, None);
    while let Some(settings) = settings::get() {
        let wanted = (settings.triggers.on_limit).filter(|_| !settings.outputs.is_empty());
        if std::mem::replace(&mut limit, wanted) != wanted {
            watch = wanted.and_then(Watch::new);
        }
        match watch
            .as_mut()
            .map_or(Err(Duration::from_secs_f64(SLEEP_SECONDS.1)), Watch::look)
        {
            Ok(Job::Scan) if !Extent::Whole.scans() => {}
            Ok(Job::LimitDump) => {
                output::dump_bare_at_once(settings);
                Job::LimitDump.request();
            }
            Ok(job) => job.request(),
            Err(rest) => thread::sleep(rest),
        }
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "there is one, and a box would allocate"
)]
enum Gauge {
    Rss(u64),
    Cgroup(Cgroups, f64),
}

impl Gauge {
    /// The memory that the program uses, and the level that was asked for. Reports don't count, since
    /// they give way.
    fn read(&self) -> Option<(f64, f64)> {
        match self {
            Self::Rss(level) => Some((rss::without_reports()? as f64, *level as f64)),
            Self::Cgroup(groups, share) => {
                // A report may be ending meanwhile, and the higher reading is the safe one.
                let (before, (used, limit)) = (resident_scratch_bytes(), groups.fullest()?);
                let reports = before.max(resident_scratch_bytes());
                Some((
                    used.saturating_sub(reports as u64) as f64,
                    limit as f64 * share,
                ))
            }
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

/// How many of [`SCAN_AT`] have been passed, and when the last scan was.
#[derive(Default)]
struct Scans(usize, Option<Instant>);

impl Scans {
    fn is_due(&mut self, multiple: f64, now: Instant) -> bool {
        let passed = |multiple| SCAN_AT.partition_point(|&share| share <= multiple);
        let is_due = passed(multiple) > self.0;
        if is_due {
            *self = Self(passed(multiple), Some(now));
        } else if self.1.is_some_and(|last| now - last > SCAN_REST) {
            self.0 = self.0.min(passed(multiple + STEP));
        }
        is_due
    }
}

struct Watch {
    gauge: Gauge,
    ladder: Ladder,
    scans: Scans,
}

impl Watch {
    /// Prints a warning and returns `None` if the memory can't be measured.
    fn new(limit: Limit) -> Option<Self> {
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
            scans: Scans::default(),
        })
    }

    /// What is due now, or else when to look again.
    fn look(&mut self) -> Result<Job, Duration> {
        let (shortest, longest) = SLEEP_SECONDS;
        let (used, level) = (self.gauge.read()).ok_or(Duration::from_secs_f64(longest))?;
        let is_scan_due = self.scans.is_due(used / level, Instant::now());
        if self.ladder.is_reached(used / level) {
            return Ok(Job::LimitDump);
        }
        let seconds = (self.ladder.next * level - used) / BYTES_A_SECOND;
        (is_scan_due.then_some(Job::Scan))
            .ok_or(Duration::from_secs_f64(seconds.clamp(shortest, longest)))
    }
}

#[test]
fn holders_are_found_on_the_way_up_and_not_at_every_swing() {
    let (mut scans, start) = (Scans::default(), Instant::now());
    let readings = [
        (0, 0.4),
        (1, 0.5),
        (2, 0.8),
        (3, 0.2),
        (4, 0.8),
        (700, 0.2),
        (701, 0.95),
        (702, 0.99),
    ];
    let is_due =
        |&(seconds, multiple): &_| scans.is_due(multiple, start + Duration::from_secs(seconds));
    let due = Vec::from_iter(
        readings
            .into_iter()
            .filter(is_due)
            .map(|(seconds, _)| seconds),
    );
    assert_eq!(due, [1, 2, 701]);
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
