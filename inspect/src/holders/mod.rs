//! Finds what holds the live samples, by following pointers backwards while the program runs.
//!
//! Each pass looks for pointers to the blocks that the previous pass found.
//! `docs/internals/holders.md` explains the method.

// Each uses only those after it.
mod verdict;

mod candidates;
mod descent;

mod search;
mod slots;
mod tops;

mod counts;
mod families;
mod headers;
mod sweep;
mod voters;

mod areas;
mod graph;
mod motion;
mod pointers;
mod result;

#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use heapsift_profile::Scan;

use crate::clock::{Deadline, ScanClock};
use crate::ground;
use crate::layout::{AnyAllocator, BlockLayout, MapHints, Slabs};
use crate::pages::Pages;
use crate::process::ProcessView;
use crate::profiler::{LiveSamples, ProfilerView};
use areas::Areas;
use candidates::Judge;
use descent::Descent;
use families::Families;
use graph::{Edge, Graph, Id, SlotUse};
use motion::Watch;
pub use result::{HolderTally, SampleHolder, ScanResult};
use search::Nearest;
use slots::Slots;
use sweep::Sweeper;
use voters::Voter;

/// The deadlines of the first pass, of the search, and of the pass that confirms what is unreachable.
const DEADLINES: [Duration; 3] = [
    Duration::from_secs(5),
    Duration::from_secs(7),
    Duration::from_secs(10),
];
const MAX_PASSES: usize = 64;
/// Together, the later passes may read this many times what the first read, plus
/// `SPARE_READ_BYTES`.
const REREADS: u64 = 4;
/// The limit once most voters have an answer. Then only the roots of their containers are left to
/// find.
const REREADS_FOR_ROOTS: u64 = 1;
const SPARE_READ_BYTES: u64 = 512 << 20;

/// This many looks at memory that stood still confirm that blocks are unreachable. More are needed
/// once it has been seen to move, and one is enough where they take `LOOKING_TIME` together.
const QUIET_LOOKS: u32 = 4;
const QUIET_LOOKS_AFTER_A_MOVE: u32 = 12;
const LOOKING_TIME: Duration = Duration::from_secs(1);

/// Scans the process's memory for what holds a selection of `samples`.
pub fn find_holders(
    process: &dyn ProcessView,
    profiler: &dyn ProfilerView,
    samples: &LiveSamples,
    clock: &dyn ScanClock,
) -> ScanResult {
    Scanner::run(process, profiler, samples, clock).unwrap_or_else(ScanResult::from)
}

struct Scanner<'a> {
    process: &'a dyn ProcessView,
    profiler: &'a dyn ProfilerView,
    graph: Graph,
    families: Families<'a>,
    slots: Slots<'a>,
    sweeper: Sweeper,
}

