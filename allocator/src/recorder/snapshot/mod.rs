//! A copy of the tables as plain data, taken while the program runs. Recording ends here.

mod blocks;
mod held;
mod labels;
mod reserve;
mod spans;

use std::sync::atomic::Ordering::Relaxed;

pub use blocks::LiveBlock;
use blocks::LiveBlocks;
use held::HeldSites;
pub use labels::{LabelSet, Labelled};
use labels::{LiveLabels, Recycled};
use reserve::grow;
pub use reserve::has_memory_for;
pub use spans::Span;
use spans::Spans;

use super::{
    Checkpoint, Distribution, Estimate, Limits, MALLOC_HEAP, Node, RUST_HEAP, Recorder, Site,
    TimeSource, Totals,
};
use crate::tables::level::is_later;
use crate::tables::live::LiveSample;
use crate::unwind::Module;

/// All that a recorder knows.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The frames of the call-path tree. Index 0 stands for no frame.
    pub nodes: Vec<Node>,
    /// The modules that addresses lie in, where the walker knows them.
    pub modules: Vec<Module>,
    /// By id. One that is unused, or that was only measured, has no samples.
    pub sites: Vec<Site>,
    /// The freed part of the Rust heap's peak, by the stack that freed it.
    pub frees: Vec<Freed>,
    /// The sets of labels that the table has.
    pub label_sets: Vec<LabelSet>,
    /// What each site holds with each of them, in the order of the sites.
    pub labelled: Vec<Labelled>,
    /// The counted figures.
    pub totals: Totals,
    /// When the Rust heap peaked.
    pub peak_at_ns: u64,
    /// The checkpoints, from the start of the run until the snapshot.
    pub timeline: Vec<Checkpoint>,
    /// What each site held at each of those checkpoints, in the order of the sites.
    pub spans: Vec<Span>,
    /// The live samples of the Rust heap and the C heap, by address; `None` if memory was refused.
    pub blocks: Option<Vec<LiveBlock>>,
    /// The Rust heap's blocks by size.
    pub sizes: Distribution,
    /// Its freed blocks by nanoseconds lived.
    pub lifetimes: Distribution,
    /// For each heap, the bytes that didn't fit in its live table since its last reset.
    pub untracked_bytes: Vec<u64>,
    /// The finest and the coarsest interval used.
    pub intervals: (u64, u64),
    /// Whether sampling has ever been off.
    pub paused: bool,
    /// Whether sampling stopped because the system refused memory.
    pub out_of_memory: bool,
    /// What the growing tables take.
    pub memory_bytes: usize,
}

/// The long-lived samples that one stack has freed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Freed {
    /// Its innermost frame, as an index into the snapshot's nodes.
    pub node: u32,
    /// Their part of the peak.
    pub at_peak: Estimate,
}

/// Enough memory for the small parts of a snapshot: the histograms, the checkpoints and the modules.
const SMALL_PARTS_BYTES: u64 = 512 << 10;

impl<L: Limits> Recorder<L> {
    /// Copies the tables without blocking any thread. Returns `None` if memory is refused.
    ///
    /// The order of reading matters: each part is read before the parts that it refers to.
    pub fn snapshot(&self, clock: &mut impl TimeSource) -> Option<Snapshot> {
        has_memory_for(SMALL_PARTS_BYTES).then_some(())?;
        let totals = self.totals(clock);
        let now = self.timeline.now();
        let last = Checkpoint {
            at_ns: clock.now_ns(),
            blocks: self.timeline.blocks(),
            live_bytes: totals.live,
            highest_bytes: self.rust_level().recent_peak().max(totals.live),
        };
        let timeline = self.timeline.thinned(now, last);
        let mut spans = Spans::new(now, &timeline);
        for entry in self.history.iter() {
            spans.add_freed(entry)?;
        }

        let (mut held, mut blocks) = (HeldSites::default(), LiveBlocks::default());
        let mut labels = LiveLabels::default();
        let mut sites =
            self.sites_with_live_figures(&mut held, &mut spans, &mut blocks, &mut labels)?;
        grow(&mut sites, self.stacks.id_limit() as usize)?;
        for (id, site) in (0..).zip(&mut sites) {
            if self.stacks.is_published(id) {
                self.stacks.site(id)?.copy_to(site);
            }
        }
        let first_held = sites.len() as u32;
        let mut nodes = held.finish(&self.stacks.tree, &mut sites)?;
        let frees = self.copy_frees(&mut nodes)?;
        let (label_sets, labelled) = labels.finish(&self.labels, first_held)?;

        has_memory_for(SMALL_PARTS_BYTES).then_some(())?;
        let histogram =
            |kind| Distribution::sum(self.histograms.get().iter().map(move |lane| &lane[kind]));
        let heaps = self.heaps.iter();
        Some(Snapshot {
            nodes,
            modules: Vec::new(),
            sites,
            frees,
            label_sets,
            labelled,
            totals,
            peak_at_ns: self.rust_level().peak_at_ns().min(last.at_ns),
            spans: spans.finish(first_held),
            blocks: blocks.finish(first_held),
            timeline: timeline.iter().map(|&(checkpoint, _)| checkpoint).collect(),
            sizes: histogram(0),
            lifetimes: histogram(1),
            untracked_bytes: heaps
                .map(|heap| heap.untracked_bytes.load(Relaxed))
                .collect(),
            intervals: self.control.interval_range(),
            paused: self.control.was_disabled(),
            out_of_memory: self.control.settings().is_out_of_memory(),
            memory_bytes: self.memory_bytes(),
        })
    }

