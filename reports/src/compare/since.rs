//! What happened between two snapshots of one run.

use heapsift_profile::{
    Checkpoint, Distribution, Estimate, Heap, HeapKind, Heaps, MAX_FIGURE, Metric, Phase, Profile,
    Sign, Site, Span, Totals,
};

use super::labels::{self, LabelPairing};
use super::pairing::{Pair, Pairing, first_checkpoint_after, variance_of_change};
use crate::base::Map;
use crate::findings::Row;
use crate::stacks::Stacks;
use crate::timeline::Timeline;

/// What happened from `earlier` to `later`, two snapshots of one run.
///
/// Bytes and blocks allocated, phases and histograms are those of the time window between the two.
/// Live and peak figures are what each line held above its level in `earlier`, and 0 where it held
/// less. The peak is the run's if that came in the window, and otherwise its highest checkpoint.
///
/// If `earlier` is of another run, `later` is returned whole. If it is in fact the later one, the
/// window is empty.
pub fn since(later: &Profile, earlier: &Profile) -> Profile {
    if !later.run.is_same_as(&earlier.run) {
        return later.clone();
    }
    if earlier.run.duration_ns > later.run.duration_ns {
        return since(later, later);
    }
    let window = Window::new(later, earlier);
    let less = |now: &Distribution, before| {
        let mut between = now.clone();
        between.apply(Sign::Minus, before);
        between
    };
    let (timeline, heaps, phases) = (window.timeline(), window.heaps(), window.phases());
    let (label_sets, rss_timeline) = (window.labels.sets(later, earlier), window.rss_timeline());
    let (peak_at_ns, _) = window.top.point(later);
    // Its tables are as large as the tree, which is copied next.
    drop(window);
    Profile {
        run: (later.run).since(earlier.run.duration_ns, peak_at_ns),
        totals: totals_since(later, earlier),
        timeline,
        replicas: Vec::new(),
        rises: Vec::new(),
        heaps,
        // Owners are of the whole peak, and a window has only what was gained.
        frees: Vec::new(),
        scan: later.scan,
        refusal: later.refusal,
        label_sets,
        memory: later.memory,
        memory_before: earlier.memory,
        rss_timeline,
        phases,
        sizes: less(&later.sizes, &earlier.sizes),
        lifetimes: less(&later.lifetimes, &earlier.lifetimes),
        modules: later.modules.clone(),
        frames: later.frames.clone(),
        nodes: later.nodes.clone(),
        cost: later.cost.clone(),
    }
}

/// When a heap was highest within the window.
#[derive(Clone, Copy)]
enum Top {
    /// At the peak of the whole run.
    Record,
    /// At this checkpoint of the later timeline.
    Checkpoint(usize),
    End,
}

impl Top {
    fn of(later: &Profile, earlier: &Profile) -> Self {
        let timeline = &later.timeline;
        let in_window = first_checkpoint_after(later, earlier.run.duration_ns)..timeline.len();
        // A peak that beats the last by a hair may keep that one's time and samples.
        let has_new_peak = later.totals.peak_bytes > earlier.totals.peak_bytes
            && (later.run.growth_interval.is_none()
                || later.run.peak_at_ns != earlier.run.peak_at_ns);
        match in_window.max_by_key(|&checkpoint| timeline[checkpoint].live_bytes) {
            _ if has_new_peak => Self::Record,
            Some(checkpoint) if checkpoint + 1 < timeline.len() => Self::Checkpoint(checkpoint),
            _ => Self::End,
        }
    }

    /// Its time and its counted bytes.
    fn point(self, later: &Profile) -> (u64, u64) {
        match self {
            Self::Record => (later.run.peak_at_ns, later.totals.peak_bytes),
            Self::Checkpoint(index) => (
                later.timeline[index].at_ns,
                later.timeline[index].live_bytes,
            ),
            Self::End => (later.run.duration_ns, later.totals.live_bytes),
        }
    }
}

/// The totals of [`since`] alone. This allocates nothing.
pub fn totals_since(later: &Profile, earlier: &Profile) -> Totals {
    if !later.run.is_same_as(&earlier.run) {
        return later.totals;
    }
    if earlier.run.duration_ns > later.run.duration_ns {
        return Totals::default();
    }
    let (now, then) = (later.totals, earlier.totals);
    let (_, highest) = Top::of(later, earlier).point(later);
    Totals {
        allocated_bytes: now.allocated_bytes.saturating_sub(then.allocated_bytes),
        live_bytes: now.live_bytes.saturating_sub(then.live_bytes),
        peak_bytes: highest.saturating_sub(then.live_bytes),
    }
}

