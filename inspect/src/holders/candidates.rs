//! Lists what may hold a voter: the nearest container, variable or stack on each path to it.
//!
//! A pointer is not always ownership, so no path is preferred here. The report chooses, once it
//! knows the containers' types.

use std::collections::VecDeque;

use heapsift_profile::{Counts, Doubt, Root};

use super::counts::References;
use super::families::{Families, is_same_size};
use super::graph::{Edge, Graph, Id, Kind, MAX_LINK_BYTES, SlotUse};
use super::result::SampleHolder;
use super::search::container_site;
use super::tops::Top;
use crate::profiler::LiveSamples;

const MAX_CANDIDATES: usize = 4;
const MAX_VISITS: usize = 256;
/// A path that is this much longer than the shortest leads to no rival.
const SPARE_HOPS: u32 = 2;
/// A site with no more live samples makes a value of which there is one, such as an `Arc<Store>`.
const MAX_LONE_SAMPLES: u8 = 2;
/// Such a value is named from up to this far. Further up, it is only a link in the chain.
const MAX_LONE_HOPS: u32 = 2;
/// The same for the variable that has a container.
const MAX_VARIABLE_HOPS: u32 = 8;
/// Words this close together are taken for one variable.
const VARIABLE_BYTES: u64 = 256;

pub(super) struct Judge<'a> {
    graph: &'a Graph,
    families: &'a Families<'a>,
    /// These three are by node.
    counts: &'a [Option<References>],
    tops: &'a [Option<Top>],
    /// The tops if the pointers that may be weak are so.
    tops_without_suspects: &'a [Option<Top>],
    /// By node, a buffer that points to it from past its length.
    emptied_buffers: Vec<Option<Id>>,
    /// By site.
    live_samples: Vec<u8>,
    by_family: Vec<FamilyFacts>,
}

#[derive(Clone, Copy, Default)]
struct FamilyFacts {
    variable: Option<Id>,
    top: Option<Top>,
    /// The site of the lone value that alone points into it.
    within: Option<u32>,
}

/// A node on the way up from a voter.
#[derive(Clone, Copy)]
struct Visit {
    node: Id,
    hops: u32,
    /// The edge out of the first container on the way that has no site.
    unnamed: Option<Edge>,
}

/// A voter's candidates.
pub(super) struct Answer {
    pub(super) holders: Vec<SampleHolder>,
    /// The one block to which a pointer in a register would make the answer wrong, if there is one.
    pub(super) rests_on: Option<Id>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        families: &'a Families<'a>,
        samples: &LiveSamples,
        counts: &'a [Option<References>],
        [tops, tops_without_suspects]: [&'a [Option<Top>]; 2],
    ) -> Self {
        let mut live_samples = vec![0_u8; samples.site_count];
        for block in &samples.blocks {
            live_samples[block.site as usize] = live_samples[block.site as usize].saturating_add(1);
        }
        let mut emptied_buffers = vec![None; graph.ids().len()];
        for edge in graph.edges_from_emptied_buffers() {
            emptied_buffers[edge.to as usize] = Some(edge.from);
        }
        let by_family = Vec::new();
        let mut judge = Self {
            graph,
            families,
            counts,
            tops,
            tops_without_suspects,
            emptied_buffers,
            live_samples,
            by_family,
        };
        judge.by_family = judge.family_facts();
        judge
    }

    fn family_facts(&self) -> Vec<FamilyFacts> {
        let mut members = vec![Vec::new(); self.graph.ids().len()];
        for node in self.graph.ids() {
            (self.families.family_of(node).into_iter())
                .for_each(|it| members[it as usize].push(node));
        }
        let facts = |members: Vec<Id>| {
            let mut owners = self.heap_owners(&members);
            // Such as an allocator's cache of freed blocks.
            owners.retain(|&it| {
                self.graph[it].site().is_some() || self.graph[it].size() <= MAX_LINK_BYTES
            });
            let within = owners
                .first()
                .copied()
                .filter(|&it| owners.len() == 1 && self.lone_site(it).is_some());
            FamilyFacts {
                top: members.iter().find_map(|&it| self.tops[it as usize]),
                within: within.and_then(|it| self.graph[it].site()),
                variable: self.variable_above(within.map_or(members, |it| vec![it])),
            }
        };
        members.into_iter().map(facts).collect()
    }

