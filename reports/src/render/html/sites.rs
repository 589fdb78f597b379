//! The figures that the page's scripts filter and sum.

use std::ptr;

use heapsift_profile::{Metric, Site, Span};
use serde::Serialize;

use super::labels::Labelled;
use super::paths::{Ends, Paths, Reader};
use crate::base::{Interner, Map};
use crate::findings::Report;
use crate::render::words::rows::name_and_location;

pub(super) struct Sites<'a> {
    pub(super) rows: Rows,
    pub(super) columns: Columns<'a>,
    pub(super) labelled: Labelled,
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
    /// By the address of each site.
    of_site: Map<usize, Numbers>,
    /// The first row with a site at each node.
    of_node: Map<u32, u32>,
    /// The first row with each home.
    of_home: Map<u32, u32>,
}

/// Where the page has one site.
#[derive(Clone, Copy, Default)]
pub(super) struct Numbers {
    pub(super) site: u32,
    pub(super) row: u32,
    pub(super) heap: u32,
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
    spans: Vec<&'a [Span]>,
}

#[derive(Default, Serialize)]
struct Amounts {
    bytes: Vec<u64>,
    variance: Vec<f64>,
    blocks: Vec<f64>,
    blocks_variance: Vec<f32>,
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
        let (mut labelled, mut index) = (Labelled::default(), RowIndex::default());
        for (heap, of_heap) in (0..).zip(&report.heaps) {
            for row in &of_heap.rows {
                let number = rows.heap.len() as u32;
                let (name, location) = name_and_location(stacks, row.home);
                rows.heap.push(heap);
                rows.name.push(strings.number(name));
                rows.location.push(strings.number(location));
                index.of_home.entry_or(row.home, || number);
                for &site in &row.sites {
                    let numbers = Numbers {
                        site: columns.row.len() as u32,
                        row: number,
                        heap,
                    };
                    *index.of_site.entry(ptr::from_ref(site).addr()) = numbers;
                    labelled.push(numbers.site, site);
                    index.of_node.entry_or(site.node, || number);
                    let call = stacks
                        .callee(site.node)
                        .map(|it| strings.number_text(&it.call));
                    columns.push(site, number, reader.ends(site.node, strings), call);
                }
            }
        }
        Self {
            rows,
            columns,
            labelled,
            index,
        }
    }
}

impl RowIndex {
    pub(super) fn numbers_of(&self, site: &Site) -> Option<Numbers> {
        self.of_site.get(&ptr::from_ref(site).addr()).copied()
    }

    /// A row that has a site at `node`.
    pub(super) fn row_at(&self, node: u32) -> Option<u32> {
        self.of_node.get(&node).copied()
    }

    /// The row that is named by the node `home`.
    pub(super) fn row_named_by(&self, home: u32) -> Option<u32> {
        self.of_home.get(&home).copied()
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
        self.spans.push(&site.spans);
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
