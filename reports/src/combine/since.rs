//! What happened between two snapshots of one run.

use std::collections::HashMap;

use super::Sign;
use super::labels::{self, LabelPairing};
use super::pairing::{Pair, Pairing, variance_of_change};
use crate::estimate::MAX_FIGURE;
use crate::{Estimate, Heap, Metric, Moment, Profile, Row, Run, Site, Stacks, Timeline, Totals};

impl Profile {
    /// What happened after `earlier`, a snapshot of the same run.
    ///
    /// Bytes and blocks allocated, phases and histograms are those of the stretch between the two.
    /// Live and peak figures are what each line held above its level in `earlier`, and 0 where it
    /// held less.
    /// The peak is the run's if that came in the stretch, and otherwise its highest checkpoint.
    ///
    /// Nothing in a profile of another run is a part of this one, which is then returned whole.
    /// If `earlier` is in fact the later, the stretch is empty.
    pub fn since(&self, earlier: &Self) -> Self {
        if !self.run.is_same_as(&earlier.run) {
            return self.clone();
        }
        if earlier.run.duration_ns > self.run.duration_ns {
            return self.since(self);
        }
        let stretch = Stretch::new(self, earlier);
        let Pairing { now, then, .. } = &stretch.pairing;

        let mut phases = self.phases.clone();
        let earlier_phases: HashMap<_, _> = then.phases.iter().zip(&earlier.phases).collect();
        for (number, phase) in now.phases.iter().zip(&mut phases) {
            if let Some(before) = earlier_phases.get(number) {
                Sign::Minus.phase(phase, before);
            }
        }
        let earlier_heaps: HashMap<_, _> = earlier
            .heaps
            .iter()
            .map(|heap| (&heap.name, &*heap.sites))
            .collect();
        let heap = |heap: &Heap| {
            let before = earlier_heaps.get(&heap.name).copied().unwrap_or_default();
            let peak = |sites: &[Site]| {
                sites
                    .iter()
                    .map(|site| u128::from(site.peak_bytes))
                    .sum::<u128>()
            };
            let top = if peak(&heap.sites) > peak(before) {
                Top::Record
            } else {
                Top::End
            };
            Heap {
                name: heap.name.clone(),
                sites: stretch.sites([&heap.sites, before], top),
            }
        };
        let (mut sizes, mut lifetimes) = (self.sizes.clone(), self.lifetimes.clone());
        Sign::Minus.distribution(&mut sizes, &earlier.sizes);
        Sign::Minus.distribution(&mut lifetimes, &earlier.lifetimes);
        Self {
            run: stretch.run(),
            totals: stretch.totals(),
            timeline: stretch.timeline(),
            sites: stretch.sites([&self.sites, &earlier.sites], stretch.top),
            heaps: self.heaps.iter().map(heap).collect(),
            // Owners are of the whole peak, and a stretch has only what was gained.
            frees: Vec::new(),
            scan: self.scan,
            label_sets: stretch.labels.sets(self, earlier),
            memory: self.memory,
            memory_before: earlier.memory,
            rss_timeline: stretch.rss_timeline(),
            phases,
            sizes,
            lifetimes,
            modules: self.modules.clone(),
            frames: self.frames.clone(),
            nodes: self.nodes.clone(),
            cost: self.cost.clone(),
        }
    }
}

/// When a heap was highest within the stretch.
#[derive(Clone, Copy)]
enum Top {
    /// At the peak of the whole run.
    Record,
    /// At this moment of the later timeline.
    Moment(usize),
    End,
}

struct Stretch<'a> {
    later: &'a Profile,
    earlier: &'a Profile,
    pairing: Pairing<'a>,
    labels: LabelPairing,
    stacks: Stacks<'a>,
    top: Top,
}

impl<'a> Stretch<'a> {
    fn new(later: &'a Profile, earlier: &'a Profile) -> Self {
        let (timeline, pairing) = (&later.timeline, Pairing::new(later, earlier));
        let top = match (pairing.first..timeline.len())
            .max_by_key(|&moment| timeline[moment].live_bytes)
        {
            _ if later.totals.peak_bytes > earlier.totals.peak_bytes => Top::Record,
            Some(moment) if moment + 1 < timeline.len() => Top::Moment(moment),
            _ => Top::End,
        };
        Self {
            later,
            earlier,
            pairing,
            labels: LabelPairing::new(later, earlier),
            stacks: Stacks::new(later),
            top,
        }
    }

    /// The time and the counted bytes of the top.
    fn highest(&self) -> (u64, u64) {
        let Profile {
            run,
            totals,
            timeline,
            ..
        } = self.later;
        match self.top {
            Top::Record => (run.peak_at_ns, totals.peak_bytes),
            Top::Moment(moment) => (timeline[moment].at_ns, timeline[moment].live_bytes),
            Top::End => (run.duration_ns, totals.live_bytes),
        }
    }

