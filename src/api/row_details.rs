//! What a row says beyond its figures: its holders, its labels and its call paths.

use heapsift_reports::{self as reports, Finding, Ownership, Stacks};

use super::estimate::Estimate;

const MAX_LABELS: usize = 10;
/// Hidden frames count too.
const MAX_FRAMES_FOLLOWED: usize = 512;
const MAX_FRAMES: usize = 32;

/// A line of a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// Such as `app::Cache::remember`.
    pub function: String,
    /// The source file, as in a [`Row`](crate::Row).
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

/// What keeps some of a row's live bytes alive.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Holder {
    /// What a report has after `held by`, such as `HashMap<u64, Arc<Part>> in Arc<Store>`.
    pub what: String,
    /// The line that allocated it, if it is a block.
    pub from: Option<Place>,
    /// The path of the static or the thread-local that it lies under, if that is known.
    pub variable: Option<String>,
    /// The part of the row that it holds, from 0 to 1. Nearly all counts as 1.
    pub share: f64,
    /// Whether another holder has a strong reference to the same blocks.
    pub is_shared: bool,
    /// Whether it is only one of several candidates, which a report marks `perhaps`.
    pub is_uncertain: bool,
}

/// A [label](crate::label()) that some of a row's live bytes have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowLabel {
    /// Such as `tenant`.
    pub key: String,
    /// Such as `t1234`.
    pub value: String,
    /// Those bytes.
    pub live_bytes: Estimate,
}

/// One way by which a row's line is reached.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallPath {
    /// Its part of the row, from 0 to 1.
    pub share: f64,
    /// The row's line and then its callers, up to 32, without the frames that a report hides.
    pub frames: Vec<Place>,
}

impl Place {
    fn new(place: reports::Place) -> Self {
        Self {
            function: place.function.name,
            file: place.function.file,
            line: place.line,
        }
    }
}

#[inline] // As its callers are.
pub(super) fn holders(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Vec<Holder> {
    let holder = |it: &reports::Holder| Holder {
        what: reports::what_holds(stacks, it, finding.row.heap),
        from: (it.container).map(|node| Place::new(stacks.place(stacks.home(node)))),
        variable: it.variable.clone(),
        share: it.share.unwrap_or(1.0),
        is_shared: it.ownership == Ownership::Shared,
        is_uncertain: it.ownership == Ownership::Possible,
    };
    finding.holders.iter().map(holder).collect()
}

#[inline] // As its callers are.
pub(super) fn labels(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Vec<RowLabel> {
    let all = reports::labels_of_row(stacks.profile(), &finding.row.sites).into_iter();
    let label = |(label, bytes): (reports::Label<'_>, _)| RowLabel {
        key: label.key.to_owned(),
        value: label.value.to_owned(),
        live_bytes: Estimate::new(bytes),
    };
    all.take(MAX_LABELS).map(label).collect()
}

#[inline] // As its callers are.
pub(super) fn paths(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Vec<CallPath> {
    let path = |(places, share): (Vec<_>, _)| CallPath {
        share,
        frames: places
            .into_iter()
            .take(MAX_FRAMES)
            .map(Place::new)
            .collect(),
    };
    let paths = finding.largest_paths(stacks, MAX_FRAMES_FOLLOWED);
    paths.into_iter().map(path).collect()
}
