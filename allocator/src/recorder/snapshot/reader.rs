//! Reads the tables while the program runs: all sites at once, or a few at a time in bounded memory.

use std::fmt;
use std::ops::Range;

use super::blocks::{LiveBlock, LiveBlocks};
use super::labels::{LabelSet, Labelled, LiveLabels};
use super::nodes::{Nodes, UsedNodes};
use super::spans::{Span, Spans};
use super::subset::Subset;
use super::summary::{Freed, Summary};
use super::sums::Sums;
use crate::recorder::{
    Checkpoint, Context, Estimate, Limits, MALLOC_HEAP, Node, RUST_HEAP, Recorder, Site, TimeSource,
};
use crate::tables::held_stacks::PATH_WORDS;
use crate::tables::level::is_later;
use crate::tables::live::LiveSample;
use crate::tables::moment::{Cells, Moment};

/// How much a [`Reader`] may hold.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The sites of a batch, before those of held stacks.
    sites: u32,
    /// The spans of a batch, and its labelled parts. A batch of one site may have more.
    sums: usize,
    /// The frames of held stacks. Past this, a sample stays with its shortened stack.
    held_frames: usize,
    /// The sets of labels that live samples have. Past this, a sample has the overflow's set.
    label_bytes: usize,
}

impl Quota {
    /// No limit.
    pub const NONE: Self = Self {
        sites: u32::MAX,
        sums: usize::MAX,
        held_frames: usize::MAX,
        label_bytes: usize::MAX,
    };
    /// About 6 MiB with every table full.
    pub const STREAMING: Self = Self {
        sites: 4096,
        sums: 12 << 10,
        held_frames: 60_000,
        label_bytes: 1 << 20,
    };
}

/// The sites with a range of ids.
#[derive(Debug, Default)]
pub struct Batch {
    /// Their ids.
    pub ids: Range<u32>,
    /// One for each id, with no samples if it isn't wanted. After those comes one for each whole
    /// stack that live samples hold while the stack table is full. Such a site has the figures of its
    /// live samples, which are taken out of the shortened stack's site.
    pub sites: Vec<Site>,
    /// What each site held at each checkpoint, in the order of the sites.
    pub spans: Vec<Span>,
    /// What each site holds with each set of labels, in the order of the sites.
    pub labelled: Vec<Labelled>,
    /// If they were asked for, the live samples of the Rust heap and the C heap, by address.
    pub blocks: Vec<LiveBlock>,
}

/// A snapshot that is being taken. It blocks no thread.
///
/// It has the sites that existed when it was opened. Read those first, then the labels and the nodes.
pub struct Reader<'r, L: Limits> {
    /// What was read when it was opened.
    pub summary: Summary,
    recorder: &'r Recorder<L>,
    quota: Quota,
    now: Moment,
    /// The checkpoints, with their cells.
    timeline: Vec<(Checkpoint, Cells)>,
    id_limit: u32,
    wanted: Subset,
    nodes: Nodes<'r>,
    labels: LiveLabels,
}

impl<L: Limits> fmt::Debug for Reader<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

impl<L: Limits> Recorder<L> {
    /// Starts a snapshot. `is_wanted` gets each site's id, and whether it has samples.
    ///
    /// The order of reading matters: each part is read before the parts that it refers to.
    pub fn read(
        &self,
        clock: &mut impl TimeSource,
        quota: Quota,
        is_wanted: &dyn Fn(u32, bool) -> bool,
    ) -> Reader<'_, L> {
        let (totals, now) = (self.totals(clock), self.timeline.now());
        let level = self.rust_level();
        let highest = level.recent_peak().max(totals.live);
        let last = self.checkpoint(clock.now_ns(), totals.live, highest);
        let timeline = self.timeline.thinned(now, last, level.peak_at_ns());

