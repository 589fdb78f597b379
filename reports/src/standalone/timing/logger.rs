//! The splits of one piece of work.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use heapsift_profile::printable;

use super::{Clock, nanoseconds};
use crate::base::Unit;

/// Times the nested steps, or splits, of one piece of work, to the nanosecond.
///
/// It keeps every split until it is reset. For work that repeats, add it to a
/// [`CumulativeLogger`](crate::CumulativeLogger) and reset it each time round.
///
/// ```
/// # use heapsift_reports as heapsift;
/// use heapsift::{Clock, ManualClock, TimingLogger};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let work = |ms| clock.advance(Duration::from_millis(ms));
/// let mut timings = TimingLogger::with_clock("build", Clock::Manual(clock.clone()));
///
/// timings.start("load");
/// work(2);
/// {
///     let _parse = timings.scope("parse");
///     work(30);
/// }
/// timings.next("check");
/// work(5);
/// timings.end();
///
/// assert_eq!(timings.find("load").unwrap().exclusive, Duration::from_millis(2));
/// assert_eq!(timings.to_string(), "\
/// build: 37.000 ms
///      total  exclusive
///     32.000      2.000  load
///     30.000     30.000    parse
///      5.000      5.000  check
/// ");
/// ```
#[derive(Clone, Debug)]
pub struct TimingLogger {
    name: Cow<'static, str>,
    clock: Clock,
    epoch: Instant,
    /// In the order of their starts.
    records: Vec<Record>,
    /// The records not yet ended, outermost first.
    open: Vec<usize>,
    misused: bool,
}

#[derive(Clone, Debug)]
struct Record {
    label: Cow<'static, str>,
    depth: usize,
    started_ns: u64,
    /// Known once it has ended.
    total_ns: Option<u64>,
    inner_ns: u64,
}

/// One ended step of a [`TimingLogger`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split<'a> {
    /// The label that it was started with.
    pub label: &'a str,
    /// How many splits it lies within.
    pub depth: usize,
    /// From its start to its end.
    pub total: Duration,
    /// The part of `total` spent in no inner split.
    pub exclusive: Duration,
}

impl TimingLogger {
    /// A logger on the wall clock. `name` heads its dump.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self::with_clock(name, Clock::Wall)
    }

    /// A logger on `clock`.
    pub fn with_clock(name: impl Into<Cow<'static, str>>, clock: Clock) -> Self {
        Self {
            name: name.into(),
            clock,
            epoch: Instant::now(),
            records: Vec::new(),
            open: Vec::new(),
            misused: false,
        }
    }

    /// Starts a split, within the one that is open if any is.
    pub fn start(&mut self, label: impl Into<Cow<'static, str>>) {
        self.start_at(label.into(), self.now());
    }

    /// Ends the innermost open split. With none open, the logger becomes unbalanced.
    pub fn end(&mut self) {
        self.end_at(self.now());
    }

    /// Ends the innermost open split and starts another, at one instant.
    pub fn next(&mut self, label: impl Into<Cow<'static, str>>) {
        let now = self.now();
        self.end_at(now);
        self.start_at(label.into(), now);
    }

    /// Starts a split that ends when the guard is dropped. Until then the guard stands in for the
    /// logger.
    pub fn scope(&mut self, label: impl Into<Cow<'static, str>>) -> SplitGuard<'_> {
        self.start(label);
        SplitGuard {
            depth: self.open.len(),
            logger: self,
        }
    }

    /// The splits that have ended, in the order of their starts.
    pub fn splits(&self) -> impl Iterator<Item = Split<'_>> {
        self.records.iter().filter_map(Record::split)
    }

    /// The first ended split with this label.
    pub fn find(&self, label: &str) -> Option<Split<'_>> {
        self.splits().find(|split| split.label == label)
    }

    /// The time spent in any ended split.
    pub fn total(&self) -> Duration {
        self.splits().map(|split| split.exclusive).sum()
    }

    /// Whether every start has had its end, and every end its start.
    pub fn is_balanced(&self) -> bool {
        self.open.is_empty() && !self.misused
    }

    /// Forgets every split, open ones too, and keeps their memory for the next round.
    pub fn reset(&mut self) {
        self.records.clear();
        self.open.clear();
        self.misused = false;
    }

    fn now(&self) -> u64 {
        self.clock.read(self.epoch)
    }

    fn start_at(&mut self, label: Cow<'static, str>, started_ns: u64) {
        let depth = self.open.len();
        self.open.push(self.records.len());
        self.records.push(Record {
            label,
            depth,
            started_ns,
            total_ns: None,
            inner_ns: 0,
        });
    }

    fn end_at(&mut self, now: u64) {
        let Some(index) = self.open.pop() else {
            self.misused = true;
            return;
        };
        let total_ns = now.saturating_sub(self.records[index].started_ns);
        self.records[index].total_ns = Some(total_ns);
        if let Some(&outer) = self.open.last() {
            self.records[outer].inner_ns = self.records[outer].inner_ns.saturating_add(total_ns);
        }
    }
}

impl Record {
    fn split(&self) -> Option<Split<'_>> {
        self.total_ns.map(|total_ns| Split {
            label: &self.label,
            depth: self.depth,
            total: Duration::from_nanos(total_ns),
            exclusive: Duration::from_nanos(total_ns.saturating_sub(self.inner_ns)),
        })
    }
}

/// A table of the splits, indented up to a depth of 64, all in the unit of the first line.
impl fmt::Display for TimingLogger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = Unit::Nanoseconds.metric_scale(nanoseconds(self.total()) as f64);
        let scaled = |time| nanoseconds(time) as f64 / scale.factor;
        let warning = if self.is_balanced() {
            ""
        } else {
            " (unbalanced)"
        };
        let name = printable(&self.name);
        writeln!(
            f,
            "{name}: {:.3}{}{warning}",
            scaled(self.total()),
            scale.suffix
        )?;
        writeln!(f, "{:>10} {:>10}", "total", "exclusive")?;
        for record in &self.records {
            match record.split() {
                Some(split) => write!(
                    f,
                    "{:10.3} {:10.3}",
                    scaled(split.total),
                    scaled(split.exclusive)
                )?,
                None => write!(f, "{:>10} {:10}", "open", "")?,
            }
            let indent = 2 * record.depth.min(64);
            writeln!(f, "  {:indent$}{}", "", printable(&record.label))?;
        }
        Ok(())
    }
}

/// Ends a split when it is dropped, with any left open inside it. From [`TimingLogger::scope`].
#[derive(Debug)]
#[must_use = "the split ends as soon as the guard is dropped"]
pub struct SplitGuard<'a> {
    logger: &'a mut TimingLogger,
    depth: usize,
}

impl Deref for SplitGuard<'_> {
    type Target = TimingLogger;

    fn deref(&self) -> &TimingLogger {
        self.logger
    }
}

impl DerefMut for SplitGuard<'_> {
    fn deref_mut(&mut self) -> &mut TimingLogger {
        self.logger
    }
}

impl Drop for SplitGuard<'_> {
    fn drop(&mut self) {
        let now = self.logger.now();
        self.logger.misused |= self.logger.open.len() != self.depth;
        while self.logger.open.len() >= self.depth {
            self.logger.end_at(now);
        }
    }
}
