//! What the programs' profiles must say over glibc.

use heapsift_profile::Format;

use crate::programs::{self, AMOUNT, LIVE_BLOCKS, MIB, THREADS};
use crate::run::{FILE, HEAP, KEPT, MALLOC, OTHER, PROFILER, Run, STACK};
use crate::support::Child;

pub(crate) fn the_rust_heap() {
    let run = Run::of(Child::new(programs::filling_the_heap));
    run.has_gained(HEAP, AMOUNT)
        .has_level(&[MALLOC, KEPT, STACK, OTHER]);
    assert!(!run.screen("after").contains("Resident memory"));
}

pub(crate) fn the_rust_heap_of_a_forked_child() {
    let profile = Run::of(Child::new(programs::in_a_forked_child)).profile("after");
    let heap = profile.memory.unwrap().heap_bytes.unwrap() as usize;
    assert!(heap.abs_diff(AMOUNT) < AMOUNT / 50, "{heap}");
}

pub(crate) fn capacity_that_was_never_touched() {
    let run = Run::of(Child::new(programs::reserving));
    run.has_gained(HEAP, AMOUNT)
        .has_level(&[MALLOC, KEPT, OTHER]);
    run.says("240 MiB never touched, most at")
        .says("is resident: the rest was never touched");
    let profile = run.profile("after");
    let reserved = profile
        .heaps
        .rust()
        .iter()
        .filter(|site| profile.passes_through(site, "reserve"));
    let resident: u64 = reserved.map(|site| site.resident_bytes.unwrap()).sum();
    // Each block has one page, less glibc's header.
    assert!((50 * 4000..=50 * 65_536).contains(&resident), "{resident}");
    let screen = run.screen("after");
    // A row that grew is only counted again under "Live now".
    let first = screen.split("Live now\n").nth(1).unwrap().lines().next();
    let is_filled = |row: &str| row.contains("::blocks") || row.ends_with(" above)");
    assert!(first.is_some_and(is_filled), "{screen}");
}

pub(crate) fn the_blocks_of_c() {
    let run = Run::of(Child::new(programs::leaking_in_c));
    run.has_gained(MALLOC, AMOUNT)
        .has_gained(HEAP, AMOUNT / 2 * (320 + 24) / 300);
    run.has_level(&[KEPT, STACK, OTHER]).says("C's malloc");
    run.says(if cfg!(feature = "malloc") {
        "rows marked (C)"
    } else {
        "feature \"malloc\""
    });
}

fn burst(size: usize, pin: usize) -> Child {
    (Child::new(programs::bursting).env("SIZE", size.to_string())).env("PIN", pin.to_string())
}

fn is_given_back_by_trimming(size: usize, pin: usize) {
    let run = Run::of(burst(size, pin));
    run.has_gained(KEPT, AMOUNT).has_level(&[MALLOC, OTHER]);
    run.says("malloc_trim").is_remedied(KEPT);
    let [after, trimmed] = ["after", "remedied"].map(|name| run.memory(name));
    let share = after.trimmable_bytes as f64 / (after.rss_bytes - trimmed.rss_bytes) as f64;
    assert!((0.85..=1.15).contains(&share), "{after:?}\n{trimmed:?}");
}

pub(crate) fn a_freed_burst_and_malloc_trim() {
    is_given_back_by_trimming(2040, 200);
}

pub(crate) fn a_freed_burst_in_the_fast_bins() {
    is_given_back_by_trimming(104, 4000);
}

pub(crate) fn a_burst_among_live_blocks_gets_no_advice_to_trim() {
    let run = Run::of(burst(248, 12));
    run.has_gained(KEPT, AMOUNT / 12 * 11)
        .says("shares pages with live blocks, pinned by");
    assert!(!run.screen("after").contains("malloc_trim"));
    assert!(run.gained("remedied", KEPT) > 0.9 * run.gained("after", KEPT));

    let apart = Run::of(burst(248, 12).env("APART", "1"));
    assert!(apart.gained("remedied", KEPT) < 0.15 * run.gained("after", KEPT));
}

pub(crate) fn bursts_on_many_threads_and_fewer_arenas() {
    let run = Run::of(Child::new(programs::bursting_on_threads));
    run.has_gained(KEPT, AMOUNT)
        .says("in 6 arenas")
        .says("MALLOC_ARENA_MAX=2");
    let fewer = Run::of(Child::new(programs::bursting_on_threads).env("MALLOC_ARENA_MAX", "2"));
    assert!(fewer.gained("after", KEPT) < 0.4 * AMOUNT as f64);
    assert!(!fewer.screen("after").contains("MALLOC_ARENA_MAX"));
}

pub(crate) fn leaked_threads() {
    let run = Run::of(Child::new(programs::leaking_threads));
    run.has_gained(STACK, AMOUNT)
        .has_gained(HEAP, THREADS << 18)
        .has_level(&[MALLOC, OTHER]);
    run.says(&format!("stacks of {} threads", THREADS + 1));
    run.says("let threads end").is_remedied(STACK);
}

pub(crate) fn a_deep_stack() {
    let run = Run::of(Child::new(programs::deep_calls));
    run.has_gained(STACK, AMOUNT)
        .says("on a thread that ends")
        .is_remedied(STACK);
}

pub(crate) fn a_mapped_file() {
    let run = Run::of(Child::new(programs::mapping_a_file));
    run.has_gained(FILE, AMOUNT).has_level(&[HEAP, OTHER]);
    run.says("until it is unmapped").is_remedied(FILE);
}

