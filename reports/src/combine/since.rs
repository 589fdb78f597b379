//! What happened between two snapshots of one run.

use std::collections::HashMap;

use super::{Sign, Sums, add_site};
use crate::intern::Paths;
use crate::{Frame, Heap, Moment, Profile, Run, Site, Totals};

impl Run {
    /// Whether both are snapshots of one run from one starting point, and so share samples.
    pub fn is_same_as(&self, other: &Self) -> bool {
        !self.id.is_empty() && self.id == other.id
    }
}

impl Profile {
    /// What happened after `earlier`, a snapshot of the same run.
    ///
    /// Bytes and blocks allocated, phases and histograms are those of the stretch between the two.
    /// Live and peak figures are what was held above the level of `earlier`, and 0 where less was.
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
        let mut numbering = Numbering::default();
        let (now, then) = (numbering.of(self), numbering.of(earlier));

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
                sites: stretch.sites(now.sums(&heap.sites), &then.sums(before), top),
            }
        };
        let (mut sizes, mut lifetimes) = (self.sizes.clone(), self.lifetimes.clone());
        Sign::Minus.distribution(&mut sizes, &earlier.sizes);
        Sign::Minus.distribution(&mut lifetimes, &earlier.lifetimes);
        Self {
            run: stretch.run(),
            totals: stretch.totals(),
            timeline: stretch.timeline(),
            sites: stretch.sites(
                now.sums(&self.sites),
                &then.sums(&earlier.sites),
                stretch.top,
            ),
            heaps: self.heaps.iter().map(heap).collect(),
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

/// The variance of the change in live bytes between two snapshots, from their variances and that of
/// the bytes allocated in between.
///
/// Samples that are live in both cancel. The change is those that arrived less those that left, so
/// its variance is V(arrived) + V(left), and `later − earlier` is V(arrived) − V(left). What arrived
/// is live now and was allocated in between. Taking the smaller of those two is exact for a site
/// that frees nothing and for one that replaces all it holds, and too high for any other.
pub(crate) fn variance_of_growth(earlier: f64, later: f64, allocated: f64) -> f64 {
    let (arrived, net) = (later.min(allocated), later - earlier);
    (2.0 * arrived - net).max(net.abs()).min(f32::MAX.into())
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
    /// The first moment of the later timeline that is in the stretch.
    first: usize,
    top: Top,
}

impl<'a> Stretch<'a> {
    fn new(later: &'a Profile, earlier: &'a Profile) -> Self {
        let timeline = &later.timeline;
        let first = timeline.partition_point(|moment| moment.at_ns <= earlier.run.duration_ns);
        let top = match (first..timeline.len()).max_by_key(|&moment| timeline[moment].live_bytes) {
            _ if later.totals.peak_bytes > earlier.totals.peak_bytes => Top::Record,
            Some(moment) if moment + 1 < timeline.len() => Top::Moment(moment),
            _ => Top::End,
        };
        Self {
            later,
            earlier,
            first,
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
        self.later.timeline[self.first..]
            .iter()
            .map(shifted)
            .collect()
    }

    /// Those sites that allocated or gained something.
    fn sites(&self, later: Sums, earlier: &Sums, top: Top) -> Vec<Site> {
        let nothing = Site::default();
        let change = |(key, site)| self.site(site, earlier.get(&key).unwrap_or(&nothing), top);
        let is_active = |site: &Site| {
            site.samples > 0
                || site.allocated_bytes > 0
                || site.live_bytes > 0
                || site.peak_bytes > 0
        };
        later.into_iter().map(change).filter(is_active).collect()
    }

    fn site(&self, mut site: Site, before: &Site, top: Top) -> Site {
        let live = (site.live_bytes, site.live_count, site.live_bytes_variance);
        let highest = match top {
            Top::Record => (site.peak_bytes, site.peak_count, site.peak_bytes_variance),
            Top::End => live,
            Top::Moment(moment) => {
                // A checkpoint has only bytes, so these are taken to be of the site's usual kind.
                let bytes = site.series.get(moment).copied().unwrap_or(0);
                let share = (bytes as f64 / site.allocated_bytes.max(1) as f64).min(1.0);
                (
                    bytes,
                    site.allocated_count * share,
                    site.allocated_bytes_variance * share,
                )
            }
        };
        Sign::Minus.running_totals(&mut site, before);
        let allocated_variance = site.allocated_bytes_variance;
        let gained = |(bytes, mut count, variance): (u64, f64, f64)| match bytes
            .saturating_sub(before.live_bytes)
        {
            0 => (0, 0.0, 0.0),
            bytes => {
                Sign::Minus.real(&mut count, before.live_count);
                (
                    bytes,
                    count,
                    variance_of_growth(before.live_bytes_variance, variance, allocated_variance),
                )
            }
        };
        (site.live_bytes, site.live_count, site.live_bytes_variance) = gained(live);
        (site.peak_bytes, site.peak_count, site.peak_bytes_variance) = gained(highest);
        let series = site.series.iter().skip(self.first);
        site.series = series
            .map(|bytes| bytes.saturating_sub(before.live_bytes))
            .collect();
        site
    }
}

/// Gives equal numbers to the same stacks and phases of two snapshots.
#[derive(Default)]
struct Numbering<'a> {
    stacks: Paths<Call<'a>>,
    phases: Paths<&'a str>,
}

/// An address tells a call even if only one of the snapshots could name it.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Call<'a> {
    At(Option<&'a str>, u64),
    Named(&'a Frame),
}

/// The number of each node and each phase of one snapshot.
struct Numbers {
    nodes: Vec<u32>,
    phases: Vec<u32>,
}

impl<'a> Numbering<'a> {
    fn of(&mut self, profile: &'a Profile) -> Numbers {
        let mut nodes = Vec::with_capacity(profile.nodes.len());
        for node in &profile.nodes {
            let frame = &profile.frames[node.frame as usize];
            let module = frame
                .module
                .map(|module| profile.modules[module as usize].identity());
            nodes.push(
                match (
                    node.parent.map(|parent| nodes[parent as usize]),
                    frame.offset,
                ) {
                    (Some(outer), Some(_)) if frame.inlined => outer,
                    (caller, Some(offset)) => {
                        self.stacks.number((caller, Call::At(module, offset)))
                    }
                    (caller, None) => self.stacks.number((caller, Call::Named(frame))),
                },
            );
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

impl Numbers {
    fn sums(&self, sites: &[Site]) -> Sums {
        let mut sums = Sums::new();
        for site in sites {
            let key = (
                self.nodes[site.node as usize],
                site.phase.map(|phase| self.phases[phase as usize]),
            );
            let sum = sums.entry(key).or_insert_with(|| Site {
                node: site.node,
                phase: site.phase,
                ..Site::default()
            });
            add_site(sum, site);
            sum.series
                .resize(sum.series.len().max(site.series.len()), 0);
            for (sum, &bytes) in sum.series.iter_mut().zip(&site.series) {
                Sign::Plus.whole(sum, bytes);
            }
        }
        sums
    }
}
