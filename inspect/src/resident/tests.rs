use heapsift_profile::{Allocator, Memory};

use super::split_rss;
use crate::fake::{Fake, KIB, OURS, PAGE, STACK, STATICS, UNUSED, linked};
use crate::process::{Backing, HugePages, LinkedAllocator};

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
fn blocks_made_since_the_snapshot_are_rusts_even_beside_a_large_untouched_one() {
    let mut fake = process();
    let (before, samples) = (split(&fake), fake.samples());
    (0..4096).for_each(|_| _ = fake.malloc_sampled(64, 1));
    let after = split_rss(&fake, &fake, &samples).unwrap().memory;
    assert_eq!(after.malloc_bytes, before.malloc_bytes);
    assert_eq!(after.heap_bytes, before.heap_bytes.map(|it| it + 320 * KIB));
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
        allocator: Some(Allocator::Glibc),
        pinned_bytes: 2 * PAGE,
        rounding_bytes: 64 * KIB,
        ..Memory::default()
    };
    assert_eq!(split.memory, expected);
    let untouched = split.sites.unwrap().into_iter().map(|it| it.untouched);
    assert_eq!(Vec::from_iter(untouched), [0, 0, 768 * KIB, 0]);
}

#[test]
fn with_an_unknown_malloc_only_the_bytes_asked_for_are_counted() {
    let mut fake = process();
    fake.malloc_address = OURS.start;
    let memory = split(&fake);
    assert_eq!(memory.heap_bytes, Some(512 * KIB - 16));
    assert_eq!((memory.malloc_bytes, memory.kept_bytes), (None, None));
    assert_eq!(memory.kept_or_malloc_bytes, (64 + 200 + 512) * KIB + PAGE);
}

