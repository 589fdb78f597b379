//! Two snapshots of one run, site by site. They share samples, and so most of their error.

use heapsift_profile::{Estimate, Frame, MAX_FIGURE, Metric, Profile, Sign, Site, Span};

use crate::base::{Interner, Map, Paths};
use crate::timeline::Timeline;

pub(crate) struct Pairing<'a> {
    pub(super) later: &'a Profile,
    pub(super) earlier: &'a Profile,
    pub(super) now: Numbers,
    pub(super) then: Numbers,
    /// The first checkpoint of the later timeline that is after the earlier snapshot.
    pub(super) first: usize,
}

/// One stack in one phase, in both snapshots.
#[derive(Default)]
pub(super) struct Pair {
    pub(super) later: Site,
    pub(super) earlier: Site,
    /// Which side first has it, the later one being 0, and where.
    pub(super) place: (usize, usize),
}

impl<'a> Pairing<'a> {
    pub(crate) fn new(later: &'a Profile, earlier: &'a Profile) -> Self {
        let mut numbering = Numbering::default();
        Self {
            later,
            earlier,
            now: numbering.of(later),
            then: numbering.of(earlier),
            first: first_checkpoint_after(later, earlier.run.duration_ns),
        }
    }

    /// The sites of one heap, given as `[later, earlier]`.
    pub(super) fn pairs(&self, sites: [&[Site]; 2]) -> Vec<Pair> {
        let mut pairs = Map::default();
        for (side, numbers) in [&self.now, &self.then].into_iter().enumerate() {
            for (index, site) in sites[side].iter().enumerate() {
                let key = (
                    numbers.nodes[site.node as usize],
                    site.phase.map(|phase| numbers.phases[phase as usize]),
                );
                let pair = pairs.entry_or(key, || Pair {
                    later: Site {
                        node: site.node,
                        phase: site.phase,
                        ..Site::default()
                    },
                    place: (side, index),
                    ..Pair::default()
                });
                let sum = if side == 0 {
                    &mut pair.later
                } else {
                    &mut pair.earlier
                };
                sum.apply(Sign::Plus, site);
                sum.labelled.extend_from_slice(&site.labelled);
                sum.holders.extend_from_slice(&site.holders);
                sum.spans.extend_from_slice(&site.spans);
            }
        }
        pairs.into_values()
    }

    /// The variance that each of `[later, earlier]` sites adds to a change, by metric.
    pub(crate) fn variances(&self, sites: [&[Site]; 2]) -> [Vec<[f64; 3]>; 2] {
        let mut variances = sites.map(|sites| vec![[0.0; 3]; sites.len()]);
        let after_peak = first_checkpoint_after(self.earlier, self.earlier.run.peak_at_ns);
        for pair in self.pairs(sites) {
            let (allocated, checkpoints) = (pair.allocated_variance(), self.earlier.timeline.len());
            let peaks = [&pair.earlier, &pair.later].map(|site| site.bytes(Metric::Peak));
            let since_peak = allocated + born_from(&pair.earlier, after_peak, checkpoints).variance;
            variances[pair.place.0][pair.place.1] = Metric::ALL.map(|metric| match metric {
                Metric::Allocated => allocated,
                Metric::Peak => variance_of_change(peaks, since_peak),
                Metric::Live => self.live_variance(&pair),
            });
        }
        variances
    }

    /// The variance of the change in a pair's live bytes.
    pub(super) fn live_variance(&self, pair: &Pair) -> f64 {
        self.seen_variance(pair) + self.unseen_variance(pair)
    }

    fn seen_variance(&self, pair: &Pair) -> f64 {
        let young = born_from(&pair.later, self.first, self.later.timeline.len());
        let levels = [&pair.earlier, &pair.later].map(|site| site.bytes(Metric::Live));
        variance_of_change(levels, young.variance.min(pair.allocated_variance()))
    }

