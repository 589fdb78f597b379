//! How a row grew, as data.

use heapsift_profile::{Estimate, Site};

use super::callers::Caller;
use super::rule::Course;
use crate::findings::labels::Label;
use crate::findings::rows::Row;

/// A row's sparkline has this many bars.
pub(super) const BARS: usize = 8;

/// How a row grew.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth<'a> {
    /// Whether it still does.
    pub course: Course,
    /// When it began to, from the start of the profile.
    pub from_ns: u64,
    /// When it stopped, or else when the program's work did.
    pub to_ns: u64,
    /// How long the program was then idle, if it was.
    pub idle_ns: Option<u64>,
    /// Its mean rate between the two, or its latest if it has slowed down. It is 0 if it has stopped.
    pub bytes_per_second: f64,
    /// Whether most of the bytes were freed after that.
    pub freed_at_end: bool,
    /// Live bytes at the end of each eighth of the run's time.
    pub shape: [u64; BARS],
    /// The caller through which it grows, unless none has half of the growth.
    pub through: Option<Caller>,
    /// The phase that has over half of it, and that share.
    pub phase: Option<(u32, f64)>,
    /// The labels that over half of it has, such as `tenant=t1234`, each with that share.
    pub labels: Vec<(Label<'a>, f64)>,
    /// A node for each other line that has regrown its containers.
    pub also_regrown_at: Vec<u32>,
    /// The lines that it is spread over. If there are several, the row is their common caller.
    pub lines: usize,
    /// In a sum, each replica in which it grew with what it gained there, the largest first.
    pub replicas: Vec<(u32, u64)>,
}

/// A growing row, what it gained, and each site's part in that.
#[derive(Clone)]
pub(crate) struct Growing<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) gained: Estimate,
    pub(crate) parts: Vec<(&'a Site, u64)>,
    pub(crate) growth: Growth<'a>,
}
