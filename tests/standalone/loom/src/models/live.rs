//! The live table and its filter.

use std::race;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::fixtures::{Live, Tiny, sample};
use crate::tables::filter::Presence;

pub fn the_filter_keeps_a_sample_while_its_neighbours_change() {
    let live: Arc<Live> = Arc::new(Live::with([sample(16, 1)]));
    race(
        &live,
        |live| {
            live.insert(sample(32, 2));
            assert_ne!(live.filter().presence(32), Presence::Absent);
        },
        |live| assert_eq!(live.remove(16), Some(sample(16, 1))),
    );
    live.assert_has(&[sample(32, 2)]);
}

pub fn inserts_that_grow_the_table_get_slots_of_their_own() {
    let samples = [1, 2, 3, 4].map(|number| sample(16 * u64::from(number), number));
    let live: Arc<Live> = Arc::new(Live::with([samples[0], samples[1]]));
    race(
        &live,
        move |live| live.insert(samples[2]),
        move |live| live.insert(samples[3]),
    );
    live.assert_has(&samples);
}

/// As in a `realloc`, the allocator has the address back before the old slot is released.
pub fn an_address_is_reused_on_another_thread() {
    let live: Live = Live::with([sample(16, 1)]);
    let shared = Arc::new((live, AtomicBool::new(false)));
    let (_, key) = race(
        &shared,
        |(live, is_free)| {
            let (old, vacancy) = live.table.remove(16, live.filter()).unwrap();
            is_free.store(true, Release);
            live.table.release(vacancy);
            assert_eq!(old, sample(16, 1));
        },
        |(live, is_free)| {
            let key = if is_free.load(Acquire) { 16 } else { 32 };
            live.insert(sample(key, 2));
            assert_eq!(live.remove(key), Some(sample(key, 2)));
            live.insert(sample(key, 3));
            key
        },
    );
    shared.0.assert_has(&[sample(key, 3)]);
}

pub fn a_sample_past_a_full_bucket_is_found() {
    // These keys all start at one bucket, which the first seven fill.
    let numbered = |number: u32| sample(256 * u64::from(number), number);
    let live = Arc::new(Live::<Tiny<16>>::with((0..8).map(numbered)));
    race(
        &live,
        move |live| assert_eq!(live.remove(numbered(7).key), Some(numbered(7))),
        move |live| live.insert(numbered(8)),
    );
    live.assert_has(&[8, 6, 5, 4, 3, 2, 1, 0].map(numbered));
}

pub fn a_reader_sees_only_whole_samples() {
    let [old, kept, new] = [sample(16, 1), sample(32, 2), sample(48, 3)];
    let live: Arc<Live> = Arc::new(Live::with([old, kept]));
    let (_, found) = race(
        &live,
        move |live| {
            live.remove(old.key).unwrap();
            live.insert(new);
        },
        |live| live.read(|_| ()),
    );
    let found = Vec::from_iter(found.into_iter().map(|(sample, ())| sample));
    let possible: [&[_]; 3] = [&[old, kept], &[kept], &[new, kept]];
    assert!(possible.contains(&&found[..]), "{found:?}");
}

pub fn a_drain_and_a_free_end_a_sample_once() {
    let live: Arc<Live> = Arc::new(Live::with([sample(16, 1)]));
    let (mut ended, freed) = race(&live, Live::drain, |live| live.remove(16));
    ended.extend(freed);
    assert_eq!(ended, [sample(16, 1)]);
    live.assert_has(&[]);
}

pub fn a_sample_that_a_drain_misses_goes_in_the_next() {
    let live: Arc<Live> = Arc::new(Live::with([sample(16, 1)]));
    let (mut ended, ()) = race(&live, Live::drain, |live| live.insert(sample(32, 2)));
    ended.extend(live.drain());
    assert_eq!(ended, [sample(16, 1), sample(32, 2)]);
    live.assert_has(&[]);
}