        let (stacks, id_limit) = (&self.stacks, self.stacks.id_limit());
        let wanted = Subset::new(id_limit, &mut |insert| {
            for id in (1..id_limit).filter(|&id| stacks.is_published(id)) {
                if (stacks.site(id)).is_some_and(|site| is_wanted(id, site.has_samples())) {
                    insert(id);
                }
            }
        });
        let mut leaves = wanted.iter().filter_map(|id| Some(stacks.site(id)?.node()));
        let of_sites = UsedNodes::new(&stacks.tree, &mut leaves, 1);
        drop(leaves);

        let frees = self.frees.at_peak(self.rust_level().peak_number());
        let mut frees = Vec::from_iter(frees.map(|(node, at_peak)| Freed { node, at_peak }));
        let leaves = &mut frees.iter().map(|freed| freed.node);
        let of_frees = UsedNodes::new(&self.frees.tree, leaves, of_sites.end());
        (frees.iter_mut()).for_each(|freed| freed.node = of_frees.number(freed.node));

        let checkpoints = timeline.iter().map(|&(checkpoint, _)| checkpoint).collect();
        Reader {
            summary: self.summary(totals, checkpoints, frees),
            recorder: self,
            quota,
            now,
            timeline,
            id_limit,
            wanted,
            nodes: Nodes::new(of_sites, of_frees),
            labels: LiveLabels::default(),
        }
    }
}

