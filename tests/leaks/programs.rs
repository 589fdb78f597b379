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

pub(crate) fn a_cache_that_sits() {
    let mut cache = Vec::with_capacity(20_000);
    serve_for(Duration::from_millis(50), |_| {
        cache.extend((0..20).map(|_| record(1000)));
    });
    for _ in 0..25 {
        sleep(Duration::from_millis(100));
        drop(record(100));
    }
}