    /// What points to one node, or into one family, apart from stacks and from blocks that were freed.
    fn heap_owners(&self, nodes: &[Id]) -> Vec<Id> {
        let mut owners = Vec::new();
        for edge in nodes.iter().flat_map(|&it| self.owners_of(it)) {
            let (from, family) = (&self.graph[edge.from], self.families.family_of(edge.to));
            // A list's newest nodes have its size, but may not have joined its family.
            let is_inside = family.is_some()
                && (self.families.family_of(edge.from) == family
                    || is_same_size(from.size(), self.graph[edge.to].size()));
            let is_garbage =
                from.referrers.is_empty() && from.is_searched && !from.has_unknown_referrer;
            // No owner points to the middle of a doubly linked list.
            let neighbours = self.graph[edge.to]
                .referrers
                .iter()
                .filter(|it| is_same_size(self.graph[it.from].size(), self.graph[edge.to].size()));
            let is_in_middle = family.is_some() && neighbours.count() == 2;
            if !is_inside
                && !is_in_middle
                && !is_garbage
                && from.kind != Kind::Stack
                && owners.len() < MAX_VISITS
                && !owners.contains(&edge.from)
            {
                owners.push(edge.from);
            }
        }
        owners
    }

    /// The variable that has these nodes. Any word on the way may be a left-over, so there must be only
    /// one way, except where a block counts its owners, and it must lead through no large block or list.
    fn variable_above(&self, nodes: Vec<Id>) -> Option<Id> {
        let mut queue = VecDeque::from([(nodes, 0)]);
        for _ in 0..MAX_VISITS {
            let (nodes, hops) = queue.pop_front().filter(|it| it.1 < MAX_VARIABLE_HOPS)?;
            let owners = self.heap_owners(&nodes);
            let is_counted = matches!(nodes[..], [only] if self.counts[only as usize].is_some_and(|it| it.strong > 1 && it.weak == 0));
            let is_one_variable = owners.iter().all(|&it| {
                let (node, first) = (&self.graph[it], &self.graph[owners[0]]);
                node.kind.is_variable()
                    && node.range.start.abs_diff(first.range.start) <= VARIABLE_BYTES
            });
            (owners.len() <= 1 || is_counted || is_one_variable).then_some(())?;
            for from in owners {
                if self.graph[from].kind.is_variable() {
                    return Some(from);
                }
                let is_link = self.graph[from].is_searched
                    && self.families.family_of(from).is_none()
                    && self.graph[from].size() <= MAX_LINK_BYTES;
                queue.extend(is_link.then(|| (vec![from], hops + 1)));
            }
        }
        None
    }

    fn facts_of(&self, node: Id) -> Option<FamilyFacts> {
        Some(self.by_family[self.families.family_of(node)? as usize])
    }

    fn owners_of(&self, node: Id) -> impl Iterator<Item = &'a Edge> + Clone + use<'a> {
        self.graph[node]
            .referrers
            .iter()
            .filter(|it| it.slot_use < SlotUse::Borrowed)
    }

    fn lone_site(&self, node: Id) -> Option<u32> {
        self.graph[node]
            .site()
            .filter(|&site| self.live_samples[site as usize] <= MAX_LONE_SAMPLES)
    }

    pub(super) fn answer(&self, voter: Id) -> Answer {
        let top = self.tops[voter as usize].or_else(|| self.facts_of(voter)?.top);
        let mut holders = match self.facts_of(voter) {
            Some(_) => self.of_list_node(voter),
            // The header that made the others look borrowed may itself be a left-over.
            None => [SlotUse::Borrowed, SlotUse::Doubtful]
                .into_iter()
                .map(|below| self.search(voter, top.is_some(), below))
                .find(|found| !found.is_empty())
                .unwrap_or_default(),
        };
        let has_container = |it: &SampleHolder| {
            it.container
                .is_some_and(|it| Some(it) != self.graph[voter].site())
        };
        let container = holders.first().and_then(|it| it.container);
        if let Some(top) =
            top.filter(|it| matches!(it, Top::Cycle(..)) || !holders.iter().any(has_container))
        {
            // A stalled drain's cursor may be in a register. A cycle's counts rule that out.
            let buffer = self.emptied_buffers[top.node() as usize]
                .filter(|_| matches!(top, Top::Unreferenced(_)));
            return Answer {
                holders: vec![top.holder(container)],
                rests_on: Some(buffer.unwrap_or(top.node())),
            };
        }
        // This one is the answer only if the types rule out all the others.
        let last = self.tops_without_suspects[voter as usize]
            .filter(|_| top.is_none() && !holders.is_empty());
        holders.extend(last.map(|top| top.holder(None)));
        holders.extend(holders.is_empty().then(SampleHolder::default));
        Answer {
            holders,
            rests_on: None,
        }
    }

