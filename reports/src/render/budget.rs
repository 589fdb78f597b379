//! The most memory that work on a profile takes, so that a caller who is short of it can ask first.
//!
//! The figures allow for vectors that double and for small blocks that are rounded up to a power of
//! two. `tests/memory.rs` holds them to what is really allocated.

use heapsift_profile::{Format, Frame, HeapKind, Profile, Site};

use crate::base::heaviest_first;
use crate::findings::Cutoff;
use crate::stacks::Stacks;

/// Buffers, a compressor's state, and all else that doesn't grow with the profile.
const FIXED_BYTES: u64 = 1 << 20;

/// The bytes that some work takes for each part of a profile.
struct Rates {
    site: u64,
    node: u64,
    frame: u64,
    /// For each byte of the frames' names and paths.
    text: u64,
    /// For each byte of the sites' histograms.
    histogram: u64,
    /// For each span of the sites' histories.
    span: u64,
    /// For each stack that has freed a part of the peak, with its path of owners.
    free: u64,
}

/// Every step takes less for a label of a set, and for a site's part with a set.
const LABEL_BYTES: u64 = 384;

const CLONE: Rates = Rates {
    site: size_of::<Site>() as u64 + 48,
    node: 16,
    frame: size_of::<Frame>() as u64 + 48,
    text: 2,
    histogram: 2,
    span: 32,
    free: 48,
};
/// For each of the two profiles.
const SINCE: Rates = Rates {
    site: 1024,
    node: 256,
    frame: 256,
    text: 2,
    histogram: 6,
    span: 96,
    free: 48,
};
const TEXT: Rates = Rates {
    site: 256,
    node: 320,
    frame: 1280,
    text: 5,
    histogram: 1,
    span: 224,
    free: 2048,
};
const HTML: Rates = Rates {
    site: 768,
    histogram: 8,
    ..TEXT
};
/// For the formats that list stacks.
const STACKS: Rates = Rates {
    site: 160,
    node: 160,
    frame: 1536,
    text: 10,
    histogram: 0,
    span: 0,
    free: 0,
};

/// The full text report has this many lists for the Rust heap, and one for each named heap.
const GLOBAL_LISTS: u64 = 4;
const FULL_PATHS_OF_A_LIST: usize = 300;
/// A line of a call path is in a row, in the page, and in the text that is joined from that.
const COPIES_OF_A_LINE: u64 = 7;
const LINE_MARGIN_BYTES: usize = 64;

/// The most that `clone` takes.
pub fn to_clone(profile: &Profile) -> u64 {
    at_rates(profile, &CLONE)
}

/// The most that [`since`](crate::since) takes.
pub fn for_since(profile: &Profile, earlier: &Profile) -> u64 {
    at_rates(profile, &SINCE) + at_rates(earlier, &SINCE)
}

/// The most that [`summary`](crate::summary) takes.
pub fn to_summarize(profile: &Profile) -> u64 {
    at_rates(profile, &TEXT) + for_other_heaps(profile)
}

/// Whether `can_take` grants the most that [`write`](crate::write) takes. It may be asked more than once.
pub fn can_write(profile: &Profile, format: Format, can_take: impl Fn(u64) -> bool) -> bool {
    let tables = match format {
        Format::Json | Format::JsonGz => FIXED_BYTES,
        Format::Text => to_summarize(profile),
        Format::Html => at_rates(profile, &HTML) + 2 * for_other_heaps(profile),
        _ => at_rates(profile, &STACKS),
    };
    let if_all_are_shown = || {
        let length =
            |node: u32| text_bytes(&profile.frames[profile.nodes[node as usize].frame as usize]);
        for_paths(profile, |node| length(node) + LINE_MARGIN_BYTES)
    };
    // Most frames are hidden, but it takes time to learn which.
    let as_shown = || {
        let stacks = Stacks::new(profile);
        for_paths(profile, |node| {
            let function = stacks.function(node);
            let length = function.name.len() + function.file.as_ref().map_or(0, String::len);
            usize::from(function.origin.is_shown()) * (length + LINE_MARGIN_BYTES)
        })
    };
    can_take(tables)
        && (format != Format::Text
            || can_take(tables + if_all_are_shown())
            || can_take(tables + as_shown()))
}

fn at_rates(profile: &Profile, rates: &Rates) -> u64 {
    let of_site = |site: &Site| {
        let lists = size_of_val(&site.sizes[..]) + size_of_val(&site.lifetimes[..]);
        rates.site * (1 + site.holders.len() as u64)
            + rates.histogram * lists as u64
            + rates.span * site.spans.len() as u64
    };
    let of_frame = |frame| rates.frame + rates.text * text_bytes(frame) as u64;
    let bins = profile
        .phases
        .iter()
        .map(|phase| phase.durations.bins.len());
    let of_label = |(key, value): (&str, &str)| LABEL_BYTES + 4 * (key.len() + value.len()) as u64;
    let labels = profile
        .label_sets
        .iter()
        .flat_map(|set| set.pairs().map(of_label));
    let labelled = profile
        .heaps
        .sites(HeapKind::ALL)
        .map(|site| LABEL_BYTES * site.labelled.len() as u64);
    FIXED_BYTES
        + labels.chain(labelled).sum::<u64>()
        + profile.heaps.sites(HeapKind::ALL).map(of_site).sum::<u64>()
        + profile.frames.iter().map(of_frame).sum::<u64>()
        + rates.free * profile.frees.len() as u64
        + rates.node * profile.nodes.len() as u64
        + bins.map(|bins| 4096 + 32 * bins as u64).sum::<u64>()
}

/// A report has the rows and the findings of every heap, however many there are. The page words them all.
fn for_other_heaps(profile: &Profile) -> u64 {
    const ROW_BYTES: u64 = 640;
    const FINDING_BYTES: u64 = 2048;
    let of_heap = |sites: usize| {
        ROW_BYTES * sites as u64 + FINDING_BYTES * sites.min(Cutoff::FULL.rows) as u64
    };
    profile.heaps[1..]
        .iter()
        .map(|heap| of_heap(heap.sites.len()))
        .sum()
}

/// For the call paths that the full text report spells out.
fn for_paths(profile: &Profile, line_bytes: impl Fn(u32) -> usize) -> u64 {
    let mut path_bytes: Vec<u64> = Vec::with_capacity(profile.nodes.len());
    for (index, node) in (0..).zip(&profile.nodes) {
        let above = node.parent.map_or(0, |parent| path_bytes[parent as usize]);
        path_bytes.push(above + line_bytes(index) as u64);
    }
    let longest_of = |sites: &[Site]| {
        let mut paths = Vec::from_iter(sites.iter().map(|site| path_bytes[site.node as usize]));
        heaviest_first(&mut paths, |&bytes| bytes);
        paths.iter().take(FULL_PATHS_OF_A_LIST).sum::<u64>()
    };
    let named: u64 = profile.heaps[1..]
        .iter()
        .map(|heap| longest_of(&heap.sites))
        .sum();
    COPIES_OF_A_LINE * (GLOBAL_LISTS * longest_of(profile.heaps.rust()) + named)
}

fn text_bytes(frame: &Frame) -> usize {
    frame.texts().map(String::len).sum()
}
