//! Whole programs against the truth, site by site.

#[path = "support/exact.rs"]
mod exact;
mod support;

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::sync::mpsc;
use std::thread;

use exact::Exact;
use heapsift::{Interval, Profiler};
use support::{Child, Saved};

#[global_allocator]
static ALLOC: Profiler<Exact> = Profiler::new(Exact::new()).quiet();

support::suite! {
    programs: [sizes_round_the_interval, mixed_work, threads_against_the_counter, a_peak_and_a_leak, switching],
    tests: [
        sites_average_to_the_truth_and_their_intervals_cover_it,
        at_interval_1_every_figure_is_exact,
        by_default_totals_are_within_64_kib_a_thread,
        sites_hold_what_they_held_at_the_peak,
        a_seed_repeats_a_run,
        the_switch_and_the_interval_reach_every_thread,
    ],
}

fn block(size: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(size))
}

const R: usize = 128;
/// The first six are sizes round the interval; the other four make a cycle of exactly R bytes.
const SIZES: [usize; 10] = [
    16,
    R / 2,
    R - 1,
    R,
    R + 1,
    8 * R,
    R / 2,
    R / 4,
    R / 4 - 16,
    16,
];
const ROUNDS: usize = 810;

/// Each site is a phase, so that the profile needs no names.
fn sizes_round_the_interval() {
    let names: Vec<_> = (0..SIZES.len()).map(|site| site.to_string()).collect();
    let phases: Vec<_> = names
        .iter()
        .map(|name| (heapsift::phase(name), heapsift::Phase::current()).1)
        .collect();
    for group in [0..6, 6..10] {
        for _ in 0..ROUNDS {
            for site in group.clone() {
                let _inside = phases[site].enter();
                block(SIZES[site]);
            }
        }
    }
}

fn sites_average_to_the_truth_and_their_intervals_cover_it() {
    const SEEDS: usize = 300;
    let mut sums = [(0.0, 0.0); SIZES.len()];
    let (mut intervals, mut covered) = (0, 0);
    for seed in 0..SEEDS {
        let child = Child::new(sizes_round_the_interval).env("HEAPSIFT_SYMBOLS", "off");
        let profile = child
            .env("HEAPSIFT_INTERVAL", R.to_string())
            .env("HEAPSIFT_SEED", seed.to_string())
            .run()
            .profile();
        for (index, size) in SIZES.into_iter().enumerate() {
            let site = Saved::sum(
                profile
                    .heaps
                    .rust()
                    .iter()
                    .filter(|site| site.phase == Some(index as u32)),
            );
            let error = (site.allocated_bytes as f64 - (size * ROUNDS) as f64).abs();
            sums[index].0 += site.allocated_bytes as f64;
            sums[index].1 += site.allocated_count;
            assert_eq!((site.live_bytes, site.live_count), (0, 0.0));
            if size >= R {
                assert_eq!(
                    (error, site.allocated_count, site.allocated_bytes_variance),
                    (0.0, ROUNDS as f64, 0.0)
                );
            } else {
                intervals += 1;
                covered += u32::from(error <= 1.96 * site.allocated_bytes_variance.sqrt());
            }
        }
    }
    for ((bytes, count), size) in sums.into_iter().zip(SIZES) {
        let blocks = (ROUNDS * SEEDS) as f64;
        let (truth, size) = (blocks * size as f64, size as f64);
        let bound = 4.0 * (truth * (R - 1) as f64).sqrt();
        println!(
            "{size} B: bytes {:+.3}%, blocks {:+.3}%",
            100.0 * (bytes / truth - 1.0),
            100.0 * (count / blocks - 1.0)
        );
        assert!((bytes - truth).abs() <= bound && (count - blocks).abs() <= bound / size);
    }
    let share = f64::from(covered) / f64::from(intervals);
    println!("{covered} of {intervals} intervals cover the truth");
    assert!(intervals >= 2000 && (0.93..=0.97).contains(&share));
}

fn work(scale: usize) -> Vec<String> {
    let mut by_text = HashMap::new();
    let mut by_number = BTreeMap::new();
    for n in 0..scale {
        by_text.insert(format!("{n:0>width$}", width = n % 200), vec![0u8; n % 77]);
        by_number
            .entry(n % 31)
            .or_insert_with(String::new)
            .push_str("grown step by step");
    }
    by_number.into_values().collect()
}

fn mixed_work() {
    let mut kept = work(3000);
    kept.iter_mut().for_each(String::shrink_to_fit);
    let exact = ALLOC.inner().read();
    let profile = Saved::now();
    if heapsift::interval() == Interval::bytes(1) {
        let (totals, sum) = (profile.totals, Saved::sum(profile.heaps.rust()));
        assert_eq!(
            [totals.allocated_bytes, totals.live_bytes, totals.peak_bytes],
            exact[1..]
        );
        assert_eq!(
            [
                sum.samples,
                sum.allocated_bytes,
                sum.live_bytes,
                sum.peak_bytes
            ],
            exact
        );
        assert_eq!(
            (sum.allocated_count, sum.allocated_bytes_variance),
            (exact[0] as f64, 0.0)
        );
        assert_eq!(
            profile.under("work").live_count + kept.len() as f64,
            profile.under("mixed_work").live_count
        );
    }
    println!(
        "{:?}",
        profile
            .heaps
            .rust()
            .iter()
            .map(|site| site.allocated_bytes)
            .collect::<Vec<_>>()
    );
}

