//! Fills the profiler's tables under `auto`, and compares the memory that the process has gained
//! with the cap. It needs Linux, to read the resident size.
//!
//! `cargo run --release --example full_tables`

#[path = "../tests/hazards/pretend.rs"]
mod pretend;

use std::{fs, mem};

use heapsift::Heap;
use heapsift_allocator::recorder::Quota;
use pretend::{ALWAYS_SAMPLED, Block, along};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

const CAP: u64 = 64 << 20;

/// The highest resident size so far, less the code that has been read from files.
fn peak_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux");
    let field = |name| {
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
        kib.unwrap().trim().parse::<u64>().unwrap() << 10
    };
    field("VmHWM:") - field("RssFile:")
}

fn main() {
    let before = peak_bytes();
    let gained = |after: &str| {
        let bytes = peak_bytes().saturating_sub(before);
        println!("{:>5.1} MiB  {after}", bytes as f64 / f64::from(1 << 20));
        bytes
    };
    // Each stack ends in frames of its own, so that the tree fills as the sites do.
    for path in 0..1 << 20 {
        let leaf = &mut || mem::forget(Block::new(ALWAYS_SAMPLED));
        along(path, 20, &mut || along(0, 5, leaf));
    }
    gained("a million stacks, each with a live block");

    for number in 0..1000 {
        let _phase = heapsift::phase(format!("{number:0>128}"));
        drop(Block::new(ALWAYS_SAMPLED));
    }
    gained("and a thousand phases");

    for _ in 0..100 {
        let heap = Heap::new("heap");
        (0..10_000).for_each(|address| heap.record_alloc(address, ALWAYS_SAMPLED));
    }
    let bytes = gained("and a hundred heaps of ten thousand blocks");
    let most = heapsift_allocator::MAX_MEMORY_UNDER_AUTO as f64 / f64::from(1 << 20);
    println!("{most:>5.1} MiB  the recorder's tables, had every page been touched");
    assert!(bytes <= CAP, "the cap is 64 MiB");
    let sites = heapsift_allocator::read(Quota::NONE, &|_, _| true)
        .contexts()
        .count();
    assert!(
        sites > 100_000,
        "only {sites} sites: the tables were not full"
    );
}
