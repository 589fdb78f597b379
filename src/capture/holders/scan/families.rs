//! Containers that are made of many small blocks: trees, lists and channels.
//!
//! Few of their blocks are sampled. So from a block that holds a voter, this follows pointers forwards
//! to blocks of its size, until it meets a sample. That sample's site then speaks for them all.

use std::collections::HashMap;
use std::time::Instant;

use heapsift_allocator::recorder::Snapshot;

use super::graph::{Graph, Id, Kind};
use crate::capture::layout::chunks::{heap_of, size_in};
use crate::capture::layout::glibc::Regions;
use crate::os::procfs::Pages;

/// Fewer links in a row than this may be chance.
const MIN_LINKS: u32 = 4;
/// A larger block is a container by itself.
const MAX_BLOCK_BYTES: u64 = 16 << 10;
/// Links are sought among so many pointers at each end of a block.
const END_POINTERS: usize = 20;
const MAX_READS: u32 = 200_000;
const MAX_READS_OF_A_WALK: u32 = 50_000;
const MAX_PENDING: usize = 64 << 10;
/// A family keeps one sample of each shape, up to so many.
const MAX_SAMPLES: usize = 8;

/// What blocks of one type have in common.
#[derive(Clone, Copy)]
struct Shape {
    chunk_bytes: u64,
    /// The first of its leading words that points into a module. That is a task's vtable.
    tag: Option<u64>,
}

/// glibc leaves a small rest with the chunk that it cuts.
fn is_same_size(a: u64, b: u64) -> bool {
    a.abs_diff(b) <= (a.min(b) / 8).min(32)
}

impl Shape {
    fn is_like(self, other: Self) -> bool {
        is_same_size(self.chunk_bytes, other.chunk_bytes)
            && self.tag.zip(other.tag).is_none_or(|(a, b)| a == b)
    }
}

/// A set of a union-find structure.
struct Family {
    parent: u32,
    is_linked: bool,
    /// Samples among its blocks, as indices into the snapshot's.
    samples: Vec<(Shape, u32)>,
}

/// A block that a walk has been to.
#[derive(Clone, Copy)]
struct Member {
    family: u32,
    /// The links in a row that are known to start here.
    links: u32,
}

/// A pointer that may be a link.
#[derive(Clone, Copy)]
struct Step {
    address: u64,
    /// The block that has it, and the index of its word there.
    from: u64,
    field: usize,
    depth: u32,
}

pub(super) struct Families<'a> {
    raw: &'a Snapshot,
    regions: &'a Regions,
    families: Vec<Family>,
    members: HashMap<u64, Member>,
    of_node: HashMap<Id, (u32, Shape)>,
    /// By size, the field at which a walk has last found its first link.
    link_fields: HashMap<u64, usize>,
    /// A copy of the last block that was read, after its size.
    words: Vec<[u8; 8]>,
    reads: u32,
}

impl<'a> Families<'a> {
    pub(super) fn new(raw: &'a Snapshot, regions: &'a Regions) -> Self {
        Self {
            raw,
            regions,
            families: Vec::new(),
            members: HashMap::new(),
            of_node: HashMap::new(),
            link_fields: HashMap::new(),
            words: Vec::new(),
            reads: 0,
        }
    }

    /// The linked family that the node belongs to.
    pub(super) fn family_of(&self, node: Id) -> Option<u32> {
        Some(self.root(self.of_node.get(&node)?.0))
            .filter(|&family| self.families[family as usize].is_linked)
    }

    /// The site of a sample like the node in its linked family.
    pub(super) fn site_of(&self, node: Id) -> Option<u32> {
        let &(family, shape) = self.of_node.get(&node)?;
        Some(self.raw.blocks.as_ref()?[self.sample_like(family, shape)? as usize].site)
    }

    pub(super) fn forget_freed(&mut self, is_live: &[bool]) {
        for family in &mut self.families {
            family.samples.retain(|&(_, index)| is_live[index as usize]);
        }
    }

    /// The earliest family of a set is its root, and most join that one directly.
    fn root(&self, mut family: u32) -> u32 {
        while self.families[family as usize].parent != family {
            family = self.families[family as usize].parent;
        }
        family
    }

    /// The index of a sample of this shape in a linked family.
    fn sample_like(&self, family: u32, shape: Shape) -> Option<u32> {
        let family = &self.families[self.root(family) as usize];
        let sample = family.samples.iter().find(|(it, _)| shape.is_like(*it));
        Some(sample.filter(|_| family.is_linked)?.1)
    }

    fn add_sample(&mut self, family: u32, sample: (Shape, u32)) {
        let samples = &mut self.families[family as usize].samples;
        if samples.len() < MAX_SAMPLES && !samples.iter().any(|(known, _)| known.is_like(sample.0))
        {
            samples.push(sample);
        }
    }

    fn unite(&mut self, a: u32, b: u32) -> u32 {
        let (a, b) = (self.root(a), self.root(b));
        let (kept, joining) = (a.min(b), a.max(b));
        if kept != joining {
            let joining = &mut self.families[joining as usize];
            joining.parent = kept;
            let (is_linked, samples) = (joining.is_linked, std::mem::take(&mut joining.samples));
            self.families[kept as usize].is_linked |= is_linked;
            samples
                .into_iter()
                .for_each(|sample| self.add_sample(kept, sample));
        }
        kept
    }

