//! The figures that the page's scripts filter and sum.

use std::collections::{BTreeMap, HashMap};
use std::{iter, ptr};

use serde::Serialize;

use super::paths::{Ends, Paths, Reader};
use super::strings::Strings;
use crate::text::rows::name_and_location;
use crate::{Metric, Moment, Profile, Row, Site, Stacks};

/// The timeline has so many series, those that held the most.
const MAX_SERIES: usize = 1536;

/// The parts of `Report` in `page/scripts/data.js` that have these names.
#[derive(Serialize)]
pub(super) struct Sites<'a> {
    rows: Rows,
    sites: Columns<'a>,
    timeline: Timeline<'a>,
    size_bounds: [u64; 9],
    lifetime_bounds: [u64; 9],
}

/// The rows of the global heap, which is heap 0, then those of each named heap.
#[derive(Default, Serialize)]
struct Rows {
    heap: Vec<u32>,
    name: Vec<u32>,
    location: Vec<u32>,
    /// The row of each site, by its address.
    #[serde(skip)]
    of_site: HashMap<*const Site, u32>,
    /// The first row with a site at each node.
    #[serde(skip)]
    of_node: HashMap<u32, u32>,
}

/// A column for each field, as that is half the size of a list of objects. A row's sites are adjacent.
#[derive(Default, Serialize)]
struct Columns<'a> {
    row: Vec<u32>,
    phase: Vec<Option<u32>>,
    home: Vec<u32>,
    leaf: Vec<u32>,
    call: Vec<Option<u32>>,
    samples: Vec<u64>,
    resident: Vec<Option<u64>>,
    #[serde(flatten)]
    by_metric: BTreeMap<&'static str, Amounts>,
    sizes: Vec<&'a [f32]>,
    lifetimes: Vec<&'a [f32]>,
}

#[derive(Default, Serialize)]
struct Amounts {
    bytes: Vec<u64>,
    variance: Vec<f64>,
    blocks: Vec<f64>,
    blocks_variance: Vec<f32>,
}

#[derive(Serialize)]
struct Timeline<'a> {
    moments: &'a [Moment],
    peak_at_ns: u64,
    peak_bytes: u64,
    rss: &'a [(u64, u64)],
    peak_rss_bytes: Option<u64>,
    series: Vec<Series>,
}

/// What one row held of the blocks that it allocated in one phase.
#[derive(Serialize)]
struct Series {
    row: u32,
    phase: Option<u32>,
    /// Bytes by moment, without the zeros.
    held: BTreeMap<usize, u64>,
}

impl<'a> Sites<'a> {
    pub(super) fn new(stacks: &Stacks<'a>, paths: &mut Paths, strings: &mut Strings) -> Self {
        let profile = stacks.profile();
        let mut reader = Reader::new(stacks, paths, strings);
        let (mut rows, mut sites, mut series) = (Rows::default(), Columns::default(), Vec::new());
        sites.by_metric = Metric::ALL
            .map(|metric| (metric.key(), Amounts::default()))
            .into();
        let named = profile.heaps.iter().map(|heap| Row::of_heap(stacks, heap));
        let heaps = iter::once(Row::group(stacks, &profile.sites)).chain(named);
        for (heap, rows_of_heap) in (0..).zip(heaps) {
            for row in rows_of_heap {
                let index = rows.heap.len() as u32;
                let (name, location) = name_and_location(stacks, row.home);
                rows.heap.push(heap);
                rows.name.push(strings.index(&name));
                rows.location.push(strings.index(&location));
                for site in &row.sites {
                    rows.of_site.insert(*site, index);
                    rows.of_node.entry(site.node).or_insert(index);
                    let call = stacks.callee(site.node).map(|it| strings.index(&it.call));
                    sites.push(site, index, reader.ends(site.node, strings), call);
                }
                series.extend(Series::of(profile, &row, index));
                if series.len() >= 2 * MAX_SERIES {
                    keep_largest(&mut series);
                }
            }
        }
        keep_largest(&mut series);
        Self {
            rows,
            sites,
            timeline: Timeline {
                moments: &profile.timeline,
                peak_at_ns: profile.run.peak_at_ns,
                peak_bytes: profile.totals.peak_bytes,
                rss: &profile.rss_timeline,
                peak_rss_bytes: profile.run.peak_rss_bytes,
                series,
            },
            size_bounds: Site::SIZE_BOUNDS,
            lifetime_bounds: Site::LIFETIME_BOUNDS_NS,
        }
    }

    /// The row that has `site`.
    pub(super) fn row_of(&self, site: &Site) -> Option<u32> {
        self.rows.of_site.get(&ptr::from_ref(site)).copied()
    }

    /// A row that has a site at `node`.
    pub(super) fn row_at(&self, node: u32) -> Option<u32> {
        self.rows.of_node.get(&node).copied()
    }

    pub(super) fn heap_of(&self, row: u32) -> u32 {
        self.rows.heap[row as usize]
    }
}

impl<'a> Columns<'a> {
    fn push(&mut self, site: &'a Site, row: u32, ends: Ends, call: Option<u32>) {
        self.row.push(row);
        self.phase.push(site.phase);
        self.home.push(ends.home);
        self.leaf.push(ends.leaf);
        self.call.push(call);
        self.samples.push(site.samples);
        self.resident.push(site.resident_bytes);
        for metric in Metric::ALL {
            self.by_metric
                .entry(metric.key())
                .or_default()
                .push(metric, site);
        }
        self.sizes.push(&site.sizes);
        self.lifetimes.push(&site.lifetimes);
    }
}

impl Amounts {
    fn push(&mut self, metric: Metric, site: &Site) {
        let (bytes, blocks) = (metric.of(site), metric.blocks_of(site));
        self.bytes.push(bytes.bytes);
        self.variance.push(bytes.variance);
        self.blocks.push(blocks.count);
        self.blocks_variance.push(blocks.variance as f32);
    }
}

impl Series {
    fn of(profile: &Profile, row: &Row<'_>, index: u32) -> impl Iterator<Item = Self> {
        let mut by_phase = BTreeMap::<_, Vec<_>>::new();
        for &site in row.sites.iter().filter(|site| site.has_history()) {
            by_phase.entry(site.phase).or_default().push(site);
        }
        let series = by_phase.into_iter().map(move |(phase, sites)| {
            let held = crate::Timeline::shown(profile, &sites)
                .into_iter()
                .enumerate();
            Self {
                row: index,
                phase,
                held: held.filter(|&(_, bytes)| bytes > 0).collect(),
            }
        });
        series.filter(|series| !series.held.is_empty())
    }
}

fn keep_largest(series: &mut Vec<Series>) {
    if series.len() > MAX_SERIES {
        series.sort_by_cached_key(|series| std::cmp::Reverse(series.held.values().max().copied()));
        series.truncate(MAX_SERIES);
    }
}
