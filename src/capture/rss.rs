//! The program's resident memory, without what reports have added to it.
//!
//! The system keeps one highest value for the process, which a report may raise. It could be reset,
//! but the program may read it too. So it is used only when it has risen since the last report.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use heapsift_allocator::{paged_bytes, resident_scratch_bytes};

use super::rss_log;

/// The system's counters are inexact, so a smaller rise is ignored.
const JITTER_BYTES: u64 = 512 << 10;

/// Each is `None` if the system doesn't report it.
#[derive(Clone, Copy)]
pub(super) struct Rss {
    pub(super) now: Option<u64>,
    /// The highest RSS that is known to be the program's own.
    pub(super) peak: Option<u64>,
}

impl Rss {
    /// Whether an earlier report reached higher, and so may hide a later peak of the program's.
    pub(super) fn may_miss_peak(self) -> bool {
        (self.peak).is_some_and(|own| PEAK_AFTER_REPORT.load(Relaxed) > own + JITTER_BYTES)
    }
}

/// It rises as a report starts and as it ends, so it is odd during one.
static REPORTS: AtomicU64 = AtomicU64::new(0);
static LAST_READING: AtomicU64 = AtomicU64::new(0);
/// The resident bytes of mapped files when the last report began.
static FILES_BEFORE_REPORT: AtomicU64 = AtomicU64::new(0);
static PROGRAM_PEAK: AtomicU64 = AtomicU64::new(0);
/// The system's highest value when the last report ended.
static PEAK_AFTER_REPORT: AtomicU64 = AtomicU64::new(0);
/// What finished reports held then. Until the next one, that can only fall.
static HELD_AFTER_REPORT: AtomicU64 = AtomicU64::new(0);

/// Reads the program's RSS, and logs it. While a report is adding to RSS, it returns the last reading.
pub(crate) fn read_and_log() -> Option<u64> {
    let state = REPORTS.load(Relaxed);
    let now = without_held_reports(heapsift_inspect::rss_bytes().0?);
    if state.is_multiple_of(2) && state == REPORTS.load(Relaxed) {
        log(now);
    }
    Some(LAST_READING.load(Relaxed))
}

fn log(rss: u64) {
    rss_log::add(rss);
    LAST_READING.store(rss, Relaxed);
}

fn without_held_reports(rss: u64) -> u64 {
    rss.saturating_sub(paged_bytes() as u64)
}

/// The program's RSS, even while a report is adding its arenas and its debug info to that.
pub(crate) fn without_reports() -> Option<u64> {
    // A report may begin or end meanwhile, so it is looked for on both sides of the reading.
    let report = || {
        (
            REPORTS.load(Relaxed) % 2 == 1,
            resident_scratch_bytes() as u64,
        )
    };
    let (before, (rss, files), after) =
        (report(), heapsift_inspect::rss_and_file_bytes(), report());
    let debug_info = match before.0 || after.0 {
        false => 0,
        true => files
            .unwrap_or(0)
            .saturating_sub(FILES_BEFORE_REPORT.load(Relaxed)),
    };
    Some(rss?.saturating_sub(debug_info + before.1.max(after.1)))
}

/// For a report that may overlap another.
pub(super) fn out_of_turn() -> Rss {
    if REPORTS.load(Relaxed).is_multiple_of(2) {
        return read();
    }
    let now = without_reports();
    Rss {
        now,
        peak: now.map(|now| now.max(PROGRAM_PEAK.load(Relaxed))),
    }
}

pub(super) fn before_report() -> Rss {
    FILES_BEFORE_REPORT.store(
        heapsift_inspect::rss_and_file_bytes().1.unwrap_or(0),
        Relaxed,
    );
    REPORTS.fetch_or(1, Relaxed);
    read()
}

fn read() -> Rss {
    let (now, peak) = heapsift_inspect::rss_bytes();
    let now = now.map(without_held_reports);
    now.inspect(|&now| log(now));
    let own_part = |peak: u64| {
        let has_risen = peak > PEAK_AFTER_REPORT.load(Relaxed) + JITTER_BYTES;
        let reached = u64::from(has_risen) * peak.saturating_sub(HELD_AFTER_REPORT.load(Relaxed));
        // In a forked child, the system has reset its peak.
        let own = (PROGRAM_PEAK.load(Relaxed).min(peak)).max(reached.max(now.unwrap_or(0)));
        PROGRAM_PEAK.store(own, Relaxed);
        own
    };
    Rss {
        now,
        peak: peak.map(own_part),
    }
}

pub(super) fn after_report() {
    if let (_, Some(peak)) = heapsift_inspect::rss_bytes() {
        PEAK_AFTER_REPORT.store(peak, Relaxed);
    }
    HELD_AFTER_REPORT.store(paged_bytes() as u64, Relaxed);
    #[allow(
        deprecated,
        deprecated_in_future,
        reason = "`try_update` needs Rust 1.95"
    )]
    let _ = REPORTS.fetch_update(Relaxed, Relaxed, |state| Some((state | 1) + 1));
}