impl<L: Limits> Reader<'_, L> {
    /// The heap and the phase of each wanted site.
    pub fn contexts(&self) -> impl Iterator<Item = Context> {
        (self.wanted.iter()).filter_map(|id| Some(self.recorder.stacks.site(id)?.context()))
    }

    /// The number of a wanted site's innermost frame.
    pub fn node_of(&self, site: u32) -> Option<u32> {
        self.wanted.rank(site)?;
        let node = self.recorder.stacks.site(site)?.node();
        Some(self.nodes.of_sites.number(node))
    }

    /// The number of an outermost frame with this address, which is added if it is new.
    pub fn root(&mut self, address: u64) -> u32 {
        (self.nodes.add_path(&[address], usize::MAX)).unwrap_or_default()
    }

    /// How many frames [`Self::nodes`] gives.
    pub fn node_count(&self) -> usize {
        self.nodes.end() as usize - 1
    }

    /// The frames of the call paths in order, from number 1.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.nodes.iter()
    }

    /// The sets of labels, in the order that [`Labelled::set`] counts by.
    pub fn label_sets(&self) -> impl Iterator<Item = LabelSet> {
        self.labels.sets(&self.recorder.labels)
    }

    /// Every site of every heap.
    pub fn all_sites(&mut self, with_blocks: bool) -> Batch {
        (self.batch(0..self.id_limit, None, with_blocks, usize::MAX)).unwrap_or_default()
    }

    /// The next sites of `heap` after the batch with the ids `after`, as many as the quota allows.
    pub fn next_sites(&mut self, heap: u16, after: Option<Range<u32>>) -> Option<Batch> {
        let (from, mut count) = after.map_or((0, self.quota.sites), |ids| {
            (ids.end, self.quota.sites.min(2 * ids.len() as u32))
        });
        let start = (from..self.id_limit).find(|&id| self.is_in(id, Some(heap)))?;
        loop {
            let ids = start..self.id_limit.min(start.saturating_add(count));
            let sums = if count == 1 {
                usize::MAX
            } else {
                self.quota.sums
            };
            match self.batch(ids, Some(heap), false, sums) {
                None => count /= 2,
                batch => return batch,
            }
        }
    }

    fn is_in(&self, id: u32, heap: Option<u16>) -> bool {
        let sums = self.wanted.rank(id).and(self.recorder.stacks.site(id));
        sums.is_some_and(|sums| heap.is_none_or(|heap| heap == sums.context().heap))
    }

    /// `None` if there are more than `max_sums` spans or labelled parts.
    fn batch(
        &mut self,
        ids: Range<u32>,
        only_heap: Option<u16>,
        with_blocks: bool,
        max_sums: usize,
    ) -> Option<Batch> {
        let (recorder, quota) = (self.recorder, self.quota);
        let is_read = Vec::from_iter(ids.clone().map(|id| self.is_in(id, only_heap)));
        let index_of = |id: u32| {
            let index = id.checked_sub(ids.start)?;
            is_read.get(index as usize)?.then_some(index)
        };
        let read_sums =
            || (ids.clone()).filter_map(|id| index_of(id).zip(recorder.stacks.site(id)));

        let mut spans = Spans::new(self.now, &self.timeline, max_sums);
        for entry in recorder.history.iter() {
            if let Some(index) = index_of(entry.site()) {
                spans.add_freed(index, entry)?;
            }
        }
        // A site's bytes at the peak are those that it has freed since, plus its live samples from
        // before the peak.
        let peaks = (recorder.heaps.each_ref()).map(|heap| heap.level.peak_number());
        let mut sites = vec![Site::default(); ids.len()];
        for (index, sums) in read_sums() {
            if let Some(&peak) = peaks.get(usize::from(sums.context().heap)) {
                sites[index as usize].at_peak = sums.freed_since_peak.read(peak);
            }
        }

        let (mut blocks, mut labelled) = (LiveBlocks::default(), Sums::up_to(max_sums));
        // The shortened stack's site, the node and the index of each held site, in order.
        let mut held = Vec::<(u32, u32, u32)>::new();
        let heaps = (0..).zip(&recorder.heaps).zip(peaks);
        for ((number, heap), peak) in heaps.filter(|it| only_heap.is_none_or(|heap| heap == it.0.0))
        {
            let read_more = |sample: &LiveSample| {
                let index = index_of(sample.site)?;
                let set = sample.labels.map(|set| recorder.labels.downgrade(set));
                let path = sample.hold.map(|hold| {
                    let mut path = Vec::with_capacity(PATH_WORDS);
                    path.extend(recorder.held_stacks.path(hold));
                    path
                });
                Some((index, set, path))
            };
            heap.live.for_each(read_more, |sample, more| {
                let Some((mut index, set, path)) = more else {
                    return Some(());
                };
                let set = set.map(|set| self.labels.copy(&recorder.labels, set, quota.label_bytes));
                if set == Some(None) {
                    // Leave the sample out, as if it had been freed just before the snapshot.
                    return Some(());
                }
                if let Some(node) = path.and_then(|it| self.nodes.add_path(&it, quota.held_frames))
                {
                    let place = held.partition_point(|it| (it.0, it.1) < (index, node));
                    if held
                        .get(place)
                        .is_none_or(|it| (it.0, it.1) != (index, node))
                    {
                        held.insert(place, (index, node, sites.len() as u32));
                        sites.push(Site::default());
                    }
                    index = held[place].2;
                    sites[index as usize].add_allocation(sample.weight, sample.regrown);
                }
                let site = &mut sites[index as usize];
                site.live.add(sample.weight);
                if is_later(peak, sample.peak_number) {
                    site.at_peak.add(sample.weight);
                }
                if with_blocks && matches!(number, RUST_HEAP | MALLOC_HEAP) {
                    blocks.add(index, &sample);
                }
                if let Some(Some(set)) = set {
                    let mut live = Estimate::default();
                    live.add(sample.weight);
                    labelled.add(Labelled {
                        site: index,
                        set,
                        live,
                    })?;
                }
                spans.add_live(index, &sample)
            })?;
        }

        // The sums are read last, so that they include every live sample.
        for (index, sums) in read_sums() {
            sums.copy_to(&mut sites[index as usize]);
            sites[index as usize].node = self.nodes.of_sites.number(sums.node());
        }
        for (short, node, index) in held {
            let (earlier, own) = sites.split_at_mut(index as usize);
            own[0].node = node;
            own[0].take_allocations(&mut earlier[short as usize]);
        }
        Some(Batch {
            ids: ids.clone(),
            sites,
            spans: spans.sums.finish(),
            labelled: labelled.finish(),
            blocks: blocks.finish(),
        })
    }
}
