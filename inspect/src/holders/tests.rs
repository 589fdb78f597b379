use std::time::Duration;

use heapsift_profile::{Allocator, Doubt, Root, Scan};

use super::{SampleHolder, ScanResult, find_holders};
use crate::clock::ScanClock;
use crate::fake::{Fake, HEAP, KIB, OURS, STACK_POINTER, STATICS, THREAD_LOCALS, UNUSED, linked};
use crate::fake_slabs::{LARGE_BLOCK_BYTES, SLAB_BLOCK_BYTES, large_block, slab};
use crate::process::Backing;

const ITEMS: u32 = 1;
const CONTAINER: u32 = 2;
const VARIABLE: u64 = STATICS.start + 64;

const UNDECIDED: SampleHolder = SampleHolder {
    container: None,
    root: None,
    variable: None,
    within: None,
    counts: None,
    unused_if: None,
    doubt: None,
};
const IN_STATIC: SampleHolder = SampleHolder {
    variable: Some(VARIABLE),
    ..under(Root::Static)
};

const fn under(root: Root) -> SampleHolder {
    SampleHolder {
        root: Some(root),
        ..UNDECIDED
    }
}

/// Stands still, and then jumps to `later` once the scan has read `bytes`.
struct FakeClock<'a> {
    fake: &'a Fake,
    bytes: u64,
    later: Duration,
}

impl ScanClock for FakeClock<'_> {
    fn elapsed(&self) -> Duration {
        self.later * u32::from(self.fake.bytes_read.get() >= self.bytes)
    }

    fn pause(&self, _: Duration) {}
}

fn scan_with_jump(fake: &Fake, bytes: u64, later_ms: u64) -> ScanResult {
    fake.bytes_read.set(0);
    let later = Duration::from_millis(later_ms);
    find_holders(
        fake,
        fake,
        &fake.samples(),
        &FakeClock { fake, bytes, later },
    )
}

pub(crate) fn scan(fake: &Fake) -> ScanResult {
    scan_with_jump(fake, 0, 0)
}

/// How the scan ended, and each first holder of the items with its number of samples.
fn outcome(result: ScanResult) -> (Scan, Vec<(SampleHolder, u32)>) {
    let of_items = result.tallies.iter().filter(|it| it.site == ITEMS);
    (
        result.end,
        of_items.map(|it| (it.holders[0], it.samples)).collect(),
    )
}

#[track_caller]
fn assert_held(fake: &Fake, holder: SampleHolder, samples: u32) {
    assert_eq!(
        outcome(scan(fake)),
        (Scan::Complete, vec![(holder, samples)])
    );
}

/// A process with one item, which the word at `slot` points to.
fn item_held_from(slot: u64) -> Fake {
    let mut fake = Fake::new();
    let item = fake.malloc_sampled(48, ITEMS);
    fake.write(slot, item);
    fake
}

/// One item at the end of a chain of unsampled blocks that starts at a static.
fn chain(length: u32) -> Fake {
    let mut fake = Fake::new();
    let mut next = fake.malloc_sampled(48, ITEMS);
    for _ in 0..length {
        let link = fake.malloc(200);
        fake.write(link, next);
        next = link;
    }
    fake.write(VARIABLE, next);
    fake
}

/// Fills a sampled buffer with pointers to new items.
fn vector(fake: &mut Fake, site: u32) -> (u64, [u64; 20]) {
    let buffer = fake.malloc_sampled(160, site);
    let items = [(); 20].map(|()| fake.malloc_sampled(48, ITEMS));
    (0..)
        .zip(items)
        .for_each(|(at, item)| fake.write(buffer + 8 * at, item));
    (buffer, items)
}

#[test]
fn a_container_is_named_with_its_root() {
    let mut fake = Fake::new();
    let (buffer, _) = vector(&mut fake, CONTAINER);
    fake.write(VARIABLE, buffer);
    assert_held(
        &fake,
        SampleHolder {
            container: Some(CONTAINER),
            ..IN_STATIC
        },
        20,
    );
}

/// The containers that the items' answers have.
fn containers(fake: &Fake) -> Vec<Vec<Option<u32>>> {
    let of_items = scan(fake).tallies.into_iter().filter(|it| it.site == ITEMS);
    let mut all =
        Vec::from_iter(of_items.map(|it| Vec::from_iter(it.holders.iter().map(|it| it.container))));
    all.sort();
    all
}

