//! The lists of a report, and their order.

use super::{Figures, Finding};
use crate::{Estimate, Metric, Profile, Run};

/// What a list of findings is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Rows by what they gained.
    Growing,
    /// Rows by what they held at the snapshot.
    Live,
    /// Rows by what they held when the heap peaked.
    Peak,
    /// Rows that allocated far more than they ever held, by their share of blocks and of bytes.
    Churn,
    /// Rows by all that they allocated. It stands in for churn where the reader chose that metric.
    Allocated,
}

/// The findings on one topic.
#[derive(Clone, Debug)]
pub struct Section<'a> {
    /// The topic.
    pub topic: Topic,
    /// Its rows.
    pub ranking: Ranking<'a>,
    /// Whether a screen shows it. One that is small, or much like an earlier one, is skipped.
    pub is_news: bool,
}

/// The largest rows by some measure, and a sum of the others.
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

impl Rest {
    pub(super) fn add(&mut self, bytes: Estimate) {
        self.rows += 1;
        self.bytes += bytes;
    }

    /// These rows and some more.
    pub(crate) fn with<'f>(mut self, more: impl Iterator<Item = &'f Finding<'f>>) -> Self {
        more.for_each(|finding| self.add(finding.bytes));
        self
    }
}

impl Topic {
    pub(super) fn in_order(profile: &Profile) -> [Self; 4] {
        match profile.run.view.metric {
            Some(Metric::Allocated) => [Self::Allocated, Self::Growing, Self::Peak, Self::Live],
            Some(Metric::Peak) => [Self::Peak, Self::Growing, Self::Churn, Self::Live],
            _ if leads_with_live(profile) => [Self::Growing, Self::Live, Self::Peak, Self::Churn],
            _ => [Self::Growing, Self::Peak, Self::Churn, Self::Live],
        }
    }

    pub(super) fn is_news(self, profile: &Profile) -> bool {
        let total = |metric: Metric| {
            if profile.run.view.is_partial {
                return Figures::of(profile.ranked_sites()).bytes(metric).bytes;
            }
            let in_c = profile.malloc_sites().map(|site| metric.of(site).bytes);
            in_c.fold(metric.total(profile.totals), u64::saturating_add)
        };
        let live = total(Metric::Live);
        let of_peak = live as f64 / total(Metric::Peak).max(1) as f64;
        match (self, leads_with_live(profile)) {
            (Self::Peak, true) => of_peak < 0.9,
            (Self::Live, false) => (0.1..0.9).contains(&of_peak) && live >= 1 << 20,
            _ => true,
        }
    }

    /// The list of the largest rows by `metric`.
    pub(crate) fn of(metric: Metric) -> Self {
        match metric {
            Metric::Live => Self::Live,
            Metric::Peak => Self::Peak,
            Metric::Allocated => Self::Allocated,
        }
    }

    /// The bytes that it is about.
    pub fn metric(self) -> Metric {
        match self {
            Self::Growing | Self::Live => Metric::Live,
            Self::Peak => Metric::Peak,
            Self::Churn | Self::Allocated => Metric::Allocated,
        }
    }

    /// Its name in the page's data.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Growing => "growing",
            Self::Churn => "churn",
            Self::Live | Self::Peak | Self::Allocated => self.metric().key(),
        }
    }

    pub(crate) fn title(self, run: &Run) -> &'static str {
        match self {
            Self::Growing => "Kept growing",
            Self::Churn => "Churn",
            Self::Live | Self::Peak | Self::Allocated => self.metric().title(run),
        }
    }
}

fn leads_with_live(profile: &Profile) -> bool {
    Metric::leading(&profile.run, profile.ranked_sites()) == Metric::Live
}
