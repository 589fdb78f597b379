//! The recorder's sites, as a profile's.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heapsift_allocator::snapshot::{self as raw, GLOBAL_HEAP, Snapshot};
use heapsift_reports::{Heap, Marker, Site};

use super::paths::Paths;

/// The sites of the global heap, and the named heaps.
pub(super) fn convert(
    raw: &Snapshot,
    paths: &mut Paths<'_>,
    phase_index: &[Option<u32>],
) -> (Vec<Site>, Vec<Heap>) {
    let mut series = series_by_site(raw);
    let mut global = Vec::with_capacity(raw.stacks.sites.len() + 1);
    let mut named = BTreeMap::<u16, Vec<Site>>::new();
    for (number, site) in (0..)
        .zip(&raw.stacks.sites)
        .filter(|(_, site)| site.samples > 0)
    {
        let mut converted = Site {
            node: paths.node(site.node),
            phase: phase_index.get(usize::from(site.phase)).copied().flatten(),
            series: series.remove(&number).unwrap_or_default(),
            ..figures(site)
        };
        if let Some(now) = converted.series.last_mut() {
            *now = site.live.bytes;
        }
        match site.heap {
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
    if raw.untracked {
        // The frees of untracked samples go unseen, but the counted totals say what is left over.
        let rest = |total: u64, part: fn(&Site) -> u64| {
            global.iter().map(part).fold(total, u64::saturating_sub)
        };
        let live_bytes = rest(raw.totals.live, |site| site.live_bytes);
        let peak_bytes = rest(raw.totals.peak, |site| site.peak_bytes);
        global.push(overflow(live_bytes, peak_bytes));
    }
    let heap = |(number, mut sites): (u16, Vec<Site>)| {
        let untracked = raw.untracked_heap_bytes.get(usize::from(number) - 1);
        sites.extend(
            untracked
                .filter(|&&bytes| bytes > 0)
                .map(|&bytes| overflow(bytes, bytes)),
        );
        Heap {
            name: crate::heap::name_of(number).to_owned(),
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
        allocated_bytes: site.bytes,
        allocated_count: site.count,
        allocated_bytes_variance: site.variance,
        live_bytes: site.live.bytes,
        live_count: site.live.count(),
        live_bytes_variance: site.live.variance.max(0.0),
        peak_bytes: site.at_peak.bytes,
        peak_count: site.at_peak.count(),
        peak_bytes_variance: site.at_peak.variance.max(0.0),
        regrown_count: site.regrown_count,
        sizes: trimmed(&site.sizes),
        lifetimes: trimmed(&site.lifetimes),
        ..Site::default()
    }
}

/// The sites that held the most get a series. Its last place, left at 0, is for the snapshot's own
/// moment.
fn series_by_site(raw: &Snapshot) -> BTreeMap<u32, Vec<u64>> {
    const MAX_SERIES: usize = 1536;
    let mut most = vec![0; raw.stacks.sites.len()];
    for share in &raw.shares {
        let most = &mut most[share.site as usize];
        *most = (share.bytes as u64).max(*most);
    }
    let mut largest: Vec<u32> = (0..most.len() as u32)
        .filter(|&site| most[site as usize] > 0)
        .collect();
    largest.sort_unstable_by_key(|&site| (Reverse(most[site as usize]), site));
    let blank = |&site| (site, vec![0; raw.history.len() + 1]);
    let mut series: BTreeMap<_, _> = largest.iter().take(MAX_SERIES).map(blank).collect();

    let mut shares = raw.shares.iter();
    for (moment, &(_, count)) in raw.history.iter().enumerate() {
        for share in shares.by_ref().take(count) {
            if let Some(series) = series.get_mut(&share.site) {
                series[moment] = share.bytes as u64;
            }
        }
    }
    series
}
