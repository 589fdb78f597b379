//! Chooses the samples whose holders are sought.

use std::collections::BTreeMap;

use heapsift_allocator::recorder::{LiveBlock, Snapshot};

use heapsift_reports::heaviest_first;

use super::graph::{Graph, Id, Kind};

/// So many are spread evenly over the live bytes.
const VOTERS: u64 = 2048;
/// Each of the largest sites gets some more, if it has the samples.
const LARGEST_SITES: usize = 64;
const VOTERS_OF_A_SITE: u64 = 16;

pub(super) struct Voter {
    pub(super) node: Id,
    /// The live bytes that it stands for.
    pub(super) bytes: u64,
}

pub(super) fn choose(blocks: &[LiveBlock], graph: &mut Graph) -> Vec<Voter> {
    let mut by_site = BTreeMap::<u32, (u64, Vec<u32>)>::new();
    for (index, block) in (0..).zip(blocks) {
        let (bytes, indices) = by_site.entry(block.site).or_default();
        *bytes += block.bytes;
        indices.push(index);
    }
    let mut sites = Vec::from_iter(by_site.into_values());
    heaviest_first(&mut sites, |&(bytes, _)| bytes);
    let usual_step = sites.iter().map(|(bytes, _)| bytes).sum::<u64>() / VOTERS + 1;

    let (mut voters, mut passed) = (Vec::new(), 0);
    for (rank, (site_bytes, indices)) in sites.into_iter().enumerate() {
        let step = match rank < LARGEST_SITES {
            true => usual_step.min(site_bytes / VOTERS_OF_A_SITE + 1),
            false => usual_step,
        };
        for index in indices {
            let block = blocks[index as usize];
            passed += block.bytes;
            if passed >= step {
                passed %= step;
                let node = graph.add(
                    block.address..block.address + block.size,
                    Kind::Sample(index, block),
                );
                voters.extend(node.map(|node| Voter {
                    node,
                    bytes: block.bytes.max(step),
                }));
            }
        }
    }
    voters
}

/// For each of the snapshot's blocks, whether it is still live.
pub(super) fn survivors(raw: &Snapshot, blocks: &[LiveBlock]) -> Vec<bool> {
    let mut is_live = vec![false; blocks.len()];
    let taken_at_ns = raw.timeline.last().map_or(0, |now| now.at_ns);
    heapsift_allocator::for_each_survivor(taken_at_ns, |address| {
        if let Ok(index) = blocks.binary_search_by_key(&address, |block| block.address) {
            is_live[index] = true;
        }
    });
    is_live
}
