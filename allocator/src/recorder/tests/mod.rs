//! Small recorders, driven by seeded random events beside an exact model.

mod exact;
mod model;
mod program;
mod sampled;
mod sites;
mod steered;

use std::sync::atomic::AtomicU8;

use rand::rngs::Xoshiro256PlusPlus as Random;

use super::{LIVE_SEGMENTS, Limits};

/// `SCALE` multiplies the stack table and the live tables. At 1, a few hundred events fill them.
struct Scaled<const SCALE: u32, const HISTORY_BUCKETS: usize>;

impl<const SCALE: u32, const HISTORY_BUCKETS: usize> Limits for Scaled<SCALE, HISTORY_BUCKETS> {
    type Filter = [AtomicU8; 256 + 128];
    #[allow(
        clippy::declare_interior_mutable_const,
        reason = "it is an initial value"
    )]
    const EMPTY_FILTER: Self::Filter = [const { AtomicU8::new(0) }; _];
    const WHOLE_SITES: u32 = 8 * SCALE;
    const WHOLE_FRAMES: u32 = 150 * SCALE;
    const SHORT_SITES: u32 = 2;
    const HELD_STACKS: usize = 8;
    const LIVE_SEGMENTS: [u32; LIVE_SEGMENTS] =
        [2, 4, 4 * SCALE, 4 * SCALE, 8 * SCALE, 8 * SCALE, 16 * SCALE];
    const LIVE_UNDER_AUTO: u32 = 8 * SCALE;
    const HISTORY_BUCKETS: usize = HISTORY_BUCKETS;
    const LABEL_SETS: usize = 7;
    const GROUND_SLOTS: usize = 4;
}

/// Every table fills but the history, which is exact only until it does.
type Cramped = Scaled<1, 1024>;
/// No table fills.
type Roomy = Scaled<512, 1024>;
