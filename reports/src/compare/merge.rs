//! The sum of the profiles of many processes.

use std::ptr;

use heapsift_profile::{
    Frame, Free, Gain, Heap, HeapKind, Labelled, Memory, Module, Node, Phase, Profile, Refusal,
    Replica, Rise, Sign, Site, Symbols, Vote,
};

use super::labels::{self, LabelSums};
use crate::base::{Interner, Map, Paths};
use crate::findings::Verdict;
use crate::stacks::Stacks;

/// Sites by the numbers of their stack and their phase.
type Sums = Map<(u32, Option<u32>), Site>;

/// Adds profiles up, in memory that follows their distinct stacks and not their number.
///
/// Peaks add too, as if all had come at once. The sum has no timeline, and keeps each
/// profile's own verdict on what grew.
#[derive(Debug, Default)]
pub struct Merger {
    /// All of the sum that is not in the fields below.
    sum: Profile,
    is_started: bool,
    modules: Interner<String>,
    frames: Interner<Frame>,
    nodes: Paths<u32>,
    phases: Paths<String>,
    sites: Map<(HeapKind, String), Sums>,
    /// By node.
    frees: Map<u32, Free>,
    labels: LabelSums,
}

/// For each node, phase and set of labels of one profile, its number in the sum.
struct Numbers {
    nodes: Vec<u32>,
    phases: Vec<u32>,
    sets: Vec<u32>,
    /// By the address of a site, its parts in the sum's rises.
    gains: Map<*const Site, Vec<Gain>>,
}

impl Merger {
    /// Adds a profile, which `name` stands for in reports. Variances add, which is right for profiles
    /// of different runs.
    pub fn add(&mut self, name: &str, profile: &Profile) {
        let Profile {
            run,
            totals,
            modules,
            frames,
            nodes,
            phases,
            heaps,
            frees,
            label_sets,
            scan,
            refusal,
            timeline: _,
            replicas: _,
            rises: _,
            memory,
            memory_before,
            rss_timeline: _,
            sizes,
            lifetimes,
            cost,
        } = profile;
        let numbers = Numbers {
            nodes: self.add_paths(modules, frames, nodes),
            phases: self.add_phases(phases),
            sets: self.labels.add(label_sets),
            gains: self.add_verdict(name, profile),
        };
        for heap in heaps {
            let sums = self.sites.entry((heap.kind, heap.name.clone()));
            (heap.sites.iter()).for_each(|site| add_site(sums, site, &numbers));
        }
        for &free in frees {
            let node = numbers.nodes[free.node as usize];
            let empty = || Free {
                node,
                ..Free::default()
            };
            self.frees.entry_or(node, empty).add(free);
        }

        let sum = &mut self.sum;
        sum.scan = sum.scan.max(*scan);
        // Of several, the largest is kept.
        if let Some(refusal) =
            refusal.filter(|it| sum.refusal.is_none_or(|own| own.bytes < it.bytes))
        {
            let node = refusal.node.map(|node| numbers.nodes[node as usize]);
            sum.refusal = Some(Refusal { node, ..refusal });
        }
        sum.totals.add(*totals);
        sum.cost.add(cost);
        sum.sizes.apply(Sign::Plus, sizes);
        sum.lifetimes.apply(Sign::Plus, lifetimes);
        let both = |sum: Option<Memory>, term: Option<Memory>| Some(sum?.plus(term?));
        (sum.run, sum.memory, sum.memory_before) = match self.is_started {
            true => (
                sum.run.plus(run),
                both(sum.memory, *memory),
                both(sum.memory_before, *memory_before),
            ),
            false => (run.clone(), *memory, *memory_before),
        };
        self.is_started = true;
    }

    /// Lists a process that gave no profile.
    pub fn add_failure(&mut self, name: &str, cause: &str) {
        self.sum.replicas.push(Replica {
            name: name.to_owned(),
            failure: Some(cause.to_owned()),
            ..Replica::default()
        });
    }

