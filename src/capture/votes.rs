//! The result of a scan for holders, as a profile's votes.

use std::collections::HashMap;

use heapsift_allocator::recorder::Snapshot;
use heapsift_inspect::HolderTally;
use heapsift_profile::Vote;

use super::paths::Paths;

/// Each vote with the number of its site, in the order of the sites.
pub(super) fn convert(
    tallies: &[HolderTally],
    raw: &Snapshot,
    paths: &mut Paths<'_>,
) -> Vec<(u32, Vote)> {
    let mut node_by_variable = HashMap::<u64, u32>::new();
    let vote = |&HolderTally {
                    site,
                    holder,
                    samples,
                    bytes,
                }| {
        let vote = Vote {
            samples,
            bytes,
            container: holder
                .container
                .map(|site| paths.node(raw.sites[site as usize].node)),
            root: holder.root,
            variable: holder.variable.map(|at| {
                *node_by_variable
                    .entry(at)
                    .or_insert_with(|| paths.variable(at))
            }),
        };
        (site, vote)
    };
    tallies.iter().map(vote).collect()
}
