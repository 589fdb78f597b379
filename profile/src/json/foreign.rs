//! Tells other kinds of file by their first bytes, so that an error can say what reads them.

use std::fmt::Display;

use crate::Format;

/// How much of a file's start is enough.
pub(crate) const START_BYTES: u64 = 64 << 10;

const HTML: &str = "HTML, for a browser";
const TEXT: &str = "a text report";
const FOLDED: &str = "folded stacks, for inferno or flamegraph.pl";

const BY_START: &[(&[u8], &str)] = &[
    (b"<", HTML),
    (b"heapsift: ", TEXT),
    (b"heap_v2/", "a profile of jemalloc, for jeprof"),
    (b"heap profile:", "a profile of gperftools or Go, for pprof"),
    (b"desc: ", "a profile of Massif, for ms_print"),
    (b"PERFILE2", "a recording of perf, for perf report"),
    (b"\x7fELF", "an executable or a core dump"),
    (b"PK\x03\x04", "a zip archive, which must be unpacked"),
    (
        b"\x28\xb5\x2f\xfd",
        "packed with zstd: unpack it, or open a recording of heaptrack in heaptrack_gui",
    ),
];

/// The cause of an error about a file of another kind, and what to give instead.
pub(crate) fn refusal(cause: impl Display) -> String {
    format!(
        "{cause}; heapsift reads only a .json or .json.gz profile, as HEAPSIFT_OUT=heap.json saves it"
    )
}

/// What one of heapsift's own outputs is, unless it can be loaded.
pub(crate) fn kind_of_output(format: Format) -> Option<&'static str> {
    match format {
        Format::Json | Format::JsonGz => None,
        Format::Text => Some(TEXT),
        Format::Html => Some(HTML),
        Format::Pprof => Some("pprof, for go tool pprof"),
        Format::Folded => Some(FOLDED),
    }
}

/// What the file with this start is, if it is known to be no profile of heapsift.
pub(crate) fn kind_of(start: &[u8]) -> Option<&'static str> {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let text = text.trim_ascii_start();
    if let Some(&(_, kind)) = BY_START.iter().find(|it| text.starts_with(it.0)) {
        return Some(kind);
    }
    if let Some(fields) = text.strip_prefix(b"{") {
        let is_dhat = (fields.trim_ascii_start()).starts_with(b"\"dhatFileVersion\"");
        return is_dhat.then_some("a profile of DHAT, for its dh_view.html");
    }
    let line = text.split(|&byte| byte == b'\n').next()?.trim_ascii_end();
    let is_number = |word: &[u8]| !word.is_empty() && word.iter().all(u8::is_ascii_hexdigit);
    let mut words = line.split(|&byte| byte == b' ');
    if is_protobuf(start) {
        Some("binary data such as pprof, for go tool pprof")
    } else if words.next() == Some(b"v") && words.clone().all(is_number) && line.len() > 1 {
        Some("a recording of heaptrack, for heaptrack_gui or heaptrack_print")
    } else {
        (line.contains(&b';') && words.next_back().is_some_and(is_number)).then_some(FOLDED)
    }
}

/// Whether it starts with one of pprof's fields, and has bytes that no text has, even in UTF-16.
fn is_protobuf(start: &[u8]) -> bool {
    let is_field = |tag: &u8| matches!((tag >> 3, tag & 7), (1..=15, 0 | 2));
    start.first().is_some_and(is_field) && start.iter().any(|byte| (1..=8).contains(byte))
}
