//! What limits a report, and what it cost.

use heapsift_profile::{Marker, Profile, Scan, Symbols, printable};

use super::numbers::{bytes, percent, time};
use crate::base::Unit;
use crate::findings::{Caveat, Report};

/// What the profiler cost, and how exact its figures are.
pub(crate) fn footnotes(report: &Report<'_>) -> Vec<String> {
    let (profile, samples) = (report.profile(), report.headline.samples);
    let mut cost = vec![format!("samples {}", Unit::Count.format(samples))];
    if profile.cost.memory_bytes > 0 {
        cost.push(format!("memory {}", bytes(profile.cost.memory_bytes)));
    }
    cost.extend(
        profile
            .cost
            .steps
            .iter()
            .map(|(step, ns)| format!("{step} {}", time(*ns))),
    );
    let mut notes = vec![format!("Profiler: {}", cost.join(", "))];
    if profile.run.max_interval > 1 {
        // With three points expected, there is none one time in twenty.
        let resolution = bytes(profile.run.max_interval.saturating_mul(3));
        notes.push(
            match profile.run.view.is_partial {
                true => "± is a 95% interval, left out under 5%. Shares are of these sites; only the whole heap is counted.",
                false => "± is a 95% interval, left out under 5%. Rows and shares are estimates; the headline is counted.",
            }.to_owned(),
        );
        notes.push(format!(
            "A source line that allocated under {resolution} may be missing."
        ));
    }
    notes
}

/// One sentence for the cause, and perhaps one for the remedy.
pub(crate) fn caveat(caveat: Caveat, profile: &Profile) -> Vec<String> {
    wording(caveat, profile)
        .lines()
        .map(str::to_owned)
        .collect()
}

fn wording(caveat: Caveat, profile: &Profile) -> String {
    let build = || match profile
        .modules
        .first()
        .and_then(|executable| executable.build_id.as_deref())
    {
        Some(id) => format!(" (build id {})", printable(id)),
        None => String::new(),
    };
    match caveat {
        Caveat::Symbols(Symbols::Names | Symbols::Lines) => "No debug info: there are no lines, and inlined functions are charged to their callers.\n\
            For both, set CARGO_PROFILE_RELEASE_DEBUG=limited, or debug = \"limited\" under [profile.release]."
            .to_owned(),
        Caveat::Symbols(Symbols::Stripped) => format!(
            "The binary is stripped, so frames are offsets{}.\n\
            For names, set strip = false and debug = \"limited\" under [profile.release] in Cargo.toml.",
            build()
        ),
        Caveat::Symbols(Symbols::Missing) => format!("The binary is gone or was rebuilt: frames are offsets{}.", build()),
        Caveat::Symbols(Symbols::Unread) => format!("Symbolizing was off or had no room, so frames are offsets{}.", build()),
        Caveat::NeverSampled => "Sampling was never on, so there are only the counted totals.".to_owned(),
        Caveat::Paused => "Sampling was off for a part of the run: the rows add up to less than the totals.".to_owned(),
        Caveat::OutOfMemory => "Samples were lost while the system refused memory, so some rows may be too low.".to_owned(),
        Caveat::Marked(Marker::CutStack, share) => {
            format!("For {} of the bytes the outer frames are missing: the stack was too deep, or unreadable.", percent(share))
        }
        Caveat::Marked(Marker::StackOverflow, share) => {
            format!("The table of stacks filled up: for {} of the bytes, few frames or none were kept.", percent(share))
        }
        Caveat::Marked(Marker::LiveOverflow, _) => {
            "The table of live samples had no room, so some live bytes have no line. Raise HEAPSIFT_INTERVAL.".to_owned()
        }
        Caveat::MallocUnseen => "The feature \"malloc\" does nothing in this build, so C's blocks were not sampled.\n\
            It needs an executable for x86-64 or aarch64 Linux that links glibc dynamically."
            .to_owned(),
        Caveat::EarlierScan(ns) => format!("Memory was short, so the holders are from a scan {} earlier.", time(ns)),
        Caveat::Scan(scan) => of_scan(scan),
        Caveat::RssAboveHeap(rss) if profile.memory.is_some() => format!(
            "RSS reached {}, far above the heap, and has since fallen.\n\
            For a report while it is high, set HEAPSIFT_ON_RSS_GROWTH=25%.",
            bytes(rss)
        ),
        Caveat::RssAboveHeap(rss) => format!(
            "RSS reached {}, far above the heap.\n\
            Not seen here: C's memory, mapped files, thread stacks, and freed memory that the allocator keeps.",
            bytes(rss)
        ),
    }
}

fn of_scan(scan: Scan) -> String {
    let limit = |limit| {
        format!("The scan for holders met its limit of {limit}, so some holders may be missing.")
    };
    let no_scan = |reason| format!("There was no scan for holders: {reason}.");
    match scan {
        Scan::Complete => String::new(),
        Scan::PassLimit => limit("passes"),
        Scan::MemoryLimit => limit("memory"),
        Scan::TimeLimit => limit("time"),
        Scan::NoRoom => no_scan("memory was too short"),
        Scan::Refused => no_scan("the system refused to let the process read its own memory"),
        Scan::Unsupported => no_scan("it needs 64-bit Linux"),
    }
}