    /// Takes over the profile's replicas if it is a sum, and otherwise makes it one.
    fn add_verdict(&mut self, name: &str, profile: &Profile) -> Map<*const Site, Vec<Gain>> {
        let (
            Profile {
                replicas, rises, ..
            },
            mut gains,
        ) = (&mut self.sum, Map::<_, Vec<_>>::default());
        let (first_replica, first_rise) = (replicas.len() as u32, rises.len() as u32);
        if profile.replicas.is_empty() {
            let verdict = Verdict::of(profile, &Stacks::new(profile));
            replicas.push(Replica {
                name: name.to_owned(),
                ..verdict.replica
            });
            for (number, (rise, parts)) in (first_rise..).zip(verdict.rises) {
                rises.push(Rise {
                    replica: first_replica,
                    ..rise
                });
                for (site, bytes) in parts {
                    gains.entry(ptr::from_ref(site)).push(Gain {
                        rise: number,
                        bytes,
                    });
                }
            }
            return gains;
        }
        replicas.extend_from_slice(&profile.replicas);
        rises.extend(profile.rises.iter().map(|rise| Rise {
            replica: first_replica + rise.replica,
            ..rise.clone()
        }));
        for site in profile.heaps.sites(HeapKind::DISJOINT) {
            for &gain in &site.gains {
                let rise = first_rise + gain.rise;
                gains.entry(ptr::from_ref(site)).push(Gain { rise, ..gain });
            }
        }
        gains
    }

    /// The sum's node for each of the profile's.
    fn add_paths(&mut self, modules: &[Module], frames: &[Frame], nodes: &[Node]) -> Vec<u32> {
        let mut module_numbers = Vec::new();
        for module in modules {
            let number = self.modules.number(module.identity().to_owned());
            match self.sum.modules.get_mut(number as usize) {
                // A module that no frame of one profile lies in was never read for it.
                Some(known) if known.symbols == Symbols::Unread => known.symbols = module.symbols,
                Some(_) => {}
                None => self.sum.modules.push(module.clone()),
            }
            module_numbers.push(number);
        }
        let number = |frame: &Frame| {
            self.frames.number(Frame {
                module: frame.module.map(|module| module_numbers[module as usize]),
                // With no module, an offset is an address in one process only.
                offset: frame
                    .offset
                    .filter(|_| frame.module.is_some() || frame.function.is_none()),
                ..frame.clone()
            })
        };
        let frames: Vec<_> = frames.iter().map(number).collect();
        let tree = nodes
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
            self.sum.phases[number as usize].apply(Sign::Plus, phase);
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
        sum.frees = self.frees.into_values();
        sum.label_sets = self.labels.sets;
        let heap = |((kind, name), sums): (_, Sums)| Heap {
            kind,
            name,
            sites: sums.into_values(),
        };
        sum.heaps = self.sites.into_pairs().map(heap).collect();
        sum
    }
}

fn add_site(sums: &mut Sums, site: &Site, numbers: &Numbers) {
    /// A site has few answers. Past this many, a vote is added without a search.
    const MAX_SEARCHED: usize = 64;
    let node = numbers.nodes[site.node as usize];
    let phase = site.phase.map(|phase| numbers.phases[phase as usize]);
    let sum = sums.entry_or((node, phase), || Site {
        node,
        phase,
        ..Site::default()
    });
    sum.apply(Sign::Plus, site);
    sum.labelled
        .extend(site.labelled.iter().map(|part| Labelled {
            set: numbers.sets[part.set as usize],
            ..*part
        }));
    sum.labelled = labels::by_set(std::mem::take(&mut sum.labelled));
    (sum.gains).extend(
        numbers
            .gains
            .get(&ptr::from_ref(site))
            .into_iter()
            .flatten(),
    );
    let mut votes = site.holders.clone();
    (votes.iter_mut().flat_map(Vote::nodes_mut))
        .for_each(|node| *node = numbers.nodes[*node as usize]);
    Vote::ballots(&votes)
        .for_each(|ballot| Vote::add_ballot(&mut sum.holders, ballot, MAX_SEARCHED));
}
