//! What is added up: the sums at the peak, the history, the timeline, the counters and the level.

use std::cell::Cell;
use std::race;
use std::sync::Arc;

use crate::fixtures::{Tiny, weight};
use crate::memory::LazyArray;
use crate::tables::counters::Registry;
use crate::tables::history::History;
use crate::tables::level::Level;
use crate::tables::moment::Moment;
use crate::tables::peak_sums::PeakSums;
use crate::tables::timeline::{Checkpoint, Timeline};
use crate::tables::weight::Estimate;

/// Two threads each add a sample to sums that are still those of peak 1.
fn sums_after(additions: [(u32, u64); 2], peak: u32) -> Estimate {
    let sums = Arc::new(LazyArray::<PeakSums>::new());
    sums.get_or_map(1).unwrap()[0].add(1, weight(100));
    let [first, second] = additions.map(|(peak, bytes)| {
        move |sums: &LazyArray<PeakSums>| sums.get()[0].add(peak, weight(bytes))
    });
    race(&sums, first, second);
    sums.get()[0].read(peak)
}

fn estimate(bytes: u64) -> Estimate {
    let mut estimate = Estimate::default();
    estimate.add(weight(bytes));
    estimate
}

pub fn peak_sums_add_up() {
    assert_eq!(sums_after([(2, 3), (2, 4)], 2), estimate(7));
}

pub fn a_later_peak_replaces_an_earlier_one() {
    assert_eq!(sums_after([(2, 3), (3, 4)], 3), estimate(4));
}

/// Adds a sample that lived from the start until 10 ms.
fn add_freed(history: &History<Tiny>, now: Moment, site: u32, bytes: u64) {
    assert!(history.add(site, Moment::default(), now, weight(bytes), 0));
}

fn history() -> (Arc<History<Tiny>>, Moment) {
    let (history, timeline) = (History::new(), Timeline::new());
    _ = timeline.advance_time(10_000_000);
    add_freed(&history, timeline.now(), 1, 100);
    (Arc::new(history), timeline.now())
}

pub fn the_history_loses_nothing_to_a_busy_bucket() {
    let (history, now) = history();
    let add = |bytes| move |history: &History<Tiny>| add_freed(history, now, 1, bytes);
    race(&history, add(3), add(4));
    assert_eq!(history.iter().map(|entry| entry.bytes).sum::<f32>(), 107.0);
}

pub fn a_reader_of_the_history_never_misses_an_entry() {
    let (history, now) = history();
    let (_, entries) = race(
        &history,
        move |history| add_freed(history, now, 1, 3),
        |history| Vec::from_iter(history.iter().map(|entry| (entry.bytes, entry.variance))),
    );
    assert!(entries == [(100.0, 200.0)] || entries == [(103.0, 206.0)]);
}

pub fn a_step_of_the_timeline_is_logged_once() {
    const CHECKPOINT: Checkpoint = Checkpoint {
        at_ns: 2 << 20,
        blocks: 1,
        work: 4,
        live_bytes: 2,
        highest_bytes: 3,
    };
    let advance = |timeline: &Timeline| {
        let due = timeline.advance_time(CHECKPOINT.at_ns);
        let has_logged = due.map(|due| timeline.log(due, CHECKPOINT)).is_some();
        let thinned = timeline.thinned(timeline.now(), CHECKPOINT, 0);
        assert!((thinned[1..].iter()).all(|(checkpoint, _)| *checkpoint == CHECKPOINT));
        has_logged
    };
    let (first, second) = race(&Arc::new(Timeline::new()), advance, advance);
    assert_ne!(first, second);
}

pub fn counters_pass_from_thread_to_thread() {
    let registry = Arc::new(Registry::new());
    let live_and_end = |bytes| {
        move |registry: &Registry| {
            let counters = registry.register().unwrap();
            counters.allocated.add(bytes);
            registry.release(counters);
        }
    };
    race(&registry, live_and_end(3), live_and_end(4));
    assert_eq!((registry.allocated_bytes(), registry.threads()), (7, 0));
}

pub fn the_peak_is_the_highest_level() {
    let level = Arc::new(Level::new());
    race(
        &level,
        |level| level.add(3, || 0),
        |level| [4, -4].map(|bytes| level.add(bytes, || 0)),
    );
    assert!([4, 7].contains(&level.peak()));
    assert_eq!((level.live(), level.recent_peak()), (3, level.peak()));
}

// `loom` runs all of a model's threads on one real thread.
thread_local!(static RINGS: Cell<u32> = const { Cell::new(0) });

fn ring() {
    RINGS.set(RINGS.get() + 1);
}

pub fn an_alarm_set_during_a_rise_rings() {
    race(
        &Arc::new(Level::new()),
        |level| level.set_alarm(5, ring),
        |level| level.add(5, || 0),
    );
    assert_eq!(RINGS.take(), 1);
}

pub fn an_alarm_that_two_threads_reach_rings_once() {
    let level = Arc::new(Level::new());
    level.set_alarm(5, ring);
    let rise = |level: &Level| level.add(5, || 0);
    race(&level, rise, rise);
    assert_eq!(RINGS.take(), 1);
}
