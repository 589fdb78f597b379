//! Containers that are made of many small blocks: trees, lists and channels.
//!
//! Few of their blocks are sampled. So from a block that holds a voter, this follows pointers forwards
//! to blocks of its size, until it meets a sample. That sample's site then stands for them all.

use std::ops::Range;

use super::graph::{Graph, Id, Kind};
use crate::clock::Deadline;
use crate::collections::{IndexMap, sort_by_key};
use crate::layout::BlockLayout;
use crate::pages::Pages;
use crate::profiler::SampledBlock;

/// Fewer links in a row than this may be chance.
const MIN_LINKS: u32 = 4;
/// A larger block is a container by itself.
const MAX_BLOCK_BYTES: u64 = 16 << 10;
/// Links are looked for among this many pointers at each end of a block.
const END_POINTERS: usize = 20;
const MAX_READS: u32 = 200_000;
const MAX_LIST_READS: u32 = 300_000;
const MAX_READS_OF_A_WALK: u32 = 50_000;
const MAX_PENDING: usize = 64 << 10;
/// A family keeps one sample of each shape, up to this many.
const MAX_SAMPLES: usize = 8;
const NO_FIELD: usize = usize::MAX;

/// What blocks of one type have in common.
#[derive(Clone, Copy)]
struct Shape {
    footprint: u64,
    /// The first of its leading words that points into a module. In a task, that is its vtable.
    tag: Option<u64>,
}

/// An allocator may hand out a slightly larger block, to avoid a remainder that is too small to
/// use.
pub(super) fn is_same_size(a: u64, b: u64) -> bool {
    a.abs_diff(b) <= (a.min(b) / 8).min(32)
}

impl Shape {
    /// No sample is like it.
    const UNKNOWN: Self = Self {
        footprint: 0,
        tag: None,
    };

