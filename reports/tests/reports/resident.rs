//! The split of RSS and C's rows, in the text and through `since`, `merge` and `diff`.

use heapsift_profile::{Allocator, Checkpoint, Heap, Memory, Profile, Purging, Site};
use heapsift_reports::{Diff, Merger, Style, since, summary};

use crate::builder::{MIB, node, run, site};

fn memory(heap: u64, malloc: Option<u64>, kept: u64) -> Memory {
    let mib = |count: u64| Some(count * MIB);
    let memory = Memory {
        rss_bytes: (heap + malloc.unwrap_or(50) + kept + 12) * MIB,
        heap_bytes: mib(heap),
        malloc_bytes: malloc.and_then(mib),
        kept_bytes: mib(kept),
        stack_bytes: mib(1),
        file_bytes: mib(8),
        profiler_bytes: mib(2),
        threads: 4,
        asked_bytes: heap * MIB,
        trimmable_bytes: kept * MIB,
        arenas: 1,
        allocator: Some(Allocator::Glibc),
        ..Memory::default()
    };
    memory.balanced()
}

fn dump(seconds: u64, memory: Memory) -> Profile {
    let mut profile = run();
    profile.run.id = "one run".to_owned();
    (profile.run.at_exit, profile.run.duration_ns) = (false, seconds * 1_000_000_000);
    profile.rss_timeline = Vec::from_iter((1..=seconds).map(|at| (at * 1_000_000_000, at * MIB)));
    profile.run.rss_bytes = Some(seconds * MIB);
    profile.memory = Some(memory);
    profile
}

/// The lines of the section, with runs of spaces as one.
fn section(text: &str, title: &str) -> Vec<String> {
    let lines = text.lines().skip_while(|line| *line != title).skip(1);
    let lines = lines.take_while(|line| !line.is_empty());
    lines
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect()
}

fn resident(profile: &Profile) -> Vec<String> {
    section(&summary(profile, Style::default()), "Resident memory")
}

#[test]
fn the_screen_has_it_only_where_rss_puzzles() {
    assert_eq!(resident(&dump(9, memory(300, Some(1), 5))), [""; 0]);
    assert_eq!(
        resident(&dump(9, memory(100, Some(1), 287))),
        [
            "287 MiB 72% freed, but kept by glibc",
            "nearly all is whole pages: libc::malloc_trim(0) would return them",
            "100 MiB 25% Rust heap, of 100 MiB asked for",
            "8 MiB 2% code and mapped files",
            "and 4 more, with 1%",
        ]
    );
}

#[test]
fn a_small_program_that_is_mostly_cs_says_so() {
    assert_eq!(
        resident(&dump(9, memory(0, Some(14), 0)))[..2],
        [
            "14 MiB 54% C's malloc",
            "heapsift's feature \"malloc\" names the lines"
        ]
    );
}

#[test]
fn parts_that_come_to_more_than_rss_are_left_whole_and_say_so() {
    let over = Memory {
        rss_bytes: 150 * MIB,
        ..memory(10, Some(130), 20)
    };
    let lines = resident(&dump(9, over.balanced()));
    assert_eq!(lines[0], "130 MiB 87% C's malloc");
    assert!(
        lines
            .last()
            .unwrap()
            .starts_with("These come to 21 MiB more than RSS"),
        "{lines:?}"
    );
}

#[test]
fn the_advice_on_whole_pages_follows_the_allocators_options() {
    let default = Purging {
        delay_ms: 10_000,
        is_prefixed: true,
        has_background_option: true,
        ..Purging::default()
    };
    let changed = |change: fn(&mut Purging)| {
        let mut purging = default;
        change(&mut purging);
        purging
    };
    for (allocator, purging, advice) in [
        (
            Allocator::Jemalloc,
            default,
            ": _RJEM_MALLOC_CONF=background_thread:true would",
        ),
        (
            Allocator::Jemalloc,
            changed(|it| it.is_prefixed = false),
            ": MALLOC_CONF=back",
        ),
        (
            Allocator::Jemalloc,
            changed(|it| it.in_background = true),
            "unused for 10 s",
        ),
        (
            Allocator::Jemalloc,
            changed(|it| it.has_background_option = false),
            "=dirty_decay_ms:0 ",
        ),
        (
            Allocator::Mimalloc,
            default,
            ": MIMALLOC_PURGE_DELAY=0 would",
        ),
        (
            Allocator::Mimalloc,
            changed(|it| it.delay_ms = 0),
            ": mi_collect(true)",
        ),
    ] {
        let memory = Memory {
            allocator: Some(allocator),
            purging: Some(purging),
            ..memory(10, Some(1), 200)
        };
        let text = resident(&dump(9, memory)).join(" ");
        assert!(text.contains(advice), "{text}");
    }
}

#[test]
fn only_a_line_with_much_of_what_is_pinned_is_named() {
    let mut profile = dump(9, memory(10, Some(1), 200));
    let memory = profile.memory.as_mut().unwrap();
    (memory.pinned_bytes, memory.trimmable_bytes) = (190 * MIB, 10 * MIB);
    let mut pinning = |path, mib: u64| Site {
        pinned_bytes: mib * MIB,
        ..site(node(&mut profile, &[path]), MIB, MIB, 1)
    };
    let sites = vec![
        pinning("app::cache @ /app/src/cache.rs:5", 20),
        pinning("app::intern @ /app/src/names.rs:18", 170),
    ];
    *profile.heaps.rust_mut() = sites;
    assert_eq!(
        resident(&profile)[1],
        "190 MiB shares pages with live blocks, pinned by app::intern src/names.rs:18"
    );
}

