//! The figures that the page's scripts filter and sum.

use std::ptr;

use heapsift_profile::{Metric, Profile, Site};
use serde::Serialize;

use super::paths::{Ends, Paths, Reader};
use crate::base::{Interner, Map, heaviest_first, sort_by};
use crate::findings::{Report, Row};
use crate::render::words::rows::name_and_location;
use crate::timeline::Timeline;

/// The timeline has this many series, those that held the most.
const MAX_SERIES: usize = 1536;

pub(super) struct Sites<'a> {
    pub(super) rows: Rows,
    pub(super) columns: Columns<'a>,
    pub(super) series: Vec<Series>,
    pub(super) index: RowIndex,
}

/// The rows of every heap, in the order of the heaps.
#[derive(Default, Serialize)]
pub(super) struct Rows {
    heap: Vec<u32>,
    name: Vec<u32>,
    location: Vec<u32>,
}

/// Finds the numbers of rows, for links to them.
#[derive(Default)]
pub(super) struct RowIndex {
    /// The row and the heap of each site, by its address.
    of_site: Map<usize, (u32, u32)>,
    /// The first row with a site at each node.
    of_node: Map<u32, u32>,
}

/// A column for each field, as that is half the size of a list of objects. A row's sites are adjacent.
#[derive(Default, Serialize)]
pub(super) struct Columns<'a> {
    row: Vec<u32>,
    phase: Vec<Option<u32>>,
    home: Vec<u32>,
    leaf: Vec<u32>,
    call: Vec<Option<u32>>,
    samples: Vec<u64>,
    resident: Vec<Option<u64>>,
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
    blocks_variance: Vec<f32>,
}

/// What one row held of the blocks that it allocated in one phase.
#[derive(Serialize)]
pub(super) struct Series {
    row: u32,
    phase: Option<u32>,
    /// Each checkpoint at which it held any, with its bytes.
    held: Vec<(u64, u64)>,
}

impl<'a> Sites<'a> {
    pub(super) fn new(
        report: &Report<'a>,
        paths: &mut Paths,
        strings: &mut Interner<String>,
    ) -> Self {
        let stacks = &report.stacks;
        let mut reader = Reader::new(stacks, paths, strings);
        let (mut rows, mut columns) = (Rows::default(), Columns::default());
        let (mut series, mut index) = (Vec::new(), RowIndex::default());
        for (heap, of_heap) in (0..).zip(&report.heaps) {
            for row in &of_heap.rows {
                let number = rows.heap.len() as u32;
                let (name, location) = name_and_location(stacks, row.home);
                rows.heap.push(heap);
                rows.name.push(strings.number(name));
                rows.location.push(strings.number(location));
                for &site in &row.sites {
                    *index.of_site.entry(ptr::from_ref(site).addr()) = (number, heap);
                    index.of_node.entry_or(site.node, || number);
                    let call = stacks
                        .callee(site.node)
                        .map(|it| strings.number_text(&it.call));
                    columns.push(site, number, reader.ends(site.node, strings), call);
                }
                add_series(&mut series, report.profile(), row, number);
                if series.len() >= 2 * MAX_SERIES {
                    keep_largest(&mut series);
                }
            }
        }
        keep_largest(&mut series);
        Self {
            rows,
            columns,
            series,
            index,
        }
    }
}

impl RowIndex {
    /// The row that has `site`, and its heap.
    pub(super) fn row_of(&self, site: &Site) -> Option<(u32, u32)> {
        self.of_site.get(&ptr::from_ref(site).addr()).copied()
    }

    /// A row that has a site at `node`.
    pub(super) fn row_at(&self, node: u32) -> Option<u32> {
        self.of_node.get(&node).copied()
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
        self.allocated.push(Metric::Allocated, site);
        self.peak.push(Metric::Peak, site);
        self.live.push(Metric::Live, site);
        self.sizes.push(&site.sizes);
        self.lifetimes.push(&site.lifetimes);
    }
}

impl Amounts {
    fn push(&mut self, metric: Metric, site: &Site) {
        let (bytes, blocks) = (site.bytes(metric), site.blocks(metric));
        self.bytes.push(bytes.bytes);
        self.variance.push(bytes.variance);
        self.blocks.push(blocks.count);
        self.blocks_variance.push(blocks.variance as f32);
    }
}

fn add_series(series: &mut Vec<Series>, profile: &Profile, row: &Row<'_>, number: u32) {
    let mut sites = row.sites.clone();
    sites.retain(|site| !site.spans.is_empty());
    sort_by(&mut sites, |a, b| a.phase.cmp(&b.phase));
    for of_phase in sites.chunk_by(|a, b| a.phase == b.phase) {
        let mut held = Vec::from_iter((0..).zip(Timeline::shown(profile, of_phase)));
        held.retain(|&(_, bytes)| bytes > 0);
        held.shrink_to_fit();
        if !held.is_empty() {
            series.push(Series {
                row: number,
                phase: of_phase[0].phase,
                held,
            });
        }
    }
}

fn keep_largest(series: &mut Vec<Series>) {
    if series.len() > MAX_SERIES {
        heaviest_first(series, |it| {
            it.held.iter().map(|held| held.1).max().unwrap_or(0)
        });
        series.truncate(MAX_SERIES);
    }
}
