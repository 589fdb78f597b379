//! What the programs' profiles must say over glibc, jemalloc and mimalloc alike.

use std::{env, fs, thread};

use heapsift_profile::Allocator;

use crate::allocator::{SERVES_C, WRAPPED};
use crate::programs::{self, AMOUNT, COROUTINES, MIB};
use crate::run::{HEAP, KEPT, MALLOC, OTHER, Run, STACK};
use crate::support::Child;

const JEMALLOC_CONF: &str = if SERVES_C {
    "MALLOC_CONF"
} else {
    "_RJEM_MALLOC_CONF"
};

fn seeds() -> impl Iterator<Item = String> {
    let count = env::var("SEEDS").map_or(1, |it| it.parse().unwrap());
    (1..=count).map(|seed: u32| seed.to_string())
}

/// So that the amount that is kept is the amount that was freed.
fn never_purging(program: impl Fn()) -> Child {
    (Child::new(program).env(JEMALLOC_CONF, "dirty_decay_ms:-1")).env("MIMALLOC_PURGE_DELAY", "-1")
}

fn has_every_part(run: &Run, mib: usize) {
    let twentieth = mib * MIB / 20;
    assert_eq!(run.memory("after").allocator, Some(WRAPPED));
    run.has_gained(HEAP, 8 * twentieth);
    if SERVES_C {
        // C's blocks are never called kept.
        assert_eq!(KEPT(&run.memory("after")), None);
        run.has_gained(|it| Some(it.kept_or_malloc_bytes), 9 * twentieth)
            .has_gained(
                |it| Some(it.other_bytes - it.kept_or_malloc_bytes),
                3 * twentieth,
            );
    } else {
        run.has_gained(KEPT, 6 * twentieth)
            .has_gained(MALLOC, 3 * twentieth)
            .has_gained(OTHER, 3 * twentieth);
    }
}

/// `SIZES` lists other sizes, in MiB.
pub(crate) fn every_part_has_its_known_amount() {
    for mib in env::var("SIZES").unwrap_or("50,200".into()).split(',') {
        for seed in seeds() {
            let child = never_purging(programs::with_every_part).env("MIB", mib);
            has_every_part(
                &Run::of(child.env("HEAPSIFT_SEED", seed)),
                mib.parse().unwrap(),
            );
        }
    }
}

pub(crate) fn a_process_that_is_not_dumpable_has_every_part() {
    let child = never_purging(programs::with_every_part).env("MIB", "200");
    has_every_part(&Run::of(child.env("CLOSED", "1")), 200);
}

/// The variables that the report advises, as `NAME=value`.
fn with_advice(mut child: Child, screen: &str) -> Child {
    let advice = screen
        .split_whitespace()
        .filter_map(|word| word.split_once('='));
    for (name, value) in advice.filter(|(name, _)| name.contains("MALLOC_")) {
        println!("applying {name}={value}");
        child = child.env(name, value);
    }
    child
}

#[track_caller]
fn has_fallen_by_about(promised: u64, before: &Run, after: &Run) {
    let [from, to] = [before, after].map(|run| run.memory("after").rss_bytes);
    let share = (from as f64 - to as f64) / promised as f64;
    println!(
        "RSS fell by {share:.3} of the promised {} MiB",
        promised >> 20
    );
    assert!(
        (0.85..=1.15).contains(&share),
        "{share}\n{}\n{}",
        before.screen("after"),
        after.screen("after")
    );
}

fn burst() -> Child {
    (Child::new(programs::freeing_a_burst).env("SIZE", "20000")).env("MIB", "150")
}

