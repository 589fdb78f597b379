//! Finds the block, the static or the stack in which a pointer lies, and adds it to the graph.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Instant;

use heapsift_allocator::recorder::LiveBlock;

use super::areas::{Areas, Purpose};
use super::graph::{Graph, Id, Kind, Referrer};
use super::sweep::{Target, Targets};
use crate::capture::layout::chunks::{Chunk, HEADER_BYTES, Heap, Walker, chunk_bytes, heap_of};
use crate::capture::layout::glibc::Regions;
use crate::capture::layout::own_memory;
use crate::capture::layout::ranges::range_at;
use crate::os::procfs::Pages;

/// Outside glibc's heaps, a block is taken to start at the nearest pointer this close before a word.
const MAX_GUESS_BYTES: u64 = 1024;
/// A walk remembers a chunk's start once in so many bytes.
const START_STEP_BYTES: u64 = 16 << 10;
const MAX_STARTS: usize = 256 << 10;
const MANY_REFERRERS: usize = 3;

enum Place {
    Node(Id),
    New(Range<u64>, Kind),
    FreedMemory,
    Unknown,
}

pub(super) struct Slots<'a> {
    blocks: &'a [LiveBlock],
    regions: &'a Regions,
    /// Where some of glibc's chunks start, beside those of `blocks`.
    starts: BTreeSet<u64>,
}

impl<'a> Slots<'a> {
    pub(super) fn new(blocks: &'a [LiveBlock], regions: &'a Regions) -> Self {
        Self {
            blocks,
            regions,
            starts: BTreeSet::new(),
        }
    }

    /// The addresses that a pointer to each of `nodes` may have.
    pub(super) fn targets(&self, graph: &Graph, nodes: &[Id]) -> Targets {
        let target = |&node: &Id| {
            let is_word = graph[node].kind == Kind::Word;
            let Range { start, end } = graph[node].range;
            let range = match is_word {
                true => self.earliest_start(graph, start)..start + 1,
                // glibc's own pointers to the next chunk point to the block's last word.
                false => start..end.min(start + chunk_bytes(end - start) - HEADER_BYTES),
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
        let after_sample = self
            .sample_by(word)
            .map_or(0, |(_, it)| it.address + it.size);
        (word.saturating_sub(MAX_GUESS_BYTES))
            .max(after_node)
            .max(after_sample.min(word))
    }

    /// Adds what a pass has found to the graph. Gives the nodes that now point to one for the first time.
    pub(super) fn link(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        graph: &mut Graph,
        found: Targets,
        deadline: Instant,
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
        let ours = own_memory();
        hits.retain(|hit| {
            let highest = targets[hit.target as usize].highest;
            range_at(&ours, hit.slot).is_none() && highest.is_none_or(|it| it == hit.pointer)
        });
        hits.sort_unstable_by_key(|hit| hit.slot);

        let (mut walker, mut edges) = (Walker::new(pages, &self.regions.heaps), Vec::new());
        for hit in hits {
            let to = targets[hit.target as usize].node;
            let place = match Instant::now() < deadline {
                true => self.place_of(&mut walker, areas, graph, hit.slot),
                false => Place::Unknown,
            };
            let from = match place {
                Place::FreedMemory => continue,
                Place::Node(from) if hit.may_own => Some(from),
                Place::New(range, kind) if hit.may_own => graph.add(range, kind),
                // It gives no answer, but it does keep the target from being called unreachable.
                _ => None,
            };
            match from {
                Some(from) => edges.push((
                    to,
                    (graph[from].size(), hit.slot - graph[from].range.start),
                    from,
                )),
                None => graph[to].has_unknown_referrer = true,
            }
        }
        edges.sort_unstable();
        let mut new = Vec::new();
        for alike in edges.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            for &(to, _, node) in alike {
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

    /// The last sample that starts by `address`, with its index.
    fn sample_by(&self, address: u64) -> Option<(u32, LiveBlock)> {
        let index = self
            .blocks
            .partition_point(|block| block.address <= address)
            .checked_sub(1)?;
        Some((index as u32, self.blocks[index]))
    }

    fn place_of(
        &mut self,
        walker: &mut Walker<'_, '_>,
        areas: &Areas,
        graph: &Graph,
        slot: u64,
    ) -> Place {
        if let Some(node) = graph.node_at(slot) {
            return Place::Node(node);
        }
        let (word, sample) = (slot..slot + 8, self.sample_by(slot));
        let (range, kind) = match (
            sample,
            areas.purpose_of(slot),
            heap_of(&self.regions.heaps, slot),
        ) {
            (Some((index, block)), ..) if slot < block.address + block.size => (
                block.address..block.address + block.size,
                Kind::Sample(index, block),
            ),
            (_, Purpose::Static, _) => (word, Kind::Static),
            (_, Purpose::Stack, _) => (word, Kind::Stack),
            (_, _, Some(heap)) => match self.chunk_with(walker, heap, slot) {
                // The word lies past the sample's size, so it is left over from an earlier block.
                Some(Chunk::InUse(range))
                    if sample.is_some_and(|it| it.1.address == range.start) =>
                {
                    return Place::FreedMemory;
                }
                Some(Chunk::InUse(range)) if range.contains(&slot) => (range, Kind::Block),
                Some(Chunk::Free) => return Place::FreedMemory,
                _ => return Place::Unknown,
            },
            (_, purpose, None) => match self.regions.mapped_chunk(slot) {
                Some(chunk) if slot >= chunk.start + HEADER_BYTES => {
                    (chunk.start + HEADER_BYTES..chunk.end, Kind::Block)
                }
                None if purpose == Purpose::Heap => (word, Kind::Word),
                _ => return Place::Unknown,
            },
        };
        Place::New(range, kind)
    }

    /// Walks there from the nearest chunk that is known. The program may have merged that one since,
    /// so it gets a few tries.
    fn chunk_with(&mut self, walker: &mut Walker<'_, '_>, heap: &Heap, slot: u64) -> Option<Chunk> {
        let mut before = slot;
        for _ in 0..3 {
            let of_sample = self
                .sample_by(before + HEADER_BYTES - 1)
                .map(|it| it.1.address.saturating_sub(HEADER_BYTES));
            let known = self
                .starts
                .range(..before)
                .next_back()
                .copied()
                .max(of_sample);
            before = match known.filter(|&start| start >= heap.range.start) {
                Some(start) => start,
                None => walker.first_chunk(heap).filter(|&first| first < slot)?,
            };
            let mut last = before;
            let remember = |start: u64| {
                if start >= last + START_STEP_BYTES && self.starts.len() < MAX_STARTS {
                    self.starts.insert(start);
                    last = start;
                }
            };
            let found = walker
                .is_chunk(heap, before)
                .then(|| walker.chunk_with(heap, before, slot, remember));
            if let Some(chunk) = found.flatten() {
                return Some(chunk);
            }
            self.starts.remove(&before);
        }
        None
    }
}

/// A word's block starts at the pointer that was found for it. With none, it is the block before.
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
