//! Chooses the samples whose holders the scan looks for. They are called voters.

use super::graph::{Graph, Id, Kind};
use crate::collections::{sort_by_key, sort_pairs};
use crate::profiler::{ProfilerView, SampledBlock};

/// This many voters are spread evenly over the live bytes.
const VOTERS: u64 = 2048;
/// Each of the largest sites gets at least `VOTERS_OF_A_SITE`, if it has enough samples.
const LARGEST_SITES: usize = 64;
const VOTERS_OF_A_SITE: u64 = 16;

pub(super) struct Voter {
    pub(super) node: Id,
    /// The live bytes that it stands for.
    pub(super) bytes: u64,
}

pub(super) fn choose(blocks: &[SampledBlock], graph: &mut Graph) -> Vec<Voter> {
    let mut by_site =
        Vec::from_iter((0..blocks.len()).map(|index| (blocks[index].site.into(), index as u64)));
    sort_pairs(&mut by_site);
    let bytes_of = |site: &[(u64, u64)]| -> u64 {
        site.iter()
            .map(|&(_, index)| blocks[index as usize].bytes)
            .sum()
    };
    let mut sites = Vec::from_iter(
        by_site
            .chunk_by(|a, b| a.0 == b.0)
            .map(|site| (bytes_of(site), site)),
    );
    sort_by_key(&mut sites, |&(bytes, _)| u64::MAX - bytes);
    let usual_step = sites.iter().map(|(bytes, _)| bytes).sum::<u64>() / VOTERS + 1;

    let (mut voters, mut passed) = (Vec::new(), 0);
    for (rank, (site_bytes, indices)) in sites.into_iter().enumerate() {
        let step = match rank < LARGEST_SITES {
            true => usual_step.min(site_bytes / VOTERS_OF_A_SITE + 1),
            false => usual_step,
        };
        for &(_, index) in indices {
            let block = blocks[index as usize];
            passed += block.bytes;
            if passed >= step {
                passed %= step;
                let node = graph.add(
                    block.address..block.address + block.size,
                    Kind::Sample(index as u32, block),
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
pub(super) fn survivors(profiler: &dyn ProfilerView, blocks: &[SampledBlock]) -> Vec<bool> {
    let mut is_live = vec![false; blocks.len()];
    profiler.for_each_survivor(&mut |address| {
        if let Ok(index) = blocks.binary_search_by_key(&address, |block| block.address) {
            is_live[index] = true;
        }
    });
    is_live
}
