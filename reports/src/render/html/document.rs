//! Puts the template, styles, scripts and data in one file. All escaping is done here.

use std::io::{self, BufWriter, Write};

use heapsift_profile::printable;
use serde::Serialize;

macro_rules! embed {
    ($($file:literal),+) => {
        &[$(include_str!(concat!("../../../page/", $file))),+]
    };
}

const TEMPLATE: &str = include_str!("../../../page/template.html");
const STYLES: &[&str] = embed!(
    "styles/base.css",
    "styles/findings.css",
    "styles/charts.css",
    "styles/timeline.css",
    "styles/tables.css"
);

/// In each list, a module comes after those that it imports.
const COMMON_SCRIPTS: &[&str] = embed!(
    "scripts/dom.js",
    "scripts/numbers.js",
    "scripts/view.js",
    "scripts/controls.js",
    "scripts/table.js",
    "scripts/tooltip.js",
    "scripts/theme.js",
    "scripts/shell.js",
    "scripts/call-tree.js",
    "scripts/folding.js",
    "scripts/flame-paths.js",
    "scripts/flame-layout.js",
    "scripts/flame.js"
);
pub(super) const REPORT_SCRIPTS: &[&str] = embed!(
    "scripts/data.js",
    "scripts/row-keys.js",
    "scripts/growth.js",
    "scripts/labels.js",
    "scripts/stretch.js",
    "scripts/rises.js",
    "scripts/scope.js",
    "scripts/chosen.js",
    "scripts/routes.js",
    "scripts/phrases.js",
    "scripts/histogram.js",
    "scripts/findings.js",
    "scripts/stretch-findings.js",
    "scripts/resident.js",
    "scripts/owners.js",
    "scripts/tables.js",
    "scripts/ticks.js",
    "scripts/timeline-bands.js",
    "scripts/timeline-plot.js",
    "scripts/timeline-input.js",
    "scripts/timeline-range.js",
    "scripts/timeline.js",
    "scripts/frame-details.js",
    "scripts/site-flame.js",
    "scripts/site-details.js",
    "scripts/site-listing.js",
    "scripts/site-table.js",
    "scripts/scope-tables.js",
    "scripts/scope-filter.js",
    "scripts/report.js"
);
pub(super) const DIFF_SCRIPTS: &[&str] = embed!(
    "scripts/diff-data.js",
    "scripts/diff-tables.js",
    "scripts/diff-flame.js",
    "scripts/diff.js"
);

/// What one kind of page puts in the template.
pub(super) struct Document<'a> {
    pub(super) program: &'a str,
    /// The same report in printable lines: to copy, and for a viewer that runs no scripts.
    pub(super) text: &'a str,
    pub(super) scripts: &'a [&'a str],
}

impl Document<'_> {
    pub(super) fn write(&self, data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        // Only the template is searched for slots, never what was put in one.
        let mut rest = TEMPLATE;
        while let Some((before, after)) = rest.split_once("{{") {
            let (slot, after) = after.split_once("}}").expect("a slot is closed");
            out.write_all(before.as_bytes())?;
            match slot {
                "program" => write_text(&printable(self.program), out)?,
                "text" => write_text(self.text, out)?,
                "styles" => out.write_all(STYLES.concat().as_bytes())?,
                "data" => write_data(data, out)?,
                "scripts" => (COMMON_SCRIPTS.iter().chain(self.scripts))
                    .try_for_each(|module| write_module(module, out))?,
                _ => unreachable!("the template has no slot {slot}"),
            }
            rest = after;
        }
        out.write_all(rest.as_bytes())
    }
}

fn write_text(text: &str, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(text.replace('&', "&amp;").replace('<', "&lt;").as_bytes())
}

/// A user's text, as the page's data has it.
pub(super) fn plain(text: impl AsRef<str>) -> String {
    printable(text.as_ref()).into_owned()
}

fn write_data(data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let in_script: &mut dyn Write = &mut InScript(out);
    let mut json = serde_json::Serializer::new(BufWriter::new(in_script));
    data.serialize(&mut json)?;
    json.into_inner().flush()
}

/// Only a `<` can end a script element or change how it is read, and JSON has one only in a string.
struct InScript<'a>(&'a mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (index, part) in bytes.split(|&byte| byte == b'<').enumerate() {
            if index > 0 {
                self.0.write_all(b"\\u003c")?;
            }
            self.0.write_all(part)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The modules become one, so their imports, which are a line each, fall away.
fn write_module(source: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = source.lines().filter(|line| !line.starts_with("import "));
    lines.try_for_each(|line| writeln!(out, "{line}"))
}
