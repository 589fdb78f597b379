//! What is nearest to each block so far, and where the next pass should look.

use std::collections::BinaryHeap;

use super::families::Families;
use super::graph::{Graph, Id, Kind, Reach};
use super::voters::Voter;
use crate::collections::sort_by_key;

/// From this size, a sample that stands for little more than itself needs to point to only two
/// blocks to count as a container.
const LARGE_BYTES: u64 = 1024;
/// A stack has borrowed and stale pointers, so it counts as this many pointers further away.
const STACK_HANDICAP: u32 = 2;

/// How many pointers a voter's search follows past its best answer so far: from a container to find
/// its root, and from a root to find a nearer container.
const HOPS_TO_ROOT: u32 = 10;
const HOPS_PAST_ROOT: u32 = 3;
const HOPS_WITHOUT_ANSWER: u32 = 1000;
/// The cost of a step to one of many like referrers. A tree's root is reached through the one
/// parent, and not through the many children.
const HOPS_TO_ONE_OF_MANY: u32 = 5;
const MAX_TARGETS: usize = 4096;

pub(super) struct Nearest {
    containers: Vec<Option<Reach>>,
    statics: Vec<Option<Reach>>,
    stacks: Vec<Option<Reach>>,
}

/// The site that allocated the node's container, if it is one or a part of one.
pub(super) fn container_site(graph: &Graph, families: &Families<'_>, node: Id) -> Option<u32> {
    let Kind::Sample(_, block) = graph[node].kind else {
        return families.site_of(node);
    };
    let is_large = block.size >= LARGE_BYTES && block.bytes <= block.size + block.size / 4;
    (graph[node].points_to_many()
        || is_large && graph[node].referents.len() >= 2
        || families.family_of(node).is_some())
    .then_some(block.site)
}

impl Nearest {
    pub(super) fn new(graph: &Graph, families: &Families<'_>) -> Self {
        let mut containers = Vec::from_iter(
            graph
                .ids()
                .filter(|&node| container_site(graph, families, node).is_some()),
        );
        // A drained buffer keeps stale pointers to a few of the blocks that the true holder has.
        // So the container that points to the most blocks wins a tie. A family counts as one.
        let count = graph.ids().len();
        let group = |node: Id| {
            families
                .family_of(node)
                .map_or(count + node as usize, |family| family as usize)
        };
        let mut held = vec![0; 2 * count];
        for &node in &containers {
            held[group(node)] += graph[node].referents.len() as u64;
        }
        sort_by_key(&mut containers, |&node| u64::MAX - held[group(node)]);
        // What lies behind a list of tasks belongs to those, and not to whatever leads to the list.
        let from = |is_wanted: fn(Kind) -> bool| {
            let roots = Vec::from_iter(graph.ids().filter(|&node| is_wanted(graph[node].kind)));
            graph.spread_until(&roots, &|node| families.family_of(node).is_some())
        };
        Self {
            containers: graph.spread(containers),
            statics: from(Kind::is_variable),
            stacks: from(|kind| kind == Kind::Stack),
        }
    }

    pub(super) fn answers_most(&self, voters: &[Voter]) -> bool {
        let is_open = |voter: &&Voter| {
            self.container(voter.node)
                .or(self.root(voter.node))
                .is_none()
        };
        voters.iter().filter(is_open).count() <= voters.len() / 10
    }

    /// The nearest word of a static or a stack that leads to the node.
    pub(super) fn root(&self, node: Id) -> Option<Reach> {
        let stack = self.stacks[node as usize].map(|it| Reach {
            hops: it.hops + STACK_HANDICAP,
            ..it
        });
        (self.statics[node as usize].into_iter().chain(stack)).min_by_key(|it| it.hops)
    }

    /// The nearest container, unless a root is nearer.
    pub(super) fn container(&self, node: Id) -> Option<Reach> {
        self.containers[node as usize]
            .filter(|it| self.root(node).is_none_or(|root| it.hops <= root.hops))
    }
}

/// The blocks whose referrers are most worth finding.
pub(super) fn frontier(
    graph: &Graph,
    families: &Families<'_>,
    voters: &[Voter],
    nearest: &Nearest,
) -> Vec<Id> {
    // The blocks of a family have one root, so the search enters it at one of them.
    let mut entrances = vec![None; graph.ids().len()];
    let named = |node| {
        families
            .family_of(node)
            .filter(|_| families.site_of(node).is_some())
    };
    for node in graph.ids() {
        if let Some(family) = named(node) {
            entrances[family as usize].get_or_insert(node);
        }
    }
    let may_enter =
        |node: Id| named(node).is_none_or(|family| entrances[family as usize] == Some(node));
    let hops_of = |node: Id| match (nearest.container(node), nearest.root(node)) {
        (_, Some(root)) => root.hops + HOPS_PAST_ROOT,
        (Some(container), None) => container.hops + HOPS_TO_ROOT,
        (None, None) => HOPS_WITHOUT_ANSWER,
    };
    let starts = voters
        .iter()
        .map(|voter| voter.node)
        .filter(|&node| may_enter(node));
    let mut queue = BinaryHeap::from_iter(starts.map(|node| (hops_of(node), node)));
    let (mut is_seen, mut targets) = (vec![false; graph.ids().len()], Vec::new());
    while let Some((hops, node)) = queue
        .pop()
        .filter(|_| targets.len() < MAX_TARGETS && !graph.is_full())
    {
        if std::mem::replace(&mut is_seen[node as usize], true) {
            continue;
        }
        targets.extend((!graph[node].is_searched).then_some(node));
        for referrer in &graph[node].referrers {
            let cost = if referrer.is_one_of_many {
                HOPS_TO_ONE_OF_MANY
            } else {
                1
            };
            let is_within = || families.family_of(node) == families.family_of(referrer.from);
            if hops > cost && (may_enter(referrer.from) || is_within()) {
                queue.push((hops - cost, referrer.from));
            }
        }
    }
    targets
}