#[test]
fn of_two_containers_both_are_given() {
    let mut fake = Fake::new();
    let other = fake.malloc_sampled(96, 3);
    let (buffer, items) = vector(&mut fake, CONTAINER);
    (0..10).for_each(|at| fake.write(other + 8 * at, items[at as usize]));
    fake.write(VARIABLE, buffer);
    fake.write(VARIABLE + 8, other);
    assert_eq!(
        containers(&fake),
        [vec![Some(CONTAINER)], vec![Some(3), Some(CONTAINER)]]
    );
}

/// The samples of 40 items that the container holds, and those that nothing does.
fn held_and_forgotten(fake: &Fake) -> [u32; 2] {
    let (_, answers) = outcome(scan(fake));
    let count = |is_it: fn(&SampleHolder) -> bool| {
        answers
            .iter()
            .filter(|it| is_it(&it.0))
            .map(|it| it.1)
            .sum()
    };
    [
        count(|it| it.container == Some(CONTAINER)),
        count(|it| it.root == Some(Root::Nothing)),
    ]
}

#[test]
fn a_vecs_slots_count_up_to_its_length() {
    let mut fake = Fake::new();
    let buffer = fake.malloc_sampled(40 * 8, CONTAINER);
    for at in 0..40 {
        let item = fake.malloc_sampled(48, ITEMS);
        fake.write(buffer + 8 * at, item);
    }
    (0..)
        .zip([40, buffer, 15])
        .for_each(|(at, word)| fake.write(VARIABLE + 8 * at, word));
    // One cursor in a register would own the other 25, so they have one vote.
    assert_eq!(held_and_forgotten(&fake), [15, 1]);

    // A thread that drains it still owns the rest.
    for cursor in [buffer, buffer + 30 * 8] {
        fake.write(STACK_POINTER + 64, cursor);
        assert_eq!(held_and_forgotten(&fake), [15, 0]);
    }
}

#[test]
fn a_tables_buckets_count_while_they_are_full() {
    let mut fake = Fake::new();
    let table = fake.malloc_sampled(64 * 16 + 64 + 16, CONTAINER);
    let control = table + 64 * 16;
    for bucket in 0..40 {
        let item = fake.malloc_sampled(48, ITEMS);
        fake.write(control - 16 * bucket - 8, item);
    }
    (0..8).for_each(|at| {
        fake.write(
            control + 8 * at,
            if at < 2 {
                0x0102_0304_0506_0708
            } else {
                u64::MAX
            },
        );
    });
    fake.write(VARIABLE, control);
    fake.write(VARIABLE + 8, 63);
    assert_eq!(held_and_forgotten(&fake), [16, 24]);
}

#[test]
fn a_thread_local_is_told_from_the_stack_that_it_lies_on() {
    let holder = SampleHolder {
        variable: Some(24),
        ..under(Root::ThreadLocal)
    };
    assert_held(&item_held_from(THREAD_LOCALS.start + 24), holder, 1);
}

#[test]
fn pointers_in_a_read_only_mapping_and_in_pages_that_a_fork_shares_count() {
    let mut fake = item_held_from(UNUSED);
    fake.map(UNUSED..UNUSED + 64 * KIB, Backing::Private)
        .is_writable = false;
    fake.is_forked = true;
    assert_held(&fake, UNDECIDED, 1);
}

#[test]
fn one_sampled_node_names_a_whole_list() {
    let mut fake = Fake::new();
    let nodes = [(); 12].map(|()| fake.malloc(200));
    fake.sample(nodes[8], 200, CONTAINER);
    nodes
        .windows(2)
        .for_each(|pair| fake.write(pair[0], pair[1]));
    let item = fake.malloc_sampled(48, ITEMS);
    fake.write(nodes[0] + 16, item);
    fake.write(VARIABLE, nodes[0]);
    assert_held(
        &fake,
        SampleHolder {
            container: Some(CONTAINER),
            ..IN_STATIC
        },
        1,
    );
}

#[test]
fn a_static_is_found_through_unsampled_blocks() {
    assert_held(&chain(0), IN_STATIC, 1);
    assert_held(&chain(3), IN_STATIC, 1);
    // So many alike are a list, whose type might show that it only borrows.
    assert_held(
        &chain(60),
        SampleHolder {
            doubt: Some(Doubt::Unsampled),
            ..IN_STATIC
        },
        1,
    );
}

