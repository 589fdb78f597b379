//! Finds what holds the live samples, by following pointers backwards while the program runs.
//!
//! Each pass looks for pointers to the blocks that the previous pass found. `docs/holders.md`
//! explains the method.

// Each uses only those after it.
mod verdict;

mod search;

mod families;
mod slots;
mod sweep;
mod voters;

mod areas;
mod graph;
mod pointers;
mod result;

#[cfg(test)]
mod tests;

use std::time::Duration;

use heapsift_profile::Scan;

use crate::clock::{Deadline, ScanClock};
use crate::layout::AnyAllocator;
use crate::pages::Pages;
use crate::process::ProcessView;
use crate::profiler::{LiveSamples, ProfilerView};
use areas::Areas;
use families::Families;
use graph::{Graph, Id};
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
        let (areas, mut layout) =
            Areas::read(process, profiler, pages, &mappings, samples).ok_or(Scan::Refused)?;
        if !layout.are_own_blocks(pages, &Vec::from_iter(blocks.iter().map(|it| it.address))) {
            layout = Box::new(AnyAllocator);
        }
        let mut scanner = Scanner {
            process,
            profiler,
            graph: Graph::default(),
            families: Families::new(blocks, &samples.modules, &*layout),
            slots: Slots::new(blocks, &*layout, profiler),
            sweeper: Sweeper::default(),
        };
        let voters = voters::choose(blocks, &mut scanner.graph);

        let targets = Vec::from_iter(voters.iter().map(|voter| voter.node));
        let mut is_whole = scanner.pass(pages, &areas, &targets, true, first_by);
        for voter in targets {
            (scanner.families).explore(pages, &scanner.graph, voter, search_by);
        }
        let limit = scanner.search(pages, &areas, &voters, search_by);
        let limit = match (is_whole, scanner.graph.is_full()) {
            (false, _) => Scan::TimeLimit,
            (true, true) => limit.max(Scan::MemoryLimit),
            (true, false) => limit,
        };

        // The program may have moved a pointer into memory that a pass had already read, or into a
        // new mapping. So one more full pass must confirm what seems unreachable.
        let unreachable = scanner.graph.unreachable();
        let is_confirmed =
            unreachable.is_empty() || is_whole && scanner.confirm(samples, &unreachable, end_by);
        is_whole &= is_confirmed && process.status().swapped_bytes.unwrap_or(0) == 0;
        let limit = if is_confirmed { limit } else { Scan::TimeLimit };

        let is_live = voters::survivors(profiler, blocks);
        scanner.graph.forget_freed(&is_live);
        scanner.families.forget_freed(&is_live);
        let Scanner {
            graph, families, ..
        } = &scanner;
        Ok(verdict::count(
            graph,
            families,
            &*layout,
            &scanner.nearest(),
            &voters,
            is_whole,
            limit,
        ))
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
        if !is_done {
            targets
                .iter()
                .for_each(|&node| self.graph[node].has_unknown_referrer = true);
        }
        is_done
    }

    fn confirm(&mut self, samples: &LiveSamples, nodes: &[Id], deadline: Deadline<'_>) -> bool {
        let mut again = || {
            let mappings = self.process.mappings()?;
            let pages = &mut Pages::open(self.process, &mappings)?;
            let (areas, _) = Areas::read(self.process, self.profiler, pages, &mappings, samples)?;
            Some(self.pass(pages, &areas, nodes, true, deadline))
        };
        again().unwrap_or(false)
    }
}
