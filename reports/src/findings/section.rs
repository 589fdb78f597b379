//! The lists of a report, and their order.

use super::Finding;
use crate::{Metric, Profile, Run};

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
}

/// The findings on one topic.
#[derive(Clone, Debug)]
pub struct Section<'a> {
    /// The topic.
    pub topic: Topic,
    /// The weightiest first.
    pub findings: Vec<Finding<'a>>,
    /// Whether it earns a place on a screen: it is neither a trifle nor an earlier one over again.
    pub is_news: bool,
}

impl Topic {
    pub(super) fn in_order(profile: &Profile) -> [Self; 4] {
        match leads_with_live(profile) {
            true => [Self::Growing, Self::Live, Self::Peak, Self::Churn],
            false => [Self::Growing, Self::Peak, Self::Churn, Self::Live],
        }
    }

    pub(super) fn is_news(self, profile: &Profile) -> bool {
        let total = |metric: Metric| {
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

    /// The bytes that it is about.
    pub fn metric(self) -> Metric {
        match self {
            Self::Growing | Self::Live => Metric::Live,
            Self::Peak => Metric::Peak,
            Self::Churn => Metric::Allocated,
        }
    }

    /// Its name in the page's data.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Growing => "growing",
            Self::Churn => "churn",
            Self::Live | Self::Peak => self.metric().key(),
        }
    }

    pub(crate) fn title(self, run: &Run) -> &'static str {
        match self {
            Self::Growing => "Kept growing",
            Self::Churn => "Churn",
            Self::Live | Self::Peak => self.metric().title(run),
        }
    }
}

fn leads_with_live(profile: &Profile) -> bool {
    Metric::leading(&profile.run, profile.ranked_sites()) == Metric::Live
}
