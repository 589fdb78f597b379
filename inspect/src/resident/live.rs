//! How much of the live blocks is resident.

use crate::layout::Identity;
use crate::pages::Pages;
use crate::profiler::{LiveSamples, ProfilerView, SampledBlock};

/// The resident bytes of some live blocks.
#[derive(Clone, Copy, Default)]
pub(super) struct Resident {
    /// The bytes that were asked for, resident or not.
    asked: f64,
    /// Those of them that are resident.
    touched: f64,
    /// With what the allocator adds to them.
    footprint: f64,
}

impl Resident {
    fn add(&mut self, other: Self, factor: f64) {
        self.asked += factor * other.asked;
        self.touched += factor * other.touched;
        self.footprint += factor * other.footprint;
    }

    pub(super) fn bytes(self) -> u64 {
        self.footprint.round() as u64
    }

    /// The resident bytes for each one that was asked for, if any was.
    pub(super) fn per_byte(self) -> Option<f64> {
        (self.asked > 0.0).then(|| self.footprint / self.asked)
    }

    pub(super) fn untouched_bytes(self) -> u64 {
        (self.asked - self.touched).round() as u64
    }

    pub(super) fn rounding_bytes(self) -> u64 {
        (self.footprint - self.touched).round() as u64
    }
}

pub(super) struct LiveBlocks {
    pub(super) rust: Resident,
    /// The part of `rust` that is not in glibc's heaps, as the samples estimate it.
    pub(super) rust_outside_glibc: Resident,
    pub(super) rust_in_glibc: Resident,
    /// The samples of `rust` that have no page to themselves.
    pub(super) rust_small: Resident,
    /// The C heap's sampled blocks.
    pub(super) c: Resident,
    /// By site number, the live bytes that are not resident.
    pub(super) untouched: Vec<u64>,
}

pub(super) fn measure(
    pages: &mut Pages<'_>,
    profiler: &dyn ProfilerView,
    samples: &LiveSamples,
    identity: &Identity,
    is_in_glibc: &dyn Fn(u64) -> bool,
) -> LiveBlocks {
    let [mut certain, mut sampled, mut inside, mut outside, mut c] = [Resident::default(); 5];
    let mut small = Resident::default();
    let mut untouched = vec![0; samples.site_count];
    for block in &samples.blocks {
        let own = of_block(pages, profiler, identity, block);
        untouched[block.site as usize] += own.untouched_bytes();
        if !block.is_rust {
            c.add(own, 1.0);
            continue;
        }
        if !block.is_large {
            small.add(own, 1.0);
        }
        let is_certain = block.bytes - block.bytes / 16 <= block.size;
        if is_certain {
            &mut certain
        } else {
            &mut sampled
        }
        .add(own, 1.0);
        if is_in_glibc(block.address) {
            &mut inside
        } else {
            &mut outside
        }
        .add(own, 1.0);
    }
    // The counted heap is exact, so the samples only say what its bytes are like.
    let live = samples.live_bytes as f64;
    if sampled.asked == 0.0 {
        (sampled.asked, sampled.touched, sampled.footprint) = (1.0, 1.0, 1.0);
    }
    let mut rust = Resident::default();
    rust.add(certain, (live / certain.asked.max(1.0)).min(1.0));
    rust.add(sampled, (live - rust.asked).max(0.0) / sampled.asked);
    LiveBlocks {
        rust,
        rust_outside_glibc: outside,
        rust_in_glibc: inside,
        rust_small: small,
        c,
        untouched,
    }
}

/// All that a sample stands for.
fn of_block(
    pages: &mut Pages<'_>,
    profiler: &dyn ProfilerView,
    identity: &Identity,
    block: &SampledBlock,
) -> Resident {
    let (start, size) = (block.address, block.size.max(1));
    let (end, extent) = (start.saturating_add(size), identity.extent(start, size));
    let mut touched = pages.resident_bytes(start..end);
    // A block that has been freed since may be unmapped.
    if touched < size && !profiler.may_be_sampled(start) {
        touched = size;
    }
    let padding = pages.resident_bytes(extent.start..start) + pages.resident_bytes(end..extent.end);
    let count = block.bytes as f64 / size as f64;
    Resident {
        asked: block.bytes as f64,
        touched: count * touched as f64,
        footprint: count * (touched + padding) as f64,
    }
}

/// The most that aligning blocks may have left unused between them. A site counts as aligned if
/// several samples all are.
pub(super) fn max_alignment_gaps(samples: &LiveSamples) -> u64 {
    const MIN_SAMPLES: u32 = 4;
    let mut sites = vec![(0_u64, 0, 0); samples.site_count];
    for block in samples.blocks.iter().filter(|it| !it.is_large) {
        let (bits, count, blocks) = &mut sites[block.site as usize];
        *bits |= block.address;
        *count += 1;
        *blocks += block.bytes / block.size.max(1);
    }
    let aligned = sites
        .iter()
        .filter(|it| it.1 >= MIN_SAMPLES && it.0.is_multiple_of(32));
    // glibc may leave a gap of an alignment and a chunk on either side.
    aligned
        .map(|&(bits, _, blocks)| {
            blocks.saturating_mul(2 * (32 + (1 << bits.trailing_zeros().min(16))))
        })
        .sum()
}