    /// A block in a list is not held by its neighbour, which may be of another type. Its container
    /// is the list itself, or a table that also points to it.
    fn of_list_node(&self, voter: Id) -> Vec<SampleHolder> {
        let tables = self
            .owners_of(voter)
            .filter(|it| self.families.family_of(it.from).is_none());
        let of_table = |edge: &Edge| {
            Some(self.by_edge(
                edge,
                container_site(self.graph, self.families, edge.from)?,
                voter,
            ))
        };
        let own = self.graph[voter]
            .site()
            .map(|site| self.container(voter, site));
        own.into_iter()
            .chain(tables.filter_map(of_table))
            .take(MAX_CANDIDATES)
            .collect()
    }

    /// It follows the edges whose use is `below` the one given.
    fn search(&self, voter: Id, is_unreachable: bool, below: SlotUse) -> Vec<SampleHolder> {
        let mut queue = VecDeque::from([Visit {
            node: voter,
            hops: 0,
            unnamed: None,
        }]);
        let (mut seen, mut found) = (vec![voter], Vec::<SampleHolder>::new());
        // The unnamed containers that have a named holder, and those that may have another.
        let (mut explained, mut unexplained) = (Vec::new(), Vec::new());
        let (mut is_open, mut has_stack, mut max_hops) = (false, false, u32::MAX);
        let mut nearest_sample = None;
        while let Some(visit) = queue.pop_front() {
            let (
                Visit {
                    node,
                    hops,
                    unnamed,
                },
                block,
            ) = (visit, &self.graph[visit.node]);
            let is_doubtful = block
                .referrers
                .iter()
                .any(|it| it.slot_use == SlotUse::Doubtful);
            let is_too_far = hops >= max_hops || seen.len() > MAX_VISITS;
            if node != voter
                && (!block.is_searched || block.has_unknown_referrer || is_doubtful || is_too_far)
            {
                is_open = true;
                unexplained.extend(unnamed.map(|it| it.from));
            }
            for edge in block
                .referrers
                .iter()
                .filter(|it| it.slot_use < below && !is_too_far)
            {
                let from = edge.from;
                if self.graph[from].kind == Kind::Stack {
                    has_stack = true;
                    unexplained.extend(unnamed.map(|it| it.from));
                } else if seen.contains(&from) {
                    continue;
                } else if let Some(holder) = self.holder_at(edge, voter, visit, is_unreachable) {
                    max_hops = max_hops.min(hops + 1 + SPARE_HOPS);
                    explained.extend(unnamed.map(|it| it.from));
                    let is_known = |it: &SampleHolder| {
                        (it.container, it.root) == (holder.container, holder.root)
                            && (it.container.is_some() || it.variable == holder.variable)
                    };
                    found.extend((!found.iter().any(is_known)).then_some(holder));
                } else {
                    let site = self.graph[from]
                        .site()
                        .filter(|_| hops < MAX_LONE_HOPS && unnamed.is_none());
                    nearest_sample =
                        nearest_sample.or(site.map(|it| self.by_edge(edge, it, voter)));
                    let is_container =
                        self.graph[from].points_to_many() || self.facts_of(from).is_some();
                    queue.push_back(Visit {
                        node: from,
                        hops: hops + 1,
                        unnamed: unnamed.or(is_container.then_some(*edge)),
                    });
                }
                seen.push(from);
            }
        }
        // It does hold the voter, though it may be only one link of a chain that was not followed to its end.
        found.extend(nearest_sample.filter(|_| found.is_empty() && is_open && !is_unreachable));
        found.truncate(MAX_CANDIDATES - 1);
        let has_unnamed_rival = unexplained.iter().any(|it| !explained.contains(it));
        // A stack borrows and keeps left-overs, so it counts only where no owner can have been missed.
        if has_stack && !is_open && (found.is_empty() || !has_unnamed_rival) {
            found.push(SampleHolder {
                root: Some(Root::Stack),
                ..SampleHolder::default()
            });
        } else if has_unnamed_rival {
            found.push(SampleHolder {
                doubt: Some(Doubt::Unsampled),
                ..SampleHolder::default()
            });
        }
        found
    }

