//! The tables as plain data, read while the program runs. Recording ends here.

// Each group uses only the groups after it.
mod reader;

mod blocks;
mod labels;
mod nodes;
mod spans;
mod summary;

mod subset;
mod sums;

use std::iter;

pub use blocks::LiveBlock;
pub use labels::{LabelSet, Labelled};
pub use reader::{Batch, Quota, Reader};
pub use spans::Span;
pub use summary::{Freed, Summary};

use super::{Limits, MALLOC_HEAP, Node, RUST_HEAP, Recorder, Site, TimeSource};
use crate::tables::live::LiveSample;

/// All that a [`Reader`] gives, at once.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The totals, the timeline and the like.
    pub summary: Summary,
    /// The frames of the call paths, by number.
    pub nodes: Vec<Node>,
    /// By id. One that is unused, or that was only measured, has no samples.
    pub sites: Vec<Site>,
    /// What each site held at each checkpoint, in the order of the sites.
    pub spans: Vec<Span>,
    /// The sets of labels that the table has.
    pub label_sets: Vec<LabelSet>,
    /// What each site holds with each of them, in the order of the sites.
    pub labelled: Vec<Labelled>,
    /// The live samples of the Rust heap and the C heap, by address.
    pub blocks: Vec<LiveBlock>,
}

impl<L: Limits> Reader<'_, L> {
    /// Reads all the rest.
    pub fn into_snapshot(mut self) -> Snapshot {
        let batch = self.all_sites(true);
        let nodes = iter::once(Node::default()).chain(self.nodes()).collect();
        let label_sets = self.label_sets().collect();
        Snapshot {
            summary: self.summary,
            nodes,
            sites: batch.sites,
            spans: batch.spans,
            label_sets,
            labelled: batch.labelled,
            blocks: batch.blocks,
        }
    }
}

impl<L: Limits> Recorder<L> {
    /// Copies the tables without blocking any thread.
    pub fn snapshot(&self, clock: &mut impl TimeSource) -> Snapshot {
        self.read(clock, Quota::NONE, &|_, _| true).into_snapshot()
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
}
