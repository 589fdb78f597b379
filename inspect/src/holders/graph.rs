//! The blocks that the scan has found, and which of them point to which.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use crate::collections::IndexMap;
use crate::profiler::SampledBlock;

pub(super) const MAX_NODES: usize = 64 << 10;
const MAX_EDGES: usize = 256 << 10;
const MANY_REFERENTS: usize = 8;

pub(super) type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// With its index among the snapshot's blocks.
    Sample(u32, SampledBlock),
    /// An unsampled block whose start is known.
    Block,
    /// One word of an unsampled block whose start is still to be found.
    Word,
    /// A sample that was freed during the scan.
    Freed,
    /// One word of a static.
    Static,
    /// One word of a thread's stack.
    Stack,
}

#[derive(Clone, Copy)]
pub(super) struct Referrer {
    pub(super) node: Id,
    /// Whether several blocks of its size point here from the same field, as a tree's children
    /// point to their parent.
    pub(super) is_one_of_many: bool,
}

pub(super) struct Node {
    pub(super) range: Range<u64>,
    pub(super) kind: Kind,
    pub(super) referrers: Vec<Referrer>,
    pub(super) referents: Vec<Id>,
    /// Whether a pass has looked for its referrers.
    pub(super) is_searched: bool,
    pub(super) has_unknown_referrer: bool,
}

impl Node {
    /// Whether it points to enough blocks to count as a container.
    pub(super) fn points_to_many(&self) -> bool {
        self.referents.len() >= MANY_REFERENTS
    }

    pub(super) fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// The source that is nearest to a node.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub(super) source: Id,
    /// The pointers on the way: one or more.
    pub(super) hops: u32,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    /// The nodes' ranges don't overlap.
    by_end: IndexMap,
    edges: usize,
}

impl Graph {
    pub(super) fn ids(&self) -> Range<Id> {
        0..self.nodes.len() as Id
    }

    pub(super) fn is_full(&self) -> bool {
        self.nodes.len() == MAX_NODES || self.edges == MAX_EDGES
    }

    pub(super) fn node_at(&self, address: u64) -> Option<Id> {
        let (_, &node) = self.by_end.range(address + 1..).next()?;
        (self[node].range.start <= address).then_some(node)
    }

    /// The last node that ends at or before `address`.
    pub(super) fn node_before(&self, address: u64) -> Option<Id> {
        Some(*self.by_end.range(..address + 1).next_back()?.1)
    }

    /// `None` if the graph is full, or the program has reused the addresses of another node.
    pub(super) fn add(&mut self, range: Range<u64>, kind: Kind) -> Option<Id> {
        let next = self.by_end.range(range.start + 1..).next();
        if self.is_full()
            || range.is_empty()
            || next.is_some_and(|(_, &next)| self[next].range.start < range.end)
        {
            return None;
        }
        let node = self.ids().end;
        self.by_end.insert(range.end, node);
        let is_root = matches!(kind, Kind::Static | Kind::Stack);
        self.nodes.push(Node {
            range,
            kind,
            referrers: Vec::new(),
            referents: Vec::new(),
            is_searched: is_root,
            has_unknown_referrer: is_root,
        });
        Some(node)
    }

    pub(super) fn link(&mut self, referrer: Referrer, to: Id) {
        if self[to]
            .referrers
            .iter()
            .any(|known| known.node == referrer.node)
        {
            return;
        }
        if self.edges == MAX_EDGES {
            self[to].has_unknown_referrer = true;
            return;
        }
        self.edges += 1;
        self[to].referrers.push(referrer);
        self[referrer.node].referents.push(to);
    }

    /// For each node, the nearest of `sources` that leads to it. The earlier one wins a tie.
    pub(super) fn spread(&self, sources: impl IntoIterator<Item = Id>) -> Vec<Option<Reach>> {
        let mut nearest = vec![None; self.nodes.len()];
        let mut queue = VecDeque::from_iter(
            sources
                .into_iter()
                .map(|source| (source, Reach { source, hops: 0 })),
        );
        while let Some((node, reach)) = queue.pop_front() {
            let reach = Reach {
                hops: reach.hops + 1,
                ..reach
            };
            for &next in &self[node].referents {
                // A source that leads back to itself doesn't hold itself.
                if nearest[next as usize].is_none() && next != reach.source {
                    nearest[next as usize] = Some(reach);
                    queue.push_back((next, reach));
                }
            }
        }
        nearest
    }

    /// The nodes to which all paths are known, and none starts at a root.
    pub(super) fn unreachable(&self) -> Vec<Id> {
        let is_open = |&node: &Id| !self[node].is_searched || self[node].has_unknown_referrer;
        let reached = self.spread(self.ids().filter(is_open));
        self.ids()
            .filter(|node| !is_open(node) && reached[*node as usize].is_none())
            .collect()
    }

    /// What was read at a freed sample's address may have belonged to another block. But a freed
    /// sample that points to many blocks is a container that has been reallocated, so its site is
    /// still right.
    pub(super) fn forget_freed(&mut self, is_live: &[bool]) {
        for node in &mut self.nodes {
            if matches!(node.kind, Kind::Sample(index, _) if !is_live[index as usize]) {
                node.has_unknown_referrer = true;
                if !node.points_to_many() {
                    node.kind = Kind::Freed;
                }
            }
        }
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, node: Id) -> &Node {
        &self.nodes[node as usize]
    }
}

impl IndexMut<Id> for Graph {
    fn index_mut(&mut self, node: Id) -> &mut Node {
        &mut self.nodes[node as usize]
    }
}
