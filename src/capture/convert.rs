//! A whole profile in memory, with addresses in place of names.

use std::time::{Duration, Instant};

use heapsift_allocator::recorder::{MALLOC_HEAP, Quota, RUST_HEAP};
use heapsift_profile::{Heap, HeapKind, Profile, Scan};

use super::budget::Budget;
use super::ending::Ending;
use super::extent::Extent;
use super::heaps::HeapNames;
use super::inspection::Inspection;
use super::sites::Sites;
use super::{labels, last_scan, paths, summary};

/// The profile now. Call it in a step. The split of RSS and the scan are steps of their own, so the
/// profile does without them if they don't fit.
pub(super) fn unnamed(budget: &Budget<'_>, extent: Extent, ending: Option<Ending>) -> Profile {
    let start = Instant::now();
    let (mut reader, mut profile) = summary::begin(Quota::NONE, budget.rss, ending);
    let mut batch = reader.all_sites(extent > Extent::SitesOnly);
    let mut sites = Sites::new(&reader, &mut profile);

    let inspection = Inspection::take_from(&reader.summary, &mut batch);
    let split_start = Instant::now();
    let split = (extent > Extent::SitesOnly).then(|| inspection.split_rss(budget));
    let (memory, by_site) = split.flatten().map(|it| (it.memory, it.sites)).unzip();
    let scan_start = Instant::now();
    let found = extent.scans().then(|| inspection.find_holders(budget));
    let (split_time, scan_time) = (scan_start - split_start, scan_start.elapsed());
    drop(inspection);
    (profile.memory, profile.scan) = (memory, found.as_ref().map(|found| found.end));
    match found {
        Some(found) if found.end == Scan::NoRoom => sites.use_last_scan(&mut reader, &mut profile),
        Some(found) => {
            last_scan::remember(budget, &found, batch.ids.end);
            let node_of = |_: &summary::Reader, site: u32| Some(batch.sites[site as usize].node);
            sites.set_holders(&mut reader, &found.tallies, &node_of);
        }
        None => {}
    }

    let (names, by_site) = (HeapNames::now(), by_site.flatten());
    for number in sites.heap_numbers() {
        let own = || {
            (0..)
                .zip(&batch.sites)
                .filter(|(_, it)| it.samples > 0 && it.context.heap == number)
        };
        let has_addresses = matches!(number, RUST_HEAP | MALLOC_HEAP);
        let by_site = by_site.as_ref().filter(|_| has_addresses);
        let mut converted = Vec::with_capacity(own().count() + 1);
        for (index, raw) in own() {
            let mut site = sites.convert(&batch, index, Some(index));
            if let Some(measured) = by_site.map(|it| it[index as usize]) {
                site.resident_bytes = Some(raw.live.bytes.saturating_sub(measured.untouched));
                site.pinned_bytes = measured.pinned;
            }
            converted.push(site);
        }
        converted.extend(sites.overflow(&mut reader, number));
        profile.heaps.push(Heap {
            kind: match number {
                RUST_HEAP => HeapKind::Rust,
                MALLOC_HEAP => HeapKind::C,
                _ => HeapKind::Named,
            },
            name: names.of(number).to_owned(),
            sites: converted,
        });
    }
    drop(batch);
    profile.label_sets = reader.label_sets().map(labels::convert).collect();
    paths::add_to(&mut profile, &reader);

    let step = |name: &str, time: Duration| (name.to_owned(), time.as_nanos() as u64);
    let steps = &mut profile.cost.steps;
    steps.push(step("snapshot", start.elapsed() - split_time - scan_time));
    steps.extend(memory.map(|_| step("RSS split", split_time)));
    steps.extend(extent.scans().then(|| step("holder scan", scan_time)));
    profile
}
