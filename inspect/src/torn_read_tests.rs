//! The program runs on while it is read, so any word may be junk. None may cause a panic or a hang.

use heapsift_profile::Allocator;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::fake::{Fake, KIB, PAGE, STACK_POINTER, STATICS};
use crate::fake_slabs::{SLAB_BLOCK_BYTES, SLAB_BLOCKS, slab};
use crate::holders::tests::scan;
use crate::resident::split_rss;

/// A word that may pass for a pointer, a length, a mask or a chunk's size, or that is at a limit.
fn junk(rng: &mut Xoshiro256PlusPlus, blocks: &[u64]) -> u64 {
    let block = blocks[rng.random_range(0..blocks.len())];
    match rng.random_range(0..10) {
        0..=2 => block,
        3 | 4 => block + rng.random_range(0..300),
        5 => rng.random_range(0..40),
        6 => (1_u64 << rng.random_range(0..64)).wrapping_add_signed(rng.random_range(-1..=1)),
        7 => rng.random_range(2..32) << 4 | 1,
        8 => u64::MAX - rng.random_range(0..2 * PAGE),
        _ => rng.random::<u64>() >> rng.random_range(0..64),
    }
}

fn process_of_junk(allocator: Allocator, seed: u64) -> Fake {
    let (mut fake, mut rng) = (Fake::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let (blocks, sizes): (Vec<u64>, Vec<u64>) = match allocator {
        Allocator::Glibc => (0..SLAB_BLOCKS)
            .map(|_| rng.random_range(8..=300))
            .map(|size| (fake.malloc(size), size))
            .unzip(),
        _ => (slab(&mut fake, allocator).into_iter())
            .map(|block| (block, rng.random_range(225..=SLAB_BLOCK_BYTES)))
            .unzip(),
    };
    for (&block, &size) in blocks.iter().zip(&sizes) {
        fake.touch(block, size);
        if rng.random_bool(0.5) {
            fake.sample(block, size, rng.random_range(0..4));
        }
    }
    let (roots, root_bytes) = ([STATICS.start + KIB, STACK_POINTER], [128; 2]);
    let share = rng.random_range(0.02..0.5);
    for (start, bytes) in (blocks.iter().zip(&sizes)).chain(roots.iter().zip(&root_bytes)) {
        for word in 0..bytes / 8 {
            if rng.random_bool(share) {
                fake.write(start + 8 * word, junk(&mut rng, &blocks));
            }
        }
    }
    // This changes the allocator's own words too, and differently for each read.
    let one_in = [8, 32, 256][seed as usize % 3];
    fake.tear.replace(Some(Box::new(move |words| {
        let mut at = rng.random_range(0..one_in);
        while let Some(word) = words.get_mut(at) {
            *word = junk(&mut rng, &blocks).to_ne_bytes();
            at += rng.random_range(1..2 * one_in);
        }
    })));
    fake
}

fn check(allocator: Allocator) {
    let seeds = std::env::var("SEEDS").map_or(60, |it| it.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let fake = process_of_junk(allocator, seed);
        let samples = fake.samples();
        let result = scan(&fake);
        let bytes: u64 = result.tallies.iter().map(|it| it.bytes).sum();
        // Each sample is over a 2,048th of the heap, so all vote, whatever their answers are.
        assert_eq!(bytes, samples.live_bytes);
        assert!(split_rss(&fake, &fake, &samples).is_some());
    }
}

#[test]
fn over_glibc() {
    check(Allocator::Glibc);
}

#[test]
fn over_jemalloc() {
    check(Allocator::Jemalloc);
}

#[test]
fn over_mimalloc() {
    check(Allocator::Mimalloc);
}
