//! What the profiler tells this crate: its samples as plain data, and its present state by a trait.

use std::ops::{Range, RangeInclusive};

use crate::collections::sort_by_key;

/// A live block of the Rust heap or the C heap that the sampler chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledBlock {
    /// Its address.
    pub address: u64,
    /// Its size.
    pub size: u64,
    /// The bytes that it stands for.
    pub bytes: u64,
    /// Its site's number.
    pub site: u32,
    /// Whether it belongs to the Rust heap, and not to the C heap.
    pub is_rust: bool,
    /// Whether it is large enough to have a whole page to itself.
    pub is_large: bool,
}

/// What was live when the profiler took its snapshot.
#[derive(Debug, Default)]
pub struct LiveSamples {
    /// In order of address.
    pub blocks: Vec<SampledBlock>,
    /// Every block's site number is below this.
    pub site_count: usize,
    /// The exact live bytes of the Rust heap.
    pub live_bytes: u64,
    /// Whether sampling has been on for the whole run.
    pub is_complete: bool,
    /// The addresses of the executable and of each library.
    pub modules: Vec<Range<u64>>,
    /// The most that the Rust heap has had live.
    pub peak_bytes: u64,
    /// The coarsest interval that samples have been taken at.
    pub max_interval: u64,
    /// How much of the C heap the samples cover.
    pub c_sampling: CSampling,
    /// The name of the wrapped allocator's type.
    pub allocator_type: &'static str,
    /// What has been freed so far.
    pub freed: FreedBytes,
}

/// The most bytes that can have been freed in blocks of each size class, up to 128 KiB.
#[derive(Debug)]
pub struct FreedBytes([u64; Self::CLASSES]);

impl Default for FreedBytes {
    fn default() -> Self {
        Self([0; _])
    }
}

impl FreedBytes {
    pub(crate) const CLASSES: usize = 4 * 18;

    /// Four for each doubling, as jemalloc and mimalloc have, and none closer than 16 bytes.
    pub(crate) fn class_of(size: u64) -> usize {
        let last = (size.max(1) - 1) | 15;
        let doubling = last.ilog2();
        ((4 * doubling as usize) + (last >> (doubling - 2) & 3) as usize).min(Self::CLASSES - 1)
    }

    /// These bytes were freed in blocks of any of these sizes.
    pub fn add(&mut self, sizes: RangeInclusive<u64>, bytes: u64) {
        let classes = Self::class_of(*sizes.start())..=Self::class_of(*sizes.end());
        self.0[classes]
            .iter_mut()
            .for_each(|sum| *sum = sum.saturating_add(bytes));
    }

    pub(crate) fn in_class(&self, class: usize) -> u64 {
        self.0[class]
    }
}

/// Which of C's blocks are sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CSampling {
    /// None.
    #[default]
    Off,
    /// All but those of C++'s `new`.
    WithoutNew,
    /// All.
    Whole,
}

/// The profiler as it is now. The program keeps running, so two calls may give different answers.
pub trait ProfilerView {
    /// The live bytes of the Rust heap.
    fn live_bytes(&self) -> u64;

    /// Whether a live sample may be at this address.
    fn may_be_sampled(&self, address: u64) -> bool;

    /// Visits the address of each sample that was live at the snapshot, and still is.
    fn for_each_survivor(&self, visit: &mut dyn FnMut(u64));

    /// Visits the addresses near which a sample has ever lain, in any order, each with whether its
    /// block was large enough for a mapping of its own. Returns `false` if some are missing.
    fn for_each_ground(&self, visit: &mut dyn FnMut(Range<u64>, bool)) -> bool;

    /// Those addresses are marked in aligned steps of this size.
    fn ground_cell_bytes(&self) -> u64;

    /// The profiler's own pages, in any order.
    fn own_memory(&self) -> Vec<Range<u64>>;

    /// The address of the first block that the wrapped allocator handed out.
    fn first_block(&self) -> u64;

    /// The address of the `malloc` that serves C code, behind any hook of the profiler's.
    fn malloc_address(&self) -> u64;

    /// Where this thread left its own stack, if it is running on a side stack.
    fn own_stack_pointer(&self) -> Option<u64>;
}

/// The profiler's own pages, in order of address.
pub(crate) fn sorted_own_memory(profiler: &dyn ProfilerView) -> Vec<Range<u64>> {
    let mut ours = profiler.own_memory();
    sort_by_key(&mut ours, |range| range.start);
    ours
}

/// The last of `blocks` that starts at or before `address`, with its index.
pub(crate) fn block_before(blocks: &[SampledBlock], address: u64) -> Option<(u32, SampledBlock)> {
    let index = blocks
        .partition_point(|block| block.address <= address)
        .checked_sub(1)?;
    Some((index as u32, blocks[index]))
}

/// Whether a small block starts in `range`, which shows that an allocator divides that memory up.
pub(crate) fn has_small_block(blocks: &[SampledBlock], range: Range<u64>) -> bool {
    let from_first = &blocks[blocks.partition_point(|block| block.address < range.start)..];
    let mut within = from_first
        .iter()
        .take_while(|block| block.address < range.end);
    within.any(|block| !block.is_large)
}
