//! The report as one page that needs no other file.
//!
//! What the text report words once and for all, such as the findings, is worded here by the same
//! code. What depends on the reader's choices is summed by the scripts in `page/`, from the sites.

#[cfg(feature = "cli")]
mod diff;
mod document;
mod findings;
mod overview;
mod paths;
mod sites;
mod strings;

use std::io::{self, Write};

use serde::Serialize;

use crate::{Profile, Stacks, Style};
use document::Document;
use overview::Overview;
use paths::Paths;
use sites::Sites;
use strings::Strings;

/// `Report` in `page/scripts/data.js`.
#[derive(Serialize)]
struct Report<'a> {
    overview: Overview,
    #[serde(flatten)]
    sites: Sites<'a>,
    paths: Paths,
    strings: Strings,
}

pub(crate) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    // The text comes first, so that its tables are gone before the page's are made.
    let document = Document {
        program: &profile.run.program,
        text: &profile.summary(Style::FILE),
        scripts: document::REPORT_SCRIPTS,
    };
    let stacks = Stacks::new(profile);
    let (mut strings, mut paths) = (Strings::default(), Paths::default());
    let sites = Sites::new(&stacks, &mut paths, &mut strings);
    let report = Report {
        overview: Overview::new(&stacks, &sites),
        sites,
        paths,
        strings,
    };
    document.write(&report, out)
}
