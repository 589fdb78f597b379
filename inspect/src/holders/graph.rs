//! The blocks that the scan has found, and which of them point to which.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use heapsift_profile::Collection;

use crate::collections::{IndexMap, sort_by_key};
use crate::profiler::SampledBlock;

pub(super) const MAX_NODES: usize = 64 << 10;
const MAX_EDGES: usize = 256 << 10;
/// A larger block is no link on the way from a variable to its collection.
pub(super) const MAX_LINK_BYTES: u64 = 4 << 10;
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
    /// One word of a thread-local, with its offset among its thread's.
    ThreadLocal(u64),
    /// One word of a thread's stack.
    Stack,
}

impl Kind {
    /// Whether it is a word of a variable that has a name.
    pub(super) fn is_variable(self) -> bool {
        matches!(self, Self::Static | Self::ThreadLocal(_))
    }
}

/// Whether a pointer lies in a part of its block that is in use. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SlotUse {
    Used,
    /// Nothing is known against it yet.
    Unchecked,
    /// Only the type of its block can tell.
    UnusedIf(Collection),
    /// Another pointer has the header of the target's collection, so this one doesn't own it.
    Borrowed,
    /// It makes nothing a holder, but its target must not be called unreachable.
    Doubtful,
    /// It is left over, and counts for nothing.
    Stale,
    /// It counts for nothing for now, to see what would be reachable without it.
    SetAside,
}

/// A pointer from one node into another.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: Id,
    pub(super) to: Id,
    /// Its address, and its value.
    pub(super) slot: u64,
    pub(super) pointer: u64,
    /// Whether several blocks of its size point here from the same field, as a tree's children
    /// point to their parent.
    pub(super) is_one_of_many: bool,
    pub(super) slot_use: SlotUse,
}

pub(super) struct Node {
    pub(super) range: Range<u64>,
    pub(super) kind: Kind,
    /// The surest edge from each node that points here, unless it is stale.
    pub(super) referrers: Vec<Edge>,
    pub(super) referents: Vec<Id>,
    /// Whether a pass has looked for its referrers.
    pub(super) is_searched: bool,
    pub(super) has_unknown_referrer: bool,
    /// The two words after the pointer that owns it as a buffer, when they were first read.
    pub(super) lengths: Option<[u64; 2]>,
    /// Whether it is a buffer that may own more items than those words say.
    pub(super) may_be_draining: bool,
}

impl Node {
    /// Whether it points to enough blocks to count as a container.
    pub(super) fn points_to_many(&self) -> bool {
        self.referents.len() >= MANY_REFERENTS
    }

    pub(super) fn site(&self) -> Option<u32> {
        match self.kind {
            Kind::Sample(_, block) => Some(block.site),
            _ => None,
        }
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
    pub(super) edges: Vec<Edge>,
    /// The latest edge at each address.
    edge_by_slot: IndexMap,
}

impl Graph {
    pub(super) fn ids(&self) -> Range<Id> {
        0..self.nodes.len() as Id
    }

    pub(super) fn is_full(&self) -> bool {
        self.nodes.len() == MAX_NODES || self.edges.len() == MAX_EDGES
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
        let is_root = kind.is_variable() || kind == Kind::Stack;
        self.nodes.push(Node {
            range,
            kind,
            referrers: Vec::new(),
            referents: Vec::new(),
            is_searched: is_root,
            has_unknown_referrer: is_root,
            lengths: None,
            may_be_draining: false,
        });
        Some(node)
    }

    pub(super) fn link(&mut self, edge: Edge) {
        let known = self
            .edge_by_slot
            .get(&edge.slot)
            .map(|&index| self.edges[index as usize]);
        if known.is_some_and(|known| known.to == edge.to) {
            return;
        }
        if self.edges.len() == MAX_EDGES {
            self[edge.to].has_unknown_referrer = true;
            return;
        }
        self.edge_by_slot.insert(edge.slot, self.edges.len() as u32);
        self.edges.push(edge);
        self.attach(edge);
    }

    fn attach(&mut self, edge: Edge) {
        match self[edge.to]
            .referrers
            .iter_mut()
            .find(|it| it.from == edge.from)
        {
            Some(known) if edge.slot_use < known.slot_use => *known = edge,
            None if edge.slot_use < SlotUse::Stale => {
                self[edge.to].referrers.push(edge);
                self[edge.from].referents.push(edge.to);
            }
            _ => {}
        }
    }

    /// Gives each of these edges, by index, its new use. Returns the old uses.
    pub(super) fn swap_uses(&mut self, mut uses: Vec<(usize, SlotUse)>) -> Vec<(usize, SlotUse)> {
        for (index, slot_use) in &mut uses {
            std::mem::swap(&mut self.edges[*index].slot_use, slot_use);
        }
        self.reattach();
        uses
    }

    /// Brings the nodes up to date with a change to the edges' uses.
    pub(super) fn reattach(&mut self) {
        for node in &mut self.nodes {
            node.referrers.clear();
            node.referents.clear();
        }
        (0..self.edges.len()).for_each(|index| self.attach(self.edges[index]));
    }

    /// For each node, the nearest of `sources` that leads to it. The earlier one wins a tie.
    pub(super) fn spread(&self, sources: impl IntoIterator<Item = Id>) -> Vec<Option<Reach>> {
        self.spread_until(&Vec::from_iter(sources), &|_| false)
    }

    /// The same, by paths that go no further than a node for which `is_end` holds.
    pub(super) fn spread_until(
        &self,
        sources: &[Id],
        is_end: &dyn Fn(Id) -> bool,
    ) -> Vec<Option<Reach>> {
        let mut nearest = vec![None; self.nodes.len()];
        let mut queue = VecDeque::from_iter(
            sources
                .iter()
                .map(|&source| (source, Reach { source, hops: 0 })),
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
                    queue.extend((!is_end(next)).then_some((next, reach)));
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

    /// The left-overs that lie past the length of a `Vec` or a `VecDeque`.
    pub(super) fn edges_from_emptied_buffers(&self) -> impl Iterator<Item = &Edge> {
        (self.edges.iter())
            .filter(|it| it.slot_use >= SlotUse::Stale && self[it.from].lengths.is_some())
    }

    /// These nodes, and the buffers whose left-overs point to any node.
    pub(super) fn with_emptied_buffers(&self, mut nodes: Vec<Id>) -> Vec<Id> {
        nodes.extend(self.edges_from_emptied_buffers().map(|it| it.from));
        sort_by_key(&mut nodes, |&it| it.into());
        nodes.dedup();
        nodes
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
