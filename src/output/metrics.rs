//! `/metrics`, in Prometheus's text format.

use std::fmt::Write;

use crate::capture::Gauges;

/// The text is about 1 KiB for any program. Unknown figures are left out.
pub(crate) fn text(gauges: &Gauges) -> String {
    let totals = gauges.totals;
    let mut out = String::new();
    for (name, kind, help, bytes) in [
        (
            "live_bytes",
            "gauge",
            "Bytes of the Rust heap that are allocated now.",
            Some(totals.live_bytes),
        ),
        (
            "peak_bytes",
            "gauge",
            "The most bytes of the Rust heap that were live at once.",
            Some(totals.peak_bytes),
        ),
        (
            "allocated_bytes_total",
            "counter",
            "Bytes of the Rust heap that were ever allocated.",
            Some(totals.allocated_bytes),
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

/// The same with a series for each of the `lines` largest lines, and of those that grew most.
#[cfg(feature = "http")]
pub(crate) fn with_lines(profile: &heapsift_profile::Profile, lines: usize) -> String {
    use heapsift_reports::{Report, Topic, line_series};

    let mut out = text(&Gauges {
        totals: profile.totals,
        rss_bytes: (profile.memory.map(|it| it.rss_bytes)).or(profile.run.rss_bytes),
        memory: profile.memory,
    });
    let report = Report::new(profile);
    for (topic, name, help) in [
        (
            Topic::Live,
            "line_live_bytes",
            "Estimated bytes that a line has allocated and not freed.",
        ),
        (
            Topic::Growing,
            "growing_bytes",
            "Estimated bytes that a line has gained, if it keeps growing.",
        ),
    ] {
        describe(&mut out, name, "gauge", help);
        for (labels, bytes) in line_series(&report, topic, lines) {
            _ = writeln!(out, "heapsift_{name}{{{labels}}} {bytes}");
        }
    }
    out
}

fn describe(out: &mut String, name: &str, kind: &str, help: &str) {
    _ = writeln!(out, "# HELP heapsift_{name} {help}");
    _ = writeln!(out, "# TYPE heapsift_{name} {kind}");
}
