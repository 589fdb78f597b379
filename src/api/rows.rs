//! A report's rows, as values.

use std::collections::HashMap;
use std::ops::Deref;
use std::{fmt, slice};

use heapsift_allocator::PagedArc;
use heapsift_profile::{Error, HeapKind, Metric, Profile};
use heapsift_reports::{
    self as reports, Cutoff, Finding, HeapRows, Report, Stacks, Topic, heaviest_first,
};

use super::estimate::Estimate;
use super::row_details::{self, CallPath, Holder, RowLabel};
use super::uncounted;

/// Call paths are many times the size of a row, so only this many rows of a list have them.
const ROWS_WITH_PATHS: usize = 1000;

/// One line of the program, with all that it allocated by any call path and in any phase.
///
/// Its texts are as a report shows them, and may get better from one release to the next.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// Such as `app::Cache::remember`, or `app+0x1a2b` if the frame could not be symbolized.
    pub function: String,
    /// The source file, relative to the workspace or starting with its package's folder.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// What the line called to allocate, such as `Vec::push` or `format!`.
    pub call: Option<String>,
    /// The type of most of that call's blocks, such as `Arc<Ticket>`, if the debug info has it.
    pub block_type: Option<String>,
    /// Whether the blocks are in the C heap, which [`Totals`](crate::Totals) doesn't include.
    pub is_malloc: bool,
    /// The blocks allocated. A `realloc` counts as one.
    pub allocations: Estimate,
    /// Their sizes, added up.
    pub allocated_bytes: Estimate,
    /// The bytes not yet freed.
    pub live_bytes: Estimate,
    /// The bytes that it held when the whole heap peaked.
    pub peak_bytes: Estimate,
    /// How its live bytes rose, if they kept growing.
    pub growth: Option<Growth>,
    /// What holds its live bytes, the largest first. It is empty unless the profile has a scan that
    /// found out, as with `HEAPSIFT_HOLDERS=on`.
    pub holders: Vec<Holder>,
    /// Up to 10 labels of its live bytes, the largest first.
    pub labels: Vec<RowLabel>,
    /// Up to 3 call paths, the largest first: by gain in [`Profile::growing`](crate::Profile::growing),
    /// and otherwise by live bytes if it has any. Only the first 1,000 rows of a list have them.
    pub paths: Vec<CallPath>,
}

/// How a [`Row`] grew.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Growth {
    /// The live bytes that it gained, even if they were freed as the program ended.
    pub gained_bytes: Estimate,
    /// The mean rate since it began to grow.
    pub bytes_per_second: f64,
}

/// A list of [`Row`]s, which derefs to a slice. As with a [`Profile`](crate::Profile), holding one
/// doesn't show in the figures, and its clones share its memory.
#[derive(Clone)]
pub struct Rows(PagedArc<Vec<Row>>);

impl Deref for Rows {
    type Target = [Row];

    fn deref(&self) -> &[Row] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Rows {
    type Item = &'a Row;
    type IntoIter = slice::Iter<'a, Row>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

/// Every row of the Rust heap and the C heap.
#[inline] // As its callers are.
pub(super) fn all(profile: &Profile) -> Result<Rows, Error> {
    list(profile, |report| {
        let stacks = &report.stacks;
        let key = |row: &reports::Row<'_>| (row.home, row.heap);
        let by_line = |topics: &[Topic]| -> HashMap<_, _> {
            let found = topics.iter().flat_map(|&topic| report.of(topic));
            // Growth that is spread over many lines belongs to none of them.
            let found = found.filter(|it| it.growth.as_ref().is_none_or(|it| it.lines <= 1));
            found.map(|it| (key(&it.row), it)).collect()
        };
        // A later topic replaces an earlier one, so a row that has live bytes is described by those.
        let described = by_line(&[Topic::Churn, Topic::Peak, Topic::Live]);
        let growing = by_line(&[Topic::Growing]);
        let heaps = report.heaps.iter().filter(|heap| heap.is_ranked());
        let mut lines = Vec::from_iter(heaps.flat_map(|heap| &heap.rows));
        heaviest_first(&mut lines, |line| {
            let bytes = |metric| line.figures.bytes(metric).bytes;
            (bytes(Metric::Live), bytes(Metric::Allocated))
        });
        let row = |(rank, line): (usize, &reports::Row<'_>)| {
            let row = match described.get(&key(line)) {
                Some(finding) => Row::new(stacks, finding, rank),
                None => Row::new(stacks, &Finding::new(stacks, line, Metric::Allocated), rank),
            };
            let growth = growing.get(&key(line)).and_then(|it| Growth::of(it));
            Row { growth, ..row }
        };
        lines.into_iter().enumerate().map(row).collect()
    })
}

/// Those of a report's "Kept growing".
#[inline] // As its callers are.
pub(super) fn growing(profile: &Profile) -> Result<Rows, Error> {
    list(profile, |report| {
        let row = |(rank, finding)| Row::new(&report.stacks, finding, rank);
        report
            .of(Topic::Growing)
            .iter()
            .enumerate()
            .map(row)
            .collect()
    })
}

#[inline] // As its callers are.
fn list(profile: &Profile, choose: fn(&Report<'_>) -> Vec<Row>) -> Result<Rows, Error> {
    let make = || {
        let stacks = Stacks::new(profile);
        let heaps = HeapRows::all(&stacks);
        Ok(choose(&Report::of_rows(stacks, heaps, Cutoff::EVERYTHING)))
    };
    // SAFETY: `make` takes no lock, and returns plain data.
    uncounted::work(|_, budget| unsafe { budget.keep_clone(make) }.map(Rows))
}

impl Row {
    #[inline] // As its callers are.
    fn new(stacks: &Stacks<'_>, finding: &Finding<'_>, rank: usize) -> Self {
        let row = &finding.row;
        let (place, blocks) = (stacks.place(row.home), row.figures.blocks);
        let bytes = |metric| Estimate::new(row.figures.bytes(metric));
        Self {
            function: place.function.name,
            file: place.function.file,
            line: place.line,
            call: finding.call.as_ref().map(|function| function.call.clone()),
            block_type: finding.block_type.clone(),
            is_malloc: row.heap == HeapKind::C,
            allocations: Estimate::new(heapsift_profile::Estimate::new(
                blocks.count.round() as u64,
                blocks.variance,
            )),
            allocated_bytes: bytes(Metric::Allocated),
            live_bytes: bytes(Metric::Live),
            peak_bytes: bytes(Metric::Peak),
            growth: Growth::of(finding),
            holders: row_details::holders(stacks, finding),
            labels: row_details::labels(stacks, finding),
            paths: match rank < ROWS_WITH_PATHS {
                true => row_details::paths(stacks, finding),
                false => Vec::new(),
            },
        }
    }
}

impl Growth {
    fn of(finding: &Finding<'_>) -> Option<Self> {
        finding.growth.as_ref().map(|growth| Self {
            gained_bytes: Estimate::new(finding.bytes),
            bytes_per_second: growth.bytes_per_second,
        })
    }
}
