//! A report's lines as Prometheus series.

use heapsift_profile::printable;

use super::words::rows::name_and_location;
use crate::base::Map;
use crate::findings::{Report, Topic};

/// A longer name keeps its start, and a longer location its end.
const MAX_CHARACTERS: usize = 200;

/// For the first `count` rows of a list, the text between a series' braces, and its bytes. Rows that
/// would have the same text are added up, since Prometheus drops a repeated series.
pub fn line_series(report: &Report<'_>, topic: Topic, count: usize) -> Vec<(String, u64)> {
    let mut series = Map::<_, u64>::default();
    for finding in report.of(topic).iter().take(count) {
        let (name, location) = name_and_location(&report.stacks, finding.row.home);
        let excess = location.chars().count().saturating_sub(MAX_CHARACTERS);
        let sum = series.entry(format!(
            "function=\"{}\",location=\"{}\"",
            escaped(name.chars().take(MAX_CHARACTERS)),
            escaped(location.chars().skip(excess)),
        ));
        *sum = sum.saturating_add(finding.bytes.bytes);
    }
    series.into_pairs().collect()
}

/// Printable text has no line break, so two of the format's three escapes are enough.
fn escaped(text: impl Iterator<Item = char>) -> String {
    (printable(&String::from_iter(text)).replace('\\', "\\\\")).replace('"', "\\\"")
}
