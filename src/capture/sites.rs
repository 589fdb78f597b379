//! The recorder's sites, as a profile's.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heapsift_allocator::recorder::{self as raw, GLOBAL_HEAP, Snapshot, Span};
use heapsift_reports::{Heap, Marker, Site};

use super::heaps;
use super::paths::Paths;

/// The sites of the global heap, and the named heaps.
pub(super) fn convert(
    raw: &Snapshot,
    paths: &mut Paths<'_>,
    phase_index: &[Option<u32>],
) -> (Vec<Site>, Vec<Heap>) {
    let mut series = series_by_site(raw);
    let mut global = Vec::with_capacity(raw.sites.len() + 1);
    let mut named = BTreeMap::<u16, Vec<Site>>::new();
    for (number, site) in (0..).zip(&raw.sites).filter(|(_, site)| site.samples > 0) {
        let mut converted = Site {
            node: paths.node(site.node),
            phase: phase_index
                .get(usize::from(site.context.phase))
                .copied()
                .flatten(),
            series: series.remove(&number).unwrap_or_default(),
            ..figures(site)
        };
        if let Some(now) = converted.series.last_mut() {
            *now = site.live.bytes;
        }
        match site.context.heap {
            GLOBAL_HEAP => global.push(converted),
            heap => named.entry(heap).or_default().push(converted),
        }
    }

    let mut overflow = |live_bytes, peak_bytes| Site {
        node: paths.marker(Marker::LiveOverflow),
        live_bytes,
        peak_bytes,
        ..Site::default()
    };
    if raw.untracked_bytes[usize::from(GLOBAL_HEAP)] > 0 {
        // The frees of untracked samples go unseen, but the counted totals say what is left over.
        let rest = |total: u64, part: fn(&Site) -> u64| {
            global.iter().map(part).fold(total, u64::saturating_sub)
        };
        let live_bytes = rest(raw.totals.live, |site| site.live_bytes);
        let peak_bytes = rest(raw.totals.peak, |site| site.peak_bytes);
        global.push(overflow(live_bytes, peak_bytes));
    }
    let heap = |(number, mut sites): (u16, Vec<Site>)| {
        let untracked = raw.untracked_bytes.get(usize::from(number));
        sites.extend(
            untracked
                .filter(|&&bytes| bytes > 0)
                .map(|&bytes| overflow(bytes, bytes)),
        );
        Heap {
            name: heaps::name_of(number).to_owned(),
            sites,
        }
    };
    (global, named.into_iter().map(heap).collect())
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

/// What each of the global heap's sites held at each checkpoint, for those that held the most.
fn series_by_site(raw: &Snapshot) -> BTreeMap<u32, Vec<u64>> {
    const MAX_SERIES: usize = 1536;
    let series_of = |spans: &[Span]| {
        let mut bytes = vec![0.0; raw.timeline.len()];
        for span in spans {
            let range = usize::from(span.checkpoints.start)..usize::from(span.checkpoints.end);
            bytes[range].iter_mut().for_each(|held| *held += span.bytes);
        }
        Vec::from_iter(bytes.into_iter().map(|held: f64| held.round() as u64))
    };
    let is_global = |spans: &&[Span]| raw.sites[spans[0].site as usize].context.heap == GLOBAL_HEAP;
    let by_site = raw.spans.chunk_by(|a, b| a.site == b.site);
    let mut largest: Vec<_> = by_site.filter(is_global).collect();
    largest.sort_by_cached_key(|spans| Reverse(series_of(spans).into_iter().max()));
    largest.truncate(MAX_SERIES);
    BTreeMap::from_iter(
        largest
            .into_iter()
            .map(|spans| (spans[0].site, series_of(spans))),
    )
}
