//! The figures that the page's scripts filter and sum.

use std::collections::BTreeMap;
use std::iter;

use serde::Serialize;

use super::paths::{Ends, Paths, Reader};
use super::strings::Strings;
use crate::text::rows::name_and_location;
use crate::{Estimate, Moment, Row, Site, Stacks};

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
    #[serde(skip)]
    home: Vec<u32>,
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
    allocated: Amounts,
    peak: Amounts,
    live: Amounts,
    sizes: Vec<&'a [f32]>,
    lifetimes: Vec<&'a [f32]>,
}

#[derive(Default, Serialize)]
struct Amounts {
    bytes: Vec<u64>,
    variance: Vec<f64>,
    blocks: Vec<f64>,
}

#[derive(Serialize)]
struct Timeline<'a> {
    moments: &'a [Moment],
    peak_at_ns: u64,
    peak_bytes: u64,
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
        let heaps = iter::once(&profile.sites).chain(profile.heaps.iter().map(|heap| &heap.sites));
        for (heap, sites_of_heap) in (0..).zip(heaps) {
            for row in Row::group(stacks, sites_of_heap) {
                let index = rows.home.len() as u32;
                let (name, location) = name_and_location(stacks, row.home);
                rows.heap.push(heap);
                rows.home.push(row.home);
                rows.name.push(strings.index(&name));
                rows.location.push(strings.index(&location));
                for site in &row.sites {
                    let call = stacks.callee(site.node).map(|it| strings.index(&it.call));
                    sites.push(site, index, reader.ends(site.node, strings), call);
                }
                series.extend(Series::of(&row, index));
            }
        }
        Self {
            rows,
            sites,
            timeline: Timeline {
                moments: &profile.timeline,
                peak_at_ns: profile.run.peak_at_ns,
                peak_bytes: profile.totals.peak_bytes,
                series,
            },
            size_bounds: Site::SIZE_BOUNDS,
            lifetime_bounds: Site::LIFETIME_BOUNDS_NS,
        }
    }

    /// Where a row of the global heap is among the page's.
    pub(super) fn index_of(&self, row: &Row<'_>) -> Option<usize> {
        self.rows.home.iter().position(|&home| home == row.home)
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
        self.allocated.push(site.allocated(), site.allocated_count);
        self.peak.push(site.peak(), site.peak_count);
        self.live.push(site.live(), site.live_count);
        self.sizes.push(&site.sizes);
        self.lifetimes.push(&site.lifetimes);
    }
}

impl Amounts {
    fn push(&mut self, estimate: Estimate, blocks: f64) {
        self.bytes.push(estimate.bytes);
        self.variance.push(estimate.variance);
        self.blocks.push(blocks);
    }
}

impl Series {
    fn of(row: &Row<'_>, index: u32) -> impl Iterator<Item = Self> {
        let mut by_phase = BTreeMap::<_, BTreeMap<usize, u64>>::new();
        for site in &row.sites {
            for (moment, &bytes) in site.series.iter().enumerate().filter(|it| *it.1 > 0) {
                let held = by_phase.entry(site.phase).or_default();
                let sum = held.entry(moment).or_default();
                *sum = sum.saturating_add(bytes);
            }
        }
        by_phase.into_iter().map(move |(phase, held)| Self {
            row: index,
            phase,
            held,
        })
    }
}
