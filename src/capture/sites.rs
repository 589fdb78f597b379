//! The recorder's sites, as a profile's.

use heapsift_allocator::recorder::{self as raw, Batch, OVERFLOW_HEAP, RUST_HEAP};
use heapsift_inspect::HolderTally;
use heapsift_profile::{Labelled, Profile, Root, Site, Span, Vote, Z_95};

use super::paths::{LIVE_OVERFLOW, THREAD_LOCALS, index_of};
use super::summary::Reader;
use super::{last_scan, phases};

/// Converts one snapshot's sites, a heap at a time.
pub(super) struct Sites {
    /// By a heap's number, whether it is in the profile.
    has_heap: [bool; OVERFLOW_HEAP as usize + 1],
    phase_index: Vec<Option<u32>>,
    /// In the order of their sites' ids.
    votes: Vec<(u32, Vote)>,
    /// The live and the peak bytes of the current heap's sites so far.
    sums: [u64; 2],
}

impl Sites {
    /// It also gives the profile its phases.
    pub(super) fn new(reader: &Reader, profile: &mut Profile) -> Self {
        let mut has_heap = [false; _];
        has_heap[usize::from(RUST_HEAP)] = true;
        let contexts = reader
            .contexts()
            .inspect(|it| has_heap[usize::from(it.heap)] = true);
        let (phases, phase_index) = phases::snapshot(contexts.map(|context| context.phase));
        profile.phases = phases;
        Self {
            has_heap,
            phase_index,
            votes: Vec::new(),
            sums: [0; 2],
        }
    }

    /// The Rust heap's comes first.
    pub(super) fn heap_numbers(&self) -> impl Iterator<Item = u16> + use<> {
        (0..)
            .zip(self.has_heap)
            .filter_map(|(number, has)| has.then_some(number))
    }

    /// `node_of` gives the number of a site's innermost frame.
    pub(super) fn set_holders(
        &mut self,
        reader: &mut Reader,
        tallies: &[HolderTally],
        node_of: &dyn Fn(&Reader, u32) -> Option<u32>,
    ) {
        self.votes.clear();
        for tally in tallies {
            for (rank, holder) in tally.holders.iter().enumerate() {
                let [container, within] =
                    [holder.container, holder.within].map(|site| node_of(reader, site?));
                // The symbol table names a variable by its frame. One is added, as to a return address.
                let base = if holder.root == Some(Root::ThreadLocal) {
                    THREAD_LOCALS
                } else {
                    0
                };
                let variable = holder
                    .variable
                    .map(|address| reader.root(base + address + 1));
                let vote = Vote {
                    samples: tally.samples,
                    bytes: tally.bytes,
                    container: container.map(index_of),
                    root: holder.root,
                    variable: variable.map(index_of),
                    within: within.map(index_of),
                    counts: holder.counts,
                    unused_if: holder.unused_if,
                    doubt: holder.doubt,
                    is_rival: rank > 0,
                };
                self.votes.push((tally.site, vote));
            }
        }
    }

    /// Takes the holders from an earlier scan, if there was one, and notes that in the profile.
    pub(super) fn use_last_scan(&mut self, reader: &mut Reader, profile: &mut Profile) {
        last_scan::with(&mut |found, at_ns| {
            self.set_holders(reader, &found.tallies, &Reader::node_of);
            profile.scan = Some(found.end);
            profile.run.scan_age_ns = Some(profile.run.duration_ns.saturating_sub(at_ns));
        });
    }

    /// The batch's site at `index`. The holders know it by `id`.
    pub(super) fn convert(&mut self, batch: &Batch, index: u32, id: Option<u32>) -> Site {
        let site = &batch.sites[index as usize];
        let votes = id.map_or(&[][..], |id| items_of(id, &self.votes, |vote| vote.0));
        for (sum, bytes) in self
            .sums
            .iter_mut()
            .zip([site.live.bytes, site.at_peak.bytes])
        {
            *sum = sum.saturating_add(bytes);
        }
        let phase = self.phase_index.get(usize::from(site.context.phase));
        Site {
            node: index_of(site.node),
            phase: phase.copied().flatten(),
            spans: spans_of(batch, index),
            labelled: labelled_of(batch, index),
            holders: votes.iter().map(|vote| vote.1).collect(),
            peak_bytes_variance: peak_variance(site),
            ..figures(site)
        }
    }

