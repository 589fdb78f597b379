//! Where the paths to unreachable blocks start.

use heapsift_profile::Root;

use super::counts::References;
use super::graph::{Graph, Id};
use super::result::SampleHolder;
use crate::collections::IndexMap;
use crate::layout::BlockLayout;

#[derive(Clone, Copy)]
pub(super) enum Top {
    Unreferenced(Id),
    /// A cycle: one of its nodes, and the site of a sample in it.
    Cycle(Id, Option<u32>),
}

impl Top {
    pub(super) fn node(self) -> Id {
        match self {
            Self::Unreferenced(node) | Self::Cycle(node, _) => node,
        }
    }

    /// `container` stands for a cycle that has no site.
    pub(super) fn holder(self, container: Option<u32>) -> SampleHolder {
        let (root, container) = match self {
            Self::Unreferenced(_) => (Root::Nothing, None),
            Self::Cycle(_, site) => (Root::Cycle, site.or(container)),
        };
        SampleHolder {
            root: Some(root),
            container,
            ..SampleHolder::default()
        }
    }
}

/// The top of each unreachable node.
pub(super) fn of(
    graph: &Graph,
    layout: &dyn BlockLayout,
    counts: &[Option<References>],
) -> Vec<Option<Top>> {
    let unreachable = graph.unreachable();
    let is_top = |&node: &Id| graph[node].referrers.is_empty();
    let from_tops = graph.spread(unreachable.iter().copied().filter(is_top));
    let top_of = |node: Id| {
        Some(node)
            .filter(is_top)
            .or(from_tops[node as usize].map(|it| it.source))
    };
    let mut tops = vec![None; graph.ids().len()];
    for &node in &unreachable {
        tops[node as usize] = top_of(node).map(Top::Unreferenced);
    }

    // Each remaining node has only unreachable referrers, so following them must end in a cycle.
    let footprint = |node: Id| layout.footprint(graph[node].size());
    let (mut site_by_footprint, mut is_seen) = (IndexMap::new(), vec![false; tops.len()]);
    for &start in &unreachable {
        let (mut path, mut node) = (Vec::new(), start);
        while tops[node as usize].is_none() && !std::mem::replace(&mut is_seen[node as usize], true)
        {
            path.push(node);
            node = graph[node].referrers[0].from;
        }
        let top = tops[node as usize].unwrap_or_else(|| {
            let members = path.iter().skip_while(|&&earlier| earlier != node);
            // Only counted references make a cycle. The nodes of a forgotten tree point to each
            // other too, and so do a forgotten parent and the children that have a `Weak` to it.
            let mut counted = members
                .clone()
                .filter_map(|&it| counts[it as usize].filter(|it| it.strong > 0));
            if counted.clone().count() == 0 || counted.any(|it| it.missing > 0) {
                return Top::Unreferenced(node);
            }
            let mut first_site = None;
            for &member in members {
                if let Some(site) = graph[member].site() {
                    site_by_footprint.insert(footprint(member), site);
                    first_site.get_or_insert(site);
                }
            }
            Top::Cycle(node, first_site)
        });
        for node in path {
            tops[node as usize] = Some(top);
        }
    }
    // Most small cycles have no sample. They take the site of a cycle with blocks of the same size.
    for top in tops.iter_mut().flatten() {
        if let Top::Cycle(node, site @ None) = top {
            *site = site_by_footprint.get(&footprint(*node)).copied();
        }
    }
    // A cycle's counts show that it is live. An unreferenced block may be free, in a thread's cache.
    let is_under_cycle = |&node: &Id| matches!(tops[node as usize], Some(Top::Cycle(..)));
    let from_cycles = graph.spread(unreachable.iter().copied().filter(is_under_cycle));
    for &node in &unreachable {
        if let (Some(Top::Unreferenced(_)), Some(reach)) =
            (tops[node as usize], from_cycles[node as usize])
        {
            tops[node as usize] = tops[reach.source as usize];
        }
    }
    tops
}
