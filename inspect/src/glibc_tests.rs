//! glibc's layout, read from a fake process.

use crate::collections::IndexMap;
use crate::fake::{Fake, HEAP, KIB, PAGE, STATICS, UNUSED};
use crate::layout::{HeapUsage, Location};
use crate::process::Backing;

fn usage(fake: &Fake) -> Option<HeapUsage> {
    fake.layout().usage(&mut fake.pages(), &[])
}

#[test]
fn only_glibc_from_2_32_is_read() {
    let mut fake = Fake::new();
    for (version, is_read) in [
        ("2.9", false),
        ("2.31", false),
        ("2.32", true),
        ("3.0", true),
    ] {
        fake.glibc_version = version;
        assert_eq!(fake.layout().contains(HEAP.start), is_read, "{version}");
    }
}

#[test]
fn an_address_is_located_in_its_chunk() {
    let mut fake = Fake::new();
    let [live, freed, last] = [40, 200, 72].map(|size| fake.malloc(size));
    fake.free_before(last);
    let sample = fake.malloc_sampled(8, 1);
    let mapped = fake.malloc_mapped(UNUSED, 256 * KIB);

    let (layout, samples) = (fake.layout(), fake.samples());
    let (mut pages, mut hints) = (fake.pages(), IndexMap::new());
    let mut locator = layout.locator(&samples.blocks, &mut hints);
    let mut locate = |address| locator(&mut pages, address);
    assert_eq!(locate(live), Location::Block(live..live + 40));
    assert_eq!(locate(live + 32), Location::Block(live..live + 40));
    assert_eq!(locate(freed + 64), Location::Unused);
    assert_eq!(locate(last - 8), Location::Unknown);
    assert_eq!(locate(sample + KIB), Location::Unused);
    assert_eq!(
        locate(mapped + PAGE),
        Location::Block(mapped..UNUSED + 256 * KIB)
    );
    assert_eq!(locate(STATICS.start), Location::Outside);
}

#[test]
fn a_chunk_in_a_threads_cache_is_free_until_its_key_is_cleared() {
    let mut fake = Fake::new();
    let blocks = [(); 8].map(|()| fake.malloc(504));
    fake.write(blocks[2], blocks[5] ^ (blocks[2] >> 12));
    assert_eq!(usage(&fake).unwrap().in_use, 7 * 512);
    fake.write(blocks[2] + 8, 0);
    assert_eq!(usage(&fake).unwrap().in_use, 8 * 512);
}

#[test]
fn free_bytes_are_found_in_every_arena() {
    let mut fake = Fake::new();
    fake.malloc(PAGE - 8);
    // Three heaps, of which two belong to one arena. Each is a header and one free chunk.
    for (index, first_of_arena) in [(0, 0), (1, 0), (2, 2)] {
        let [start, arena] = [index, first_of_arena].map(|index| UNUSED + index * (64 << 20));
        fake.map(start..start + 64 * KIB, Backing::Private);
        fake.touch(start, 64 * KIB);
        let words = [arena + 48, 0, 64 * KIB, 64 * KIB, 0, (64 * KIB - 32) | 1];
        (0..)
            .zip(words)
            .for_each(|(at, word)| fake.write(start + 8 * at, word));
    }
    let usage = usage(&fake).unwrap();
    assert_eq!((usage.free, usage.arenas), (PAGE + 3 * (64 * KIB - 32), 3));
}

#[test]
fn a_heap_that_cannot_be_walked_has_no_usage() {
    let mut fake = Fake::new();
    let blocks = Vec::from_iter((0..1024).map(|_| fake.malloc(KIB - 8)));
    assert_eq!(usage(&fake).unwrap().in_use, 1024 * KIB);
    // After one bad header, the walk finds its way again.
    fake.write(blocks[100] - 8, 0);
    assert_eq!(usage(&fake).unwrap().in_use, 1024 * KIB);
    (blocks[100..].iter()).for_each(|block| fake.write(block - 8, 0));
    assert_eq!(usage(&fake), None);
}

#[test]
fn blocks_behind_a_wrappers_header_are_not_glibcs_own() {
    let mut fake = Fake::new();
    let blocks = [(); 20].map(|()| fake.malloc(100));
    let are_own = |blocks: &[u64]| fake.layout().are_own_blocks(&mut fake.pages(), blocks);
    assert!(are_own(&blocks));
    assert!(!are_own(&blocks.map(|block| block + 16)));
}

#[test]
fn a_block_is_read_whole_and_without_its_header() {
    let mut fake = Fake::new();
    let block = fake.malloc(2000 + 8);
    fake.write(block, 1);
    fake.write(block + 2000, 2);
    let (layout, mut words) = (fake.layout(), Vec::new());
    let mut read = |most| layout.read_block(&mut fake.pages(), block, most, &mut words);
    assert_eq!([read(2000), read(2016)], [None, Some(2016)]);
    let ends = [words[0], words[words.len() - 1]];
    assert_eq!(ends.map(u64::from_ne_bytes), [1, 2]);
}