    /// About how much memory a snapshot would take now.
    pub fn snapshot_bytes(&self) -> usize {
        // A vector of spans is copied as it doubles. Most sites have few.
        let site_bytes = size_of::<Site>() + 4 * size_of::<Span>();
        let live_tables = self.heaps.iter().map(|heap| heap.live.mapped_bytes(0));
        self.stacks.id_limit() as usize * site_bytes
            + live_tables.sum::<usize>().min(blocks::USUAL_MAX_BYTES)
            + 2 * self.stacks.tree.nodes().len() * size_of::<Node>()
            + 3 * self.frees.used_bytes()
            + 4 * self.labels.used_bytes()
            + 4 * self.history.mapped_bytes()
    }

    /// A site's bytes at the peak are those that it has freed since, plus its live samples from
    /// before the peak.
    fn sites_with_live_figures(
        &self,
        held: &mut HeldSites,
        spans: &mut Spans<'_>,
        blocks: &mut LiveBlocks,
        labels: &mut LiveLabels,
    ) -> Option<Vec<Site>> {
        let mut sites = Vec::<Site>::new();
        grow(&mut sites, self.stacks.id_limit() as usize)?;
        let peaks = self.heaps.each_ref().map(|heap| heap.level.peak_number());
        for (id, site) in (0..).zip(&mut sites) {
            if let Some(sums) = self.stacks.site(id)
                && let Some(&peak) = peaks.get(usize::from(sums.context().heap))
            {
                site.at_peak = sums.freed_since_peak.read(peak);
            }
        }
        for ((number, heap), peak) in (0..).zip(&self.heaps).zip(peaks) {
            let read_more = |sample: &LiveSample| {
                let set = sample.labels.map(|set| self.labels.downgrade(set));
                (held::read_path(&self.held_stacks, sample), set)
            };
            heap.live.for_each(read_more, |sample, (path, set)| {
                let set = match set {
                    None => None,
                    Some(set) => match labels.copy(&self.labels, set)? {
                        Ok(index) => Some(index),
                        // Leave the sample out, as if it had been freed just before the snapshot.
                        Err(Recycled) => return Some(()),
                    },
                };
                grow(&mut sites, sample.site as usize + 1)?;
                let (id, site) = match path {
                    Some(path) => held.site_for(&sample, path)?,
                    None => (sample.site, &mut sites[sample.site as usize]),
                };
                site.live.add(sample.weight);
                if is_later(peak, sample.peak_number) {
                    site.at_peak.add(sample.weight);
                }
                if matches!(number, RUST_HEAP | MALLOC_HEAP) {
                    blocks.add(id, &sample);
                }
                if let Some(set) = set {
                    labels.add(id, set, sample.weight)?;
                }
                spans.add_live(id, &sample)
            })?;
        }
        Some(sites)
    }

    /// Copies the sums of the frees, and appends the tree of their stacks to `nodes`.
    fn copy_frees(&self, nodes: &mut Vec<Node>) -> Option<Vec<Freed>> {
        let (first, mut frees) = (nodes.len() as u32, Vec::new());
        let moved = |node: u32| if node == 0 { 0 } else { first + node };
        for (node, at_peak) in self.frees.at_peak(self.rust_level().peak_number()) {
            frees.try_reserve(1).ok()?;
            frees.push(Freed {
                node: moved(node),
                at_peak,
            });
        }
        let tree = self.frees.tree.nodes();
        nodes.try_reserve_exact(tree.len()).ok()?;
        nodes.extend(tree.map(|node| Node {
            parent: moved(node.parent),
            ..node
        }));
        Some(frees)
    }

    /// Visits the address of each live sample of the Rust heap and the C heap that was allocated by
    /// `at_ns`.
    pub fn for_each_survivor(&self, at_ns: u64, mut visit: impl FnMut(u64)) {
        for heap in [RUST_HEAP, MALLOC_HEAP] {
            let visit_if_old = |sample: LiveSample, ()| {
                if sample.born_ns <= at_ns {
                    visit(sample.key);
                }
                Some(())
            };
            let live = &self.heaps[usize::from(heap)].live;
            live.for_each(|_| (), visit_if_old);
        }
    }

    fn memory_bytes(&self) -> usize {
        let heaps = self.heaps.iter();
        (heaps.map(|heap| heap.live.mapped_bytes(0) + heap.filter.mapped_bytes())).sum::<usize>()
            + self.threads.used_bytes()
            + self.stacks.used_bytes()
            + self.held_stacks.mapped_bytes()
            + self.history.mapped_bytes()
            + self.frees.used_bytes()
            + self.labels.used_bytes()
    }
}
