//! Sites for the whole stacks that live samples hold while the stack table is full.
//!
//! Such a site has the figures of its live samples. A snapshot moves those figures out of the
//! shortened stack's site. Once a sample is freed, its figures stay with the shortened stack.

use std::collections::BTreeMap;

use super::reserve::has_memory_for;
use crate::recorder::{Limits, Node, Site};
use crate::tables::held_stacks::HeldStacks;
use crate::tables::live::LiveSample;
use crate::tables::tree::Tree;
use crate::tables::weight::SampleWeight;

/// Marks an index among the held sites, until it is known where they start.
const HELD: u32 = 1 << 31;
/// A generous guess at what one entry of a map takes.
const MAP_ENTRY_BYTES: u64 = 128;

/// A site's id in the snapshot. `first_held` is the id of the first held site.
pub(super) fn final_id(site: u32, first_held: u32) -> u32 {
    site.checked_sub(HELD)
        .map_or(site, |index| first_held + index)
}

/// The sample's whole path, if it holds one and there is memory to copy that.
pub(super) fn read_path<L: Limits>(
    stacks: &HeldStacks<L>,
    sample: &LiveSample,
) -> Option<Vec<u64>> {
    let frames = || Some(stacks.path(sample.hold?));
    let (len, mut path) = (frames()?.count(), Vec::new());
    path.try_reserve_exact(len).ok()?;
    path.extend(frames()?.take(len));
    Some(path)
}

#[derive(Default)]
pub(super) struct HeldSites {
    /// Each held site's index, by its shortened stack's site and its path.
    indexes: BTreeMap<(u32, Vec<u64>), u32>,
    sites: Vec<Site>,
    /// For each sample: its held site, its shortened one, its weight, and whether it was regrown.
    samples: Vec<(u32, u32, SampleWeight, bool)>,
}

impl HeldSites {
    pub(super) fn site_for(
        &mut self,
        sample: &LiveSample,
        path: Vec<u64>,
    ) -> Option<(u32, &mut Site)> {
        let key = (sample.site, path);
        let index = match self.indexes.get(&key) {
            Some(&index) => index,
            None => {
                self.sites.try_reserve(1).ok()?;
                has_memory_for(32 * MAP_ENTRY_BYTES).then_some(())?;
                self.indexes.insert(key, self.sites.len() as u32);
                self.sites.push(Site::default());
                self.sites.len() as u32 - 1
            }
        };
        self.samples.try_reserve(1).ok()?;
        self.samples
            .push((index, sample.site, sample.weight, sample.regrown));
        Some((HELD | index, &mut self.sites[index as usize]))
    }

    /// Appends the held sites to `sites`. Returns the tree's nodes, with those of the held sites added.
    pub(super) fn finish(mut self, tree: &Tree, sites: &mut Vec<Site>) -> Option<Vec<Node>> {
        let frames: usize = self.indexes.keys().map(|(_, path)| path.len()).sum();
        let (copied, mut nodes) = (tree.nodes(), Vec::new());
        let copied_len = copied.len() as u32;
        nodes.try_reserve_exact(copied.len() + frames).ok()?;
        nodes.extend(copied);
        sites.try_reserve_exact(self.sites.len()).ok()?;
        has_memory_for(frames as u64 * MAP_ENTRY_BYTES).then_some(())?;

        let mut added = BTreeMap::new();
        for ((short, path), &index) in &self.indexes {
            let child = |parent: u32, &address: &u64| {
                // The tree may have grown since it was copied.
                let is_copied = |&child: &u32| {
                    child < copied_len && nodes[child as usize] == Node { address, parent }
                };
                let known = (parent < copied_len).then(|| tree.child(parent, address));
                known.flatten().filter(is_copied).unwrap_or_else(|| {
                    *added.entry((parent, address)).or_insert_with(|| {
                        nodes.push(Node { address, parent });
                        nodes.len() as u32 - 1
                    })
                })
            };
            let site = &mut self.sites[index as usize];
            (site.node, site.context) =
                (path.iter().fold(0, child), sites[*short as usize].context);
        }
        for (index, short, weight, regrown) in self.samples {
            self.sites[index as usize].take_allocation(&mut sites[short as usize], weight, regrown);
        }
        sites.append(&mut self.sites);
        Some(nodes)
    }
}
