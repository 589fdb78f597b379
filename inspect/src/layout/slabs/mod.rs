//! The blocks of jemalloc and mimalloc, from copies of their own metadata.
//!
//! Their functions would fault on a stale address, so none is called. Nor is any version trusted to
//! have the layout that we expect: a map is used only if it finds the live samples where they are.

// Each uses only those after it.
mod jemalloc;
mod mimalloc;

mod map;

use std::ops::Range;

use heapsift_profile::Allocator;

use super::identity::Identity;
use super::interface::{BlockLayout, Location, Locator};
use crate::collections::IndexMap;
use crate::pages::Pages;
use crate::process::{Backing, Mapping};
use crate::profiler::SampledBlock;
use crate::ranges::range_at;
use jemalloc::Jemalloc;
use map::{BlockMap, Radix};
use mimalloc::{Descriptors, Mimalloc};

/// The samples that a map is tried on. The program may have freed some since the snapshot.
const WITNESSES: usize = 16;
/// mimalloc's root may follow a header of up to this many words.
const HEADER_WORDS: usize = 32;
const MAX_SEGMENT_HEADER_BYTES: u64 = 1024;

pub(crate) struct Slabs {
    map: Box<dyn BlockMap>,
    identity: Identity,
    /// The allocator's memory. What lies in no block there is free.
    ground: Vec<Range<u64>>,
    /// The anonymous mappings. A new thread's blocks may lie where no sample has yet.
    mappings: Vec<Range<u64>>,
    /// That of C's `malloc`.
    others: Box<dyn BlockLayout>,
}

/// What the search for a map starts from.
pub(crate) struct MapHints<'a> {
    /// The allocator's memory.
    pub(crate) ground: Vec<Range<u64>>,
    pub(crate) mappings: &'a [Mapping],
    /// The address and the value of each static word that may be a pointer.
    pub(crate) statics: &'a [(u64, u64)],
    pub(crate) live_blocks: &'a [SampledBlock],
}

impl Slabs {
    /// If no map is found, it gives `others` back.
    pub(crate) fn or(
        others: Box<dyn BlockLayout>,
        pages: &mut Pages<'_>,
        identity: Identity,
        hints: MapHints<'_>,
    ) -> Box<dyn BlockLayout> {
        let small = Vec::from_iter(
            (hints.live_blocks.iter()).filter(|it| it.is_rust && it.size <= 512 << 10),
        );
        let witnesses = Vec::from_iter(
            small
                .iter()
                .step_by(small.len() / WITNESSES + 1)
                .map(|it| **it),
        );
        let anonymous = (hints.mappings.iter()).filter(|it| it.backing == Backing::Private);
        let mut maps = witnesses.iter().step_by(3);
        match maps
            .find_map(|it| find_map(pages, identity.allocator?, hints.statics, it, &witnesses))
        {
            Some(map) => Box::new(Self {
                map,
                identity,
                ground: hints.ground,
                mappings: anonymous.map(|it| it.range.clone()).collect(),
                others,
            }),
            None => others,
        }
    }
}

/// Tries each place at which the map may start, given that it leads to `first`.
fn find_map(
    pages: &mut Pages<'_>,
    allocator: Allocator,
    statics: &[(u64, u64)],
    first: &SampledBlock,
    witnesses: &[SampledBlock],
) -> Option<Box<dyn BlockMap>> {
    let verified = |pages: &mut Pages<'_>, map: Box<dyn BlockMap>| {
        let mut finds = |it: &SampledBlock| {
            let Location::Block(block) = map.locate(pages, it.address + it.size / 2, true) else {
                return false;
            };
            block.start == it.address
                && (it.size..=2 * it.size + 64).contains(&(block.end - block.start))
        };
        (finds(first) && 2 * witnesses.iter().filter(|it| finds(it)).count() > witnesses.len())
            .then_some(map)
    };
    let tree = if allocator == Allocator::Jemalloc {
        jemalloc::TREE
    } else {
        mimalloc::TREE
    };
    let (offset, is_leaf) = (tree.root_offset(first.address), |it: u64| {
        it != 0 && it.is_multiple_of(64)
    });
    // The root is a static, or a static points to it.
    let mut roots = Vec::new();
    for &(slot, pointer) in statics.iter().filter(|it| is_leaf(it.1)) {
        roots.extend(slot.checked_sub(offset));
        if allocator == Allocator::Mimalloc {
            let mut leaves = [[0; 8]; HEADER_WORDS];
            // A read stops at an absent page, and the root has few that are present.
            let (first, next_page) = (
                pointer + offset,
                (pointer + offset + 1).next_multiple_of(pages.size()),
            );
            let (near, far) =
                leaves.split_at_mut(HEADER_WORDS.min((next_page - first) as usize / 8));
            pages.read(first, near);
            pages.read(next_page, far);
            let found = (0..)
                .zip(leaves)
                .filter(|it| is_leaf(u64::from_ne_bytes(it.1)));
            roots.extend(found.map(|(index, _)| pointer + 8 * index));
        }
    }
    let mut trees = roots.into_iter().map(|root| Radix { root, ..tree });
    if allocator == Allocator::Jemalloc {
        return trees.find_map(|tree| verified(pages, Box::new(Jemalloc(tree))));
    }
    let of_trees =
        trees.flat_map(|tree| mimalloc::VERSION_3.map(|it| Mimalloc(Descriptors::Tree(tree), it)));
    let offsets = (0..MAX_SEGMENT_HEADER_BYTES).step_by(8);
    let of_segments = offsets.map(|it| Mimalloc(Descriptors::InSegment(it), mimalloc::VERSION_2));
    of_trees
        .chain(of_segments)
        .find_map(|map| verified(pages, Box::new(map)))
}

impl BlockLayout for Slabs {
    fn footprint(&self, size: u64) -> u64 {
        self.identity.footprint(size)
    }

    fn exclusive_bytes(&self, size: u64) -> u64 {
        self.others.exclusive_bytes(size)
    }

    fn locator<'a>(&'a self, blocks: &'a [SampledBlock], hints: &'a mut IndexMap) -> Locator<'a> {
        let mut others = self.others.locator(blocks, hints);
        Box::new(move |pages, address| match others(pages, address) {
            Location::Outside => match self.map.locate(pages, address, true) {
                Location::Outside if range_at(&self.ground, address).is_some() => Location::Unused,
                Location::Outside => Location::Unknown,
                location => location,
            },
            location => location,
        })
    }

    fn may_be_block(&self, address: u64) -> bool {
        address.is_multiple_of(8) && range_at(&self.mappings, address).is_some()
            || self.others.may_be_block(address)
    }

    fn read_block(
        &self,
        pages: &mut Pages<'_>,
        address: u64,
        max_bytes: u64,
        words: &mut Vec<[u8; 8]>,
    ) -> Option<u64> {
        if self.others.may_be_block(address) {
            return self.others.read_block(pages, address, max_bytes, words);
        }
        let Location::Block(block) = self.map.locate(pages, address, false) else {
            return None;
        };
        let size = Some(block.end - block.start)
            .filter(|&size| block.start == address && size <= max_bytes)?;
        words.resize(size as usize / 8, [0; 8]);
        let filled = pages.read(address, words);
        words.truncate(filled);
        Some(size)
    }
}