    /// Ends a heap. Returns a site for the live bytes that no other site answers for, if there are any.
    pub(super) fn overflow(&mut self, reader: &mut Reader, heap: u16) -> Option<Site> {
        let ([live, peak], raw) = (std::mem::take(&mut self.sums), &reader.summary);
        let untracked = *raw
            .untracked_bytes
            .get(usize::from(heap))
            .filter(|&&it| it > 0)?;
        let (live_bytes, peak_bytes) = match heap {
            // The frees of untracked samples go unseen, but the counted totals say what is left over.
            RUST_HEAP => (
                raw.totals.live.saturating_sub(live),
                raw.totals.peak.saturating_sub(peak),
            ),
            _ => (untracked, untracked),
        };
        Some(Site {
            node: index_of(reader.root(LIVE_OVERFLOW)),
            live_bytes,
            peak_bytes,
            ..Site::default()
        })
    }
}

/// Only the Rust heap is counted. Another peaks when its samples do, and so tends to pick a moment
/// at which they read high. The highest of n errors passes √(z² + 2 ln n) deviations about as often
/// as one passes z, and a site draws a new error each time that its bytes are replaced.
fn peak_variance(site: &raw::Site) -> f64 {
    if site.context.heap == RUST_HEAP {
        return site.at_peak.variance;
    }
    let draws = site.allocated.bytes as f64 / site.at_peak.bytes.max(1) as f64;
    site.at_peak.variance * (1.0 + 2.0 * draws.max(1.0).ln() / (Z_95 * Z_95))
}

fn figures(site: &raw::Site) -> Site {
    let trimmed = |buckets: &[f32]| {
        let used = buckets
            .iter()
            .rposition(|&count| count > 0.0)
            .map_or(0, |last| last + 1);
        buckets[..used].to_vec()
    };
    Site {
        samples: site.samples,
        allocated_bytes: site.allocated.bytes,
        allocated_count: site.allocated.count,
        allocated_bytes_variance: site.allocated.variance,
        allocated_count_variance: site.count_variance,
        block_bytes: site.common_size,
        live_bytes: site.live.bytes,
        live_count: site.live.count,
        live_bytes_variance: site.live.variance,
        peak_bytes: site.at_peak.bytes,
        peak_count: site.at_peak.count,
        regrown_count: site.regrown_count,
        sizes: trimmed(&site.sizes),
        lifetimes: trimmed(&site.lifetimes),
        ..Site::default()
    }
}

/// The items of one site, from a list that is in the order of the sites.
fn items_of<T>(site: u32, items: &[T], site_of: fn(&T) -> u32) -> &[T] {
    let from_first = &items[items.partition_point(|item| site_of(item) < site)..];
    &from_first[..from_first.partition_point(|item| site_of(item) == site)]
}

fn spans_of(batch: &Batch, site: u32) -> Vec<Span> {
    let own = items_of(site, &batch.spans, |span| span.site);
    let span = |span: &raw::Span| Span {
        from: span.checkpoints.start,
        to: span.checkpoints.end,
        bytes: span.bytes.round() as u64,
        variance: span.variance as f32,
    };
    own.iter().map(span).collect()
}

fn labelled_of(batch: &Batch, site: u32) -> Vec<Labelled> {
    let own = items_of(site, &batch.labelled, |part| part.site);
    let part = |part: &raw::Labelled| Labelled {
        set: part.set,
        live_bytes: part.live.bytes,
        live_count: part.live.count,
        live_bytes_variance: part.live.variance,
    };
    own.iter().map(part).collect()
}
