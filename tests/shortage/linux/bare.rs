//! The bare dump is streamed in bounded memory, and loses nothing but names and the split of RSS.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::{fs, mem};

use heapsift::{Heap, Interval, Settings};
use heapsift_allocator::scratch_bytes;

use super::mappings::take_most_scratch;
use super::tools::{MIB, along, block_the_writer, exit_silently, wait_until};
use crate::support::{Child, Saved};

/// More stacks than the table has room for, with 10,000 sets of labels, and a second heap.
pub(crate) fn with_full_tables() {
    static POOL: Heap = Heap::new("pool");
    block_the_writer(c"stuck.txt");
    heapsift::set_interval(Interval::bytes(1));
    let _phase = heapsift::phase("work");
    for path in 0..120_000 {
        let _label = heapsift::label("tenant", &format!("{:040}", path % 10_000));
        along(path, 22, &mut || match path % 50 {
            0 => POOL.record_alloc(path as usize + 1, 10),
            1..10 => drop(black_box(Box::new(path))),
            _ => mem::forget(black_box(Box::new(path))),
        });
    }
    heapsift::disable();

    let before = (take_most_scratch(), scratch_bytes()).1;
    Settings::new().on_limit_bytes(1 << 20).apply().unwrap();
    wait_until(|| fs::exists("heap.json").unwrap());
    println!("{}", take_most_scratch() - before);
    heapsift::snapshot().unwrap().save("whole.json").unwrap();
    exit_silently()
}

/// Each site's figures, by its heap and its stack.
fn by_stack(profile: &Saved) -> BTreeMap<String, Vec<String>> {
    let mut sites = BTreeMap::<_, Vec<_>>::new();
    for heap in &profile.heaps {
        for site in heap.sites.iter().filter(|site| site.phase.is_some()) {
            let path = profile.path(site).map(|frame| frame.offset.unwrap_or(0));
            let key = format!("{} {:x?}", heap.name, Vec::from_iter(path));
            let labels = site
                .labelled
                .iter()
                .map(|it| (&profile.label_sets[it.set as usize].labels, it.live_bytes));
            let mut labels = Vec::from_iter(labels);
            labels.sort();
            let is_live =
                |span: &&heapsift_profile::Span| usize::from(span.to) == profile.timeline.len();
            let in_spans: u64 = site
                .spans
                .iter()
                .filter(is_live)
                .map(|span| span.bytes)
                .sum();
            let figures = (
                site.samples,
                site.allocated_bytes,
                site.live_bytes,
                in_spans,
                &site.sizes,
                labels,
            );
            let same = sites.entry(key).or_default();
            same.push(format!("{figures:?}"));
            same.sort();
        }
    }
    sites
}

pub(crate) fn it_takes_8_mib_with_full_tables_and_has_what_a_whole_profile_has() {
    let child = Child::new(with_full_tables).env("HEAPSIFT_OUT", "stuck.txt,heap.json");
    let ended = (child
        .env("HEAPSIFT_ON_SIGNAL", "USR2")
        .env("HEAPSIFT_SYMBOLS", "off"))
    .run();
    let taken: usize = ended.stdout.trim().parse().unwrap();
    println!("the bare dump took {taken} B");
    assert!((MIB..=8 * MIB).contains(&taken), "{taken}");
    let [bare, whole] = [ended.profile(), Saved::load(&ended.path("whole.json"))];
    assert_eq!(bare.cost.steps[0].0, "bare dump");
    assert!(
        bare.frames.iter().any(|frame| frame.marker.is_some()),
        "the table is full"
    );
    let (bare, whole) = (by_stack(&bare), by_stack(&whole));
    assert!(whole.len() > 50_000, "{}", whole.len());
    assert_eq!(bare.iter().zip(&whole).find(|(a, b)| a != b), None);
    assert_eq!(bare.len(), whole.len());
}
