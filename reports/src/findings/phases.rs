//! The time and the bytes of each phase.

use heapsift_profile::{Estimate, Metric, Phase, Profile};

use super::histograms::Spread;
use crate::base::Unit;

/// Every phase of a profile.
#[derive(Debug)]
pub struct Phases<'a> {
    /// The metrics of [`PhaseFigures::bytes`], the leading one first.
    pub(crate) metrics: [Metric; 2],
    /// In the profile's order, parents first.
    pub(crate) all: Vec<PhaseFigures<'a>>,
}

#[derive(Debug)]
pub(crate) struct PhaseFigures<'a> {
    pub(crate) phase: &'a Phase,
    /// Those of the phase and of the phases within it.
    pub(crate) bytes: [Estimate; 2],
    /// The times of its runs, if it had several.
    pub(crate) durations: Option<Spread<'a>>,
    /// The larger of its shares of the bytes and of the time. It is never under that of a child.
    pub(crate) share: f64,
}

impl<'a> Phases<'a> {
    pub(super) fn of(profile: &'a Profile) -> Option<Self> {
        let [leading, _, last] = profile.leading_metric().then_the_others();
        let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        let figures = |phase: &'a Phase| PhaseFigures {
            phase,
            bytes: Default::default(),
            durations: Spread::of(Unit::Nanoseconds, &phase.durations).filter(|_| phase.count > 1),
            share: share(phase.total_ns, profile.run.duration_ns),
        };
        let mut all = Vec::from_iter(profile.phases.iter().map(figures));
        for site in profile.heaps.rust() {
            if let Some(phase) = site.phase {
                all[phase as usize].add([leading, last].map(|metric| site.bytes(metric)));
            }
        }
        for index in (0..all.len()).rev() {
            let of_bytes = share(all[index].bytes[0].bytes, profile.totals.bytes(leading));
            all[index].share = all[index].share.max(of_bytes);
            let PhaseFigures {
                phase,
                bytes,
                share,
                ..
            } = all[index];
            if let Some(parent) = phase.parent {
                let outer = &mut all[parent as usize];
                outer.add(bytes);
                outer.share = outer.share.max(share);
            }
        }
        let metrics = [leading, last];
        (!all.is_empty()).then_some(Self { metrics, all })
    }
}

impl PhaseFigures<'_> {
    fn add(&mut self, [first, second]: [Estimate; 2]) {
        self.bytes[0] += first;
        self.bytes[1] += second;
    }
}