    /// What the earlier snapshot's own error leaves out, if it was sampled coarsely. A full cache may
    /// have had no sample just then, and would seem to fill once sampling is fine. So a site that
    /// frees what it holds gets at least the variance that it usually has.
    pub(super) fn unseen_variance(&self, pair: &Pair) -> f64 {
        let Profile { run, timeline, .. } = self.earlier;
        if run.growth_interval.is_none() {
            return 0.0;
        }
        let weight = run.max_interval as f64;
        // The mean variance of its freed samples from `start_ns` on, had they all been coarse.
        let usual_from = |start_ns: u64| {
            let share_by = |checkpoint: u16| {
                let at_ns = timeline.get(usize::from(checkpoint))?.at_ns;
                Some(
                    at_ns.saturating_sub(start_ns) as f64
                        / (run.duration_ns - start_ns).max(1) as f64,
                )
            };
            let part = |span: &Span| {
                Some((share_by(span.to)? - share_by(span.from)?) * span.bytes as f64 * weight)
            };
            let sampled = pair.earlier.spans.iter().filter(|span| span.variance > 0.0);
            sampled.filter_map(part).sum::<f64>()
        };
        // The whole run has more samples, but the site may be younger.
        let usual = usual_from(0).max(usual_from(run.duration_ns / 2));
        // No more can have left unseen than has come in its place.
        let young = born_from(&pair.later, self.first, self.later.timeline.len());
        let most = young.bytes as f64 * weight;
        let of_those_that_left = self.seen_variance(pair) - young.variance;
        (usual.min(most) - of_those_that_left.max(0.0)).clamp(0.0, MAX_FIGURE)
    }
}

impl Pair {
    /// The variance of what was allocated between the two.
    pub(super) fn allocated_variance(&self) -> f64 {
        (self.later.allocated_bytes_variance - self.earlier.allocated_bytes_variance).abs()
    }
}

pub(super) fn first_checkpoint_after(profile: &Profile, at_ns: u64) -> usize {
    profile
        .timeline
        .partition_point(|checkpoint| checkpoint.at_ns <= at_ns)
}

/// Those of a site's live bytes that may have come after the checkpoint before `first`.
fn born_from(site: &Site, first: usize, checkpoints: usize) -> Estimate {
    let last = checkpoints.checked_sub(1);
    match last.filter(|_| !site.spans.is_empty()) {
        Some(last) => {
            Timeline::of([site], checkpoints).born_between(first.min(last).checked_sub(1), last)
        }
        None => site.bytes(Metric::Live),
    }
}

/// The variance of the change between two levels, given a bound on that of the samples that arrived.
///
/// Samples that are in both cancel. The change is those that arrived less those that left, so its
/// variance is V(arrived) + V(left), and `later − earlier` is V(arrived) − V(left).
pub(super) fn variance_of_change([earlier, later]: [Estimate; 2], arrived_at_most: f64) -> f64 {
    let (arrived, net) = (
        later.variance.min(arrived_at_most),
        later.variance - earlier.variance,
    );
    (2.0 * arrived - net).max(net.abs()).min(MAX_FIGURE)
}

/// Gives equal numbers to the same stacks and phases of two snapshots.
#[derive(Default)]
struct Numbering<'a> {
    calls: Interner<Call<'a>>,
    /// The number of the caller's stack plus one, or 0, and the call. `Paths` would take half as much again.
    stacks: Interner<(u32, u32)>,
    phases: Paths<&'a str>,
}

/// An address tells a call even if only one of the snapshots could name it.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Call<'a> {
    At(Option<&'a str>, u64),
    Named(&'a Frame),
}

/// The number of each node and each phase of one snapshot.
pub(super) struct Numbers {
    nodes: Vec<u32>,
    pub(super) phases: Vec<u32>,
}

impl<'a> Numbering<'a> {
    fn of(&mut self, profile: &'a Profile) -> Numbers {
        let call_of = |frame: &'a Frame| {
            let module = frame
                .module
                .map(|it| profile.modules[it as usize].identity());
            let call = frame
                .offset
                .map_or(Call::Named(frame), |offset| Call::At(module, offset));
            (
                self.calls.number(call),
                frame.inlined && frame.offset.is_some(),
            )
        };
        let calls = Vec::from_iter(profile.frames.iter().map(call_of));
        let mut nodes = Vec::with_capacity(profile.nodes.len());
        for node in &profile.nodes {
            let (call, is_inlined) = calls[node.frame as usize];
            nodes.push(match node.parent.map(|parent| nodes[parent as usize]) {
                Some(outer) if is_inlined => outer,
                caller => self.stacks.number((caller.map_or(0, |it| it + 1), call)),
            });
        }
        let phases = profile
            .phases
            .iter()
            .map(|phase| (phase.parent, &*phase.name));
        Numbers {
            nodes,
            phases: self.phases.number_tree(phases),
        }
    }
}
