//! The sum of the profiles of many processes.

use std::collections::BTreeMap;

use super::labels::{self, LabelSums};
use super::{Sign, add_site};
use crate::intern::{Interner, Paths};
use crate::{
    Estimate, Frame, Free, Heap, Labelled, Node, Phase, Profile, Run, Site, Symbols, Vote,
};

/// Sites by the numbers of their stack and their phase.
type Sums = BTreeMap<(u32, Option<u32>), Site>;

/// Adds profiles up, in memory that follows their distinct stacks and not their number.
///
/// Peaks add too, as if all had come at once. The sum has no timeline.
#[derive(Debug, Default)]
pub struct Merger {
    /// All of the sum that is not in the fields below.
    sum: Profile,
    is_started: bool,
    modules: Interner<String>,
    frames: Interner<Frame>,
    nodes: Paths<u32>,
    phases: Paths<String>,
    /// By heap. The global heap is `None`.
    sites: BTreeMap<Option<String>, Sums>,
    /// By node.
    frees: BTreeMap<u32, Estimate>,
    labels: LabelSums,
}

impl Merger {
    /// Adds a profile. Variances add, which is right for profiles of different runs.
    pub fn add(&mut self, profile: &Profile) {
        let nodes = self.add_paths(profile);
        let phases = self.add_phases(&profile.phases);
        let sets = self.labels.add(&profile.label_sets);
        let named = profile
            .heaps
            .iter()
            .map(|heap| (Some(heap.name.clone()), &heap.sites));
        for (heap, sites) in named.chain([(None, &profile.sites)]) {
            let sums = self.sites.entry(heap).or_default();
            for site in sites {
                let (node, phase) = (
                    nodes[site.node as usize],
                    site.phase.map(|phase| phases[phase as usize]),
                );
                let empty = Site {
                    node,
                    phase,
                    ..Site::default()
                };
                let sum = sums.entry((node, phase)).or_insert(empty);
                add_site(sum, site);
                let renumbered = |part: &Labelled| Labelled {
                    set: sets[part.set as usize],
                    ..*part
                };
                let parts = sum
                    .labelled
                    .drain(..)
                    .chain(site.labelled.iter().map(renumbered));
                sum.labelled = labels::by_set(parts).into_values().collect();
                site.holders
                    .iter()
                    .for_each(|&vote| add_vote(&mut sum.holders, vote, &nodes));
            }
        }
        for free in &profile.frees {
            let sum = self.frees.entry(nodes[free.node as usize]).or_default();
            Sign::Plus.whole(&mut sum.bytes, free.peak_bytes);
            Sign::Plus.real(&mut sum.variance, free.peak_bytes_variance);
        }
        self.sum.scan = self.sum.scan.max(profile.scan);

        let (sum, plus) = (&mut self.sum, Sign::Plus);
        plus.whole(
            &mut sum.totals.allocated_bytes,
            profile.totals.allocated_bytes,
        );
        plus.whole(&mut sum.totals.live_bytes, profile.totals.live_bytes);
        plus.whole(&mut sum.totals.peak_bytes, profile.totals.peak_bytes);
        plus.whole(&mut sum.cost.memory_bytes, profile.cost.memory_bytes);
        plus.distribution(&mut sum.sizes, &profile.sizes);
        plus.distribution(&mut sum.lifetimes, &profile.lifetimes);
        for (sum, term) in [
            (&mut sum.memory, profile.memory),
            (&mut sum.memory_before, profile.memory_before),
        ] {
            *sum = match self.is_started {
                true => sum.zip(term).map(|(sum, term)| sum.plus(term)),
                false => term,
            };
        }
        sum.run = match self.is_started {
            true => both(&sum.run, &profile.run),
            false => profile.run.clone(),
        };
        self.is_started = true;
    }

