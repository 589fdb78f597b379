//! Works out each voter's holder from the finished graph.

use heapsift_profile::{Root, Scan};

use super::families::Families;
use super::graph::{Graph, Id, Kind, Reach};
use super::result::{HolderTally, SampleHolder, ScanResult};
use super::search::{Nearest, STACK_HANDICAP, container_site};
use super::voters::Voter;
use crate::collections::{IndexMap, sort_by_key};
use crate::layout::HeapLayout;

/// `is_whole` means that all memory was read, so a pointer that wasn't found doesn't exist. `limit`
/// is reported only if over a tenth of the bytes have no certain answer.
pub(super) fn count(
    graph: &Graph,
    families: &Families<'_>,
    layout: &dyn HeapLayout,
    nearest: &Nearest,
    voters: &[Voter],
    is_whole: bool,
    limit: Scan,
) -> ScanResult {
    let judge = Judge::new(graph, families, layout, nearest, is_whole);
    let (mut tallies, mut counted) = (Vec::new(), IndexMap::new());
    let (mut all_bytes, mut unsure_bytes) = (0, 0);
    for voter in voters {
        let Kind::Sample(_, block) = graph[voter.node].kind else {
            continue;
        };
        let (answer, top) = judge.answer(voter.node).unwrap_or_else(|| {
            unsure_bytes += voter.bytes;
            (
                SampleHolder {
                    container: judge.nearest_sample(voter.node),
                    ..SampleHolder::default()
                },
                None,
            )
        });
        all_bytes += voter.bytes;
        // The only pointer to a block may be in a register. So all samples under one unreferenced
        // block count as a single piece of evidence.
        let is_new = |top| {
            counted
                .insert(u64::from(block.site) << 32 | u64::from(top), 0)
                .is_none()
        };
        tallies.push(HolderTally {
            site: block.site,
            holder: answer,
            samples: u32::from(top.is_none_or(is_new)),
            bytes: voter.bytes,
        });
    }
    ScanResult {
        end: if unsure_bytes > all_bytes / 10 {
            limit
        } else {
            Scan::Complete
        },
        tallies: merged(tallies),
    }
}

/// Sorts by site and holder, and adds up the tallies that agree in both.
fn merged(mut tallies: Vec<HolderTally>) -> Vec<HolderTally> {
    // The sort is stable, so the least significant key comes first.
    let keys: [fn(&HolderTally) -> Option<u64>; 4] = [
        |it| it.holder.variable,
        |it| it.holder.root.map(|root| root as u64),
        |it| it.holder.container.map(u64::from),
        |it| Some(it.site.into()),
    ];
    for key in keys {
        sort_by_key(&mut tallies, |it| key(it).map_or(0, |key| key + 1));
    }
    tallies.dedup_by(|next, kept| {
        let is_same = (next.site, next.holder) == (kept.site, kept.holder);
        if is_same {
            kept.samples += next.samples;
            kept.bytes += next.bytes;
        }
        is_same
    });
    tallies
}

/// Where the paths to an unreachable block start.
#[derive(Clone, Copy)]
enum Top {
    Unreferenced(Id),
    /// A cycle: one of its nodes, and the site of a sample in it.
    Cycle(Id, Option<u32>),
}

