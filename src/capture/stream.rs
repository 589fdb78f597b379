//! The bare dump: a `.json` profile that is written straight from the tables, a few sites at a time.
//!
//! It has no names and no split of RSS. It takes at most 8 MiB, whatever the number of stacks.

use std::io::{self, Write};
use std::time::Instant;

use heapsift_allocator::recorder::{Quota, RUST_HEAP};
use heapsift_profile::JsonWriter;

use super::budget::Budget;
use super::ending::Ending;
use super::extent::Extent;
use super::heaps::HeapNames;
use super::paths::{self, Modules};
use super::sites::Sites;
use super::{labels, summary};

/// This many addresses fill a table of 1.1 MiB. Any further one gets a frame for each of its nodes.
const MAX_KNOWN_ADDRESSES: usize = 57_000;

/// Call it in a step.
pub(crate) fn write_bare(
    budget: &Budget<'_>,
    ending: Option<Ending>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let start = Instant::now();
    let (mut reader, mut profile) = summary::begin(Quota::STREAMING, budget.rss, ending);
    let mut sites = Sites::new(&reader, &mut profile);
    if Extent::Whole.scans() {
        sites.use_last_scan(&mut reader, &mut profile);
    }
    let (mut file, names) = (JsonWriter::begin(&profile, out)?, HeapNames::now());
    for heap in sites.heap_numbers() {
        if heap != RUST_HEAP {
            file.heap(names.of(heap))?;
        }
        let mut done = None;
        while let Some(batch) = reader.next_sites(heap, done) {
            for (index, _) in (0..).zip(&batch.sites).filter(|(_, site)| site.samples > 0) {
                let id = batch.ids.clone().nth(index as usize);
                file.site(&sites.convert(&batch, index, id))?;
            }
            done = Some(batch.ids);
        }
        (sites.overflow(&mut reader, heap)).map_or(Ok(()), |site| file.site(&site))?;
    }
    file.label_sets(&mut reader.label_sets().map(labels::convert))?;

    // Both passes number the frames in the same way, so neither list has to be kept.
    let (numbered, modules) = (
        || paths::numbered(&reader, MAX_KNOWN_ADDRESSES),
        Modules::now(),
    );
    file.nodes(&mut numbered().map(|(node, _)| node))?;
    let frames = &mut numbered().filter_map(|(_, new)| Some(modules.frame(new?)));
    file.frames(frames, &modules.convert())?;
    let ns = start.elapsed().as_nanos() as u64;
    profile.cost.steps.push(("bare dump".to_owned(), ns));
    file.finish(&profile)
}
