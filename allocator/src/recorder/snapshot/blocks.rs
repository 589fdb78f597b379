//! Where the live samples lie, so that a report can ask the system which of them are resident.

use super::held::final_id;
use crate::memory::mix;
use crate::tables::live::LiveSample;

/// The small blocks are thinned to this many.
const MAX_SMALL: usize = 64 << 10;
/// About the most memory that the list takes as it grows, unless there are very many large blocks.
pub(super) const USUAL_MAX_BYTES: usize = 3 * MAX_SMALL * size_of::<LiveBlock>();

/// A live sample whose key is a real address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveBlock {
    /// Its address.
    pub address: u64,
    /// Its size.
    pub size: u64,
    /// The bytes that it stands for.
    pub bytes: u64,
    /// Its site's id.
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
    is_incomplete: bool,
}

impl LiveBlocks {
    pub(super) fn add(&mut self, site: u32, sample: &LiveSample) {
        let block = LiveBlock {
            address: sample.key,
            size: sample.weight.size(),
            bytes: sample.weight.bytes,
            site,
        };
        if self.is_incomplete || !block.survives(self.halvings) {
            return;
        }
        if self.blocks.try_reserve(1).is_err() {
            (self.blocks, self.is_incomplete) = (Vec::new(), true);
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

    /// In order of address. `first_held` is the id of the first of the held sites.
    pub(super) fn finish(mut self, first_held: u32) -> Option<Vec<LiveBlock>> {
        for block in &mut self.blocks {
            block.site = final_id(block.site, first_held);
            if !block.is_large() {
                block.bytes <<= self.halvings;
            }
        }
        self.blocks.sort_unstable_by_key(|block| block.address);
        (!self.is_incomplete).then_some(self.blocks)
    }
}