struct Judge<'a> {
    graph: &'a Graph,
    families: &'a Families<'a>,
    nearest: &'a Nearest,
    /// By node.
    tops: Vec<Option<Top>>,
    /// These two are by family.
    family_roots: Vec<Option<Reach>>,
    family_tops: Vec<Option<Top>>,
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
        layout: &dyn HeapLayout,
        nearest: &'a Nearest,
        is_whole: bool,
    ) -> Self {
        let count = graph.ids().len();
        let tops = if is_whole {
            tops(graph, layout)
        } else {
            vec![None; count]
        };
        let (mut family_roots, mut family_tops) = (vec![None::<Reach>; count], vec![None; count]);
        for node in graph.ids() {
            let Some(family) = families.family_of(node).map(|family| family as usize) else {
                continue;
            };
            let best = family_roots[family];
            let is_nearer = |root: &Reach| best.is_none_or(|best| root.hops < best.hops);
            family_roots[family] = nearest.root(node).filter(is_nearer).or(best);
            family_tops[family] = tops[node as usize].or(family_tops[family]);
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

    /// If the answer depends only on one block being unreachable, this returns that block too.
    fn answer(&self, voter: Id) -> Option<(SampleHolder, Option<Id>)> {
        let (container, unnamed) = (self.container(voter), self.unnamed_container(voter));
        // If a container without a site is nearer, a sample must point to many blocks, or be in a
        // family, to count. Otherwise any large struct further up would be named.
        let container = container.filter(|&node| {
            unnamed.is_none()
                || self.graph[node].points_to_many()
                || self.families.family_of(node).is_some()
        });
        let (held, family) = (
            container.unwrap_or(voter),
            container.and_then(|node| self.families.family_of(node)),
        );
        let mut answer = SampleHolder {
            container: container.and_then(|node| container_site(self.graph, self.families, node)),
            ..SampleHolder::default()
        };
        let root = family.and_then(|family| self.family_roots[family as usize]);
        let top = self.tops[held as usize].or_else(|| self.family_tops[family? as usize]);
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
            (None, Some(Top::Unreferenced(top))) => {
                answer.root = Some(Root::Nothing);
                Some(top)
            }
            (None, Some(Top::Cycle(top, site))) => {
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

    /// A block in a list is not held by its neighbour, which may be of another type. Its container
    /// is the list itself, unless a table also points to it.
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

    /// The fallback: the nearest sample that leads to the voter. It does hold the voter, but may be
    /// only one link in the chain.
    fn nearest_sample(&self, voter: Id) -> Option<u32> {
        let sample =
            self.samples[voter as usize].filter(|_| self.unnamed_container(voter).is_none())?;
        site_of(self.graph, sample.source)
    }
}

/// The top of each unreachable node.
fn tops(graph: &Graph, layout: &dyn HeapLayout) -> Vec<Option<Top>> {
    let unreachable = graph.unreachable();
    let is_top = |&node: &Id| graph[node].referrers.is_empty();
    let from_tops = graph.spread(unreachable.iter().copied().filter(is_top));
    let top_of = |node: Id| {
        Some(node)
            .filter(is_top)
            .or(from_tops[node as usize].map(|it| it.source))
    };
    let mut tops = vec![None; graph.ids().len()];
    for &node in &unreachable {
        tops[node as usize] = top_of(node).map(Top::Unreferenced);
    }

    // Each remaining node has only unreachable referrers, so following them must end in a cycle.
    let footprint = |node: Id| layout.footprint(graph[node].size());
    let (mut site_by_footprint, mut is_seen) = (IndexMap::new(), vec![false; tops.len()]);
    for &start in &unreachable {
        let (mut path, mut node) = (Vec::new(), start);
        while tops[node as usize].is_none() && !std::mem::replace(&mut is_seen[node as usize], true)
        {
            path.push(node);
            node = graph[node].referrers[0].node;
        }
        let top = tops[node as usize].unwrap_or_else(|| {
            let mut first_site = None;
            for &member in path.iter().skip_while(|&&earlier| earlier != node) {
                if let Some(site) = site_of(graph, member) {
                    site_by_footprint.insert(footprint(member), site);
                    first_site.get_or_insert(site);
                }
            }
            Top::Cycle(node, first_site)
        });
        for node in path {
            tops[node as usize] = Some(top);
        }
    }
    // Most small cycles have no sample. They take the site of a cycle with blocks of the same size.
    for top in tops.iter_mut().flatten() {
        if let Top::Cycle(node, site @ None) = top {
            *site = site_by_footprint.get(&footprint(*node)).copied();
        }
    }
    tops
}
