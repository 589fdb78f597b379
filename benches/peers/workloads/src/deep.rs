//! Allocations at the ends of many different deep stacks, as in an interpreter.

use crate::Work;
use fastrand::Rng;
use protocol::Job;
use std::hint::black_box;

/// With the frames around it, just under the 128 at which most of the peers cut a stack.
const DEPTH: u32 = 100;
const ROUTES: usize = 256;
const DESCENTS: u64 = 80_000;
const BLOCKS_A_DESCENT: usize = 32;

pub(crate) fn prepare(mut rng: Rng, job: Job) -> Work {
    let routes: Vec<u128> = (0..ROUTES).map(|_| rng.u128(..)).collect();
    Box::new(move || {
        (0..job.turns(DESCENTS))
            .map(|_| descend::<0>(routes[rng.usize(..ROUTES)], DEPTH))
            .sum()
    })
}

/// Each bit of `route` picks one of this function's two instances as the next frame.
#[inline(never)]
fn descend<const SIDE: u64>(route: u128, depth: u32) -> u64 {
    if depth == 0 {
        return (1..=BLOCKS_A_DESCENT)
            .map(|size| black_box(vec![1_u8; size * 8]).len() as u64)
            .sum();
    }
    let next = [descend::<0>, descend::<1>][route as usize & 1];
    // Using the result keeps the call from becoming a jump, and `SIDE` keeps the instances apart.
    black_box(next(route >> 1, depth - 1)) + SIDE
}
