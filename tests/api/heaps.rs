//! Named heaps.

use heapsift::Heap;
use heapsift_profile::{Estimate, Metric};

use crate::support::{Child, Saved};

static ARENA: Heap = Heap::new("arena");
static POOL: Heap = Heap::new("pool");

pub(crate) fn arena_and_pool() {
    ARENA.record_free(0);
    ARENA.record_reset();
    // The two heaps use the same addresses.
    for slot in 0..1000 {
        ARENA.record_alloc(slot, 1_000_000);
        POOL.record_alloc(slot, 100);
    }
    (0..400)
        .chain(0..400)
        .chain(5000..6000)
        .for_each(|slot| POOL.record_free(slot));
    ARENA.record_reset();
    ARENA.record_free(3);
    ARENA.record_alloc(7, 50);
}

pub(crate) fn heaps_are_exact_at_interval_1_and_apart_from_the_global_heap() {
    let profile = Child::new(arena_and_pool).dense().run().profile();
    let figures = |heap: &heapsift_profile::Heap| {
        let sum = Saved::sum(&heap.sites);
        for site in &heap.sites {
            let innermost = profile.path(site).next().unwrap().function.as_deref();
            assert_eq!(innermost, Some("api::heaps::arena_and_pool"));
        }
        (
            heap.name.clone(),
            sum.allocated_bytes,
            sum.peak_bytes,
            sum.live_bytes,
            sum.live_count,
        )
    };
    let expected = [
        ("arena".to_owned(), 1_000_000_050, 1_000_000_000, 50, 1.0),
        ("pool".to_owned(), 100_000, 100_000, 60_000, 600.0),
    ];
    assert_eq!(
        profile.heaps[1..].iter().map(figures).collect::<Vec<_>>(),
        expected
    );
    assert_eq!(profile.under("arena_and_pool").allocated_bytes, 0);
}

pub(crate) fn many_small_blocks() {
    for slot in 0..500_000 {
        POOL.record_alloc(slot << 4, 40);
        if slot % 2 == 0 {
            POOL.record_free(slot << 4);
        }
    }
}

pub(crate) fn heaps_are_sampled_without_bias() {
    let child = Child::new(many_small_blocks).env("HEAPSIFT_SYMBOLS", "off");
    let sum = Saved::sum(&child.env("HEAPSIFT_INTERVAL", "4k").run().profile().heaps[1].sites);
    for (estimate, truth) in [(sum.allocated_bytes, 20e6), (sum.live_bytes, 10e6)] {
        assert!(
            (estimate as f64 - truth).abs() <= 4.0 * f64::sqrt(truth * 4095.0),
            "{estimate}"
        );
    }
}

/// Points of 4 KiB in each pool, and how often its blocks are replaced.
const POOLS: [(usize, usize); 6] = [(2, 1), (2, 3000), (16, 3), (16, 300), (200, 3), (200, 30)];
const COPIES: usize = 10;

pub(crate) fn steady_pools() {
    for (points, turns) in POOLS.repeat(COPIES) {
        let (pool, blocks) = (Heap::new("pool"), points * 8);
        for turn in 0..blocks * turns {
            pool.record_free(turn % blocks);
            pool.record_alloc(turn % blocks, 512);
        }
    }
}

pub(crate) fn a_pools_true_peak_is_within_its_error() {
    let child = Child::new(steady_pools).env("HEAPSIFT_SYMBOLS", "off");
    let profile = child.env("HEAPSIFT_INTERVAL", "4k").run().profile();
    let mut too_high = Vec::new();
    for heap in profile
        .heaps
        .iter()
        .filter(|it| it.name.starts_with("pool"))
    {
        let number = heap
            .name
            .split(['(', ')'])
            .nth(1)
            .map_or(1, |it| it.parse().unwrap());
        let pool = POOLS[(number - 1usize) % POOLS.len()];
        let peak: Estimate = heap.sites.iter().map(|it| it.bytes(Metric::Peak)).sum();
        too_high
            .extend((*peak.interval().start() > pool.0 as f64 * 4096.0).then_some((pool, peak)));
    }
    // Of 60, with a chance of 2.5% each, more than 6 miss once in 1,500 times.
    assert!(
        profile.heaps.len() > 50 && too_high.len() <= 6,
        "{too_high:?}"
    );
}

pub(crate) fn namesakes() {
    let heaps = ["pool", "pool", "pool (2)", "malloc"].map(Heap::new);
    let fill = |address| {
        for (heap, size) in heaps.iter().zip([1000, 200, 30, 4]) {
            heap.record_alloc(address, size);
        }
    };
    for address in 0..2 {
        fill(address);
        let profile = heapsift::snapshot().unwrap();
        profile.save(format!("{address}.json")).unwrap();
    }
}

pub(crate) fn heaps_of_one_name_stay_apart_and_none_passes_for_cs() {
    let ended = Child::new(namesakes).dense().run();
    let [earlier, later] = ["0.json", "1.json"].map(|file| Saved::load(&ended.path(file)));
    let window = heapsift_reports::since(&later, &earlier);
    // With the feature `malloc`, C's own heap comes after these.
    let gains = window.heaps[1..5].iter();
    let gains = gains.map(|heap| (&*heap.name, Saved::sum(&heap.sites).live_bytes));
    assert_eq!(
        Vec::from_iter(gains),
        [
            ("pool", 1000),
            ("pool (2)", 200),
            ("pool (2) (2)", 30),
            ("malloc (2)", 4)
        ]
    );
}
