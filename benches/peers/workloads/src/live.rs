//! Blocks are replaced at random in a heap of a million, about 270 MB, as in a cache.

use crate::Work;
use fastrand::Rng;
use std::mem;

const BLOCKS: usize = 1_000_000;
const REPLACEMENTS: usize = 400_000;

pub(crate) fn prepare(mut rng: Rng) -> Work {
    let mut cache: Vec<Vec<u8>> = (0..BLOCKS).map(|_| block(&mut rng)).collect();
    Box::new(move || {
        (0..REPLACEMENTS)
            .map(|_| mem::replace(&mut cache[rng.usize(..BLOCKS)], block(&mut rng)).len() as u64)
            .sum()
    })
}

fn block(rng: &mut Rng) -> Vec<u8> {
    vec![1; rng.usize(16..480)]
}