impl Scanner<'_> {
    fn run(
        process: &dyn ProcessView,
        profiler: &dyn ProfilerView,
        samples: &LiveSamples,
        clock: &dyn ScanClock,
    ) -> Result<ScanResult, Scan> {
        let [first_by, search_by, end_by] = DEADLINES.map(|at| Deadline { clock, at });
        let blocks = &samples.blocks[..];
        let mappings = process.mappings().ok_or(Scan::Refused)?;
        let pages = &mut Pages::open(process, &mappings).ok_or(Scan::Refused)?;
        let (areas, space) =
            Areas::read(process, profiler, pages, &mappings, samples).ok_or(Scan::Refused)?;
        let (identity, is_live) = (space.identity, voters::survivors(profiler, blocks));
        let ground = identity
            .linked
            .and_then(|_| ground::find(profiler, samples, &mappings, &space));
        let addresses = Vec::from_iter(blocks.iter().map(|it| it.address));
        let mut layout: Box<dyn BlockLayout> = match space.layout.are_own_blocks(pages, &addresses)
        {
            true => space.layout,
            false => Box::new(AnyAllocator),
        };
        if let Some(ground) = ground {
            let live = Vec::from_iter(blocks.iter().zip(is_live).filter(|it| it.1).map(|it| *it.0));
            let hints = MapHints {
                ground,
                mappings: &mappings,
                statics: &areas.root_pointers(pages, false),
                live_blocks: &live,
            };
            layout = Slabs::or(layout, pages, identity, hints);
        }
        let mut scanner = Scanner {
            process,
            profiler,
            graph: Graph::default(),
            families: Families::new(blocks, &samples.modules, &*layout),
            slots: Slots::new(blocks, &*layout, profiler),
            sweeper: Sweeper::default(),
        };
        let descent = Descent::read(pages, &areas, &mut scanner.slots, &*layout);
        let voters = voters::choose(blocks, &mut scanner.graph);

        let targets = Vec::from_iter(voters.iter().map(|voter| voter.node));
        let is_whole = scanner.pass(pages, &areas, &targets, true, first_by);
        for voter in targets {
            (scanner.families).explore(pages, &scanner.graph, voter, search_by);
        }
        let Scanner {
            graph,
            families,
            slots,
            ..
        } = &mut scanner;
        if graph.ids().any(|node| families.family_of(node).is_some()) {
            let known = graph.ids().end;
            for (entrance, member) in descent.entrances(pages, families, search_by) {
                let mut node_at = |graph: &mut Graph, at| slots.node_at(pages, &areas, graph, at);
                descent.join(entrance, member, graph, families, &mut node_at);
            }
            // Another way to these blocks would show that the one that was found may be a left-over.
            let added =
                Vec::from_iter((known..graph.ids().end).filter(|&it| !graph[it].is_searched));
            scanner.pass(pages, &areas, &added, false, search_by);
        }
        let limit = scanner.search(pages, &areas, &voters, search_by);
        let limit = match (is_whole, scanner.graph.is_full()) {
            (false, _) => Scan::TimeLimit,
            (true, true) => limit.max(Scan::MemoryLimit),
            (true, false) => limit,
        };

        let suspects = scanner.suspects(pages);
        let suspects = scanner.graph.swap_uses(suspects);
        let doubted = scanner.graph.unreachable();
        let is_whole = is_whole && areas.is_whole;
        let is_quiet = match doubted.is_empty() || !is_whole {
            true => Some(true),
            false => scanner.confirm(samples, end_by),
        };
        let limit = is_quiet.map_or(Scan::TimeLimit, |_| limit);
        let mut is_moving = scanner.moving_sites(&doubted, samples.site_count);
        if is_quiet == Some(false) {
            is_moving.fill(true);
        }

        let is_live = voters::survivors(profiler, blocks);
        scanner.graph.forget_freed(&is_live);
        scanner.families.forget_freed(&is_live);
        let counts = counts::read(pages, &scanner.graph);
        let tops_of = |graph: &Graph| match is_whole && is_quiet.is_some() {
            true => tops::of(graph, &*layout, &counts),
            false => vec![None; graph.ids().len()],
        };
        let is_cleared = |&(edge, slot_use): &(usize, SlotUse)| {
            let buffer = &scanner.graph[scanner.graph.edges[edge].from];
            matches!(slot_use, SlotUse::UnusedIf(_)) && buffer.may_be_draining
        };
        let (cleared, suspects) = suspects.into_iter().partition(is_cleared);
        scanner.graph.swap_uses(cleared);
        let without_suspects = tops_of(&scanner.graph);
        scanner.graph.swap_uses(suspects);
        let graph = &scanner.graph;
        let tops = [&tops_of(graph)[..], &without_suspects];
        let judge = Judge::new(graph, &scanner.families, samples, &counts, tops);
        Ok(verdict::count(graph, &judge, &voters, &is_moving, limit))
    }

    /// The edges that their containers' types may well show to be weak or left over.
    fn suspects(&self, pages: &mut Pages<'_>) -> Vec<(usize, SlotUse)> {
        let counts = counts::read(pages, &self.graph);
        let is_suspect = |(_, edge): &(usize, &Edge)| match edge.slot_use {
            _ if search::container_site(&self.graph, &self.families, edge.from).is_none() => false,
            SlotUse::UnusedIf(_) if !self.graph[edge.from].may_be_draining => true,
            SlotUse::Used | SlotUse::Unchecked | SlotUse::UnusedIf(_) => {
                counts[edge.to as usize].is_some_and(|it| it.weak > 0)
            }
            _ => false,
        };
        let suspects = self.graph.edges.iter().enumerate().filter(is_suspect);
        suspects
            .map(|(index, _)| (index, SlotUse::SetAside))
            .collect()
    }

    /// Makes the passes after the first, and says what ended them.
    fn search(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        voters: &[Voter],
        deadline: Deadline<'_>,
    ) -> Scan {
        let first_bytes = self.sweeper.bytes_read;
        for _ in 1..MAX_PASSES {
            let nearest = self.nearest();
            let targets = search::frontier(&self.graph, &self.families, voters, &nearest);
            let rereads = if nearest.answers_most(voters) {
                REREADS_FOR_ROOTS
            } else {
                REREADS
            };
            // A pass that ran out of time after its reads leaves no targets either.
            if deadline.has_passed() {
                return Scan::TimeLimit;
            } else if targets.is_empty() {
                return Scan::Complete;
            } else if self.sweeper.bytes_read > (1 + rereads) * first_bytes + SPARE_READ_BYTES {
                break;
            } else if !self.pass(pages, areas, &targets, false, deadline) {
                return Scan::TimeLimit;
            }
        }
        Scan::PassLimit
    }

    fn nearest(&self) -> Nearest {
        Nearest::new(&self.graph, &self.families)
    }

    /// Finds what points into `targets`, and says whether it was done in time.
    fn pass(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        targets: &[Id],
        reads_all: bool,
        deadline: Deadline<'_>,
    ) -> bool {
        let mut found = self.slots.targets(&self.graph, targets);
        let is_done = match reads_all {
            true => self.sweeper.read_all(pages, areas, &mut found, deadline),
            false => self.sweeper.read_again(pages, &mut found, deadline),
        };
        let referrers = self
            .slots
            .link(pages, areas, &mut self.graph, found, deadline);
        for node in referrers {
            self.families.explore(pages, &self.graph, node, deadline);
        }
        headers::review(pages, &mut self.graph, reads_all);
        if !is_done {
            targets
                .iter()
                .for_each(|&node| self.graph[node].has_unknown_referrer = true);
        }
        is_done
    }

    /// The program may have moved a pointer into memory that a pass had already read, or into a new
    /// mapping. So full passes must confirm what seems unreachable. Says whether memory stood still
    /// for long enough, or `None` if a pass could not be made in time.
    fn confirm(&mut self, samples: &LiveSamples, deadline: Deadline<'_>) -> Option<bool> {
        let (clock, mut quiet_looks, mut needed) = (deadline.clock, 0, QUIET_LOOKS);
        let until = clock.elapsed() + LOOKING_TIME;
        let mut watch = Watch::start(self.process, self.profiler)?;
        for looks in 0..=2 * QUIET_LOOKS_AFTER_A_MOVE {
            match watch.sees_a_move(clock)? {
                true => needed = QUIET_LOOKS_AFTER_A_MOVE,
                // The first passes are no look, since they knew only some of the blocks.
                false => quiet_looks += u32::from(looks > 0),
            }
            let mappings = self.process.mappings()?;
            let pages = &mut Pages::open(self.process, &mappings)?;
            let (areas, _) = Areas::read(self.process, self.profiler, pages, &mappings, samples)?;
            let nodes = self.graph.unreachable();
            if nodes.is_empty() || quiet_looks == needed || looks > 0 && clock.elapsed() > until {
                return Some(areas.is_whole && (quiet_looks == needed || needed == QUIET_LOOKS));
            }
            // A drain's cursor may have been in a register when the last pass looked.
            let nodes = self.graph.with_emptied_buffers(nodes);
            self.pass(pages, &areas, &nodes, true, deadline)
                .then_some(())?;
        }
        Some(false)
    }

    /// By site, whether over a tenth of its samples among `doubted` have turned out to be reachable.
    /// The rest have then most likely been missed.
    fn moving_sites(&self, doubted: &[Id], site_count: usize) -> Vec<bool> {
        let mut balance = vec![0_i64; site_count];
        for (nodes, weight) in [(doubted, 9), (&self.graph.unreachable(), -10)] {
            let sites = nodes.iter().filter_map(|&node| self.graph[node].site());
            sites.for_each(|site| balance[site as usize] += weight);
        }
        balance.into_iter().map(|it| it > 0).collect()
    }
}