    fn run(&self) -> Run {
        let (run, start_ns) = (&self.later.run, self.earlier.run.duration_ns);
        Run {
            // Only stretches from the same snapshot hold all of one another's earlier samples.
            id: format!("{}+{start_ns:x}", run.id),
            is_stretch: true,
            started_unix_ns: run.started_unix_ns.saturating_add(start_ns),
            duration_ns: run.duration_ns - start_ns,
            peak_at_ns: self.highest().0.saturating_sub(start_ns),
            // The resident set is the whole process's, and its peak may be from before.
            peak_rss_bytes: None,
            ..run.clone()
        }
    }

    fn gained(&self, live_bytes: u64) -> u64 {
        live_bytes.saturating_sub(self.earlier.totals.live_bytes)
    }

    fn totals(&self) -> Totals {
        let (now, then) = (self.later.totals, self.earlier.totals);
        Totals {
            allocated_bytes: now.allocated_bytes.saturating_sub(then.allocated_bytes),
            live_bytes: self.gained(now.live_bytes),
            peak_bytes: self.gained(self.highest().1),
        }
    }

    fn timeline(&self) -> Vec<Moment> {
        let blocks_before = self
            .earlier
            .timeline
            .last()
            .map_or(0, |moment| moment.blocks);
        let shifted = |moment: &Moment| Moment {
            at_ns: moment.at_ns.saturating_sub(self.earlier.run.duration_ns),
            blocks: moment.blocks.saturating_sub(blocks_before),
            live_bytes: self.gained(moment.live_bytes),
            highest_bytes: self.gained(moment.highest_bytes.min(self.highest().1)),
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
        let (mut changed, mut live, mut highest) = (Vec::new(), Vec::new(), Vec::new());
        for pair in self.pairing.pairs(sites).filter(|pair| pair.place.0 == 0) {
            let timeline = Timeline::of([&pair.later], self.later.timeline.len());
            live.push(self.gain(&pair, &timeline, Top::End));
            highest.push(self.gain(&pair, &timeline, top));
            let labelled = self.labels.gains(&pair);
            let mut site = Site {
                labelled,
                ..pair.later
            };
            Sign::Minus.running_totals(&mut site, &pair.earlier);
            site.spans = timeline.starting_at(self.pairing.first).into_spans();
            if !sites[0][pair.place.1].series.is_empty() {
                let series = timeline.bytes().into_iter().skip(self.pairing.first);
                site.series = series
                    .map(|bytes| bytes.saturating_sub(pair.earlier.live_bytes))
                    .collect();
            }
            changed.push(site);
        }
        let rows = Row::numbers(&self.stacks, &changed);
        let gains = net_of_losses(&live, &rows).zip(net_of_losses(&highest, &rows));
        for (site, (live, highest)) in changed.iter_mut().zip(gains) {
            // What a site gained is taken to be as resident as all that it holds.
            let share = |resident: u64| resident as f64 / site.live_bytes.max(1) as f64;
            site.resident_bytes =
                (site.resident_bytes).map(|it| (live.0 as f64 * share(it).min(1.0)) as u64);
            (site.live_bytes, site.live_count, site.live_bytes_variance) = live;
            (site.peak_bytes, site.peak_count, site.peak_bytes_variance) = highest;
            labels::fit(&mut site.labelled, site.live_bytes);
        }
        changed.retain(|site| {
            site.samples > 0 || Metric::ALL.iter().any(|metric| metric.of(site).bytes > 0)
        });
        changed
    }

    /// What a pair held at `top`, less what it held at the start.
    fn gain(&self, pair: &Pair, timeline: &Timeline, top: Top) -> Gain {
        let (site, before) = (&pair.later, Metric::Live.of(&pair.earlier));
        let usual_count = |held: Estimate| {
            site.allocated_count * held.share_of(Metric::Allocated.of(site)).min(1.0)
        };
        let (held, count) = match top {
            Top::Record => (Metric::Peak.of(site), site.peak_count),
            Top::End => (Metric::Live.of(site), site.live_count),
            // A checkpoint has only bytes, so its blocks are taken to be of the site's usual size.
            Top::Moment(moment) => (timeline.at(moment), usual_count(timeline.at(moment))),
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

/// Bytes, blocks and variance for each site: its row's net gain, shared among the sites that gained.
/// Leaving losses out would make a level line with many paths seem to grow by its sampling noise.
fn net_of_losses(gains: &[Gain], rows: &[usize]) -> impl Iterator<Item = (u64, f64, f64)> {
    let mut sums = vec![(Gain::default(), 0.0); gains.len()];
    for (gain, &row) in gains.iter().zip(rows) {
        let (net, rises) = &mut sums[row];
        net.bytes += gain.bytes;
        net.count += gain.count;
        net.variance += gain.variance;
        *rises += gain.bytes.max(0.0);
    }
    gains.iter().zip(rows).map(move |(gain, &row)| {
        let (net, rises) = sums[row];
        let share = if gain.bytes > 0.0 && net.bytes > 0.0 {
            gain.bytes / rises
        } else {
            0.0
        };
        let part = |whole: f64| (share * whole).clamp(0.0, MAX_FIGURE);
        (
            part(net.bytes).round() as u64,
            part(net.count),
            part(net.variance),
        )
    })
}
