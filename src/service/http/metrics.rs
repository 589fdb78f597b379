//! `/metrics`, in Prometheus's text format. Every name and label is ours, so none needs escaping.

use std::fmt::Write;

use crate::capture::Gauges;

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The text is about 1 KiB for any program. Unknown figures are left out.
pub(super) fn text(gauges: &Gauges) -> String {
    let totals = gauges.totals;
    let mut out = String::new();
    for (name, kind, help, bytes) in [
        (
            "live_bytes",
            "gauge",
            "Bytes of the Rust heap that are allocated now.",
            Some(totals.live),
        ),
        (
            "peak_bytes",
            "gauge",
            "The most bytes of the Rust heap that were live at once.",
            Some(totals.peak),
        ),
        (
            "allocated_bytes_total",
            "counter",
            "Bytes of the Rust heap that were ever allocated.",
            Some(totals.allocated),
        ),
        (
            "rss_bytes",
            "gauge",
            "The resident set size of the process.",
            gauges.rss_bytes,
        ),
    ] {
        if let Some(bytes) = bytes {
            describe(&mut out, name, kind, help);
            _ = writeln!(out, "heapsift_{name} {bytes}");
        }
    }
    if let Some(memory) = gauges.memory {
        let (name, help) = ("rss_part_bytes", "The parts of heapsift_rss_bytes.");
        describe(&mut out, name, "gauge", help);
        for (part, bytes) in [
            ("heap", memory.heap_bytes),
            ("malloc", memory.malloc_bytes),
            ("kept", memory.kept_bytes),
            ("stack", memory.stack_bytes),
            ("file", memory.file_bytes),
            ("profiler", memory.profiler_bytes),
            ("other", Some(memory.other_bytes)),
        ] {
            if let Some(bytes) = bytes {
                _ = writeln!(out, "heapsift_{name}{{part=\"{part}\"}} {bytes}");
            }
        }
    }
    out
}

fn describe(out: &mut String, name: &str, kind: &str, help: &str) {
    _ = writeln!(out, "# HELP heapsift_{name} {help}");
    _ = writeln!(out, "# TYPE heapsift_{name} {kind}");
}
