//! What limits a report.

use heapsift_profile::{HeapKind, Marker, Scan, Symbols};

use super::resident::Resident;
use crate::stacks::{Origin, Stacks};

/// Something that the reader must know to trust a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caveat {
    /// The executable's frames have less than names and lines.
    Symbols(Symbols),
    /// Sampling was never on.
    NeverSampled,
    /// Sampling was off for a part of the run.
    Paused,
    /// Samples were lost for lack of memory.
    OutOfMemory,
    /// This share of the bytes allocated has a path that starts with the marker.
    Marked(Marker, f64),
    /// The resident set peaked at these bytes, far above the heap and the profiler together, and its
    /// split at the snapshot does not say why.
    RssAboveHeap(u64),
    /// The feature `malloc` could do nothing.
    MallocUnseen,
    /// The scan for holders met a limit, or could not run.
    Scan(Scan),
    /// The holders are from a scan this many nanoseconds earlier.
    EarlierScan(u64),
}

/// Code, stacks and the allocator's slack explain this much resident memory in any program.
const USUAL_RSS_BYTES: u64 = 64 << 20;

pub(super) fn of(stacks: &Stacks<'_>, resident: Option<&Resident>) -> Vec<Caveat> {
    let profile = stacks.profile();
    let run = &profile.run;
    let mut caveats = Vec::new();
    if profile.heaps.sites(HeapKind::ALL).next().is_some() {
        // Where the allocator is in a library, the executable's own symbols do not matter.
        let has_lines = || {
            stacks
                .functions()
                .iter()
                .any(|function| function.origin == Origin::User && function.file.is_some())
        };
        // Stacks that never leave the standard library can't show whether the program has lines.
        let is_only_std = || (stacks.functions().iter()).all(|it| it.origin <= Origin::Std);
        let symbols = profile.modules.first().map(|executable| executable.symbols);
        caveats.extend(
            symbols
                .filter(|&symbols| symbols != Symbols::Lines && !has_lines())
                .filter(|&symbols| symbols != Symbols::Names || !is_only_std())
                .map(Caveat::Symbols),
        );
    }
    if run.out_of_memory {
        caveats.push(Caveat::OutOfMemory);
    } else if profile.was_never_sampled() {
        caveats.push(Caveat::NeverSampled);
    } else if run.paused {
        caveats.push(Caveat::Paused);
    }
    caveats.extend(marked(stacks));
    caveats.extend(run.malloc_unseen.then_some(Caveat::MallocUnseen));
    caveats.extend(
        profile
            .scan
            .filter(|&scan| scan != Scan::Complete)
            .map(Caveat::Scan),
    );
    caveats.extend(run.scan_age_ns.map(Caveat::EarlierScan));
    let peaks = profile
        .heaps
        .sites(&[HeapKind::C])
        .map(|site| site.peak_bytes);
    let peak = peaks.fold(profile.totals.peak_bytes, u64::saturating_add);
    let explained = (peak.saturating_mul(2))
        .max(resident.map_or(0, |it| it.memory.rss_bytes))
        .saturating_add(profile.cost.memory_bytes)
        .saturating_add(USUAL_RSS_BYTES);
    caveats.extend(
        run.peak_rss_bytes
            .filter(|&rss| rss > explained && !run.view.is_partial)
            .map(Caveat::RssAboveHeap),
    );
    caveats
}

fn marked(stacks: &Stacks<'_>) -> Vec<Caveat> {
    let profile = stacks.profile();
    let mut markers: Vec<Option<Marker>> = Vec::with_capacity(profile.nodes.len());
    for node in &profile.nodes {
        let own = || profile.frames[node.frame as usize].marker;
        markers.push(
            node.parent
                .map_or_else(own, |parent| markers[parent as usize]),
        );
    }
    let total: f64 = profile
        .heaps
        .rust()
        .iter()
        .map(|site| site.allocated_bytes as f64)
        .sum();
    let caveat = |marker| {
        let sites = profile
            .heaps
            .rust()
            .iter()
            .filter(|site| markers[site.node as usize] == Some(marker));
        let share = sites
            .map(|site| site.allocated_bytes as f64)
            .reduce(|a, b| a + b)?
            / total.max(1.0);
        // A few cut stacks change nothing that a report says.
        (marker != Marker::CutStack || share >= 0.01).then_some(Caveat::Marked(marker, share))
    };
    [
        Marker::CutStack,
        Marker::StackOverflow,
        Marker::LiveOverflow,
    ]
    .into_iter()
    .filter_map(caveat)
    .collect()
}
