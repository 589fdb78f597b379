//! Finds the variable that leads to a long list, by following pointers forwards from the variables
//! and the stacks.
//!
//! Backwards, each link would take a pass, and a list that grows at its head would get away.

use std::iter::successors;

use super::areas::Areas;
use super::families::Families;
use super::graph::{Graph, Id, Kind, MAX_LINK_BYTES};
use super::headers::Header;
use super::pointers::may_own;
use super::slots::{Place, Slots, edge};
use crate::clock::Deadline;
use crate::collections::{IndexMap, sort_by_key};
use crate::layout::BlockLayout;
use crate::pages::Pages;

const NO_NODE: Id = Id::MAX;
const MAX_DEPTH: usize = 8;
const MAX_BLOCKS: usize = 4096;
/// At most this many pointers of one block are followed, so that one table doesn't use up the blocks.
const MAX_POINTERS: usize = 128;

/// A pointer, with the index of the visit that found it. That is `None` for one in a variable or a stack.
#[derive(Clone, Copy)]
struct Step {
    slot: u64,
    pointer: u64,
    after: Option<usize>,
}

/// The pointers near the variables and the stacks, each with the start of its block.
pub(super) struct Descent(Vec<(Step, u64)>);

impl Descent {
    /// Call it before the passes, while a list's head still lies in memory that the layout knows.
    pub(super) fn read(
        pages: &mut Pages<'_>,
        areas: &Areas,
        slots: &mut Slots<'_>,
        layout: &dyn BlockLayout,
    ) -> Self {
        let roots = areas.root_pointers(pages, true).into_iter();
        let mut steps = Vec::from_iter(roots.map(|(slot, pointer)| Step {
            slot,
            pointer,
            after: None,
        }));
        let (mut visits, mut seen, mut words) = (Vec::new(), IndexMap::new(), Vec::new());
        // A lock-free list may keep flags in a pointer's lowest bits.
        let may_be_pointer = |it: &Step| layout.may_be_block(it.pointer & !15);
        for _ in 0..MAX_DEPTH {
            steps.retain(may_be_pointer);
            steps.truncate(MAX_BLOCKS - visits.len());
            sort_by_key(&mut steps, |it| it.pointer);
            let addresses = Vec::from_iter(steps.iter().map(|it| it.pointer & !7));
            let places = slots.places(pages, areas, &Graph::default(), &addresses);
            for (step, place) in std::mem::take(&mut steps).into_iter().zip(places) {
                let range = match place {
                    Place::New(range, Kind::Block | Kind::Sample(..)) => range,
                    // A list's newest block may lie where the heap has only just grown.
                    _ if layout.may_be_block(step.pointer)
                        && !matches!(place, Place::FreedMemory) =>
                    {
                        let size =
                            layout.read_block(pages, step.pointer, MAX_LINK_BYTES, &mut words);
                        step.pointer..step.pointer + size.unwrap_or(0)
                    }
                    _ => continue,
                };
                let size = range.end - range.start;
                if !may_own(step.pointer - range.start, size)
                    && !Header::is_table(pages, step.slot, step.pointer, range.clone())
                {
                    continue;
                }
                visits.push((step, range.start));
                if seen.insert(range.start, 0).is_some() || size > MAX_LINK_BYTES {
                    continue;
                }
                words.resize(size as usize / 8, [0; 8]);
                let filled = pages.read(range.start, &mut words);
                let after = Some(visits.len() - 1);
                let all = (range.start..).step_by(8).zip(&words[..filled]);
                let found = all.map(|(slot, word)| Step {
                    slot,
                    pointer: u64::from_ne_bytes(*word),
                    after,
                });
                steps.extend(found.filter(may_be_pointer).take(MAX_POINTERS));
            }
        }
        Self(visits)
    }

    /// The visits that are the first of their paths to lead into a known list, each with a node of that list.
    pub(super) fn entrances(
        &self,
        pages: &mut Pages<'_>,
        families: &mut Families<'_>,
        deadline: Deadline<'_>,
    ) -> Vec<(usize, Id)> {
        // By block, a node of the list that it leads into; by visit, whether its path has reached one.
        let (mut members, mut is_inside) = (IndexMap::new(), Vec::new());
        let mut entrances = Vec::new();
        for (visit, &(step, block)) in self.0.iter().enumerate() {
            if step.after.is_some_and(|it| is_inside[it]) {
                is_inside.push(true);
                continue;
            }
            let find = || (families.leads_into(pages, block, deadline)).unwrap_or(NO_NODE);
            let member = *members.entry(block).or_insert_with(find);
            is_inside.push(member != NO_NODE);
            entrances.extend((member != NO_NODE).then_some((visit, member)));
        }
        entrances
    }

    /// Adds the path to an entrance to the graph. One path alone may be a left-over.
    pub(super) fn join(
        &self,
        entrance: usize,
        member: Id,
        graph: &mut Graph,
        families: &mut Families<'_>,
        node_at: &mut dyn FnMut(&mut Graph, u64) -> Option<Id>,
    ) {
        // With a node of its own, the list's first block shows what else points to it.
        let mut to = node_at(graph, self.0[entrance].1).unwrap_or(member);
        families.adopt(to, member);
        let steps = successors(Some(self.0[entrance].0), |it| Some(self.0[it.after?].0));
        for step in steps {
            let Some(from) = node_at(graph, step.slot) else {
                return;
            };
            graph.link(edge(from, to, step.slot, step.pointer));
            to = from;
        }
    }
}
