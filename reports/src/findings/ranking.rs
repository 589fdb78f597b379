//! The largest rows by some measure, and a sum of the others.

use heapsift_profile::{Estimate, Metric};

use super::figures::Figures;
use super::finding::Finding;
use super::rows::Row;
use crate::base::heaviest_first;
use crate::stacks::Stacks;

/// How much a list takes in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cutoff {
    /// The most rows.
    pub rows: usize,
    /// The least share of the whole that a row must have. Growth is listed at any share.
    pub share: f64,
}

impl Cutoff {
    /// As much as any format shows.
    pub const FULL: Self = Self {
        rows: 100,
        share: 0.001,
    };
    /// Leaves nothing out.
    pub const EVERYTHING: Self = Self {
        rows: usize::MAX,
        share: 0.0,
    };
}

/// The rows of one list.
#[derive(Clone, Debug, Default)]
pub struct Ranking<'a> {
    /// The largest first.
    pub findings: Vec<Finding<'a>>,
    /// The rows that the cutoff left out.
    pub rest: Rest,
}

/// The rows that a list leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rest {
    /// How many there are.
    pub rows: usize,
    /// Their bytes, by the list's measure.
    pub bytes: Estimate,
}

/// A row that may get a place in a list.
pub(super) struct Candidate {
    /// Where the caller has it.
    pub(super) index: usize,
    /// What it is ranked by, and the cutoff's share is held against.
    pub(super) score: f64,
    pub(super) bytes: Estimate,
}

impl Rest {
    pub(crate) fn add(&mut self, bytes: Estimate) {
        self.rows += 1;
        self.bytes += bytes;
    }
}

impl<'a> Ranking<'a> {
    /// The rows with the most bytes by `metric`.
    pub(super) fn by(
        stacks: &Stacks<'a>,
        rows: &[&Row<'a>],
        whole: &Figures,
        metric: Metric,
        cutoff: Cutoff,
    ) -> Self {
        let candidates = rows.iter().enumerate().map(|(index, row)| {
            let bytes = row.figures.bytes(metric);
            let score = bytes.share_of(whole.bytes(metric));
            Candidate {
                index,
                score,
                bytes,
            }
        });
        Self::of(candidates.collect(), cutoff, &|index| {
            Finding::new(stacks, rows[index], metric)
        })
    }

    /// Makes findings of the candidates with the highest scores.
    pub(super) fn of(
        mut candidates: Vec<Candidate>,
        cutoff: Cutoff,
        finding: &dyn Fn(usize) -> Finding<'a>,
    ) -> Self {
        candidates.retain(|it| it.score > 0.0);
        heaviest_first(&mut candidates, |it| it.score);
        let mut ranking = Self::default();
        for Candidate {
            index,
            score,
            bytes,
        } in candidates
        {
            match score >= cutoff.share && ranking.findings.len() < cutoff.rows {
                true => ranking.findings.push(Finding {
                    score,
                    ..finding(index)
                }),
                false => ranking.rest.add(bytes),
            }
        }
        ranking
    }

    /// The findings that pass a stricter cutoff, and all the rest.
    pub(crate) fn cut(&self, cutoff: Cutoff) -> (Vec<&Finding<'a>>, Rest) {
        let (mut shown, mut rest) = (Vec::new(), self.rest);
        for finding in &self.findings {
            match finding.score >= cutoff.share && shown.len() < cutoff.rows {
                true => shown.push(finding),
                false => rest.add(finding.bytes),
            }
        }
        (shown, rest)
    }
}
