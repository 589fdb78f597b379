//! What transparent huge pages add: a write to one byte makes 2 MiB resident.
//!
//! A page that was never written is all zeros. So this reads an even sample of the pages that may
//! lie in huge ones. It can't tell those from pages that the program has filled with zeros.

use std::ops::Range;

use crate::pages::Pages;
use crate::profiler::{SampledBlock, block_before};

const PROBES: u64 = 2048;

/// The resident pages of zeros in `ground`'s huge pages.
#[derive(Clone, Copy, Default)]
pub(super) struct Zeros {
    pub(super) all: u64,
    pub(super) in_live_blocks: u64,
}

pub(super) fn zeros(
    pages: &mut Pages<'_>,
    ground: &[Range<u64>],
    blocks: &[SampledBlock],
) -> Zeros {
    // A huge page takes the place of one page of page table entries.
    let (page, huge) = (pages.size(), pages.size() * (pages.size() / 8));
    let mut starts = Vec::new();
    for range in ground {
        let all =
            (range.start.next_multiple_of(huge)..range.end / huge * huge).step_by(huge as usize);
        starts.extend(all.filter(|&start| pages.resident_bytes(start..start + huge) == huge));
    }
    let count = starts.len() as u64 * (huge / page);
    let probes = count.min(PROBES);
    let (mut all, mut in_live_blocks) = (0.0, 0.0);
    for probe in 0..probes {
        // An even step alone could fall in with the size of the blocks.
        let jitter = (probe.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32).pow(2) >> 16;
        let offset = (probe * count / probes + jitter % (count / probes)) * page;
        let address = starts[(offset / huge) as usize] + offset % huge;
        if pages.is_all_zeros(address) {
            all += 1.0;
            let block =
                block_before(blocks, address).filter(|(_, it)| address < it.address + it.size);
            in_live_blocks += block.map_or(0.0, |(_, it)| it.bytes as f64 / it.size as f64);
        }
    }
    let bytes = |found: f64| (found * (count * page) as f64 / probes.max(1) as f64) as u64;
    Zeros {
        all: bytes(all),
        in_live_blocks: bytes(f64::min(in_live_blocks, all)),
    }
}
