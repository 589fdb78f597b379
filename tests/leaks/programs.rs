//! Programs that serve a thousand requests. Their blocks are never written, so they are quick.

use std::collections::{HashMap, VecDeque};
use std::hint::black_box;
use std::mem::forget;
use std::thread::sleep;
use std::time::Duration;

use crate::support::paced;

pub(crate) const MB: usize = 1_000_000;
const REQUESTS: usize = 1000;

#[inline(never)]
fn record(bytes: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(bytes))
}

/// Each request churns a little, and has its own share of `duration`.
fn serve_for(duration: Duration, mut handle: impl FnMut(usize)) {
    for request in paced(REQUESTS, duration) {
        (0..50).for_each(|_| drop(black_box(String::with_capacity(1000))));
        handle(request);
    }
}

fn serve(handle: impl FnMut(usize)) {
    serve_for(Duration::from_millis(500), handle);
}

pub(crate) fn a_late_leak() {
    serve(|request| {
        if request >= 700 {
            (0..20).for_each(|_| forget(record(2000)));
        }
    });
}

pub(crate) fn a_leak_freed_as_main_returns() {
    let mut kept = Vec::with_capacity(11_000);
    serve(|request| {
        if request >= 450 {
            kept.extend((0..20).map(|_| record(2000)));
        }
    });
}

pub(crate) fn a_map_filled_by_two_lines() {
    let mut map = HashMap::<u64, u64>::new();
    serve(|_| {
        for _ in 0..200 {
            let key = map.len() as u64;
            // The map regrows at 7 × 2ⁿ entries, so the lines take turns at that.
            if key.trailing_zeros().is_multiple_of(2) {
                map.insert(key, 0);
            } else {
                map.entry(key).or_insert(1);
            }
        }
    });
}

/// Each bit of `path` picks one of two calls.
#[inline(never)]
fn record_along(path: usize, depth: u32, bytes: usize) -> Vec<u8> {
    match (depth, path & 1) {
        (0, _) => record(bytes),
        (_, 0) => black_box(record_along(path >> 1, depth - 1, bytes)),
        _ => black_box((record_along(path.rotate_right(1), depth - 1, bytes), depth)).0,
    }
}

pub(crate) fn a_thousand_paths() {
    (0..1500).for_each(|path| forget(record_along(path, 11, 300_000)));
    serve(|request| {
        (0..19).for_each(|index| forget(record_along((19 * request + index) % 1000, 10, 10_000)));
    });
}

pub(crate) fn a_shared_helper() {
    #[inline(never)]
    fn remember(ring: &mut VecDeque<Vec<u8>>) {
        if ring.len() == 4500 {
            ring.pop_front();
        }
        ring.push_back(record(10_000));
    }
    #[inline(never)]
    fn archive() {
        forget(record(2800));
    }
    let mut ring = VecDeque::with_capacity(4500);
    serve(|_| {
        (0..40).for_each(|_| remember(&mut ring));
        (0..10).for_each(|_| archive());
    });
}

pub(crate) fn a_sawtooth_over_a_leak() {
    let mut batch = Vec::with_capacity(5000);
    serve(|request| {
        if request % 125 == 60 {
            batch.clear();
        }
        for index in 0..43 {
            let block = record(8000);
            match index {
                ..3 => forget(block),
                _ => batch.push(block),
            }
        }
    });
}

/// It is loaded well within the first tenth of the run, even on a busy machine.
pub(crate) fn a_cache_that_sits() {
    let mut cache = Vec::with_capacity(2000);
    for _ in paced(100, Duration::from_millis(50)) {
        cache.extend((0..20).map(|_| record(10_000)));
    }
    for _ in 0..60 {
        sleep(Duration::from_millis(100));
        drop(record(100));
    }
}

pub(crate) fn a_cache_replaced_through_another_caller() {
    #[inline(never)]
    fn load() -> Vec<Vec<u8>> {
        (0..2000).map(|_| record(12_000)).collect()
    }
    let mut cache = load();
    serve_for(Duration::from_secs(1), |request| {
        for index in [2 * request, 2 * request + 1] {
            cache[index * 7919 % 2000] = record(12_000);
        }
    });
    forget(cache);
}

/// Eight buffers become large, one after another. Requests go on until `busy_until`, of 1000.
fn scratch_buffers(busy_until: usize) {
    let mut buffers = [const { Vec::<u8>::new() }; 8];
    for request in paced(REQUESTS, Duration::from_secs(2)) {
        if request < busy_until {
            (0..50).for_each(|_| drop(black_box(String::with_capacity(1000))));
        }
        if request < 320 && request % 40 == 20 {
            buffers[request / 40] = record(16 * MB);
        }
    }
    forget(buffers);
}

pub(crate) fn buffers_that_reach_their_size() {
    scratch_buffers(REQUESTS);
}

pub(crate) fn buffers_and_then_nothing() {
    scratch_buffers(0);
}

pub(crate) fn a_quiet_leak() {
    for step in paced(1500, Duration::from_secs(1)) {
        forget(black_box((record(16_000), Box::new(step))));
    }
}

pub(crate) fn a_leak_whose_load_stops() {
    serve(|_| forget(record(12_000)));
    sleep(Duration::from_secs(1));
}

pub(crate) fn a_leak_in_the_last_twentieth() {
    forget(black_box(Vec::<u8>::with_capacity(9 * MB)));
    serve_for(Duration::from_secs(15), |request| {
        (0..160 * usize::from(request >= 950)).for_each(|_| forget(record(10_000)));
    });
}

/// Saves the last fortieth of its run as `window.json`. It leaks 39 MB then, and nothing before.
pub(crate) fn a_leak_between_two_snapshots() {
    serve_for(Duration::from_millis(39 * 800), |_| ());
    let earlier = heapsift::snapshot().unwrap();
    serve_for(Duration::from_millis(800), |_| forget(record(39_000)));
    let window = heapsift::snapshot().unwrap().since(&earlier);
    window.save("window.json").unwrap();
}

pub(crate) fn a_sharded_map() {
    let mut shards = [(); 64].map(|()| HashMap::<u64, u64>::new());
    serve(|request| {
        for key in 400 * request as u64..400 * (request as u64 + 1) {
            shards[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize].insert(key, 0);
        }
    });
    forget(shards);
}

/// Each page has twice the slots of the one before, and none is freed.
pub(crate) fn a_slab() {
    let (mut free_slots, mut page_slots) = (0, 1);
    serve(|_| {
        if free_slots == 0 {
            forget(record(page_slots * 20_000));
            (free_slots, page_slots) = (page_slots, 2 * page_slots);
        }
        free_slots -= 1;
    });
}

/// It allocates about 2 GB, so that its level cache is sampled coarsely before 4 MB leak.
pub(crate) fn a_leak_in_a_level_heap() {
    let mut cache = VecDeque::from_iter((0..1000).map(|_| vec![1_u8; 3000]));
    serve(|request| {
        (0..40).for_each(|_| drop(black_box(Vec::<u8>::with_capacity(50_000))));
        cache.drain(..20);
        cache.extend((0..20).map(|_| vec![2; 3000]));
        if request >= 600 {
            (0..5).for_each(|_| forget(record(2000)));
        }
    });
}
