//! A report's rows, as values.

use std::collections::HashMap;
use std::ops::Deref;
use std::{fmt, slice};

use heapsift_allocator::PagedArc;
use heapsift_profile::{Error, HeapKind, Metric, Profile};
use heapsift_reports::{
    self as reports, Cutoff, Finding, HeapRows, Report, Stacks, Topic, heaviest_first,
};

use super::uncounted;

/// A figure that comes from samples, with its 95% interval. Where it is exact, the three are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Estimate {
    /// The estimate.
    pub value: u64,
    /// The lower end of the interval.
    pub low: u64,
    /// The upper end of the interval. It means nothing if `value` is 0, since there is then no sample.
    pub high: u64,
}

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
        let mut rows = Vec::from_iter(heaps.flat_map(|heap| &heap.rows).map(|line| Row {
            growth: growing.get(&key(line)).and_then(|it| Growth::of(it)),
            ..Row::new(&report.stacks, line, described.get(&key(line)).copied())
        }));
        heaviest_first(&mut rows, |row| {
            (row.live_bytes.value, row.allocated_bytes.value)
        });
        rows
    })
}

/// Those of a report's "Kept growing".
#[inline] // As its callers are.
pub(super) fn growing(profile: &Profile) -> Result<Rows, Error> {
    list(profile, |report| {
        let row = |finding: &Finding<'_>| Row {
            growth: Growth::of(finding),
            ..Row::new(&report.stacks, &finding.row, Some(finding))
        };
        report.of(Topic::Growing).iter().map(row).collect()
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
    fn new(stacks: &Stacks<'_>, row: &reports::Row<'_>, finding: Option<&Finding<'_>>) -> Self {
        let (call, block_type) = match finding {
            Some(finding) => (finding.call.as_ref(), finding.block_type.clone()),
            // No section of a report has the row, so its largest site describes it.
            None => {
                let largest = row.sites.iter().max_by_key(|site| site.allocated_bytes);
                let node = largest.map_or(row.home, |site| site.node);
                (stacks.callee(node), stacks.block_type(node))
            }
        };
        let (place, blocks) = (stacks.place(row.home), row.figures.blocks);
        let bytes = |metric| Estimate::new(row.figures.bytes(metric));
        Self {
            function: place.function.name,
            file: place.function.file,
            line: place.line,
            call: call.map(|function| function.call.clone()),
            block_type,
            is_malloc: row.heap == HeapKind::C,
            allocations: Estimate::new(heapsift_profile::Estimate::new(
                blocks.count.round() as u64,
                blocks.variance,
            )),
            allocated_bytes: bytes(Metric::Allocated),
            live_bytes: bytes(Metric::Live),
            peak_bytes: bytes(Metric::Peak),
            growth: None,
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

impl Estimate {
    fn new(estimate: heapsift_profile::Estimate) -> Self {
        let (value, (low, high)) = (estimate.bytes, estimate.interval().into_inner());
        Self {
            value,
            low: value.min(low.round() as u64),
            high: value.max(high.round() as u64),
        }
    }
}