pub(crate) fn the_advice_on_whole_pages_returns_them() {
    // glibc's remedy is a call, which its own tests make.
    let starts: &[(&str, &str)] = match WRAPPED {
        Allocator::Jemalloc => &[
            (JEMALLOC_CONF, ""),
            (JEMALLOC_CONF, "dirty_decay_ms:-1"),
            (JEMALLOC_CONF, "dirty_decay_ms:1,muzzy_decay_ms:-1"),
        ],
        Allocator::Mimalloc => &[
            ("HUGE", "1"),
            ("MIMALLOC_PURGE_DELAY", "-1"),
            ("MIMALLOC_PURGE_DECOMMITS", "0"),
        ],
        _ => {
            Run::of(burst()).says("is whole pages: libc::malloc_trim(0)");
            return;
        }
    };
    let apply = |&(name, value): &(&str, &str)| {
        let start = || {
            burst()
                .env(name, value)
                .env("MIMALLOC_ARENA_PURGE_MULT", "30")
        };
        let run = Run::of(start());
        run.says(&format!("freed, but kept by {}", WRAPPED.name()));
        let (memory, screen) = (run.memory("after"), run.screen("after"));
        // The background thread sleeps for one period of decay, and then purges over another.
        let wait = if screen.contains("background_thread") {
            "23000"
        } else {
            "0"
        };
        let remedied = Run::of(with_advice(start(), &screen).env("WAIT", wait));
        has_fallen_by_about(
            memory.trimmable_bytes + memory.kept_or_malloc_bytes,
            &run,
            &remedied,
        );
    };
    thread::scope(|scope| {
        starts
            .iter()
            .for_each(|start| _ = scope.spawn(move || apply(start)));
    });
}

#[cfg(feature = "jemalloc")]
pub(crate) fn a_background_thread_that_runs_is_not_advised() {
    let run = Run::of(burst().env(JEMALLOC_CONF, "background_thread:true,dirty_decay_ms:30000"));
    run.says("jemalloc returns those that stay unused for 30 s");
}

/// Sizes, each with how many blocks there are for one survivor.
const BURSTS: [(usize, usize); 3] = [(64, 40), (240, 12), (1000, 4)];

fn survivors(child: Child, (size, pin): (usize, usize)) -> Child {
    child
        .env("SIZE", size.to_string())
        .env("PIN", pin.to_string())
}

pub(crate) fn survivors_are_named_as_pinning_and_a_dense_cache_is_not() {
    for burst in BURSTS {
        let is_named = |seed| {
            let child = survivors(never_purging(programs::surviving_a_burst), burst);
            let run = Run::of(child.env("HEAPSIFT_SEED", seed));
            let screen = Vec::from_iter(run.screen("after").split_whitespace()).join(" ");
            let Some((_, lines)) = screen.split_once("pinned by") else {
                println!(
                    "{}",
                    screen.split("Resident memory").nth(1).unwrap_or_default()
                );
                return false;
            };
            let lines = lines.split("Rust heap").next().unwrap();
            assert!(!lines.contains("fill_cache"), "{}", run.screen("after"));
            lines.contains("survivor")
        };
        let named = Vec::from_iter(seeds().map(is_named));
        let misses = named.iter().filter(|&&it| !it).count();
        println!(
            "{burst:?}: named in {} of {}",
            named.len() - misses,
            named.len()
        );
        // Where the allocator serves C too, nothing is known to be free.
        assert!(if SERVES_C {
            misses == named.len()
        } else {
            misses <= named.len() / 20
        });
    }
}

#[cfg(not(any(feature = "jemalloc-for-c", feature = "mimalloc-for-c")))]
pub(crate) fn pinned_pages_stay_unless_the_survivors_are_kept_apart() {
    let purging = || {
        let child = survivors(Child::new(programs::surviving_a_burst), (240, 12));
        child
            .env(JEMALLOC_CONF, "dirty_decay_ms:0")
            .env("MIMALLOC_PURGE_DELAY", "0")
    };
    let promised = Run::of(survivors(
        never_purging(programs::surviving_a_burst),
        (240, 12),
    ));
    promised.says("before or after it");
    let [together, apart] =
        [purging(), purging().env("APART", "1")].map(|it| Run::of(it).memory("remedied"));
    let pinned = promised.memory("after").pinned_bytes as f64;
    let share = (together.rss_bytes as f64 - apart.rss_bytes as f64) / pinned;
    println!("RSS fell by {share:.3} of what was pinned");
    assert!(
        (0.85..=1.15).contains(&share),
        "{share}\n{}",
        promised.screen("after")
    );
}

