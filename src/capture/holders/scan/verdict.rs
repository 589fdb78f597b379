//! Reads each voter's answer off the finished graph.

use std::collections::{HashMap, HashSet};

use heapsift_profile::{Root, Scan};

use super::families::Families;
use super::graph::{Graph, Id, Kind, Reach};
use super::search::{Nearest, STACK_HANDICAP, container_site};
use super::voters::Voter;
use crate::capture::holders::answer::{Answer, Found};
use crate::capture::layout::chunks::chunk_bytes;

/// `is_whole` says that all memory was read, so that a pointer which wasn't found isn't there.
/// `limit` is told only if it has left a tenth of the bytes without a sure answer.
pub(super) fn count(
    graph: &Graph,
    families: &Families<'_>,
    nearest: &Nearest,
    voters: &[Voter],
    is_whole: bool,
    limit: Scan,
) -> Found {
    let judge = Judge::new(graph, families, nearest, is_whole);
    let (mut found, mut counted) = (Found::from(Scan::Complete), HashSet::new());
    let (mut all_bytes, mut unsure_bytes) = (0, 0);
    for voter in voters {
        let Kind::Sample(_, block) = graph[voter.node].kind else {
            continue;
        };
        let (answer, top) = judge.answer(voter.node).unwrap_or_else(|| {
            unsure_bytes += voter.bytes;
            (
                Answer {
                    container: judge.nearest_sample(voter.node),
                    ..Answer::default()
                },
                None,
            )
        });
        all_bytes += voter.bytes;
        let tally = found.tallies.entry((block.site, answer)).or_default();
        // A register may have the one pointer to a block, so all that hangs from it is one piece of evidence.
        tally.samples += u32::from(top.is_none_or(|top| counted.insert((block.site, top))));
        tally.bytes += voter.bytes;
    }
    if unsure_bytes > all_bytes / 10 {
        found.end = limit;
    }
    found
}

/// Where the paths to an unreachable block start.
#[derive(Clone, Copy)]
enum Top {
    Unreferenced(Id),
    /// At a cycle, with one of its nodes, and the site of one.
    Cycle(Id, Option<u32>),
}

struct Judge<'a> {
    graph: &'a Graph,
    families: &'a Families<'a>,
    nearest: &'a Nearest,
    tops: HashMap<Id, Top>,
    family_roots: HashMap<u32, Reach>,
    family_tops: HashMap<u32, Top>,
    samples: Vec<Option<Reach>>,
    /// The containers that have no site.
    unnamed: Vec<Option<Reach>>,
}

fn site_of(graph: &Graph, node: Id) -> Option<u32> {
    match graph[node].kind {
        Kind::Sample(_, block) => Some(block.site),
        _ => None,
    }
}

impl<'a> Judge<'a> {
    fn new(
        graph: &'a Graph,
        families: &'a Families<'a>,
        nearest: &'a Nearest,
        is_whole: bool,
    ) -> Self {
        let tops = if is_whole {
            tops(graph)
        } else {
            HashMap::new()
        };
        let (mut family_roots, mut family_tops) = (HashMap::<_, Reach>::new(), HashMap::new());
        for (node, family) in graph
            .ids()
            .filter_map(|node| Some((node, families.family_of(node)?)))
        {
            if let Some(root) = nearest.root(node).filter(|root| {
                family_roots
                    .get(&family)
                    .is_none_or(|it| root.hops < it.hops)
            }) {
                family_roots.insert(family, root);
            }
            family_tops.extend(tops.get(&node).map(|&top| (family, top)));
        }
        let is_unnamed = |&node: &Id| {
            graph[node].points_to_many() && container_site(graph, families, node).is_none()
        };
        let samples = graph.spread(graph.ids().filter(|&node| site_of(graph, node).is_some()));
        Self {
            graph,
            families,
            nearest,
            tops,
            family_roots,
            family_tops,
            samples,
            unnamed: graph.spread(graph.ids().filter(is_unnamed)),
        }
    }