#[test]
fn over_an_unknown_allocator_a_blocks_start_is_guessed() {
    let mut fake = Fake::new();
    fake.map(UNUSED..UNUSED + 64 * KIB, Backing::Private);
    let (item, block) = (fake.sample(UNUSED, 48, ITEMS), UNUSED + 4 * KIB);
    fake.write(block + 200, item);
    fake.write(VARIABLE, block);
    fake.malloc_address = OURS.start;
    assert_held(&fake, IN_STATIC, 1);
}

/// A guess at the block's start would not reach 2 KiB back.
#[test]
fn mimallocs_map_is_found_wherever_its_root_lies_in_a_page() {
    let [leaf, descriptor, map, blocks] = [0, 128, 256, 1024].map(|kib| UNUSED + kib * KIB);
    for header in [map, map + 4 * KIB - 64] {
        let mut fake = Fake::new();
        fake.map(UNUSED..UNUSED + 2048 * KIB, Backing::Private);
        fake.linked = vec![linked(Allocator::Mimalloc, true)];
        fake.allocator_type = "mimalloc::MiMalloc";
        fake.write(STATICS.start, header);
        fake.write(header + 128 + 8 * (blocks >> 29), leaf);
        fake.write(leaf + 8 * (blocks >> 16 & 8191), descriptor);
        let fields = [0, blocks, 0, 0, 4 * KIB, 0, 0, 2, 0];
        (0..)
            .zip(fields)
            .for_each(|(at, word)| fake.write(descriptor + 8 * at, word));

        let (item, owner) = (fake.sample(blocks, 4 * KIB, ITEMS), blocks + 4 * KIB);
        fake.write(owner + 2 * KIB, item);
        fake.write(VARIABLE, owner);
        assert_held(&fake, IN_STATIC, 1);
    }
}

#[test]
fn a_thread_cache_of_jemalloc_holds_nothing_but_a_block_that_starts_like_one_does() {
    let text = u64::from_ne_bytes(*b"zzzzzzzz");
    for (last_word, holder) in [
        (0xa7a7_a7a7_a7a7_a7a7, under(Root::Nothing)),
        (text + 1, under(Root::Nothing)),
        (text, IN_STATIC),
    ] {
        let mut fake = Fake::new();
        let blocks = slab(&mut fake, Allocator::Jemalloc);
        let item = fake.sample(blocks[0], SLAB_BLOCK_BYTES, ITEMS);
        let cache = large_block(&mut fake);
        fake.write(cache, text);
        fake.write(cache + 8, item);
        fake.write(cache + LARGE_BLOCK_BYTES - 5 * KIB, last_word);
        fake.write(VARIABLE, cache);
        assert_held(&fake, holder, 1);
    }
}

#[test]
fn only_the_live_part_of_a_stack_holds() {
    assert_held(&item_held_from(STACK_POINTER + 64), under(Root::Stack), 1);
    assert_held(
        &item_held_from(STACK_POINTER - KIB),
        under(Root::Nothing),
        1,
    );
}

#[test]
fn neither_the_profilers_pages_nor_free_memory_hold() {
    assert_held(&item_held_from(OURS.start), under(Root::Nothing), 1);
    assert_held(&item_held_from(HEAP.start + KIB), under(Root::Nothing), 1);
}

/// Makes two counted blocks that point to each other, and returns one.
fn cycle(fake: &mut Fake, site: u32) -> u64 {
    let [a, b] = [(); 2].map(|()| fake.malloc_sampled(48, site));
    for (from, to) in [(a, b), (b, a)] {
        (0..)
            .zip([1, 1, to])
            .for_each(|(at, word)| fake.write(from + 8 * at, word));
    }
    a
}

#[test]
fn a_cycle_is_one_piece_of_evidence() {
    let mut fake = Fake::new();
    for _ in 0..3 {
        cycle(&mut fake, ITEMS);
    }
    assert_held(
        &fake,
        SampleHolder {
            container: Some(ITEMS),
            ..under(Root::Cycle)
        },
        3,
    );
}

