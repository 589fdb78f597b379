//! The maps of jemalloc and mimalloc in a made-up process.

use heapsift_profile::Allocator;

use crate::fake::{Fake, KIB, PAGE, STATICS, UNUSED, linked};
use crate::process::Backing;

pub(crate) const SLAB_BLOCKS: u64 = 48;
pub(crate) const SLAB_BLOCK_BYTES: u64 = 256;
pub(crate) const LARGE_BLOCK_BYTES: u64 = 32 * KIB;
const LEAF: u64 = UNUSED;
const DESCRIPTOR: u64 = UNUSED + 2048 * KIB;
const TREE: u64 = DESCRIPTOR + 64 * KIB;
const SLAB: u64 = UNUSED + 3072 * KIB;

/// Maps one slab as the allocator would, and returns its blocks.
pub(crate) fn slab(fake: &mut Fake, allocator: Allocator) -> Vec<u64> {
    fake.map(UNUSED..UNUSED + 4096 * KIB, Backing::Private);
    fake.fill_with_zeros(DESCRIPTOR, PAGE);
    fake.linked = vec![linked(allocator, true)];
    if allocator == Allocator::Jemalloc {
        fake.allocator_type = "tikv_jemallocator::Jemalloc";
        fake.write(STATICS.start + 8 * (SLAB >> 30), LEAF);
        let bytes = SLAB_BLOCKS * SLAB_BLOCK_BYTES;
        extent(fake, DESCRIPTOR, 12 << 48 | 1, SLAB, bytes);
    } else {
        fake.allocator_type = "mimalloc::MiMalloc";
        fake.write(STATICS.start, TREE);
        fake.write(TREE + 8 * (SLAB >> 29), LEAF);
        fake.write(LEAF + 8 * (SLAB >> 16 & 8191), DESCRIPTOR);
        fake.write(DESCRIPTOR + 8, SLAB);
        fake.write(DESCRIPTOR + 32, SLAB_BLOCK_BYTES);
        fake.write(DESCRIPTOR + 56, SLAB_BLOCKS);
    }
    Vec::from_iter((0..SLAB_BLOCKS).map(|index| SLAB + index * SLAB_BLOCK_BYTES))
}

/// Adds a large block of zeros to the map of jemalloc that [`slab`] has made.
pub(crate) fn large_block(fake: &mut Fake) -> u64 {
    let start = SLAB + 64 * KIB;
    extent(fake, DESCRIPTOR + KIB, 40 << 48, start, LARGE_BLOCK_BYTES);
    fake.fill_with_zeros(start, LARGE_BLOCK_BYTES);
    start
}

fn extent(fake: &mut Fake, descriptor: u64, class_and_flags: u64, start: u64, bytes: u64) {
    for page in (start..start + bytes).step_by(PAGE as usize) {
        let slot = LEAF + 8 * (page >> 12 & 0x3_ffff);
        fake.write(slot, class_and_flags | descriptor);
    }
    fake.write(descriptor + 8, start);
    fake.write(descriptor + 16, bytes);
}
