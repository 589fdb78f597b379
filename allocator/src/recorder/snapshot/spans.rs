//! The live samples and the history of freed ones, placed on a snapshot's timeline.

use std::ops::Range;

use super::held::final_id;
use crate::tables::history::Entry;
use crate::tables::live::LiveSample;
use crate::tables::timeline::{Checkpoint, Grid, Stamp};

/// The samples of one site that were live at the same checkpoints. What any group of sites held at
/// a checkpoint is the sum of its spans that contain that checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The site's id.
    pub site: u32,
    /// Indexes into the timeline. They reach its end only if the samples are still live.
    pub checkpoints: Range<u16>,
    /// Estimated bytes.
    pub bytes: f64,
    /// The variance of `bytes`.
    pub variance: f64,
}

impl Span {
    fn key(&self) -> (u32, u16, u16) {
        (self.site, self.checkpoints.start, self.checkpoints.end)
    }

    /// Adds `other` if it has the same site and checkpoints, and returns whether it did.
    fn absorb(&mut self, other: &Self) -> bool {
        let is_same = self.key() == other.key();
        if is_same {
            self.bytes += other.bytes;
            self.variance += other.variance;
        }
        is_same
    }
}

pub(super) struct Spans<'a> {
    grid: Grid,
    timeline: &'a [(Checkpoint, [u64; 2])],
    spans: Vec<Span>,
}

impl<'a> Spans<'a> {
    pub(super) fn new(now: Stamp, timeline: &'a [(Checkpoint, [u64; 2])]) -> Self {
        Self {
            grid: Grid::at(now),
            timeline,
            spans: Vec::new(),
        }
    }

    fn first_checkpoint_after(&self, stamp: Stamp) -> u16 {
        let [time, blocks] = self.grid.cells(stamp);
        let is_earlier = |(_, cells): &(_, [u64; 2])| cells[0] <= time && cells[1] <= blocks;
        self.timeline.partition_point(is_earlier) as u16
    }

    pub(super) fn add_live(&mut self, site: u32, sample: &LiveSample) -> Option<()> {
        self.add(Span {
            site,
            checkpoints: self.first_checkpoint_after(sample.born)..self.timeline.len() as u16,
            bytes: sample.weight.bytes as f64,
            variance: sample.weight.variance.into(),
        })
    }

    pub(super) fn add_freed(&mut self, entry: Entry) -> Option<()> {
        let [born, died] = [entry.born(), entry.died()].map(|at| self.first_checkpoint_after(at));
        self.add(Span {
            site: entry.site(),
            checkpoints: born..died,
            bytes: entry.bytes.into(),
            variance: entry.variance.into(),
        })
    }

    fn add(&mut self, span: Span) -> Option<()> {
        if span.checkpoints.is_empty()
            || self.spans.last_mut().is_some_and(|last| last.absorb(&span))
        {
            return Some(());
        }
        // Millions of samples may make few spans, so merging comes before growing.
        if self.spans.len() == self.spans.capacity() {
            self.merge();
            self.spans.try_reserve(self.spans.len() + 256).ok()?;
        }
        self.spans.push(span);
        Some(())
    }

    fn merge(&mut self) {
        self.spans.sort_unstable_by_key(Span::key);
        self.spans.dedup_by(|later, kept| kept.absorb(later));
    }

    /// `first_held` is the id of the first of the held sites.
    pub(super) fn finish(mut self, first_held: u32) -> Vec<Span> {
        self.merge();
        for span in &mut self.spans {
            span.site = final_id(span.site, first_held);
        }
        self.spans
    }
}