    /// The sum's node for each of the profile's.
    fn add_paths(&mut self, profile: &Profile) -> Vec<u32> {
        let mut modules = Vec::new();
        for module in &profile.modules {
            let number = self.modules.number(module.identity().to_owned());
            match self.sum.modules.get_mut(number as usize) {
                // A module that no frame of one profile lies in was never read for it.
                Some(known) if known.symbols == Symbols::Unread => known.symbols = module.symbols,
                Some(_) => {}
                None => self.sum.modules.push(module.clone()),
            }
            modules.push(number);
        }
        let number = |frame: &Frame| {
            self.frames.number(Frame {
                module: frame.module.map(|module| modules[module as usize]),
                // With no module, an offset is an address in one process only.
                offset: frame
                    .offset
                    .filter(|_| frame.module.is_some() || frame.function.is_none()),
                ..frame.clone()
            })
        };
        let frames: Vec<_> = profile.frames.iter().map(number).collect();
        let tree = profile
            .nodes
            .iter()
            .map(|node| (node.parent, frames[node.frame as usize]));
        self.nodes.number_tree(tree)
    }

    /// The sum's phase for each of `phases`.
    fn add_phases(&mut self, phases: &[Phase]) -> Vec<u32> {
        let tree = phases
            .iter()
            .map(|phase| (phase.parent, phase.name.clone()));
        let numbers = self.phases.number_tree(tree);
        let new = self.phases.values()[self.sum.phases.len()..]
            .iter()
            .cloned();
        self.sum.phases.extend(new.map(|(parent, name)| Phase {
            name,
            parent,
            ..Phase::default()
        }));
        for (&number, phase) in numbers.iter().zip(phases) {
            Sign::Plus.phase(&mut self.sum.phases[number as usize], phase);
        }
        numbers
    }

    /// The sum.
    pub fn finish(self) -> Profile {
        let mut sum = self.sum;
        sum.frames = self.frames.into_values();
        let nodes = self.nodes.into_values().into_iter();
        sum.nodes = nodes
            .map(|(parent, frame)| Node { frame, parent })
            .collect();
        let free = |(node, sum): (u32, Estimate)| Free {
            node,
            peak_bytes: sum.bytes,
            peak_bytes_variance: sum.variance,
        };
        sum.frees = self.frees.into_iter().map(free).collect();
        sum.label_sets = self.labels.sets;
        for (heap, sites) in self.sites {
            let sites = sites.into_values().collect();
            match heap {
                Some(name) => sum.heaps.push(Heap { name, sites }),
                None => sum.sites = sites,
            }
        }
        sum
    }
}

/// `nodes` has the sum's node for each of the vote's profile.
fn add_vote(sums: &mut Vec<Vote>, mut vote: Vote, nodes: &[u32]) {
    /// A site has few answers. Past so many, a sum is not worth the search.
    const MAX_SEARCHED: usize = 64;
    vote.nodes_mut()
        .for_each(|node| *node = nodes[*node as usize]);
    let answer = |vote: &Vote| (vote.container, vote.root, vote.variable);
    match (sums.iter_mut().take(MAX_SEARCHED)).find(|sum| answer(sum) == answer(&vote)) {
        Some(sum) => {
            sum.samples = sum.samples.saturating_add(vote.samples);
            Sign::Plus.whole(&mut sum.bytes, vote.bytes);
        }
        None => sums.push(vote),
    }
}

/// A run that lasts from the first start to the last snapshot, and is no one process.
fn both(a: &Run, b: &Run) -> Run {
    let least_known = |a: u64, b: u64| if a == 0 || b == 0 { a.max(b) } else { a.min(b) };
    let started_unix_ns = least_known(a.started_unix_ns, b.started_unix_ns);
    let end_ns = |run: &Run| {
        run.started_unix_ns
            .saturating_sub(started_unix_ns)
            .saturating_add(run.duration_ns)
    };
    let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
    Run {
        program: a.program.clone(),
        started_unix_ns,
        duration_ns: end_ns(a).max(end_ns(b)),
        is_stretch: a.is_stretch && b.is_stretch,
        merged: a.merged.max(1).saturating_add(b.merged.max(1)),
        at_exit: a.at_exit && b.at_exit,
        min_interval: least_known(a.min_interval, b.min_interval),
        max_interval: a.max_interval.max(b.max_interval),
        paused: a.paused || b.paused || (a.max_interval == 0) != (b.max_interval == 0),
        out_of_memory: a.out_of_memory || b.out_of_memory,
        malloc_unseen: a.malloc_unseen || b.malloc_unseen,
        rss_bytes: sum(a.rss_bytes, b.rss_bytes),
        peak_rss_bytes: sum(a.peak_rss_bytes, b.peak_rss_bytes),
        view: a.view.and(&b.view),
        ..Run::default()
    }
}