#[test]
fn a_cycle_holds_what_an_unreferenced_block_also_points_to() {
    let mut fake = Fake::new();
    let item = fake.malloc_sampled(48, ITEMS);
    let member = cycle(&mut fake, CONTAINER);
    let cached = fake.malloc(200);
    fake.write(member + 24, item);
    fake.write(cached, item);
    let holder = SampleHolder {
        container: Some(CONTAINER),
        ..under(Root::Cycle)
    };
    assert_held(&fake, holder, 1);
}

#[test]
fn blocks_that_point_to_each_other_without_counts_were_forgotten() {
    let mut fake = Fake::new();
    let [a, b] = [(); 2].map(|()| fake.malloc_sampled(48, ITEMS));
    fake.write(a, b);
    fake.write(b, a);
    assert_held(&fake, under(Root::Nothing), 1);
}

#[test]
fn with_pages_in_swap_no_block_is_called_unreachable() {
    let mut fake = item_held_from(OURS.start);
    fake.swapped_bytes = 4 * KIB;
    assert_held(&fake, UNDECIDED, 1);
}

#[test]
fn while_pages_go_back_and_forth_no_block_is_called_unreachable() {
    let fake = item_held_from(OURS.start);
    fake.wandering.set(Some([UNUSED, UNUSED + 64 * KIB]));
    let moving = SampleHolder {
        doubt: Some(Doubt::Moving),
        ..UNDECIDED
    };
    assert_held(&fake, moving, 1);
}

#[test]
fn a_sample_freed_during_the_scan_has_no_vote() {
    let mut fake = item_held_from(VARIABLE);
    fake.freed_later.push(HEAP.start + 16);
    assert_eq!(outcome(scan(&fake)), (Scan::Complete, vec![]));
}

#[test]
fn the_first_pass_has_five_seconds() {
    let fake = chain(3);
    assert_eq!(
        outcome(scan_with_jump(&fake, 0, 5000)),
        (Scan::Complete, vec![(IN_STATIC, 1)])
    );
    assert_eq!(
        outcome(scan_with_jump(&fake, 0, 5001)),
        (Scan::TimeLimit, vec![(UNDECIDED, 1)])
    );
}

#[test]
fn the_search_has_seven_seconds() {
    let fake = chain(30);
    scan(&fake);
    // The time may run out during the reads of a pass, or after them.
    let all_bytes = fake.bytes_read.get();
    for bytes in (2..8).map(|eighths| all_bytes * eighths / 8) {
        let ends = [7000, 7001].map(|later_ms| scan_with_jump(&fake, bytes, later_ms).end);
        assert_eq!(ends, [Scan::Complete, Scan::TimeLimit], "{bytes}");
    }
}

#[test]
fn a_block_is_unreachable_only_if_that_is_confirmed_within_ten_seconds() {
    let mut fake = item_held_from(OURS.start);
    // This is read last in each of the two passes, and is nearly all that they read.
    fake.map(UNUSED..UNUSED + (128 << 20), Backing::Shared);
    fake.touch(UNUSED, 1024 * KIB);
    let in_second_pass = 1536 * KIB;
    assert_eq!(
        [10_000, 10_001].map(|later_ms| outcome(scan_with_jump(&fake, in_second_pass, later_ms))),
        [
            (Scan::Complete, vec![(under(Root::Nothing), 1)]),
            (Scan::TimeLimit, vec![(UNDECIDED, 1)])
        ]
    );
}

#[test]
fn a_chain_that_is_too_long_ends_at_the_pass_limit() {
    let (end, answers) = outcome(scan(&chain(64)));
    assert_eq!((end, answers[0].0.root), (Scan::PassLimit, None));
}

#[test]
fn too_many_referrers_end_at_the_memory_limit() {
    let mut fake = Fake::new();
    for _ in 0..1100 {
        let item = fake.malloc_sampled(48, ITEMS);
        for _ in 0..60 {
            let referrer = fake.malloc(24);
            fake.write(referrer, item);
        }
    }
    assert_eq!(
        outcome(scan(&fake)),
        (Scan::MemoryLimit, vec![(UNDECIDED, 1100)])
    );
}

#[test]
fn refused_reads_are_not_mistaken_for_a_leak() {
    for (can_open, can_read) in [(false, true), (true, false)] {
        let mut fake = chain(0);
        (fake.can_open, fake.can_read) = (can_open, can_read);
        assert_eq!(outcome(scan(&fake)), (Scan::Refused, vec![]));
    }
}