#[test]
fn an_estimate_of_what_is_pinned_is_given_as_a_bound() {
    let said = |arenas| {
        let mut profile = dump(9, memory(10, Some(1), 200));
        let memory = profile.memory.as_mut().unwrap();
        (memory.pinned_bytes, memory.trimmable_bytes) = (50 * MIB, 150 * MIB);
        memory.arenas = arenas;
        resident(&profile)[1..3].join("; ")
    };
    let [counted, estimated] = [said(1), said(0)];
    assert!(counted.starts_with("150 MiB is whole") && counted.contains("; 50 MiB shares"));
    assert!(estimated.starts_with("up to 150 MiB is") && estimated.contains("50 MiB or more"));
}

#[test]
fn a_window_has_each_parts_change_and_its_own_readings() {
    let window = since(
        &dump(9, memory(90, Some(200), 5)),
        &dump(6, memory(100, Some(20), 5)),
    );
    let lines = resident(&window);
    assert_eq!(lines[0], "200 MiB 65% +180 MiB C's malloc");
    assert_eq!(
        lines[2],
        "90 MiB 29% -10 MiB Rust heap, of 90 MiB asked for"
    );
    assert_eq!(window.rss_timeline.first(), Some(&(0, 6 * MIB)));
    assert_eq!(window.rss_timeline.last(), Some(&(3_000_000_000, 9 * MIB)));
}

#[test]
fn a_window_shows_a_small_leak_outside_the_heap() {
    let [before, after] = [1, 11].map(|malloc| memory(2, Some(malloc), 0));
    assert_eq!(resident(&dump(9, after)), [""; 0]);
    let window = since(&dump(9, after), &dump(6, before));
    assert_eq!(resident(&window)[0], "11 MiB 44% +10 MiB C's malloc");
}

#[test]
fn a_heap_that_fell_long_ago_does_not_end_on_a_high_bar() {
    let mut profile = dump(40, memory(2, Some(1), 0));
    profile.run.peak_at_ns = 2_000_000_000;
    // Seconds, the most bytes since the checkpoint before, and the live bytes.
    let checkpoints = [(1, 400, 400), (2, 800, 800), (3, 800, 500), (40, 500, 10)];
    profile.timeline =
        Vec::from_iter(
            checkpoints.map(|(seconds, highest_bytes, live_bytes)| Checkpoint {
                work: 0,
                at_ns: seconds * 1_000_000_000,
                blocks: seconds,
                live_bytes,
                highest_bytes,
            }),
        );
    let text = summary(&profile, Style::default());
    assert!(text.contains(&format!("_-#={} ", "_".repeat(36))), "{text}");
}

#[test]
fn a_sum_knows_only_the_parts_that_all_know() {
    let sum_of = |profiles: &[Profile]| {
        let mut merger = Merger::default();
        profiles.iter().for_each(|profile| merger.add("a", profile));
        merger.finish().memory
    };
    let (known, unknown) = (
        dump(9, memory(100, Some(20), 5)),
        dump(9, memory(10, None, 1)),
    );
    let sum = sum_of(&[known.clone(), unknown]).unwrap();
    assert_eq!((sum.heap_bytes, sum.malloc_bytes), (Some(110 * MIB), None));
    assert_eq!(
        (sum.rss_bytes, sum.other_bytes, sum.threads),
        (210 * MIB, 72 * MIB, 8)
    );
    assert_eq!(sum_of(&[run(), known]), None);
}

#[test]
fn a_diff_lists_the_parts_that_changed_and_none_that_one_side_lacks() {
    let changes = |old, new| {
        let diff = Diff::new(&dump(6, old), &dump(9, new));
        section(&diff.summary(Style::default()), "Resident memory")
    };
    assert_eq!(
        changes(memory(100, Some(20), 8), memory(100, Some(90), 8)),
        [
            "RSS 140 MiB to 210 MiB +70 MiB +50.0%",
            "C's malloc 20 MiB to 90 MiB +70 MiB +350.0%"
        ]
    );
    assert_eq!(
        changes(memory(100, Some(50), 8), memory(100, None, 8)),
        [""; 0]
    );
}

#[test]
fn a_row_of_c_is_the_rust_line_that_called_in_and_untouched_capacity_ranks_by_its_pages() {
    let mut profile = dump(9, memory(10, Some(30), 0));
    let mut held = |path: &[&str], mib: u64, resident: u64| Site {
        live_bytes: mib * MIB,
        resident_bytes: Some(resident * MIB),
        ..site(node(&mut profile, path), mib * MIB, MIB, 1)
    };
    let sites = vec![
        held(&["app::pool @ /app/src/pool.rs:20"], 50, 1),
        held(&["app::load @ /app/src/load.rs:7"], 10, 10),
    ];
    let in_c = held(
        &[
            "app::open @ /app/src/image.rs:14",
            "png_create @ /app/src/png.c:90",
        ],
        40,
        40,
    );
    *profile.heaps.rust_mut() = sites;
    profile.heaps.push(Heap::c(vec![in_c]));
    assert_eq!(
        section(&summary(&profile, Style::default()), "Live now"),
        [
            "40 MiB 40% app::open src/image.rs:14 png_create (C)",
            "10 MiB 10% app::load src/load.rs:7",
            "50 MiB 50% app::pool src/pool.rs:20",
            "only 1 MiB is resident: the rest was never touched",
        ]
    );
    let text = summary(&profile, Style::default());
    assert!(
        text.contains("that is the Rust heap; C's malloc: live now 40 MiB"),
        "{text}"
    );
    // A leak that has been swapped out is a leak all the same.
    profile.memory.as_mut().unwrap().swapped_bytes = 49 * MIB;
    let rows = section(&summary(&profile, Style::default()), "Live now");
    assert!(rows.len() == 3 && rows[0].contains("app::pool"), "{rows:?}");
}