pub(crate) fn rounding_is_the_heaps_and_is_not_kept() {
    let run = Run::of(Child::new(programs::rounding));
    let each = if WRAPPED == Allocator::Glibc {
        144
    } else {
        160
    };
    run.has_gained(HEAP, AMOUNT / 160 * each)
        .has_gained(|it| Some(it.rounding_bytes), AMOUNT / 160 * (each - 130))
        .has_level(&[|it| Some(it.kept_bytes.unwrap_or(it.kept_or_malloc_bytes))]);
}

pub(crate) fn huge_pages_are_named_where_they_add_much() {
    let mode =
        fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    let start =
        || (Child::new(programs::reserving_many).env("HUGE", "1")).env(JEMALLOC_CONF, "thp:always");
    let run = Run::of(start());
    let (memory, screen) = (run.memory("after"), run.screen("after"));
    // Whether the system gives any depends on its mode, and on its free memory.
    if memory.rss_bytes < AMOUNT as u64 {
        println!("no huge pages here, in the mode {mode}");
        return assert!(!screen.contains("huge pages"), "{screen}");
    }
    run.says("Transparent huge pages add up to");
    let mut remedied = with_advice(start(), &screen);
    if screen.contains("prctl") {
        remedied.command.env_remove("HUGE");
    }
    has_fallen_by_about(memory.huge_zero_bytes, &run, &Run::of(remedied));
}

pub(crate) fn zeros_that_were_only_read_are_not_resident() {
    for huge in ["HUGE", "NOT_HUGE"] {
        let run = Run::of(Child::new(programs::reading_zeros_beside_a_child).env(huge, "1"));
        let memory = run.memory("after");
        assert!(memory.excess_bytes < memory.rss_bytes / 50, "{memory:?}");
        run.has_gained(|it| Some(it.untouched_bytes), 2 * AMOUNT)
            .has_gained(HEAP, AMOUNT);
    }
}

pub(crate) fn guarded_mappings_without_threads_are_no_threads_stacks() {
    let run = Run::of(Child::new(programs::with_guarded_stacks));
    run.has_gained(|it| Some(it.coroutine_bytes), COROUTINES << 14)
        .has_level(&[STACK])
        .says("stacks without a thread");
}

pub(crate) fn a_mapping_in_a_freed_blocks_place_is_not_kept() {
    let child = Child::new(programs::reusing_a_freed_blocks_place).env("MIMALLOC_PURGE_DELAY", "0");
    Run::of(child).has_gained(|it| Some(it.other_bytes - it.kept_or_malloc_bytes), AMOUNT);
}

#[cfg(all(feature = "jemalloc", not(feature = "jemalloc-for-c")))]
pub(crate) fn jemallocs_statistics_agree() {
    let mut agree = true;
    for burst in BURSTS
        .into_iter()
        .chain([(240, 300), (3000, 100), (50_000, 5)])
    {
        let run = Run::of(survivors(never_purging(programs::surviving_a_burst), burst));
        let (memory, text) = (
            run.memory("after"),
            fs::read_to_string(run.0.path("after.stats")).unwrap(),
        );
        let own = Vec::from_iter(text.split(' ').map(|it| it.parse::<u64>().unwrap()));
        let pairs = [
            (memory.heap_bytes.unwrap(), own[0]),
            (memory.pinned_bytes, own[1] - own[0]),
            (memory.trimmable_bytes, own[2]),
        ];
        println!(
            "{burst:?}: {:?} MiB",
            pairs.map(|(ours, its)| (ours >> 20, its >> 20))
        );
        agree &= pairs
            .iter()
            .all(|(ours, its)| ours.abs_diff(*its) <= memory.rss_bytes / 10);
    }
    assert!(agree);
}
