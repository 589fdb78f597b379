//! Where the live samples lie, so that a report can ask the system which of them are resident.

use crate::memory::mix;
use crate::tables::live::LiveSample;

/// The small blocks are thinned to this many.
const MAX_SMALL: usize = 64 << 10;

/// A live sample whose key is a real address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveBlock {
    /// Its address.
    pub address: u64,
    /// Its size.
    pub size: u64,
    /// The bytes that it stands for.
    pub bytes: u64,
    /// Its site's index in the batch.
    pub site: u32,
}

impl LiveBlock {
    /// Whether it is sure to have a whole page to itself, which may never have been touched.
    pub fn is_large(&self) -> bool {
        self.size >= 8 << 10
    }

    /// Keeps one small block in 2^`halvings`, without bias. A further halving keeps a subset of those.
    fn survives(&self, halvings: u32) -> bool {
        self.is_large() || mix(self.address, 0).trailing_zeros() >= halvings
    }
}

#[derive(Default)]
pub(super) struct LiveBlocks {
    blocks: Vec<LiveBlock>,
    small: usize,
    halvings: u32,
}

impl LiveBlocks {
    pub(super) fn add(&mut self, site: u32, sample: &LiveSample) {
        let block = LiveBlock {
            address: sample.key,
            size: sample.weight.size(),
            bytes: sample.weight.bytes,
            site,
        };
        if !block.survives(self.halvings) {
            return;
        }
        self.blocks.push(block);
        self.small += usize::from(!block.is_large());
        if self.small == MAX_SMALL {
            self.halvings += 1;
            self.blocks.retain(|block| block.survives(self.halvings));
            self.small = self.blocks.iter().filter(|block| !block.is_large()).count();
        }
    }

    /// In order of address.
    pub(super) fn finish(mut self) -> Vec<LiveBlock> {
        for block in self.blocks.iter_mut().filter(|block| !block.is_large()) {
            block.bytes <<= self.halvings;
        }
        self.blocks.sort_unstable_by_key(|block| block.address);
        self.blocks
    }
}