/// The known amount is what recording every block adds to the kernel's figure for RSS.
pub(crate) fn the_profiler() {
    let [sparse, dense] = ["64k", "1"].map(|interval| {
        let run =
            Run::of(Child::new(programs::sampling_every_block).env("HEAPSIFT_INTERVAL", interval));
        (run.profile("after").memory.unwrap(), run)
    });
    let added = (dense.0.rss_bytes - sparse.0.rss_bytes) as f64;
    let share = (PROFILER(&dense.0).unwrap() - PROFILER(&sparse.0).unwrap()) as f64 / added;
    println!("{share:.3} of the known amount");
    assert!(
        added > 40.0 * LIVE_BLOCKS as f64 && (0.85..=1.15).contains(&share),
        "{:?}",
        dense.0
    );
    let heap = HEAP(&dense.0).unwrap() as usize;
    assert!(heap.abs_diff(32 * LIVE_BLOCKS) < MIB, "{heap}");
    dense.1.says("raise HEAPSIFT_INTERVAL");
}

pub(crate) fn a_direct_mapping() {
    let run = Run::of(Child::new(programs::mapping_directly));
    run.has_gained(OTHER, AMOUNT)
        .has_level(&[HEAP, MALLOC, KEPT, STACK, PROFILER]);
    run.says("direct mmap");
}

pub(crate) fn threads_that_allocate_meanwhile_spoil_nothing() {
    // Samples show where chunks start. These are as few as `auto` takes of a level heap.
    let run = Run::of(Child::new(programs::churning).env("HEAPSIFT_INTERVAL", "512k"));
    for round in 0..5 {
        let memory = run.profile(&format!("round{round}")).memory.unwrap();
        let strays = MALLOC(&memory).expect("a walk") + memory.other_bytes;
        let heap = HEAP(&memory).unwrap() as usize;
        assert!(heap.abs_diff(AMOUNT) < AMOUNT * 15 / 100, "{memory:?}");
        println!("round {round}: {strays} B stray");
        assert!(strays < memory.rss_bytes / 20, "{memory:?}");
    }
}

pub(crate) fn what_the_heap_gains_meanwhile_is_not_taken_for_c() {
    let memory = Run::of(Child::new(programs::growing))
        .profile("after")
        .memory
        .unwrap();
    assert!(
        memory.malloc_bytes < Some(memory.rss_bytes / 50),
        "{memory:?}"
    );
}

pub(crate) fn with_sampling_off_the_heap_is_unknown() {
    let run = Run::of(Child::new(programs::with_sampling_off));
    let memory = run.memory("after");
    assert_eq!((memory.heap_bytes, memory.malloc_bytes), (None, None));
    let mut text = Vec::new();
    heapsift_reports::write(&run.profile("after"), Format::Text, &mut text).unwrap();
    let note = "Unknown here, and a part of other: Rust heap; C's malloc.";
    assert!(String::from_utf8(text).unwrap().contains(note));
}

pub(crate) fn rss_growth_fires_while_the_heap_is_level() {
    let child = Child::new(programs::leaking_slowly_in_c).env("HEAPSIFT_OUT", "%n.json");
    let run = Run(child.env("HEAPSIFT_ON_RSS_GROWTH", "50%").run());
    let dumps = ["1", "2", "3"].map(|name| run.profile(name));
    let rss = dumps.each_ref().map(|dump| dump.run.rss_bytes.unwrap());
    assert!(
        rss[0] >= 16 << 20 && rss[1] >= rss[0] / 2 * 3 && rss[2] >= rss[1] / 2 * 3,
        "{rss:?}"
    );
    assert!(dumps[2].totals.peak_bytes < 1 << 20);

    let readings = &dumps[2].rss_timeline;
    assert!(readings.len() > 8 && readings.is_sorted_by_key(|&(at_ns, _)| at_ns));
    assert!(run.screen("3").contains("\n  RSS "), "{}", run.screen("3"));
}

pub(crate) fn a_large_hole_below_one_live_block() {
    for size in [100_000, 3500] {
        let run = Run::of(
            Child::new(programs::freeing_a_burst)
                .env("SIZE", size.to_string())
                .env("MIB", "300"),
        );
        run.has_gained(KEPT, 300 * MIB).has_level(&[MALLOC, OTHER]);
    }
}

pub(crate) fn small_blocks_that_are_mostly_untouched_take_nothing_from_c() {
    let run = Run::of(Child::new(programs::reserving_small_blocks_beside_c));
    run.has_gained(MALLOC, AMOUNT).has_level(&[KEPT, OTHER]);
}

pub(crate) fn gaps_between_aligned_blocks_are_rounding() {
    let run = Run::of(Child::new(programs::aligning));
    run.has_level(&[MALLOC, KEPT, OTHER])
        .says("is rounding by glibc");
}

pub(crate) fn an_aligned_block_of_cs_that_has_grown() {
    let run = Run::of(Child::new(programs::growing_aligned_blocks_in_c));
    run.has_gained(MALLOC, AMOUNT).has_level(&[KEPT, OTHER]);
}

pub(crate) fn without_a_break_c_is_not_said_to_have_nothing() {
    let child = Child::new(programs::leaking_in_c).env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=2");
    let run = Run::of(child);
    let memory = run.memory("after");
    // A glibc before 2.35 lacks the tunable.
    let in_c = memory.malloc_bytes.unwrap_or(memory.other_bytes);
    assert!(in_c >= AMOUNT as u64 / 10 * 9, "{memory:?}");
}
