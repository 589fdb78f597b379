//! Finds the block, the static or the stack in which a pointer lies, and adds it to the graph.

use std::ops::Range;

use super::areas::{Areas, Purpose};
use super::graph::{Edge, Graph, Id, Kind, SlotUse};
use super::headers::Header;
use super::sweep::{Target, Targets};
use crate::clock::Deadline;
use crate::collections::{IndexMap, sort_by_key};
use crate::layout::{BlockLayout, Location};
use crate::pages::Pages;
use crate::profiler::{ProfilerView, SampledBlock, block_before, sorted_own_memory};
use crate::ranges::range_at;

/// Where the layout knows no blocks, a word's block is assumed to start at the nearest address
/// before the word that a pointer leads to, within this many bytes.
const MAX_GUESS_BYTES: u64 = 1024;
const MANY_REFERRERS: usize = 3;

pub(super) enum Place {
    Node(Id),
    New(Range<u64>, Kind),
    FreedMemory,
    Unknown,
}

pub(super) struct Slots<'a> {
    blocks: &'a [SampledBlock],
    layout: &'a dyn BlockLayout,
    profiler: &'a dyn ProfilerView,
    /// What the layout has learned in earlier passes.
    hints: IndexMap,
    /// The pointers that were found in freed memory, by their addresses.
    in_freed_memory: IndexMap,
}

impl<'a> Slots<'a> {
    pub(super) fn new(
        blocks: &'a [SampledBlock],
        layout: &'a dyn BlockLayout,
        profiler: &'a dyn ProfilerView,
    ) -> Self {
        Self {
            blocks,
            layout,
            profiler,
            hints: IndexMap::new(),
            in_freed_memory: IndexMap::new(),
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
        let was_searched = Vec::from_iter(targets.iter().map(|it| graph[it.node].is_searched));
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

        let mut locate = self.layout.locator(self.blocks, &mut self.hints);
        let mut edges = Vec::new();
        for hit in hits {
            let to = targets[hit.target as usize].node;
            let place = match deadline.has_passed() {
                true => Place::Unknown,
                false => place_of(hit.slot, graph, self.blocks, areas, &mut |it| {
                    locate(pages, it)
                }),
            };
            let mut may_own = || {
                hit.may_own
                    || Header::is_table(pages, hit.slot, hit.pointer, graph[to].range.clone())
            };
            let from = match place {
                Place::FreedMemory => {
                    let is_new = self.in_freed_memory.insert(hit.slot, to) != Some(to);
                    // Nobody can make a new copy of a pointer that was forgotten.
                    graph[to].has_unknown_referrer |= is_new && was_searched[hit.target as usize];
                    continue;
                }
                Place::Node(from) if may_own() => Some(from),
                Place::New(range, kind) if may_own() => graph.add(range, kind),
                // The pointer identifies no holder, but the target must not be called unreachable.
                _ => None,
            };
            match from {
                Some(from) => edges.push(edge(from, to, hit.slot, hit.pointer)),
                None => graph[to].has_unknown_referrer = true,
            }
        }
        // The sort is stable, so the least significant key comes first.
        let key = |it: &Edge| {
            [
                it.slot - graph[it.from].range.start,
                graph[it.from].size(),
                it.to.into(),
            ]
        };
        (0..3).for_each(|part| sort_by_key(&mut edges, |it| key(it)[part]));
        for alike in edges.chunk_by_mut(|a, b| key(a) == key(b)) {
            let is_one_of_many = alike.len() >= MANY_REFERRERS;
            alike
                .iter_mut()
                .for_each(|edge| edge.is_one_of_many = is_one_of_many);
        }
        let mut new = Vec::new();
        for edge in edges {
            new.extend(graph[edge.from].referents.is_empty().then_some(edge.from));
            graph.link(edge);
        }
        new
    }

    /// The node in which the address lies, which is added if it is new.
    pub(super) fn node_at(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        graph: &mut Graph,
        address: u64,
    ) -> Option<Id> {
        match self.places(pages, areas, graph, &[address]).pop()? {
            Place::Node(node) => Some(node),
            Place::New(range, kind) => graph.add(range, kind),
            Place::FreedMemory | Place::Unknown => None,
        }
    }

    /// What each of `addresses` lies in. It is fastest when they come in order.
    pub(super) fn places(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        graph: &Graph,
        addresses: &[u64],
    ) -> Vec<Place> {
        let mut locate = self.layout.locator(self.blocks, &mut self.hints);
        let place = |&address| {
            place_of(address, graph, self.blocks, areas, &mut |it| {
                locate(pages, it)
            })
        };
        addresses.iter().map(place).collect()
    }
}

pub(super) fn edge(from: Id, to: Id, slot: u64, pointer: u64) -> Edge {
    Edge {
        from,
        to,
        slot,
        pointer,
        is_one_of_many: false,
        slot_use: SlotUse::Unchecked,
    }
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
    let sample = block_before(blocks, slot);
    if let Some((index, block)) = sample.filter(|(_, it)| slot < it.address + it.size) {
        return Place::New(
            block.address..block.address + block.size,
            Kind::Sample(index, block),
        );
    }
    let word = slot..slot + 8;
    match (areas.purpose_of(slot), areas.thread_local_offset(slot)) {
        (_, Some(offset)) => Place::New(word, Kind::ThreadLocal(offset)),
        (Purpose::Static, _) => Place::New(word, Kind::Static),
        (Purpose::Stack, _) => Place::New(word, Kind::Stack),
        (purpose, _) => match locate(slot) {
            // A word past a sample's size is left over from an earlier block.
            Location::Block(range) if sample.is_some_and(|(_, it)| it.address == range.start) => {
                Place::FreedMemory
            }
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
        (0, Some(before)) => graph.link(edge(before, node, word - 1, word)),
        (0, None) => graph[node].has_unknown_referrer = true,
        (start, _) => graph[node].range.start = start,
    }
}
