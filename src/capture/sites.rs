//! The recorder's sites, as a profile's.

use heapsift_allocator::recorder::{self as raw, MALLOC_HEAP, RUST_HEAP, Snapshot};
use heapsift_profile::{Free, Heap, Heaps, Labelled, Marker, Site, Span, Vote};

use super::heaps;
use super::paths::Paths;

/// Every heap with its sites. `untouched` has each site's live bytes that are not resident, if
/// those are known. `votes` are in the order of their sites.
pub(super) fn convert(
    raw: &Snapshot,
    paths: &mut Paths<'_>,
    phase_index: &[Option<u32>],
    untouched: Option<&[u64]>,
    votes: &[(u32, Vote)],
) -> Heaps {
    let mut rust = Vec::with_capacity(raw.sites.len() + 1);
    // The C heap and the named heaps, in order of number. There are few of them.
    let mut others = Vec::<(u16, Vec<Site>)>::new();
    for (number, site) in (0..).zip(&raw.sites).filter(|(_, site)| site.samples > 0) {
        let has_addresses = matches!(site.context.heap, RUST_HEAP | MALLOC_HEAP);
        let untouched = untouched.filter(|_| has_addresses);
        let untouched = untouched.map(|by_site| by_site[number as usize]);
        let converted = Site {
            resident_bytes: untouched.map(|bytes| site.live.bytes.saturating_sub(bytes)),
            node: paths.node(site.node),
            phase: phase_index
                .get(usize::from(site.context.phase))
                .copied()
                .flatten(),
            spans: spans_of(raw, number),
            labelled: labelled_of(raw, number),
            holders: items_of(number, votes, |vote| vote.0)
                .iter()
                .map(|vote| vote.1)
                .collect(),
            ..figures(site)
        };
        match site.context.heap {
            RUST_HEAP => rust.push(converted),
            heap => match others.binary_search_by_key(&heap, |other| other.0) {
                Ok(index) => others[index].1.push(converted),
                Err(index) => others.insert(index, (heap, vec![converted])),
            },
        }
    }

    let mut overflow = |live_bytes, peak_bytes| Site {
        node: paths.marker(Marker::LiveOverflow),
        live_bytes,
        peak_bytes,
        ..Site::default()
    };
    if raw.untracked_bytes[usize::from(RUST_HEAP)] > 0 {
        // The frees of untracked samples go unseen, but the counted totals say what is left over.
        let rest = |total: u64, part: fn(&Site) -> u64| {
            rust.iter().map(part).fold(total, u64::saturating_sub)
        };
        let live_bytes = rest(raw.totals.live, |site| site.live_bytes);
        let peak_bytes = rest(raw.totals.peak, |site| site.peak_bytes);
        rust.push(overflow(live_bytes, peak_bytes));
    }
    let names = heaps::HeapNames::now();
    let mut heap = |(number, mut sites): (u16, Vec<Site>)| {
        let untracked = raw.untracked_bytes.get(usize::from(number));
        sites.extend(
            untracked
                .filter(|&&bytes| bytes > 0)
                .map(|&bytes| overflow(bytes, bytes)),
        );
        match number {
            MALLOC_HEAP => Heap::c(sites),
            _ => Heap::named(names.of(number), sites),
        }
    };
    let mut heaps = Heaps::new(rust);
    others.into_iter().for_each(|sites| heaps.push(heap(sites)));
    heaps
}

/// The stacks that have freed a part of the peak.
pub(super) fn frees(raw: &Snapshot, paths: &mut Paths<'_>) -> Vec<Free> {
    let free = |freed: &raw::Freed| Free {
        node: paths.node(freed.node),
        peak_bytes: freed.at_peak.bytes,
        peak_bytes_variance: freed.at_peak.variance,
    };
    raw.frees.iter().map(free).collect()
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
        peak_bytes_variance: site.at_peak.variance,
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

fn spans_of(raw: &Snapshot, site: u32) -> Vec<Span> {
    let own = items_of(site, &raw.spans, |span| span.site);
    let span = |span: &raw::Span| Span {
        from: span.checkpoints.start,
        to: span.checkpoints.end,
        bytes: span.bytes.round() as u64,
        variance: span.variance as f32,
    };
    own.iter().map(span).collect()
}

fn labelled_of(raw: &Snapshot, site: u32) -> Vec<Labelled> {
    let own = items_of(site, &raw.labelled, |part| part.site);
    let part = |part: &raw::Labelled| Labelled {
        set: part.set,
        live_bytes: part.live.bytes,
        live_count: part.live.count,
        live_bytes_variance: part.live.variance,
    };
    own.iter().map(part).collect()
}
