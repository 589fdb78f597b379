//! The splits of many runs of one piece of work.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use heapsift_profile::printable;

use super::{TimingLogger, nanoseconds};
use crate::base::{Unit, heaviest_first};
use crate::standalone::histogram::Histogram;

/// Gathers [`TimingLogger`]s, from any thread, into a histogram of exclusive time for each label.
///
/// Its memory follows the number of distinct labels, not of iterations.
///
/// ```
/// # use heapsift_reports as heapsift;
/// use heapsift::{CumulativeLogger, TimingLogger};
///
/// static REQUESTS: CumulativeLogger = CumulativeLogger::new("requests");
///
/// let mut timings = TimingLogger::new("request");
/// for _ in 0..3 {
///     timings.start("parse");
///     timings.next("answer");
///     timings.end();
///     REQUESTS.add(&timings);
///     timings.reset();
/// }
///
/// assert_eq!(REQUESTS.iterations(), 3);
/// assert_eq!(REQUESTS.histogram("parse").unwrap().count(), 3.0);
/// eprintln!("{REQUESTS}");
/// ```
#[derive(Debug)]
pub struct CumulativeLogger {
    name: &'static str,
    sums: Mutex<Sums>,
}

#[derive(Clone, Debug)]
struct Sums {
    iterations: u64,
    total: Duration,
    /// In the order of the labels.
    exclusive_ns: Vec<(String, Histogram)>,
}

impl Sums {
    const NONE: Self = Self {
        iterations: 0,
        total: Duration::ZERO,
        exclusive_ns: Vec::new(),
    };

    /// Where the label is, or would go.
    fn find(&self, label: &str) -> Result<usize, usize> {
        (self.exclusive_ns).binary_search_by(|(known, _)| known.as_str().cmp(label))
    }

    fn largest_first(self) -> Vec<(String, Histogram)> {
        let mut labels = self.exclusive_ns;
        heaviest_first(&mut labels, |(_, times)| times.sum());
        labels
    }
}

impl CumulativeLogger {
    /// An empty logger. `name` heads its dump.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            sums: Mutex::new(Sums::NONE),
        }
    }

    /// Adds the ended splits of `timings` as one iteration.
    pub fn add(&self, timings: &TimingLogger) {
        let mut sums = self.lock();
        sums.iterations += 1;
        sums.total = sums.total.saturating_add(timings.total());
        for split in timings.splits() {
            let place = sums.find(split.label).unwrap_or_else(|place| {
                (sums.exclusive_ns).insert(place, (split.label.to_owned(), Histogram::new()));
                place
            });
            sums.exclusive_ns[place].1.add(nanoseconds(split.exclusive));
        }
    }

    /// How many loggers were added.
    pub fn iterations(&self) -> u64 {
        self.lock().iterations
    }

    /// The time spent in all their splits.
    pub fn total(&self) -> Duration {
        self.lock().total
    }

    /// The exclusive nanoseconds of each split with this label.
    pub fn histogram(&self, label: &str) -> Option<Histogram> {
        let sums = self.lock();
        Some(sums.exclusive_ns[sums.find(label).ok()?].1.clone())
    }

    /// Every label with its histogram, the largest sum first.
    pub fn histograms(&self) -> Vec<(String, Histogram)> {
        self.lock().clone().largest_first()
    }

    /// Forgets every iteration.
    pub fn reset(&self) {
        *self.lock() = Sums::NONE;
    }

    fn lock(&self) -> MutexGuard<'_, Sums> {
        self.sums.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A table of the labels' exclusive times, the largest sum first.
impl fmt::Display for CumulativeLogger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A copy, so that a slow writer holds up no thread that adds.
        let sums = self.lock().clone();
        let time = |ns| Unit::Nanoseconds.format(ns);
        let total = time(nanoseconds(sums.total));
        writeln!(
            f,
            "{}: {total}, iterations: {}",
            printable(self.name),
            sums.iterations
        )?;
        let mut row = |[sum, mean, range, max, label]: [Cow<'_, str>; 5]| {
            writeln!(f, "{sum:>9} {mean:>9} {range:>19} {max:>9}  {label}")
        };
        row(["sum", "mean", "99% range", "max", "label"].map(Cow::from))?;
        for (label, times) in sums.largest_first() {
            let (low, high) = times.central_range(99.0).unwrap_or(0..=0).into_inner();
            row([
                time(times.sum() as u64).into(),
                time(times.mean().unwrap_or(0.0).round() as u64).into(),
                format!("{} to {}", time(low), time(high)).into(),
                time(times.max().unwrap_or(0)).into(),
                printable(&label),
            ])?;
        }
        Ok(())
    }
}