fn at_interval_1_every_figure_is_exact() {
    Child::new(mixed_work).dense().run();
}

fn a_seed_repeats_a_run() {
    let samples = |seed| {
        Child::new(mixed_work)
            .env("HEAPSIFT_SEED", seed)
            .env("HEAPSIFT_OUT", "none")
            .run()
            .stdout
    };
    assert_eq!(samples("5"), samples("5"));
    assert_ne!(samples("5"), samples("6"));
    assert_ne!(samples(""), samples(""));
}

fn threads_against_the_counter() {
    const THREADS: u64 = 4;
    let (sender, receiver) = mpsc::sync_channel(2);
    let workers = [(); THREADS as usize - 1].map(|()| {
        let sender = sender.clone();
        thread::spawn(move || (1..8).for_each(|round| sender.send(work(round * 2000)).unwrap()))
    });
    drop(sender);
    receiver.into_iter().for_each(drop);
    for worker in workers {
        worker.join().unwrap();
    }
    let (totals, [_, bytes, live, peak]) = (heapsift::totals(), ALLOC.inner().read());
    // Threads that have ended keep nothing back.
    assert_eq!((totals.allocated_bytes, totals.live_bytes), (bytes, live));
    assert!(
        peak > 2 << 20 && totals.peak_bytes.abs_diff(peak) <= THREADS * (64 << 10),
        "{totals:?} for {peak}"
    );
}

fn by_default_totals_are_within_64_kib_a_thread() {
    Child::new(threads_against_the_counter).run();
}

#[inline(never)]
fn early() -> Vec<u8> {
    block(3 << 20)
}

#[inline(never)]
fn spike() -> [Vec<u8>; 2] {
    [block(4 << 20), block(4 << 20)]
}

#[inline(never)]
fn leak() {
    std::mem::forget(block(1 << 20));
}

fn a_peak_and_a_leak() {
    drop(early());
    leak();
    let spike = spike();
    thread::spawn(|| drop(spike)).join().unwrap();
    leak();
    drop(early());
}

fn sites_hold_what_they_held_at_the_peak() {
    let profile = Child::new(a_peak_and_a_leak).run().profile();
    let mib = |function| {
        let site = profile.under(function);
        [site.allocated_bytes, site.peak_bytes, site.live_bytes]
            .map(|bytes| bytes as f64 / 1048576.0)
    };
    assert_eq!(
        [mib("early"), mib("leak")],
        [[6.0, 0.0, 0.0], [2.0, 1.0, 2.0]]
    );
    assert_eq!(mib("spike"), [8.0, 8.0, 0.0]);
    assert!(profile.totals.peak_bytes.abs_diff(9 << 20) < 64 << 10);

    let site = profile
        .heaps
        .rust()
        .iter()
        .find(|site| profile.passes_through(site, "leak"))
        .unwrap();
    assert!(profile.path(site).all(|frame| frame.marker.is_none()));
    let names = profile
        .path(site)
        .filter_map(|frame| frame.function.as_deref());
    assert!(
        !names
            .into_iter()
            .any(|name| name.contains("heapsift") || name.contains("__rust_alloc"))
    );
    let caller = profile
        .path(site)
        .find(|frame| frame.function.as_deref() == Some("accuracy::leak"))
        .unwrap();
    let source = include_str!("accuracy.rs")
        .lines()
        .nth(caller.line.unwrap() as usize - 1);
    assert_eq!(
        source.map(str::trim),
        Some("std::mem::forget(block(1 << 20));")
    );
}

#[inline(never)]
fn while_off() {
    block(1 << 20);
}

#[inline(never)]
fn on_this_thread() -> Vec<u8> {
    block(10)
}

#[inline(never)]
fn on_another_thread() {
    (0..10_000).for_each(|_| drop(block(100)));
}

fn switching() {
    let (go, wait) = mpsc::sync_channel(0);
    let other = thread::spawn(move || wait.into_iter().for_each(|job: fn()| job()));
    assert!(!heapsift::is_enabled());
    go.send(while_off).unwrap();
    go.send(|| ()).unwrap();
    heapsift::set_interval(Interval::bytes(1));
    heapsift::enable();
    let kept = on_this_thread();
    go.send(on_another_thread).unwrap();
    drop(go);
    other.join().unwrap();
    heapsift::disable();
    drop(kept);
    while_off();
}

fn the_switch_and_the_interval_reach_every_thread() {
    let profile = Child::new(switching)
        .env("HEAPSIFT_INTERVAL", "off")
        .run()
        .profile();
    assert_eq!(profile.under("while_off").samples, 0);
    let here = profile.under("on_this_thread");
    assert_eq!((here.allocated_bytes, here.live_bytes), (10, 0));
    assert!(
        (1_000_000 - (64 << 10)..=1_000_000)
            .contains(&profile.under("on_another_thread").allocated_bytes)
    );
    assert!(profile.run.paused && profile.totals.allocated_bytes > (2 << 20) + 1_000_000);
}
