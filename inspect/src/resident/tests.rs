use heapsift_profile::Memory;

use super::split_rss;
use crate::fake::{Fake, KIB, OURS, PAGE, STACK, STATICS, UNUSED};
use crate::process::Backing;

const LARGE_SITE: u32 = 2;

/// A process with a different amount in each part.
fn process() -> Fake {
    let mut fake = Fake::new();
    fake.touch(STATICS.start, 100 * KIB);
    fake.touch(OURS.start, 60 * KIB);

    fake.touch(STACK.end - 32 * KIB, 32 * KIB);
    let thread = UNUSED + (16 << 20)..UNUSED + (17 << 20);
    fake.touch(thread.end - 80 * KIB, 80 * KIB);
    fake.stack_tops.push(thread.end - 2 * KIB);
    fake.map(thread, Backing::Private).is_guarded = true;

    let direct = UNUSED + (32 << 20);
    fake.map(direct..direct + 1024 * KIB, Backing::Private);
    fake.touch(direct, 12 * KIB);

    // The Rust heap: 320 KiB in chunks of 80 bytes, and a quarter of a large block.
    (0..4096).for_each(|_| _ = fake.malloc_sampled(64, 1));
    let large = fake.malloc_mapped(UNUSED, 1024 * KIB);
    fake.sample(large, 1024 * KIB - 16, LARGE_SITE);
    fake.touch(UNUSED, 256 * KIB);

    // A free chunk, and then the C heap.
    fake.malloc(200 * KIB - 8);
    let in_c = Vec::from_iter((0..512).map(|_| fake.malloc(KIB - 8)));
    fake.free_before(in_c[0]);
    fake
}

fn split(fake: &Fake) -> Memory {
    split_rss(fake, fake, &fake.samples()).unwrap().memory
}

#[test]
fn each_part_has_what_was_put_there() {
    let fake = process();
    let split = split_rss(&fake, &fake, &fake.samples()).unwrap();
    let expected = Memory {
        rss_bytes: (100 + 60 + 112 + 12 + 576 + 200 + 512) * KIB + PAGE,
        // The large block's header counts towards the C heap.
        heap_bytes: Some(576 * KIB - 16),
        malloc_bytes: Some(512 * KIB + 16),
        // The header of the heap's last chunk has a page to itself.
        kept_bytes: Some(200 * KIB + PAGE),
        stack_bytes: Some(112 * KIB),
        file_bytes: Some(100 * KIB),
        profiler_bytes: Some(60 * KIB),
        other_bytes: 12 * KIB,
        threads: 2,
        asked_bytes: 1280 * KIB - 16,
        untouched_bytes: 768 * KIB,
        swapped_bytes: 0,
        trimmable_bytes: 200 * KIB - PAGE,
        arenas: 1,
    };
    assert_eq!(split.memory, expected);
    assert_eq!(split.untouched, Some(vec![0, 0, 768 * KIB, 0]));
}

#[test]
fn with_an_unknown_malloc_only_the_bytes_asked_for_are_counted() {
    let mut fake = process();
    fake.malloc_address = OURS.start;
    let memory = split(&fake);
    assert_eq!(memory.heap_bytes, Some(512 * KIB - 16));
    assert_eq!((memory.malloc_bytes, memory.kept_bytes), (None, None));
}

#[test]
fn over_another_allocator_the_c_heap_is_known_but_not_what_is_kept() {
    let mut fake = Fake::new();
    fake.malloc(64 * KIB - 8);
    fake.map(UNUSED..UNUSED + 64 * KIB, Backing::Private);
    fake.touch(UNUSED, 64 * KIB);
    (0..512).for_each(|index| _ = fake.sample(UNUSED + 64 * index, 64, 1));
    let memory = split(&fake);
    assert_eq!(
        [memory.heap_bytes, memory.malloc_bytes, memory.kept_bytes],
        [Some(32 * KIB), Some(64 * KIB), None]
    );
}

#[test]
fn after_a_pause_in_sampling_neither_heap_is_known() {
    let fake = process();
    let mut samples = fake.samples();
    samples.is_complete = false;
    let memory = split_rss(&fake, &fake, &samples).unwrap().memory;
    assert_eq!((memory.heap_bytes, memory.malloc_bytes), (None, None));
}

#[test]
fn a_block_freed_since_the_snapshot_is_not_called_untouched() {
    let mut fake = process();
    fake.freed_later.push(UNUSED + 16);
    assert_eq!(split(&fake).untouched_bytes, 0);
}

#[test]
fn without_access_to_pages_only_the_files_are_known() {
    let mut fake = process();
    fake.can_open = false;
    let memory = split(&fake);
    assert_eq!(memory.other_bytes, memory.rss_bytes - 100 * KIB);
}
