//! The live samples and the history of freed ones, placed on a snapshot's timeline.

use std::ops::Range;

use super::sums::{Sum, Sums};
use crate::tables::history::Entry;
use crate::tables::live::LiveSample;
use crate::tables::moment::{Cells, Grid, Moment};
use crate::tables::timeline::Checkpoint;

/// The samples of one site that were live at the same checkpoints. What any group of sites held at
/// a checkpoint is the sum of its spans that contain that checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The site's index in the batch.
    pub site: u32,
    /// Indexes into the timeline. They reach its end only if the samples are still live.
    pub checkpoints: Range<u16>,
    /// Estimated bytes.
    pub bytes: f64,
    /// The variance of `bytes`.
    pub variance: f64,
}

impl Sum for Span {
    fn key(&self) -> u64 {
        let Range { start, end } = self.checkpoints;
        u64::from(self.site) << 32 | u64::from(start) << 16 | u64::from(end)
    }

    fn add(&mut self, other: &Self) {
        self.bytes += other.bytes;
        self.variance += other.variance;
    }
}

pub(super) struct Spans<'a> {
    grid: Grid,
    timeline: &'a [(Checkpoint, Cells)],
    pub(super) sums: Sums<Span>,
}

impl<'a> Spans<'a> {
    pub(super) fn new(now: Moment, timeline: &'a [(Checkpoint, Cells)], limit: usize) -> Self {
        Self {
            grid: Grid::at(now),
            timeline,
            sums: Sums::up_to(limit),
        }
    }

    fn first_checkpoint_after(&self, moment: Moment) -> u16 {
        let own = self.grid.cells(moment);
        let is_earlier = |(_, cells): &(_, Cells)| cells.iter().zip(&own).all(|(a, b)| a <= b);
        self.timeline.partition_point(is_earlier) as u16
    }

    /// `None` past the limit.
    pub(super) fn add_live(&mut self, site: u32, sample: &LiveSample) -> Option<()> {
        let born = self.first_checkpoint_after(sample.born.at(sample.born_ns));
        self.add(Span {
            site,
            checkpoints: born..self.timeline.len() as u16,
            bytes: sample.weight.bytes as f64,
            variance: sample.weight.variance.into(),
        })
    }

    /// `None` past the limit.
    pub(super) fn add_freed(&mut self, site: u32, entry: Entry) -> Option<()> {
        let [born, died] = [entry.born(), entry.died()].map(|at| self.first_checkpoint_after(at));
        self.add(Span {
            site,
            checkpoints: born..died,
            bytes: entry.bytes.into(),
            variance: entry.variance.into(),
        })
    }

    fn add(&mut self, span: Span) -> Option<()> {
        match span.checkpoints.is_empty() {
            true => Some(()),
            false => self.sums.add(span),
        }
    }
}
