//! The page of one profile.

use std::io::{self, Write};

use heapsift_profile::{Checkpoint, Site};
use serde::Serialize;

use super::document::{Document, REPORT_SCRIPTS, plain};
use super::labels::Labelled;
use super::overview::Overview;
use super::paths::Paths;
use super::sites::{Columns, Rows, Sites};
use crate::base::Interner;
use crate::findings::Report;
use crate::render::text;

/// `Report` in `page/scripts/data.js`.
#[derive(Serialize)]
struct Data<'a> {
    overview: Overview,
    rows: Rows,
    sites: Columns<'a>,
    labelled: Labelled,
    timeline: TimelineData<'a>,
    size_bounds: &'a [u64],
    lifetime_bounds: &'a [u64],
    paths: Paths,
    /// The names, so that each is written once.
    strings: Vec<String>,
}

#[derive(Serialize)]
struct TimelineData<'a> {
    checkpoints: &'a [Checkpoint],
    peak_at_ns: u64,
    peak_bytes: u64,
    rss: &'a [(u64, u64)],
    peak_rss_bytes: Option<u64>,
    is_window: bool,
}

pub(crate) fn write(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let profile = report.profile();
    // The text comes first, so that its call tree is gone before the page's is made.
    let document = Document {
        program: &profile.run.program,
        text: &text::plain_screen(report),
        scripts: REPORT_SCRIPTS,
    };
    let (mut strings, mut paths) = (Interner::default(), Paths::default());
    let Sites {
        rows,
        columns,
        labelled,
        index,
    } = Sites::new(report, &mut paths, &mut strings);
    let data = Data {
        overview: Overview::new(report, &index),
        rows,
        sites: columns,
        labelled,
        timeline: TimelineData {
            checkpoints: &profile.timeline,
            peak_at_ns: profile.run.peak_at_ns,
            peak_bytes: profile.totals.peak_bytes,
            rss: &profile.rss_timeline,
            peak_rss_bytes: report.headline.peak_rss_bytes,
            is_window: profile.run.is_window,
        },
        size_bounds: &Site::SIZE_BOUNDS,
        lifetime_bounds: &Site::LIFETIME_BOUNDS_NS,
        paths,
        strings: strings.into_values().into_iter().map(plain).collect(),
    };
    document.write(&data, out)
}
