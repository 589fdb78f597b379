//! The figures that every site has.

use serde::{Deserialize, Serialize};

use crate::estimate::MAX_FIGURE;
use crate::{Blocks, Estimate, Run, Site, Totals};

/// Which bytes of a site count. Findings, trees, the page and a diff are all built by metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// All that it allocated.
    Allocated,
    /// Those held when the heap peaked.
    Peak,
    /// Those held at the snapshot.
    Live,
}

impl Metric {
    /// Each one, at the index of its number.
    pub const ALL: [Self; 3] = [Self::Allocated, Self::Peak, Self::Live];

    /// The one that a report of `sites` leads with, unless the reader chose. A running program is
    /// asked what it holds now, and one that has ended holds next to nothing.
    pub fn leading<'a>(run: &Run, sites: impl IntoIterator<Item = &'a Site>) -> Self {
        match run.view.metric {
            Some(chosen) => chosen,
            None if !run.at_exit && sites.into_iter().any(|site| site.live_bytes > 0) => Self::Live,
            None => Self::Allocated,
        }
    }

    /// All of them, with `self` first.
    pub(crate) fn then_the_others(self) -> [Self; 3] {
        match self {
            Self::Allocated => Self::ALL,
            Self::Peak => [Self::Peak, Self::Live, Self::Allocated],
            Self::Live => [Self::Live, Self::Peak, Self::Allocated],
        }
    }

    /// The counted bytes of the whole heap.
    pub(crate) fn total(self, totals: Totals) -> u64 {
        match self {
            Self::Allocated => totals.allocated_bytes,
            Self::Peak => totals.peak_bytes,
            Self::Live => totals.live_bytes,
        }
    }

    /// Those bytes of `site`.
    pub fn of(self, site: &Site) -> Estimate {
        match self {
            Self::Allocated => Estimate::new(site.allocated_bytes, site.allocated_bytes_variance),
            Self::Peak => Estimate::new(site.peak_bytes, site.peak_bytes_variance),
            Self::Live => Estimate::new(site.live_bytes, site.live_bytes_variance),
        }
    }

    /// The blocks that hold them. For their error, those that a site held are taken to have the
    /// same mix of sizes as all that it allocated.
    pub fn blocks_of(self, site: &Site) -> Blocks {
        let count = match self {
            Self::Allocated => site.allocated_count,
            Self::Peak => site.peak_count,
            Self::Live => site.live_count,
        };
        let share = self.of(site).variance / site.allocated_bytes_variance.max(1.0);
        Blocks {
            count,
            variance: (share * site.count_variance()).min(MAX_FIGURE),
        }
    }

    /// Its name in the page's data, and on the command line.
    pub fn key(self) -> &'static str {
        match self {
            Self::Allocated => "allocated",
            Self::Peak => "peak",
            Self::Live => "live",
        }
    }

    /// What stands before or above a figure. A stretch has differences, not levels.
    pub(crate) fn label(self, run: &Run) -> &'static str {
        match self {
            Self::Peak if run.is_stretch => "gained by the peak",
            Self::Live if run.is_stretch => "gained",
            _ => self.key(),
        }
    }

    /// The title of a list of rows.
    pub(crate) fn title(self, run: &Run) -> &'static str {
        match self {
            Self::Allocated => "Allocated",
            Self::Peak if run.is_stretch => "Gained by the peak",
            Self::Peak => "At the peak",
            Self::Live if run.is_stretch => "Gained, and still live",
            Self::Live if run.at_exit => "Live at exit",
            Self::Live => "Live now",
        }
    }
}