#[test]
fn over_another_allocator_the_c_heap_and_what_is_kept_are_known() {
    let mut fake = Fake::new();
    fake.malloc(64 * KIB - 8);
    fake.map(UNUSED..UNUSED + 64 * KIB, Backing::Private);
    fake.touch(UNUSED, 64 * KIB);
    (0..512).for_each(|index| _ = fake.sample(UNUSED + 64 * index, 64, 1));
    let memory = split(&fake);
    assert_eq!(
        [memory.heap_bytes, memory.malloc_bytes, memory.kept_bytes],
        [Some(32 * KIB), Some(64 * KIB), Some(32 * KIB)]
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

const MIB: u64 = KIB << 10;

/// A process whose Rust heap lies in 16 MiB outside glibc's, with one live sample.
fn over(allocators: &[LinkedAllocator], type_name: &'static str) -> Fake {
    let mut fake = Fake::new();
    fake.malloc(64 * KIB - 8);
    fake.map(UNUSED..UNUSED + 16 * MIB, Backing::Private);
    fake.touch(UNUSED, 16 * MIB);
    fake.sample(UNUSED, 64, 1);
    (fake.linked, fake.allocator_type) = (allocators.to_vec(), type_name);
    fake
}

#[test]
fn an_allocator_is_named_only_if_it_is_the_one_in_use() {
    use Allocator::{Jemalloc, Mimalloc};
    let both = [linked(Jemalloc, true), linked(Mimalloc, false)];
    for (allocators, type_name, expected) in [
        (&both[..], "tikv_jemallocator::Jemalloc", Some(Jemalloc)),
        (
            &both[..],
            "app::Counted<mimalloc::MiMalloc>",
            Some(Mimalloc),
        ),
        (&both[..], "app::Wrapper", None),
        (&both[..1], "app::Wrapper", Some(Jemalloc)),
        (&both[..1], "snmalloc_rs::SnMalloc", None),
    ] {
        assert_eq!(
            split(&over(allocators, type_name)).allocator,
            expected,
            "{type_name}"
        );
    }
    let mut unused = process();
    unused.linked = both.to_vec();
    assert_eq!(split(&unused).allocator, Some(Allocator::Glibc));
}

#[test]
fn a_preloaded_allocator_is_named_and_what_c_may_have_is_not_called_kept() {
    let mut fake = over(&[linked(Allocator::Jemalloc, false)], "std::alloc::System");
    fake.malloc_address = OURS.start;
    let memory = split(&fake);
    assert_eq!(
        (memory.allocator, memory.kept_bytes),
        (Some(Allocator::Jemalloc), None)
    );
    assert_eq!(memory.kept_or_malloc_bytes / MIB, 16);
}

#[test]
fn a_large_blocks_place_is_kept_only_by_an_allocator_that_never_unmaps() {
    for (allocators, kept) in [(&[linked(Allocator::Jemalloc, true)][..], 16), (&[], 2)] {
        let mut fake = over(allocators, "app::Wrapper");
        fake.ground.push((UNUSED + MIB..UNUSED + 16 * MIB, true));
        assert_eq!(split(&fake).kept_bytes.unwrap().div_ceil(MIB), kept);
    }
}

#[test]
fn zeros_are_put_down_to_huge_pages_only_where_those_are_on() {
    let mut fake = over(&[linked(Allocator::Jemalloc, true)], "app::Wrapper");
    fake.ground.push((UNUSED..UNUSED + 16 * MIB, false));
    fake.fill_with_zeros(UNUSED + 4 * MIB, 12 * MIB);
    for (mode, mib) in [
        (HugePages::Never, 0),
        (HugePages::OnRequest, 0),
        (HugePages::Always, 12),
    ] {
        fake.huge_pages = mode;
        let memory = split(&fake);
        assert_eq!(
            (memory.huge_zero_bytes, memory.trimmable_bytes.div_ceil(MIB)),
            (mib * MIB, 16 - mib)
        );
    }
}

/// Without `PAGEMAP_SCAN`, only its contents tell the page of zeros from one that a `fork` shares.
#[test]
fn shared_pages_are_resident_unless_they_are_zeros() {
    let mut fake = process();
    fake.fill_with_zeros(UNUSED + 256 * KIB, 768 * KIB);
    fake.is_forked = true;
    let memory = split(&fake);
    assert_eq!(
        (memory.heap_bytes, memory.untouched_bytes),
        (Some(576 * KIB - 16), 768 * KIB)
    );
}

/// 24 MiB of jemalloc's slabs. Site 1 is dense in the first third. In the rest, site 2 has one block
/// in 16: spread evenly, or in full slabs. The freed blocks had `freed_size`. Returns the bytes that each pins.
fn pinned(seed: u64, is_together: bool, freed_size: u64) -> [u64; 2] {
    const SIZE: u64 = 256;
    const BLOCKS_OF_A_SAMPLE: u64 = 16;
    let mut fake = Fake::new();
    fake.linked = vec![linked(Allocator::Jemalloc, true)];
    fake.map(UNUSED..UNUSED + 24 * MIB, Backing::Private);
    fake.touch(UNUSED, 24 * MIB);
    let mut state = seed;
    let mut one_in = |count: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33).is_multiple_of(count)
    };
    for offset in (0..24 * MIB).step_by(SIZE as usize) {
        let site = match offset < 8 * MIB {
            true => Some(1),
            false if is_together => (offset / PAGE).is_multiple_of(16).then_some(2),
            false => one_in(16).then_some(2),
        };
        if let Some(site) = site.filter(|_| one_in(BLOCKS_OF_A_SAMPLE)) {
            fake.sample_for(BLOCKS_OF_A_SAMPLE * SIZE, UNUSED + offset, SIZE, site);
        }
    }
    let mut samples = fake.samples();
    samples.freed.add(freed_size..=freed_size, 15 * MIB);
    let sites = split_rss(&fake, &fake, &samples).unwrap().sites.unwrap();
    [sites[1].pinned, sites[2].pinned]
}

#[test]
fn scattered_blocks_pin_their_slabs_and_full_slabs_pin_nothing() {
    // A slab of 16 has no survivor with the chance (15/16)^16. There are 256 samples, so their
    // number varies by 6%.
    let expected = (1.0 - (15.0_f64 / 16.0).powi(16) - 1.0 / 16.0) * (16 * MIB) as f64;
    for seed in 1..=5 {
        let [dense, scattered] = pinned(seed, false, 250);
        assert!(
            (scattered as f64 / expected - 1.0).abs() < 4.0 * 0.0625,
            "{scattered}"
        );
        assert!(dense < scattered / 20, "{dense}");
        assert_eq!(pinned(seed, false, 260), [0, 0]);
        let in_full_slabs: u64 = pinned(seed, true, 250).iter().sum();
        assert!(in_full_slabs < scattered / 10, "{in_full_slabs}");
    }
}