    /// Walks from the node until its family has a sample like it, or there is no way on.
    pub(super) fn explore(
        &mut self,
        pages: &mut Pages<'_>,
        graph: &Graph,
        node: Id,
        deadline: Instant,
    ) {
        let start = graph[node].range.start;
        let is_block = matches!(graph[node].kind, Kind::Block | Kind::Sample(..));
        let is_new = !self.of_node.contains_key(&node);
        let Some(shape) = (is_block && is_new && self.may_be_block(start))
            .then(|| self.read(pages, start))
            .flatten()
        else {
            return;
        };
        let mut family = self.families.len() as u32;
        self.families.push(Family {
            parent: family,
            is_linked: false,
            samples: Vec::new(),
        });
        self.of_node.insert(node, (family, shape));
        if let Some(member) = self.members.get(&start) {
            family = self.unite(family, member.family);
        }
        let mut pending = Vec::new();
        let first = Step {
            address: start,
            from: start,
            field: *self.link_fields.get(&shape.chunk_bytes).unwrap_or(&0),
            depth: 0,
        };
        self.visit(family, first, shape, &mut pending);

        // A tree's leaves and inner nodes differ in size, as a list's tasks may, but point to each other.
        let (mut other_size, mut links) = (None, 0);
        let last_read = MAX_READS.min(self.reads + MAX_READS_OF_A_WALK);
        while let Some(step) = pending.pop() {
            let Step { address, depth, .. } = step;
            if self.sample_like(family, shape).is_some()
                || self.reads >= last_read
                || Instant::now() > deadline
            {
                break;
            }
            let known = self.members.get(&address).copied();
            if known.is_some_and(|member| self.root(member.family) == family) {
                continue;
            }
            let Some(next) = self.read(pages, address) else {
                continue;
            };
            let is_size = |size| is_same_size(size, next.chunk_bytes);
            let points_back = self.words.contains(&step.from.to_ne_bytes());
            let leads_on = (self.words.get(step.field))
                .is_some_and(|&word| self.may_be_block(u64::from_ne_bytes(word)));
            // A value may happen to have the size of the blocks that hold it.
            if !points_back && !leads_on {
                continue;
            }
            if !is_size(shape.chunk_bytes) && !other_size.is_some_and(is_size) {
                if other_size.is_some() || !points_back {
                    continue;
                }
                other_size = Some(next.chunk_bytes);
            }
            if depth == 1 {
                self.link_fields.insert(shape.chunk_bytes, step.field);
            }
            match known {
                Some(member) => family = self.unite(family, member.family),
                None => self.visit(family, step, next, &mut pending),
            }
            links = links.max(depth + known.map_or(0, |member| member.links));
            self.families[family as usize].is_linked |= links >= MIN_LINKS;
        }
        self.members.insert(start, Member { family, links });
    }

    /// Takes the block that was last read into the family.
    fn visit(&mut self, family: u32, by: Step, shape: Shape, pending: &mut Vec<Step>) {
        let Step { address, depth, .. } = by;
        self.members
            .entry(address)
            .or_insert(Member { family, links: 0 });
        let blocks = self.raw.blocks.as_deref().unwrap_or_default();
        if let Ok(index) = blocks.binary_search_by_key(&address, |block| block.address) {
            self.add_sample(family, (shape, index as u32));
        }
        let words = self
            .words
            .iter()
            .map(|word| u64::from_ne_bytes(*word))
            .enumerate();
        let pointers = words.filter(|&(_, word)| self.may_be_block(word));
        let mut steps = Vec::from_iter(pointers.map(|(field, address)| Step {
            address,
            from: by.address,
            field,
            depth: depth + 1,
        }));
        if steps.len() > 2 * END_POINTERS {
            steps.drain(END_POINTERS..steps.len() - END_POINTERS);
        }
        // The field that led here is tried first. That goes along a list, and up a tree, at one read a block.
        steps.sort_by_key(|step| step.field == by.field);
        if pending.len() >= MAX_PENDING {
            pending.drain(..MAX_PENDING / 2);
        }
        pending.extend(steps);
    }

    fn may_be_block(&self, address: u64) -> bool {
        address.is_multiple_of(16)
            && heap_of(&self.regions.heaps, address.wrapping_sub(8)).is_some()
    }

    fn read(&mut self, pages: &mut Pages<'_>, block: u64) -> Option<Shape> {
        const FIRST_WORDS: usize = 128;
        self.reads += 1;
        self.words.resize(FIRST_WORDS, [0; 8]);
        let mut filled = pages.read(block - 8, &mut self.words);
        let head = u64::from_ne_bytes(*self.words[..filled].first()?);
        let chunk_bytes = size_in(head).filter(|&size| size <= MAX_BLOCK_BYTES)?;
        let count = chunk_bytes as usize / 8;
        if count > FIRST_WORDS {
            self.words.resize(count, [0; 8]);
            filled = pages.read(block - 8, &mut self.words);
        }
        self.words.truncate(filled.min(count));
        let leading = self
            .words
            .iter()
            .skip(1)
            .take(4)
            .map(|word| u64::from_ne_bytes(*word));
        let mut tags = leading.filter(|word| {
            self.raw
                .modules
                .iter()
                .any(|module| module.range.contains(word))
        });
        Some(Shape {
            chunk_bytes,
            tag: tags.next(),
        })
    }
}