    /// The candidate at the start of `edge`, if a path from the voter ends there.
    fn holder_at(
        &self,
        edge: &Edge,
        voter: Id,
        path: Visit,
        is_unreachable: bool,
    ) -> Option<SampleHolder> {
        let (from, facts) = (edge.from, self.facts_of(edge.from));
        let lone = self
            .lone_site(from)
            .filter(|_| path.hops < MAX_LONE_HOPS && !is_unreachable);
        // Past a container without a site, any large struct further up would be named.
        let is_sure =
            path.unnamed.is_none() || self.graph[from].points_to_many() || facts.is_some();
        let holder = match container_site(self.graph, self.families, from)
            .filter(|_| is_sure)
            .or(lone)
        {
            Some(site) => self.by_edge(edge, site, voter),
            None if self.graph[from].kind.is_variable() => {
                self.with_variable(SampleHolder::default(), from)
            }
            None => return None,
        };
        // No type will tell whether a variable, or an unnamed container, has only a weak or a borrowed pointer.
        let is_weak = |edge: &Edge| self.counts[edge.to as usize].is_some_and(|it| it.weak > 0);
        let is_unsure = match (path.unnamed, holder.container) {
            (Some(unnamed), Some(_)) => is_weak(&unnamed),
            (Some(_), None) => true,
            (None, container) => container.is_none() && is_weak(edge),
        };
        let doubt = is_unsure.then_some(Doubt::Unsampled);
        Some(match holder.container.filter(|_| is_unsure) {
            Some(_) => SampleHolder {
                doubt,
                ..SampleHolder::default()
            },
            None => SampleHolder { doubt, ..holder },
        })
    }

    fn by_edge(&self, edge: &Edge, site: u32, voter: Id) -> SampleHolder {
        let counts = self.counts[edge.to as usize].map(|it| match (it.strong, it.weak) {
            (0, _) if edge.to == voter => Counts::OnlyWeak,
            (0, _) => Counts::Dropped,
            (_, 1..) => Counts::StrongAndWeak,
            (1, _) => Counts::OneStrong,
            _ => Counts::SeveralStrong,
        });
        let unused_if = match edge.slot_use {
            SlotUse::UnusedIf(collection) => Some(collection),
            _ => None,
        };
        SampleHolder {
            counts,
            unused_if,
            ..self.container(edge.from, site)
        }
    }

    fn container(&self, node: Id, site: u32) -> SampleHolder {
        let facts = self.facts_of(node);
        let within = facts.map_or_else(|| self.outer_site(node), |it| it.within);
        let holder = SampleHolder {
            container: Some(site),
            within: within.filter(|&it| it != site),
            ..SampleHolder::default()
        };
        let variable = facts.map_or_else(|| self.variable_above(vec![node]), |it| it.variable);
        variable.map_or(holder, |it| self.with_variable(holder, it))
    }

    /// The site of the sample that has the container, directly or through one other block.
    fn outer_site(&self, mut node: Id) -> Option<u32> {
        for _ in 0..MAX_LONE_HOPS {
            let mut owners = self
                .owners_of(node)
                .filter(|it| self.graph[it.from].kind != Kind::Stack);
            node = owners.next().filter(|_| owners.next().is_none())?.from;
            if let Some(site) = self.graph[node].site().or(self.families.site_of(node)) {
                return Some(site);
            }
        }
        None
    }

    fn with_variable(&self, holder: SampleHolder, node: Id) -> SampleHolder {
        let (root, variable) = match self.graph[node].kind {
            Kind::Static => (Root::Static, self.graph[node].range.start),
            Kind::ThreadLocal(offset) => (Root::ThreadLocal, offset),
            _ => return holder,
        };
        SampleHolder {
            root: Some(root),
            variable: Some(variable),
            ..holder
        }
    }
}