struct Window<'a> {
    later: &'a Profile,
    earlier: &'a Profile,
    pairing: Pairing<'a>,
    labels: LabelPairing,
    stacks: Stacks<'a>,
    top: Top,
}

impl<'a> Window<'a> {
    fn new(later: &'a Profile, earlier: &'a Profile) -> Self {
        let pairing = Pairing::new(later, earlier);
        Self {
            later,
            earlier,
            pairing,
            labels: LabelPairing::new(later, earlier),
            stacks: Stacks::new(later),
            top: Top::of(later, earlier),
        }
    }

    fn phases(&self) -> Vec<Phase> {
        let Pairing { now, then, .. } = &self.pairing;
        let before = Map::from_iter(then.phases.iter().copied().zip(&self.earlier.phases));
        let mut phases = self.later.phases.clone();
        for (number, phase) in now.phases.iter().zip(&mut phases) {
            if let Some(before) = before.get(number) {
                phase.apply(Sign::Minus, before);
            }
        }
        phases
    }

    fn heaps(&self) -> Heaps {
        let earlier = Map::from_iter(
            self.earlier
                .heaps
                .iter()
                .map(|it| (it.identity(), &*it.sites)),
        );
        let peak = |sites: &[Site]| {
            sites
                .iter()
                .map(|it| u128::from(it.peak_bytes))
                .sum::<u128>()
        };
        let in_window = |heap: &'a Heap| {
            let before = earlier.get(&heap.identity()).copied().unwrap_or_default();
            // Only the Rust heap has counted checkpoints.
            let top = match heap.kind {
                HeapKind::Rust => self.top,
                _ if peak(&heap.sites) > peak(before) => Top::Record,
                _ => Top::End,
            };
            Heap {
                kind: heap.kind,
                name: heap.name.clone(),
                sites: self.sites([&heap.sites, before], top),
            }
        };
        self.later.heaps.iter().map(in_window).collect()
    }

    fn gained(&self, live_bytes: u64) -> u64 {
        live_bytes.saturating_sub(self.earlier.totals.live_bytes)
    }

    fn timeline(&self) -> Vec<Checkpoint> {
        let before = self.earlier.timeline.last().copied().unwrap_or_default();
        let shifted = |checkpoint: &Checkpoint| Checkpoint {
            at_ns: checkpoint
                .at_ns
                .saturating_sub(self.earlier.run.duration_ns),
            blocks: checkpoint.blocks.saturating_sub(before.blocks),
            work: checkpoint.work.saturating_sub(before.work),
            live_bytes: self.gained(checkpoint.live_bytes),
            highest_bytes: self.gained(checkpoint.highest_bytes.min(self.top.point(self.later).1)),
        };
        self.later.timeline[self.pairing.first..]
            .iter()
            .map(shifted)
            .collect()
    }

    fn rss_timeline(&self) -> Vec<(u64, u64)> {
        let start_ns = self.earlier.run.duration_ns;
        let first = self.earlier.run.rss_bytes.map(|rss| (0, rss));
        let readings = self.later.rss_timeline.iter();
        let shifted =
            readings.filter_map(|&(at_ns, rss)| Some((at_ns.checked_sub(start_ns)?, rss)));
        first.into_iter().chain(shifted).collect()
    }

    /// Of `[later, earlier]` sites, those that allocated or gained something.
    fn sites(&self, sites: [&[Site]; 2], top: Top) -> Vec<Site> {
        let mut pairs = self.pairing.pairs(sites);
        pairs.retain(|pair| pair.place.0 == 0);
        let (mut live, mut highest) = (Vec::new(), Vec::new());
        for pair in &mut pairs {
            let timeline = Timeline::of([&pair.later], self.later.timeline.len());
            live.push(self.gain(pair, &timeline, Top::End));
            highest.push(self.gain(pair, &timeline, top));
            pair.later.labelled = self.labels.gains(pair);
            let unseen = self.unseen_span(pair);
            pair.later.spans = timeline.starting_at(self.pairing.first).into_spans();
            pair.later.spans.extend(unseen);
            pair.later.apply(Sign::Minus, &pair.earlier);
        }
        let changed = Vec::from_iter(pairs.into_iter().map(|pair| pair.later));
        let rows = Row::numbers(&self.stacks, &changed);
        let (live, highest) = (net_of_losses(&live, &rows), net_of_losses(&highest, &rows));
        let mut in_window = Vec::new();
        for (index, site) in changed.into_iter().enumerate() {
            let site = with_gains(site, live[index], highest[index]);
            if site.samples > 0 || Metric::ALL.iter().any(|&it| site.bytes(it).bytes > 0) {
                in_window.push(site);
            }
        }
        in_window
    }

    /// Stands for blocks that may have been live at the start with no sample, and are gone by the end.
    fn unseen_span(&self, pair: &Pair) -> Option<Span> {
        let last = (self.later.timeline.len()).saturating_sub(self.pairing.first + 1);
        let variance = self.pairing.unseen_variance(pair) as f32;
        (last > 0 && variance > 0.0).then_some(Span {
            from: 0,
            to: last as u16,
            bytes: 0,
            variance,
        })
    }

    /// What a pair held at `top`, less what it held at the start.
    fn gain(&self, pair: &Pair, timeline: &Timeline, top: Top) -> Gain {
        let (site, before) = (&pair.later, pair.earlier.bytes(Metric::Live));
        let usual_count = |held: Estimate| {
            site.allocated_count * held.share_of(site.bytes(Metric::Allocated)).min(1.0)
        };
        let (held, count) = match top {
            Top::Record => (site.bytes(Metric::Peak), site.peak_count),
            Top::End => (site.bytes(Metric::Live), site.live_count),
            // A checkpoint has only bytes, so its blocks are taken to be of the site's usual size.
            Top::Checkpoint(checkpoint) => (
                timeline.at(checkpoint),
                usual_count(timeline.at(checkpoint)),
            ),
        };
        Gain {
            bytes: held.bytes as f64 - before.bytes as f64,
            count: count - pair.earlier.live_count,
            variance: match top {
                Top::End => self.pairing.live_variance(pair),
                _ => variance_of_change([before, held], pair.allocated_variance()),
            },
        }
    }
}