    /// Also gives the block that the answer rests on alone, if nothing points to that block.
    fn answer(&self, voter: Id) -> Option<(Answer, Option<Id>)> {
        let (container, unnamed) = (self.container(voter), self.unnamed_container(voter));
        // Behind a container that has no site, only a real container counts, and not just any struct.
        let container = container.filter(|&node| {
            unnamed.is_none()
                || self.graph[node].points_to_many()
                || self.families.family_of(node).is_some()
        });
        let (held, family) = (
            container.unwrap_or(voter),
            container.and_then(|node| self.families.family_of(node)),
        );
        let mut answer = Answer {
            container: container.and_then(|node| container_site(self.graph, self.families, node)),
            ..Answer::default()
        };
        let root = family.and_then(|family| self.family_roots.get(&family).copied());
        let top = self
            .tops
            .get(&held)
            .or_else(|| self.family_tops.get(&family?));
        let top = match (root.or(self.nearest.root(held)), top) {
            (Some(Reach { source, hops }), _) => {
                let is_static = self.graph[source].kind == Kind::Static;
                let is_remote = unnamed.is_some_and(|it| hops > it.hops + 1 + STACK_HANDICAP);
                if container.is_none() && !is_static && is_remote {
                    return Some((answer, None));
                }
                answer.root = Some(if is_static { Root::Static } else { Root::Stack });
                answer.variable = is_static.then_some(self.graph[source].range.start);
                None
            }
            (None, Some(&Top::Unreferenced(top))) => {
                answer.root = Some(Root::Nothing);
                Some(top)
            }
            (None, Some(&Top::Cycle(top, site))) => {
                (answer.root, answer.container) = (Some(Root::Cycle), site.or(answer.container));
                Some(top)
            }
            (None, None) => container.map(|_| None)?,
        };
        Some((answer, top.filter(|_| container.is_none())))
    }

    /// The nearest container, if that has no site: it is unsampled, or newer than the snapshot.
    fn unnamed_container(&self, voter: Id) -> Option<Reach> {
        let named = self.nearest.container(voter);
        self.unnamed[voter as usize].filter(|it| named.is_none_or(|named| it.hops < named.hops))
    }

    /// A block of a list is not held by its neighbour, which may be of another type. Unless a table
    /// points to it too, it is a part of its own container.
    fn container(&self, voter: Id) -> Option<Id> {
        if self.families.family_of(voter).is_none() {
            return self.nearest.container(voter).map(|it| it.source);
        }
        let is_table = |&node: &Id| {
            self.families.family_of(node).is_none()
                && container_site(self.graph, self.families, node).is_some()
        };
        let referrers = self.graph[voter].referrers.iter().map(|it| it.node);
        referrers
            .filter(is_table)
            .max_by_key(|&node| self.graph[node].referents.len())
            .or(Some(voter))
    }

    /// The last resort: it does hold the voter, though it may be only a step on the way.
    fn nearest_sample(&self, voter: Id) -> Option<u32> {
        let sample =
            self.samples[voter as usize].filter(|_| self.unnamed_container(voter).is_none())?;
        site_of(self.graph, sample.source)
    }
}

/// The top of each unreachable node.
fn tops(graph: &Graph) -> HashMap<Id, Top> {
    let unreachable = graph.unreachable();
    let is_top = |&node: &Id| graph[node].referrers.is_empty();
    let from_tops = graph.spread(unreachable.iter().copied().filter(is_top));
    let top_of = |node: Id| {
        Some(node)
            .filter(is_top)
            .or(from_tops[node as usize].map(|it| it.source))
    };
    let mut tops = HashMap::from_iter(
        unreachable
            .iter()
            .filter_map(|&node| Some((node, Top::Unreferenced(top_of(node)?)))),
    );

    // Each of the rest has only unreachable referrers, so going backwards ends in a cycle.
    let mut sites_by_size = HashMap::new();
    for &start in &unreachable {
        let (mut path, mut seen, mut node) = (Vec::new(), HashSet::new(), start);
        while !tops.contains_key(&node) && seen.insert(node) {
            path.push(node);
            node = graph[node].referrers[0].node;
        }
        let top = tops.get(&node).copied().unwrap_or_else(|| {
            let cycle = path.iter().skip_while(|&&earlier| earlier != node);
            let samples = cycle
                .filter_map(|&node| Some((chunk_bytes(graph[node].size()), site_of(graph, node)?)));
            sites_by_size.extend(samples.clone());
            Top::Cycle(node, samples.map(|(_, site)| site).next())
        });
        tops.extend(path.into_iter().map(|node| (node, top)));
    }
    // Most small cycles have no sample, but others of their kind have.
    for top in tops.values_mut() {
        if let Top::Cycle(node, site @ None) = top {
            *site = sites_by_size
                .get(&chunk_bytes(graph[*node].size()))
                .copied();
        }
    }
    tops
}
