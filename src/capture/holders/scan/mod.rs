//! The scan. Each pass looks for the pointers to the blocks that the pass before has found.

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

use std::time::{Duration, Instant};

use heapsift_allocator::recorder::Snapshot;
use heapsift_profile::Scan;

use super::answer::Found;
use crate::capture::room;
use crate::os::procfs::{self, Pages};
use areas::Areas;
use families::Families;
use graph::{Graph, Id};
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
/// The later passes may read so many times what the first has read, and some to spare.
const REREADS: u64 = 4;
/// The same once most voters have an answer, since only the roots of their containers are left to find.
const REREADS_FOR_ROOTS: u64 = 1;
const SPARE_READ_BYTES: u64 = 512 << 20;
/// What the graph, the hits, the families and the known chunks take at their limits.
const TABLES_BYTES: u64 = 48 << 20;

pub(crate) fn find(raw: &Snapshot) -> Found {
    Scanner::run(raw).unwrap_or_else(Found::from)
}

struct Scanner<'a> {
    graph: Graph,
    families: Families<'a>,
    slots: Slots<'a>,
    sweeper: Sweeper,
}

impl Scanner<'_> {
    fn run(raw: &Snapshot) -> Result<Found, Scan> {
        let start = Instant::now();
        let [first_by, search_by, end_by] = DEADLINES.map(|time| start + time);
        let blocks = raw.blocks.as_deref().ok_or(Scan::NoRoom)?;
        let rss = procfs::status_bytes(["VmRSS:"])[0].ok_or(Scan::Refused)?;
        let need =
            TABLES_BYTES + sweep::memory_for(rss) + 64 * (blocks.len() + raw.sites.len()) as u64;
        room::require(need).map_err(|_| Scan::NoRoom)?;

        let mappings = procfs::mappings().ok_or(Scan::Refused)?;
        let pages = &mut Pages::open(&mappings).ok_or(Scan::Refused)?;
        let (areas, regions) = Areas::read(pages, &mappings, raw).ok_or(Scan::Refused)?;
        let regions = regions
            .filter(|it| it.are_chunks(pages, blocks.iter()))
            .unwrap_or_default();
        let mut scanner = Scanner {
            graph: Graph::default(),
            families: Families::new(raw, &regions),
            slots: Slots::new(blocks, &regions),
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

        // The program may have moved a pointer behind a pass, or into a new mapping.
        let unreachable = scanner.graph.unreachable();
        let is_confirmed =
            unreachable.is_empty() || is_whole && scanner.confirm(raw, &unreachable, end_by);
        is_whole &= is_confirmed && procfs::status_bytes(["VmSwap:"])[0].unwrap_or(0) == 0;
        let limit = if is_confirmed { limit } else { Scan::TimeLimit };

        let is_live = voters::survivors(raw, blocks);
        scanner.graph.forget_freed(&is_live);
        scanner.families.forget_freed(&is_live);
        let Scanner {
            graph, families, ..
        } = &scanner;
        Ok(verdict::count(
            graph,
            families,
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
        deadline: Instant,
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
            if targets.is_empty() {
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
        deadline: Instant,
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

    fn confirm(&mut self, raw: &Snapshot, nodes: &[Id], deadline: Instant) -> bool {
        let mut again = || {
            let mappings = procfs::mappings()?;
            let pages = &mut Pages::open(&mappings)?;
            let (areas, _) = Areas::read(pages, &mappings, raw)?;
            Some(self.pass(pages, &areas, nodes, true, deadline))
        };
        again().unwrap_or(false)
    }
}