/// A change in what one site holds, up or down.
#[derive(Clone, Copy, Default)]
struct Gain {
    bytes: f64,
    count: f64,
    variance: f64,
}

/// For each site, its row's net gain, shared among the sites that gained. Leaving losses out would
/// make a level line with many paths seem to grow by its sampling noise.
fn net_of_losses(gains: &[Gain], rows: &[usize]) -> Vec<Gain> {
    let mut sums = vec![(Gain::default(), 0.0); gains.len()];
    for (gain, &row) in gains.iter().zip(rows) {
        let (net, rises) = &mut sums[row];
        net.bytes += gain.bytes;
        net.count += gain.count;
        net.variance += gain.variance;
        *rises += gain.bytes.max(0.0);
    }
    let own_part = |(gain, &row): (&Gain, &usize)| {
        let (net, rises) = sums[row];
        let share = if gain.bytes > 0.0 && net.bytes > 0.0 {
            gain.bytes / rises
        } else {
            0.0
        };
        let part = |whole: f64| (share * whole).clamp(0.0, MAX_FIGURE);
        Gain {
            bytes: part(net.bytes).round(),
            count: part(net.count),
            variance: part(net.variance),
        }
    };
    gains.iter().zip(rows).map(own_part).collect()
}

/// A site whose running totals are the window's already, with its gains in place of its levels.
fn with_gains(mut site: Site, live: Gain, peak: Gain) -> Site {
    labels::fit(&mut site.labelled, live.bytes as u64);
    // What a site gained is taken to be as resident as all that it holds.
    let resident_share = |resident: u64| (resident as f64 / site.live_bytes.max(1) as f64).min(1.0);
    Site {
        live_bytes: live.bytes as u64,
        live_count: live.count,
        live_bytes_variance: live.variance,
        resident_bytes: (site.resident_bytes).map(|it| (live.bytes * resident_share(it)) as u64),
        peak_bytes: peak.bytes as u64,
        peak_count: peak.count,
        peak_bytes_variance: peak.variance,
        ..site
    }
}
