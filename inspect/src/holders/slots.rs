//! Finds the block, the static or the stack in which a pointer lies, and adds it to the graph.

use std::ops::Range;

use super::areas::{Areas, Purpose};
use super::graph::{Graph, Id, Kind, MAX_NODES, Referrer};
use super::sweep::{Target, Targets};
use crate::clock::Deadline;
use crate::collections::{IndexMap, sort_by_key, sort_pairs};
use crate::layout::{HeapLayout, Location};
use crate::pages::Pages;
use crate::profiler::{ProfilerView, SampledBlock, block_before, sorted_own_memory};
use crate::ranges::range_at;

/// Where the layout knows no blocks, a word's block is assumed to start at the nearest address
/// before the word that a pointer leads to, within this many bytes.
const MAX_GUESS_BYTES: u64 = 1024;
const MANY_REFERRERS: usize = 3;

enum Place {
    Node(Id),
    New(Range<u64>, Kind),
    FreedMemory,
    Unknown,
}

pub(super) struct Slots<'a> {
    blocks: &'a [SampledBlock],
    layout: &'a dyn HeapLayout,
    profiler: &'a dyn ProfilerView,
    /// What the layout has learned in earlier passes.
    hints: IndexMap,
}

impl<'a> Slots<'a> {
    pub(super) fn new(
        blocks: &'a [SampledBlock],
        layout: &'a dyn HeapLayout,
        profiler: &'a dyn ProfilerView,
    ) -> Self {
        Self {
            blocks,
            layout,
            profiler,
            hints: IndexMap::new(),
        }
    }

    /// The addresses that a pointer to each of `nodes` may have.
    pub(super) fn targets(&self, graph: &Graph, nodes: &[Id]) -> Targets {
        let target = |&node: &Id| {
            let is_word = graph[node].kind == Kind::Word;
            let Range { start, end } = graph[node].range;
            let range = match is_word {
                true => self.earliest_start(graph, start)..start + 1,
                false => start..start + self.layout.exclusive_bytes(end - start),
            };
            Target {
                node,
                range,
                highest: is_word.then_some(0),
                size: graph[node].size(),
                hits: [0; 2],
                has_more_hits: false,
            }
        };
        Targets::new(nodes.iter().map(target).collect())
    }

    /// The lowest address at which the block that has this word may start.
    fn earliest_start(&self, graph: &Graph, word: u64) -> u64 {
        let after_node = graph.node_before(word).map_or(0, |it| graph[it].range.end);
        let after_sample =
            block_before(self.blocks, word).map_or(0, |(_, it)| it.address + it.size);
        (word.saturating_sub(MAX_GUESS_BYTES))
            .max(after_node)
            .max(after_sample.min(word))
    }

    /// Adds a pass's hits to the graph. Returns the nodes that pointed to no other node until now.
    pub(super) fn link(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        graph: &mut Graph,
        found: Targets,
        deadline: Deadline<'_>,
    ) -> Vec<Id> {
        let Targets {
            all: targets,
            mut hits,
            ..
        } = found;
        targets
            .iter()
            .for_each(|target| mark_searched(graph, target));
        // Our own tables may have grown into addresses that the program has given back.
        let ours = sorted_own_memory(self.profiler);
        hits.retain(|hit| {
            let highest = targets[hit.target as usize].highest;
            range_at(&ours, hit.slot).is_none() && highest.is_none_or(|it| it == hit.pointer)
        });
        sort_by_key(&mut hits, |hit| hit.slot);

        let mut locate = self.layout.locator(pages, self.blocks, &mut self.hints);
        let mut edges = Vec::new();
        for hit in hits {
            let to = targets[hit.target as usize].node;
            let place = match deadline.has_passed() {
                true => Place::Unknown,
                false => place_of(hit.slot, graph, self.blocks, areas, &mut *locate),
            };
            let from = match place {
                Place::FreedMemory => continue,
                Place::Node(from) if hit.may_own => Some(from),
                Place::New(range, kind) if hit.may_own => graph.add(range, kind),
                // The pointer identifies no holder, but the target must not be called unreachable.
                _ => None,
            };
            match from {
                Some(from) => edges.push(pack_edge(graph, from, hit.slot, to)),
                None => graph[to].has_unknown_referrer = true,
            }
        }
        sort_pairs(&mut edges);
        let mut new = Vec::new();
        for alike in edges.chunk_by(|a, b| (a.0, a.1 >> ID_BITS) == (b.0, b.1 >> ID_BITS)) {
            for &edge in alike {
                let (node, to) = ends_of(edge);
                new.extend(graph[node].referents.is_empty().then_some(node));
                graph.link(
                    Referrer {
                        node,
                        is_one_of_many: alike.len() >= MANY_REFERRERS,
                    },
                    to,
                );
            }
        }
        new
    }
}

const ID_BITS: u32 = MAX_NODES.next_power_of_two().ilog2();

/// An edge as a key that sorts by its target, the referrer's size, the pointer's offset there, and
/// the referrer. Sizes and offsets get 48 bits, which is enough for any block.
fn pack_edge(graph: &Graph, from: Id, slot: u64, to: Id) -> (u64, u64) {
    let size = graph[from].size().min(u64::MAX >> ID_BITS);
    let offset = slot - graph[from].range.start;
    (
        u64::from(to) << (u64::BITS - ID_BITS) | size,
        offset << ID_BITS | u64::from(from),
    )
}

/// The referrer and the target of a packed edge.
fn ends_of((high, low): (u64, u64)) -> (Id, Id) {
    (
        (low % (1 << ID_BITS)) as Id,
        (high >> (u64::BITS - ID_BITS)) as Id,
    )
}

fn place_of(
    slot: u64,
    graph: &Graph,
    blocks: &[SampledBlock],
    areas: &Areas,
    locate: &mut dyn FnMut(u64) -> Location,
) -> Place {
    if let Some(node) = graph.node_at(slot) {
        return Place::Node(node);
    }
    if let Some((index, block)) = block_before(blocks, slot)
        && slot < block.address + block.size
    {
        return Place::New(
            block.address..block.address + block.size,
            Kind::Sample(index, block),
        );
    }
    let word = slot..slot + 8;
    match areas.purpose_of(slot) {
        Purpose::Static => Place::New(word, Kind::Static),
        Purpose::Stack => Place::New(word, Kind::Stack),
        purpose => match locate(slot) {
            Location::Block(range) => Place::New(range, Kind::Block),
            Location::Unused => Place::FreedMemory,
            Location::Outside if purpose == Purpose::Heap => Place::New(word, Kind::Word),
            Location::Outside | Location::Unknown => Place::Unknown,
        },
    }
}

/// Records that a pass has looked for the target. If the target is a lone word, its block starts
/// where the highest pointer to it leads. With no such pointer, the word is a part of the block
/// before it.
fn mark_searched(graph: &mut Graph, target: &Target) {
    let node = target.node;
    graph[node].is_searched = true;
    graph[node].has_unknown_referrer |= target.has_more_hits;
    let Some(highest) = target.highest else {
        return;
    };
    graph[node].kind = Kind::Block;
    let word = graph[node].range.start;
    let is_near = |&before: &Id| {
        graph[before].kind == Kind::Block && word - graph[before].range.start <= MAX_GUESS_BYTES
    };
    match (highest, graph.node_before(word).filter(is_near)) {
        (0, Some(before)) => graph.link(
            Referrer {
                node: before,
                is_one_of_many: false,
            },
            node,
        ),
        (0, None) => graph[node].has_unknown_referrer = true,
        (start, _) => graph[node].range.start = start,
    }
}
