//! All that one snapshot recorded.

use std::iter;

use crate::heap::leading_metric;
use crate::{
    Checkpoint, Cost, Distribution, Frame, Free, HeapKind, Heaps, LabelSet, Memory, Metric, Module,
    Node, Phase, Refusal, Replica, Rise, Run, Scan, Totals, Vote,
};

/// Everything that one snapshot recorded. Every report is made from this alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The process, and the time of the snapshot.
    pub run: Run,
    /// The counted, not sampled, figures of the Rust heap.
    pub totals: Totals,
    /// The executable, first, and the libraries that frames lie in.
    pub modules: Vec<Module>,
    /// The places in the code that nodes refer to, and the program's `main`.
    pub frames: Vec<Frame>,
    /// The call-path tree, parents first. A root is an outermost frame.
    pub nodes: Vec<Node>,
    /// The phases, parents first.
    pub phases: Vec<Phase>,
    /// Every heap, with its allocation sites.
    pub heaps: Heaps,
    /// The stacks that have freed long-lived blocks of the Rust heap's peak.
    pub frees: Vec<Free>,
    /// The sets of labels that have allocated. Two may be alike.
    pub label_sets: Vec<LabelSet>,
    /// How the scan for holders ended, if one was asked for.
    pub scan: Option<Scan>,
    /// The request that the program aborted over, if it did.
    pub refusal: Option<Refusal>,
    /// Checkpoints in order of time, at most 600; the last is the snapshot itself. They cover the run
    /// evenly by time and by blocks, and are denser near its end.
    pub timeline: Vec<Checkpoint>,
    /// The processes of a sum.
    pub replicas: Vec<Replica>,
    /// What grew in them.
    pub rises: Vec<Rise>,
    /// Where RSS went at the snapshot, if the system tells.
    pub memory: Option<Memory>,
    /// The same at the start of a window.
    pub memory_before: Option<Memory>,
    /// `(at_ns, rss_bytes)` in order of time: at each report, and often where a trigger is set.
    pub rss_timeline: Vec<(u64, u64)>,
    /// Estimated blocks of the Rust heap by size in bytes.
    pub sizes: Distribution,
    /// Estimated freed blocks of the Rust heap by lifetime in nanoseconds.
    pub lifetimes: Distribution,
    /// What the profiler itself used.
    pub cost: Cost,
}

impl Profile {
    /// The metric that its reports lead with.
    pub fn leading_metric(&self) -> Metric {
        leading_metric(&self.run, self.heaps.sites(HeapKind::DISJOINT))
    }

    /// Whether the program allocated, and sampling was never on.
    pub fn was_never_sampled(&self) -> bool {
        self.run.max_interval == 0
            && self.heaps.rust().is_empty()
            && self.totals.allocated_bytes > 0
    }

    /// For each node, whether it is on the path of a site. The others are those of frees and statics.
    pub fn allocating_nodes(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.nodes.len()];
        for site in self.heaps.sites(HeapKind::ALL) {
            is_used[site.node as usize] = true;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                is_used[parent as usize] |= is_used[index];
            }
        }
        is_used
    }

    /// Every index into [`Self::nodes`] but the nodes' own, so that they can be renumbered.
    pub fn node_indices_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        let of_sites = self.heaps.site_lists_mut().flatten().flat_map(|site| {
            iter::once(&mut site.node).chain(site.holders.iter_mut().flat_map(Vote::nodes_mut))
        });
        let refused = self.refusal.iter_mut().flat_map(|it| &mut it.node);
        (of_sites.chain(self.frees.iter_mut().map(|free| &mut free.node))).chain(refused)
    }

    /// A clone with no frames and no nodes, for a caller that makes new ones.
    #[must_use]
    pub fn without_paths(&self) -> Self {
        Self {
            run: self.run.clone(),
            totals: self.totals,
            modules: self.modules.clone(),
            frames: Vec::new(),
            nodes: Vec::new(),
            phases: self.phases.clone(),
            heaps: self.heaps.clone(),
            frees: self.frees.clone(),
            label_sets: self.label_sets.clone(),
            scan: self.scan,
            refusal: self.refusal,
            timeline: self.timeline.clone(),
            replicas: self.replicas.clone(),
            rises: self.rises.clone(),
            memory: self.memory,
            memory_before: self.memory_before,
            rss_timeline: self.rss_timeline.clone(),
            sizes: self.sizes.clone(),
            lifetimes: self.lifetimes.clone(),
            cost: self.cost.clone(),
        }
    }
}
