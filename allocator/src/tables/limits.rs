//! The sizes of the tables.

use std::sync::atomic::AtomicU8;

/// How many segments a live table may have.
pub const LIVE_SEGMENTS: usize = 7;

/// The sizes of a recorder's tables. They are part of its type, so that a new recorder is all zeros
/// and takes no room in the executable's file.
pub trait Limits {
    /// The Rust heap's filter, with both its parts.
    type Filter: AsRef<[AtomicU8]>;
    /// That filter, all zeros.
    const EMPTY_FILTER: Self::Filter;
    /// The sites that keep their whole stack permanently. The stacks of frees get a sixteenth as many.
    const WHOLE_SITES: u32;
    /// The frames that those stacks don't share.
    const WHOLE_FRAMES: u32;
    /// The sites for each length of shortened stack.
    const SHORT_SITES: u32;
    /// The stacks that are kept whole only while they hold a live sample. It is a multiple of 8.
    const HELD_STACKS: usize;
    /// The live samples in each segment of a heap's table: fewer than 2²² in each.
    const LIVE_SEGMENTS: [u32; LIVE_SEGMENTS];
    /// The live samples that `auto` plans for.
    const LIVE_UNDER_AUTO: u32;
    /// The buckets in the history of freed samples.
    const HISTORY_BUCKETS: usize;
    /// The sets of labels. It is a prime below 2¹⁴ − 1.
    const LABEL_SETS: usize;
    /// The stretches of 16 MiB in which samples can be marked as having lain.
    const GROUND_SLOTS: usize;
}

/// The limits of the process's own recorder.
#[derive(Debug)]
pub struct FullSize;

impl Limits for FullSize {
    /// Sparse addresses make all of it resident, so it is small.
    type Filter = [AtomicU8; (1 << 20) + (256 << 10)];
    #[allow(
        clippy::declare_interior_mutable_const,
        reason = "it is an initial value"
    )]
    const EMPTY_FILTER: Self::Filter = [const { AtomicU8::new(0) }; _];
    const WHOLE_SITES: u32 = 101_000;
    const WHOLE_FRAMES: u32 = 1_090_000;
    const SHORT_SITES: u32 = 1024;
    const HELD_STACKS: usize = 4096;
    const LIVE_SEGMENTS: [u32; LIVE_SEGMENTS] = [
        512,
        4 << 10,
        32 << 10,
        96 << 10,
        1 << 20,
        3 << 20,
        4_000_000,
    ];
    const LIVE_UNDER_AUTO: u32 = 128 << 10;
    const HISTORY_BUCKETS: usize = 15 << 9;
    const LABEL_SETS: usize = 16_381;
    const GROUND_SLOTS: usize = 64 << 10;
}
