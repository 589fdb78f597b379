//! The time and the bytes of each phase.

use heapsift_profile::{Estimate, HeapKind, Metric, Phase, Profile};

use super::figures::known_metrics;
use super::histograms::Spread;
use crate::base::Unit;

/// Every phase of a profile.
#[derive(Debug)]
pub struct Phases<'a> {
    /// The metrics of [`PhaseFigures::bytes`], the leading one first.
    pub(crate) metrics: Vec<Metric>,
    /// In the profile's order, parents first.
    pub(crate) all: Vec<PhaseFigures<'a>>,
}

#[derive(Debug)]
pub(crate) struct PhaseFigures<'a> {
    pub(crate) phase: &'a Phase,
    /// Those of the phase and of the phases within it, in the Rust heap and C's.
    pub(crate) bytes: Vec<Estimate>,
    /// The times of its runs, if it had several.
    pub(crate) durations: Option<Spread<'a>>,
    /// The larger of its shares of the bytes and of the time. It is never under that of a child.
    pub(crate) share: f64,
}

impl<'a> Phases<'a> {
    pub(super) fn of(profile: &'a Profile) -> Option<Self> {
        let [leading, _, last] = profile.leading_metric().then_the_others();
        let metrics = match known_metrics(&profile.run) {
            &[only] => vec![only],
            _ => vec![leading, last],
        };
        let leading = metrics[0];
        let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        let figures = |phase: &'a Phase| PhaseFigures {
            phase,
            bytes: vec![Estimate::default(); metrics.len()],
            durations: Spread::of(Unit::Nanoseconds, &phase.durations).filter(|_| phase.count > 1),
            share: share(phase.total_ns, profile.run.duration_ns),
        };
        let mut all = Vec::from_iter(profile.phases.iter().map(figures));
        for site in profile.heaps.sites(HeapKind::DISJOINT) {
            if let Some(phase) = site.phase {
                all[phase as usize].add(metrics.iter().map(|&metric| site.bytes(metric)));
            }
        }
        let in_c = (profile.heaps.sites(&[HeapKind::C])).map(|site| site.bytes(leading).bytes);
        let whole = in_c.fold(profile.totals.bytes(leading), u64::saturating_add);
        for index in (0..all.len()).rev() {
            let (before, inner) = all.split_at_mut(index);
            let inner = &mut inner[0];
            inner.share = inner.share.max(share(inner.bytes[0].bytes, whole));
            if let Some(parent) = inner.phase.parent {
                let outer = &mut before[parent as usize];
                outer.add(inner.bytes.iter().copied());
                outer.share = outer.share.max(inner.share);
            }
        }
        (!all.is_empty()).then_some(Self { metrics, all })
    }
}

impl PhaseFigures<'_> {
    fn add(&mut self, bytes: impl Iterator<Item = Estimate>) {
        (self.bytes.iter_mut().zip(bytes)).for_each(|(sum, part)| *sum += part);
    }
}
