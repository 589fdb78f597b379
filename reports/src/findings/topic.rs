//! What the lists of a report are about, and their order.

use heapsift_profile::{HeapKind, Metric, Profile};

use super::figures::Figures;

/// What a list of findings is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Rows by what they gained.
    Growing,
    /// Rows that grew and then stayed level, by what they gained.
    Stopped,
    /// Rows by what they held at the snapshot.
    Live,
    /// Rows by what they held when the heap peaked.
    Peak,
    /// Rows that allocated far more than they ever held, by their share of blocks and of bytes.
    Churn,
    /// Rows by all that they allocated. It stands in for churn where the reader chose that metric.
    Allocated,
}

impl Topic {
    pub(super) fn in_order(profile: &Profile) -> [Self; 5] {
        use Topic::{Allocated, Churn, Growing, Live, Peak, Stopped};
        match profile.run.view.metric {
            Some(Metric::Allocated) => [Allocated, Growing, Stopped, Peak, Live],
            Some(Metric::Peak) => [Peak, Growing, Stopped, Churn, Live],
            _ if leads_with_live(profile) => [Growing, Stopped, Live, Peak, Churn],
            _ => [Growing, Stopped, Peak, Churn, Live],
        }
    }

    /// Whether its rows are gains over time.
    pub(crate) fn is_growth(self) -> bool {
        matches!(self, Self::Growing | Self::Stopped)
    }

    /// `whole` is the sum of the ranked sites.
    pub(super) fn is_notable(self, profile: &Profile, whole: &Figures) -> bool {
        let total = |metric: Metric| {
            if profile.run.view.is_partial {
                return whole.bytes(metric).bytes;
            }
            let in_c = (profile.heaps.sites(&[HeapKind::C])).map(|site| site.bytes(metric).bytes);
            in_c.fold(profile.totals.bytes(metric), u64::saturating_add)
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
            Self::Growing | Self::Stopped | Self::Live => Metric::Live,
            Self::Peak => Metric::Peak,
            Self::Churn | Self::Allocated => Metric::Allocated,
        }
    }

    /// Its name in the page's data.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Growing => "growing",
            Self::Stopped => "stopped",
            Self::Churn => "churn",
            Self::Live | Self::Peak | Self::Allocated => self.metric().key(),
        }
    }
}

fn leads_with_live(profile: &Profile) -> bool {
    profile.leading_metric() == Metric::Live
}
