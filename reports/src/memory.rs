//! The most memory that work on a profile takes, so that a caller who is short of it can ask first.
//!
//! The figures allow for vectors that double and for small blocks that are rounded up to a power of
//! two. `tests/memory.rs` holds them to what is really allocated.

use crate::text::FULL;
use crate::{Format, Frame, Profile, Site, Stacks};

/// Buffers, a compressor's state, and all else that doesn't grow with the profile.
const FIXED_BYTES: u64 = 1 << 20;

/// The bytes that some work takes for each part of a profile.
struct Rates {
    site: u64,
    node: u64,
    frame: u64,
    /// For each byte of the frames' names and paths.
    text: u64,
    /// For each byte of the sites' histograms and series.
    series: u64,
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
    series: 2,
    span: 32,
    free: 48,
};
/// For each of the two profiles.
const SINCE: Rates = Rates {
    site: 1024,
    node: 256,
    frame: 256,
    text: 2,
    series: 6,
    span: 96,
    free: 48,
};
const TEXT: Rates = Rates {
    site: 256,
    node: 320,
    frame: 1280,
    text: 5,
    series: 1,
    span: 224,
    free: 2048,
};
const HTML: Rates = Rates {
    site: 768,
    series: 8,
    ..TEXT
};
/// For the formats that list stacks.
const STACKS: Rates = Rates {
    site: 160,
    node: 160,
    frame: 1536,
    text: 10,
    series: 0,
    span: 0,
    free: 0,
};

/// The full text report has so many lists for the global heap, and one for each named heap.
const GLOBAL_LISTS: u64 = 4;
const FULL_PATHS_OF_A_LIST: usize = 300;
/// A line of a call path is in a row, in the page, and in the text that is joined from that.
const COPIES_OF_A_LINE: u64 = 7;
const LINE_MARGIN_BYTES: usize = 64;

impl Profile {
    /// The most that `clone` takes.
    pub fn memory_to_clone(&self) -> u64 {
        self.memory_at(&CLONE)
    }

    /// The most that [`Self::since`] takes.
    pub fn memory_for_since(&self, earlier: &Self) -> u64 {
        self.memory_at(&SINCE) + earlier.memory_at(&SINCE)
    }

    /// The most that [`Self::summary`] takes.
    pub fn memory_to_summarize(&self) -> u64 {
        self.memory_at(&TEXT)
    }

    /// Whether `has_room` grants the most that [`Self::write`] takes. It may be asked more than once.
    pub fn can_write(&self, format: Format, has_room: impl Fn(u64) -> bool) -> bool {
        let tables = match format {
            Format::Json | Format::JsonGz => FIXED_BYTES,
            Format::Text => self.memory_at(&TEXT),
            Format::Html => self.memory_at(&HTML) + self.memory_for_heaps_findings(),
            Format::Pprof | Format::Folded => self.memory_at(&STACKS),
        };
        let if_all_are_shown = || {
            let length =
                |node: u32| text_bytes(&self.frames[self.nodes[node as usize].frame as usize]);
            self.memory_for_paths(|node| length(node) + LINE_MARGIN_BYTES)
        };
        // Most frames are hidden, but it takes time to learn which.
        let as_shown = || {
            let stacks = Stacks::new(self);
            self.memory_for_paths(|node| {
                let function = stacks.function(node);
                let length = function.name.len() + function.file.as_ref().map_or(0, String::len);
                usize::from(function.origin.is_shown()) * (length + LINE_MARGIN_BYTES)
            })
        };
        has_room(tables)
            && (format != Format::Text
                || has_room(tables + if_all_are_shown())
                || has_room(tables + as_shown()))
    }

    fn memory_at(&self, rates: &Rates) -> u64 {
        let of_site = |site: &Site| {
            let lists = size_of_val(&site.series[..])
                + size_of_val(&site.sizes[..])
                + size_of_val(&site.lifetimes[..]);
            // A series becomes up to three spans a moment.
            let spans = match site.spans.len() {
                0 => 3 * site.series.len(),
                spans => spans,
            };
            rates.site * (1 + site.holders.len() as u64)
                + rates.series * lists as u64
                + rates.span * spans as u64
        };
        let of_frame = |frame| rates.frame + rates.text * text_bytes(frame) as u64;
        let bins = self.phases.iter().map(|phase| phase.durations.bins.len());
        let of_label =
            |(key, value): (&str, &str)| LABEL_BYTES + 4 * (key.len() + value.len()) as u64;
        let labels = self
            .label_sets
            .iter()
            .flat_map(|set| set.pairs().map(of_label));
        let labelled = self
            .every_site()
            .map(|site| LABEL_BYTES * site.labelled.len() as u64);
        FIXED_BYTES
            + labels.chain(labelled).sum::<u64>()
            + self.every_site().map(of_site).sum::<u64>()
            + self.frames.iter().map(of_frame).sum::<u64>()
            + rates.free * self.frees.len() as u64
            + rates.node * self.nodes.len() as u64
            + bins.map(|bins| 4096 + 32 * bins as u64).sum::<u64>()
    }

    /// The page has the full report's findings for each named heap, however many heaps there are.
    fn memory_for_heaps_findings(&self) -> u64 {
        const FINDING_BYTES: u64 = 2048;
        let rows = self.heaps.iter().map(|heap| heap.sites.len());
        FINDING_BYTES * rows.map(|rows| rows.min(FULL.rows) as u64).sum::<u64>()
    }

    /// For the call paths that the full text report spells out.
    fn memory_for_paths(&self, line_bytes: impl Fn(u32) -> usize) -> u64 {
        let mut path_bytes: Vec<u64> = Vec::with_capacity(self.nodes.len());
        for (index, node) in (0..).zip(&self.nodes) {
            let above = node.parent.map_or(0, |parent| path_bytes[parent as usize]);
            path_bytes.push(above + line_bytes(index) as u64);
        }
        let longest_of = |sites: &[Site]| {
            let mut paths = Vec::from_iter(sites.iter().map(|site| path_bytes[site.node as usize]));
            paths.sort_unstable();
            paths.iter().rev().take(FULL_PATHS_OF_A_LIST).sum::<u64>()
        };
        let named: u64 = self.heaps.iter().map(|heap| longest_of(&heap.sites)).sum();
        COPIES_OF_A_LINE * (GLOBAL_LISTS * longest_of(&self.sites) + named)
    }
}

fn text_bytes(frame: &Frame) -> usize {
    frame.texts().map(String::len).sum()
}
