//! The time that splitting RSS takes in large processes. Linux only; run it alone.
//!
//! `cargo bench --bench resident [-- CASE]`. Each case is a process of its own.

use std::hint::black_box;
use std::process::Command;
use std::sync::Barrier;
use std::{env, thread};

use heapsift_profile::Profile;

#[path = "../tests/support/allocator.rs"]
mod allocator;

const GIB: usize = 1 << 30;

const CASES: [(&str, fn()); 5] = [
    ("an empty program", report),
    ("2,000 threads", threads),
    ("10 GiB in 1 MiB blocks, lightly touched", reserved),
    ("10 GiB in 1,000 B blocks, one in four freed", small_blocks),
    ("2 GiB in C's 200 B blocks", blocks_of_c),
];

/// Prints the median time of that step in five profiles, and the split.
fn report() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("heap.json");
    let step = |_| {
        heapsift::snapshot().unwrap().save(&path).unwrap();
        let profile = Profile::load(&path).unwrap();
        let step = profile
            .cost
            .steps
            .iter()
            .find(|(step, _)| step == "RSS split");
        (step.expect("a split").1, profile.memory.unwrap())
    };
    let mut steps = [0; 5].map(step);
    steps.sort_by_key(|&(ns, _)| ns);
    let (ns, memory) = steps[2];
    let mib = |bytes: Option<u64>| bytes.map_or("unknown".to_owned(), |it| (it >> 20).to_string());
    println!(
        "{:.1} ms; in MiB: heap {}, malloc {}, kept {}, stacks {}, other {}",
        ns as f64 / 1e6,
        mib(memory.heap_bytes),
        mib(memory.malloc_bytes),
        mib(memory.kept_bytes),
        mib(memory.stack_bytes),
        mib(Some(memory.other_bytes)),
    );
}

fn threads() {
    let barrier = Barrier::new(2001);
    thread::scope(|scope| {
        for _ in 0..2000 {
            scope.spawn(|| {
                let _held = black_box(vec![1_u8; 30_000]);
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        report();
        barrier.wait();
    });
}

fn reserved() {
    let block = |_| {
        let mut block = Vec::<u8>::with_capacity(1 << 20);
        block.resize(10_000, 1);
        block
    };
    let _held = black_box(Vec::from_iter((0..10 << 10).map(block)));
    report();
}

fn small_blocks() {
    let mut held = Vec::from_iter((0..10 * GIB / 1008).map(|_| vec![1_u8; 1000]));
    held.iter_mut().step_by(4).for_each(|it| *it = Vec::new());
    report();
    std::mem::forget(black_box(held));
}

fn blocks_of_c() {
    for _ in 0..2 * GIB / 208 {
        // SAFETY: the block is written within its size.
        unsafe { black_box(libc::malloc(200)).write_bytes(1, 200) };
    }
    report();
}

fn main() {
    if let Ok(index) = env::var("CASE") {
        return CASES[index.parse::<usize>().unwrap()].1();
    }
    let wanted = env::args()
        .skip(1)
        .find(|it| !it.starts_with('-'))
        .unwrap_or_default();
    for (index, (name, _)) in CASES
        .iter()
        .enumerate()
        .filter(|(_, it)| it.0.contains(&wanted))
    {
        let mut case = Command::new(env::current_exe().unwrap());
        let output = case.env("CASE", index.to_string()).output().unwrap();
        assert!(output.status.success(), "{name}: {output:?}");
        print!("{name}: {}", String::from_utf8_lossy(&output.stdout));
    }
}
