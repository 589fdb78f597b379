//! The processes of a sum: what each brings to it, and which stand out.

use heapsift_profile::{Estimate, HeapKind, Profile, Replica, Rise, Site};

use super::growth::{self, Growth, HeapFloor};
use super::rows::Row;
use crate::base::{heaviest_first, lightest_first};
use crate::stacks::Stacks;

/// An outlier exceeds the median by this much, by a quarter, and by this many median deviations. That
/// is four standard deviations of a normal spread.
const MIN_EXCESS_BYTES: u64 = 8 << 20;
const MIN_DEVIATIONS: u64 = 6;

/// A profile's own verdict, as a sum keeps it.
pub(crate) struct Verdict<'a> {
    /// It has no name yet.
    pub(crate) replica: Replica,
    /// Each with its sites' parts.
    pub(crate) rises: Vec<(Rise, Vec<(&'a Site, u64)>)>,
}

impl<'a> Verdict<'a> {
    pub(crate) fn of(profile: &'a Profile, stacks: &Stacks<'a>) -> Self {
        let (run, mut rises, mut placed) = (&profile.run, Vec::new(), Estimate::default());
        for heap in (profile.heaps.iter()).filter(|it| HeapKind::DISJOINT.contains(&it.kind)) {
            for growing in growth::find(stacks, &Row::group(stacks, heap)) {
                if heap.kind == HeapKind::Rust {
                    placed += growing.gained;
                }
                rises.push(growing.into_rise(run.duration_ns));
            }
        }
        let floor = HeapFloor::of(profile, placed).filter(|_| !run.view.is_partial);
        let replica = Replica {
            name: String::new(),
            failure: None,
            duration_ns: run.duration_ns,
            live_bytes: profile.totals.live_bytes,
            rss_bytes: run.rss_bytes,
            is_judged: Growth::can_judge(profile, floor),
            unplaced_bytes: floor.and_then(|it| it.unplaced_bytes).unwrap_or(0),
            unexplained_bytes: floor.and_then(|it| it.unexplained_bytes).unwrap_or(0),
        };
        Self { replica, rises }
    }
}

/// One replica beside the others.
#[derive(Clone, Debug)]
pub struct ReplicaFigures<'a> {
    /// The replica.
    pub replica: &'a Replica,
    /// What its lines that kept growing have gained.
    pub growing: Estimate,
    /// How it stands out by size, if it does.
    pub outlier: Option<Outlier>,
}

/// A replica that is far larger than most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outlier {
    /// Whether only its RSS is, and not its live heap.
    pub is_by_rss: bool,
    /// The bytes by which it exceeds the median.
    pub excess_bytes: u64,
}

impl<'a> ReplicaFigures<'a> {
    /// Outliers come first, then those that grow, and then those that didn't answer.
    pub(super) fn all(profile: &'a Profile) -> Option<Vec<Self>> {
        let replicas = Some(&profile.replicas).filter(|it| it.len() > 1)?;
        let mut growing = vec![Estimate::default(); replicas.len()];
        for gain in (profile.heaps.sites(HeapKind::DISJOINT)).flat_map(|site| &site.gains) {
            let rise = &profile.rises[gain.rise as usize];
            let variance = rise.variance * rise.share_of(gain.bytes);
            if !rise.has_stopped {
                growing[rise.replica as usize] += Estimate::new(gain.bytes, variance);
            }
        }
        let answered = || replicas.iter().filter(|it| it.failure.is_none());
        let live = Spread::of(answered().map(|it| it.live_bytes).collect());
        let rss = Spread::of(answered().filter_map(|it| it.rss_bytes).collect());
        let figures = |(replica, growing): (&'a Replica, _)| {
            let outlier = |is_by_rss| {
                move |excess_bytes| Outlier {
                    is_by_rss,
                    excess_bytes,
                }
            };
            let by_rss = || rss.excess(replica.rss_bytes?).map(outlier(true));
            Self {
                replica,
                growing,
                outlier: live
                    .excess(replica.live_bytes)
                    .map(outlier(false))
                    .or_else(by_rss),
            }
        };
        let mut all = Vec::from_iter(replicas.iter().zip(growing).map(figures));
        heaviest_first(&mut all, |it| {
            let grown = it.growing.bytes.saturating_add(it.replica.unplaced_bytes);
            let excess = it.outlier.map_or(0, |it| it.excess_bytes);
            (excess, grown.max(it.replica.failure.is_some().into()))
        });
        Some(all)
    }
}

/// The median of some sizes, and their median distance from it. Of two, the smaller counts.
struct Spread {
    median: u64,
    deviation: u64,
}

impl Spread {
    fn of(mut sizes: Vec<u64>) -> Self {
        let middle = |sizes: &mut [u64]| {
            lightest_first(sizes, |&it| it);
            sizes
                .get(sizes.len().saturating_sub(1) / 2)
                .map_or(0, |&it| it)
        };
        let median = middle(&mut sizes);
        sizes.iter_mut().for_each(|it| *it = it.abs_diff(median));
        Self {
            median,
            deviation: middle(&mut sizes),
        }
    }

    fn excess(&self, size: u64) -> Option<u64> {
        let least = (self.deviation.saturating_mul(MIN_DEVIATIONS)).max(self.median / 4);
        (size.checked_sub(self.median)).filter(|&it| it > least.max(MIN_EXCESS_BYTES))
    }
}