    fn is_like(self, other: Self) -> bool {
        is_same_size(self.footprint, other.footprint)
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

/// A block that a walk has visited.
#[derive(Clone, Copy)]
struct Member {
    family: u32,
    /// The links in a row that are known to start here.
    links: u32,
    /// Whether its list has been followed from here to the end.
    is_followed: bool,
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
    blocks: &'a [SampledBlock],
    modules: &'a [Range<u64>],
    layout: &'a dyn BlockLayout,
    /// A node starts at most one, so a family's number is below the number of nodes.
    families: Vec<Family>,
    members: Vec<Member>,
    member_by_address: IndexMap,
    /// By node, the family that it started, and its shape.
    of_node: Vec<Option<(u32, Shape)>>,
    /// By footprint, the field at which a walk last found its first link.
    link_fields: IndexMap,
    /// A copy of the last block that was read.
    words: Vec<[u8; 8]>,
    reads: u32,
    /// Those of them that followed lists to their ends.
    list_reads: u32,
}

impl<'a> Families<'a> {
    pub(super) fn new(
        blocks: &'a [SampledBlock],
        modules: &'a [Range<u64>],
        layout: &'a dyn BlockLayout,
    ) -> Self {
        Self {
            blocks,
            modules,
            layout,
            families: Vec::new(),
            members: Vec::new(),
            member_by_address: IndexMap::new(),
            of_node: Vec::new(),
            link_fields: IndexMap::new(),
            words: Vec::new(),
            reads: 0,
            list_reads: 0,
        }
    }

    fn started_by(&self, node: Id) -> Option<(u32, Shape)> {
        *self.of_node.get(node as usize)?
    }

    fn member_at(&self, address: u64) -> Option<Member> {
        Some(self.members[*self.member_by_address.get(&address)? as usize])
    }

    /// The member at the address, which joins `family` if it is new.
    fn add_member(&mut self, address: u64, family: u32) -> &mut Member {
        let count = self.members.len() as u32;
        let index = *self.member_by_address.entry(address).or_insert(count);
        self.members.extend((index == count).then_some(Member {
            family,
            links: 0,
            is_followed: false,
        }));
        &mut self.members[index as usize]
    }

    /// The linked family that the node belongs to.
    pub(super) fn family_of(&self, node: Id) -> Option<u32> {
        Some(self.root(self.started_by(node)?.0))
            .filter(|&family| self.families[family as usize].is_linked)
    }

    /// The site of a sample like the node in its linked family.
    pub(super) fn site_of(&self, node: Id) -> Option<u32> {
        let (family, shape) = self.started_by(node)?;
        Some(self.blocks[self.sample_like(family, shape)? as usize].site)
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
        let (blocks, samples) = (self.blocks, &mut self.families[family as usize].samples);
        match samples
            .iter()
            .position(|(known, _)| known.is_like(sample.0))
        {
            // A list's first block is often from another line, and was recorded in full at start-up.
            Some(at) if blocks[sample.1 as usize].bytes > blocks[samples[at].1 as usize].bytes => {
                samples[at] = sample;
            }
            None if samples.len() < MAX_SAMPLES => samples.push(sample),
            _ => {}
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

    /// Walks from the node until its family has a sample like it, or no link is left to follow.
    pub(super) fn explore(
        &mut self,
        pages: &mut Pages<'_>,
        graph: &Graph,
        node: Id,
        deadline: Deadline<'_>,
    ) {
        let start = graph[node].range.start;
        let is_block = matches!(graph[node].kind, Kind::Block | Kind::Sample(..));
        let is_new = self.started_by(node).is_none();
        let Some(shape) = (is_block && is_new && self.layout.may_be_block(start))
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
        self.of_node.resize(graph.ids().len(), None);
        self.of_node[node as usize] = Some((family, shape));
        if let Some(member) = self.member_at(start) {
            family = self.unite(family, member.family);
        }
        let mut pending = Vec::new();
        let first = Step {
            address: start,
            from: start,
            field: self
                .link_fields
                .get(&shape.footprint)
                .map_or(NO_FIELD, |&field| field as usize),
            depth: 0,
        };
        self.visit(family, first, shape, &mut pending);

        // A tree's leaves and inner nodes differ in size, and so may the tasks of a list. So one
        // other size is allowed, if its block points back.
        let (mut other_size, mut links) = (None, 0);
        let last_read = (MAX_READS + self.list_reads).min(self.reads + MAX_READS_OF_A_WALK);
        while let Some(step) = pending.pop() {
            let Step { address, depth, .. } = step;
            if self.sample_like(family, shape).is_some()
                || self.reads >= last_read
                || deadline.has_passed()
            {
                break;
            }
            let known = self.member_at(address);
            if known.is_some_and(|member| self.root(member.family) == family) {
                continue;
            }
            let Some(next) = self.read(pages, address) else {
                continue;
            };
            let is_size = |size| is_same_size(size, next.footprint);
            let points_back = self.words.contains(&step.from.to_ne_bytes());
            let leads_on = (self.words.get(step.field))
                .is_some_and(|&word| self.layout.may_be_block(u64::from_ne_bytes(word)));
            // A value may happen to have the size of the blocks that hold it.
            if !points_back && !leads_on {
                continue;
            }
            if !is_size(shape.footprint) && !other_size.is_some_and(is_size) {
                if other_size.is_some() || !points_back {
                    continue;
                }
                other_size = Some(next.footprint);
            }
            if depth == 1 {
                self.link_fields.insert(shape.footprint, step.field as u32);
            }
            match known {
                Some(member) => family = self.unite(family, member.family),
                None => self.visit(family, step, next, &mut pending),
            }
            links = links.max(depth + known.map_or(0, |member| member.links));
            self.families[family as usize].is_linked |= links >= MIN_LINKS;
        }
        *self.add_member(start, family) = Member {
            family,
            links,
            is_followed: false,
        };
    }

    /// Follows links like those of the known lists from the block on, and unites the families on
    /// the way, since each walk has seen only a piece of its list. Returns a node of that family.
    pub(super) fn leads_into(
        &mut self,
        pages: &mut Pages<'_>,
        mut block: u64,
        deadline: Deadline<'_>,
    ) -> Option<Id> {
        let (mut joined, mut unknown_links) = (None, 0);
        while unknown_links < MAX_READS_OF_A_WALK
            && self.list_reads < MAX_LIST_READS
            && !deadline.has_passed()
        {
            unknown_links += 1;
            let member = self.member_at(block);
            if let Some(member) =
                member.filter(|it| self.families[self.root(it.family) as usize].is_linked)
            {
                (joined, unknown_links) = (
                    Some(self.unite(joined.unwrap_or(member.family), member.family)),
                    0,
                );
                if std::mem::replace(&mut self.add_member(block, member.family).is_followed, true) {
                    break;
                }
            }
            let Some(next) = self.next_link(pages, block) else {
                break;
            };
            block = next;
        }
        let family = Some(joined?);
        (0..self.of_node.len() as Id).find(|&it| self.family_of(it) == family)
    }

    /// Puts the node in the family of `member`, unless it has one. It keeps its own shape, since a
    /// list of tasks has many types.
    pub(super) fn adopt(&mut self, node: Id, member: Id) {
        let shape = self.started_by(node).map_or(Shape::UNKNOWN, |it| it.1);
        self.of_node
            .resize(self.of_node.len().max(node as usize + 1), None);
        if self.family_of(node).is_none() {
            self.of_node[node as usize] = self.started_by(member).map(|it| (it.0, shape));
        }
    }

    fn next_link(&mut self, pages: &mut Pages<'_>, block: u64) -> Option<u64> {
        let shape = self.layout.may_be_block(block).then(|| {
            self.list_reads += 1;
            self.read(pages, block)
        })??;
        let field = *self.link_fields.get(&shape.footprint)?;
        Some(u64::from_ne_bytes(*self.words.get(field as usize)?))
    }

    /// Takes the block that was last read into the family.
    fn visit(&mut self, family: u32, by: Step, shape: Shape, pending: &mut Vec<Step>) {
        let Step { address, depth, .. } = by;
        self.add_member(address, family);
        if let Ok(index) = self
            .blocks
            .binary_search_by_key(&address, |block| block.address)
        {
            self.add_sample(family, (shape, index as u32));
        }
        let mut steps = Vec::new();
        self.layout
            .for_each_block_pointer(&self.words, &mut |field, address| {
                steps.push(Step {
                    address,
                    from: by.address,
                    field,
                    depth: depth + 1,
                });
            });
        if steps.len() > 2 * END_POINTERS {
            steps.drain(END_POINTERS..steps.len() - END_POINTERS);
        }
        // The field that led here goes last, so it is tried first. That follows a list, or climbs a
        // tree, with one read for each block.
        sort_by_key(&mut steps, |step| u64::from(step.field == by.field));
        if pending.len() >= MAX_PENDING {
            pending.drain(..MAX_PENDING / 2);
        }
        pending.extend(steps);
    }

    fn read(&mut self, pages: &mut Pages<'_>, block: u64) -> Option<Shape> {
        self.reads += 1;
        let footprint = self
            .layout
            .read_block(pages, block, MAX_BLOCK_BYTES, &mut self.words)?;
        let mut leading = self
            .words
            .iter()
            .take(4)
            .map(|word| u64::from_ne_bytes(*word));
        let tag = leading.find(|word| self.modules.iter().any(|module| module.contains(word)));
        Some(Shape { footprint, tag })
    }
}
