//! "Nothing" and "a cycle" are never said of live blocks, however the program moves its pointers.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, mem, ptr, thread};

use heapsift_profile::Root;
use heapsift_reports::{Report, Topic};

use crate::holders::scanning;
use crate::support::Saved;

const ITEMS: usize = 4000;

type Item = Box<[u8; 1000]>;

macro_rules! lines {
    ($($name:ident $filler:literal)*) => {$(
        #[inline(never)]
        fn $name() -> Item {
            black_box(Box::new([$filler; _]))
        }
    )*};
}
lines!(live_rehashed 1 live_drained 2 live_reallocated 3 live_remapped 4 live_stalled_in_drain 5 live_stalled_in_retain 6);

fn filled(line: fn() -> Item) -> Vec<Item> {
    (0..ITEMS).map(|_| line()).collect()
}

fn rehashing() -> impl FnMut() {
    let mut map: HashMap<_, _> = (0..).zip(filled(live_rehashed)).collect();
    move || map = black_box(mem::take(&mut map).into_iter().collect::<HashMap<u32, _>>())
}

fn draining() -> impl FnMut() {
    let mut pair = Box::new([filled(live_drained), Vec::with_capacity(ITEMS)]);
    move || {
        let [from, to] = black_box(&mut *pair);
        from.drain(..)
            .for_each(|item| black_box(&mut *to).push(item));
        mem::swap(from, to);
    }
}

/// All the while, the `Vec`'s length is 0, and only the loop's own variables say what it owns.
fn stall_in_drain(is_done: &AtomicBool) {
    let mut items = Box::new(filled(live_stalled_in_drain));
    for item in black_box(&mut items).drain(..) {
        wait_for(is_done);
        black_box(item);
    }
}

fn stall_in_retain(is_done: &AtomicBool) {
    let mut items = Box::new(filled(live_stalled_in_retain));
    let mut is_first = true;
    black_box(&mut items).retain(|item| {
        if !mem::take(&mut is_first) {
            wait_for(is_done);
        }
        black_box(item)[0] == 0
    });
}

#[inline(always)]
fn wait_for(is_done: &AtomicBool) {
    while !is_done.load(Relaxed) {
        // SAFETY: it takes no pointers. Unlike `thread::sleep`, it saves few registers on the stack.
        unsafe { libc::poll(ptr::null_mut(), 0, 50) };
    }
}

fn reallocating() -> impl FnMut() {
    let mut items = filled(live_reallocated);
    move || {
        black_box(&mut items).reserve_exact(2 << 20);
        black_box(&mut items).shrink_to_fit();
    }
}

/// The only pointers are in pages that the kernel moves from one new mapping to the next.
fn remapping() -> impl FnMut() {
    const BYTES: usize = (ITEMS * 8).next_multiple_of(4096);
    let map = || {
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: it is a new mapping.
        unsafe { libc::mmap(ptr::null_mut(), BYTES, access, flags, -1, 0) }
    };
    let mut pages = map();
    // SAFETY: the mapping has room for every item.
    (0..ITEMS).for_each(|at| unsafe { pages.cast::<Item>().add(at).write(live_remapped()) });
    move || {
        // SAFETY: both mappings are this closure's own.
        pages = unsafe {
            libc::mremap(
                pages,
                BYTES,
                BYTES,
                libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
                map(),
            )
        }
    }
}

fn forking() -> impl FnMut() {
    // SAFETY: the child only sleeps and exits.
    || unsafe {
        match libc::fork() {
            0 => libc::_exit(libc::usleep(30_000)),
            child => _ = libc::waitpid(child, ptr::null_mut(), 0),
        }
    }
}

/// `SCANS` says how many it makes. Every second run of ten is without the moves that change mappings,
/// since those alone would withhold every such answer.
pub(crate) fn scanning_while_all_moves() {
    let scans: u32 = env::var("SCANS").map_or(20, |scans| scans.parse().unwrap());
    let (is_done, may_map) = (&AtomicBool::new(false), &AtomicBool::new(false));
    let repeat = |step: &mut dyn FnMut(), maps: bool| {
        while !is_done.load(Relaxed) {
            if !maps || may_map.load(Relaxed) {
                step();
            }
            thread::sleep(Duration::from_micros(200));
        }
    };
    let (mut wrong, mut answers) = (Vec::new(), 0);
    thread::scope(|scope| {
        scope.spawn(|| repeat(&mut rehashing(), false));
        scope.spawn(|| repeat(&mut draining(), false));
        scope.spawn(|| stall_in_drain(is_done));
        scope.spawn(|| stall_in_retain(is_done));
        scope.spawn(|| repeat(&mut forking(), false));
        scope.spawn(|| repeat(&mut reallocating(), true));
        scope.spawn(|| repeat(&mut remapping(), true));
        for scan in 0..scans {
            may_map.store(scan / 10 % 2 == 1, Relaxed);
            let profile = Saved::now();
            let report = Report::new(&profile);
            for finding in report.of(Topic::Live) {
                let line = &report.stacks.function(finding.row.home).name;
                let roots = finding.holders.iter().filter_map(|it| it.root);
                let is_wrong = |root: &Root| {
                    line.contains("::live_") && matches!(root, Root::Nothing | Root::Cycle)
                };
                wrong.extend(
                    roots
                        .filter(is_wrong)
                        .map(|root| (scan, line.clone(), root)),
                );
            }
            answers += report
                .of(Topic::Live)
                .iter()
                .filter(|it| !it.holders.is_empty())
                .count();
        }
        is_done.store(true, Relaxed);
    });
    assert_eq!(wrong, []);
    assert!(answers > 0);
}

/// A child has 100 scans at the most, so that it ends within its time.
pub(crate) fn live_blocks_are_never_called_unreachable() {
    let scans: u32 = env::var("SCANS").map_or(20, |scans| scans.parse().unwrap());
    for seed in 0..scans.div_ceil(100) {
        let child = scanning(scanning_while_all_moves).env("SCANS", scans.min(100).to_string());
        child.env("HEAPSIFT_SEED", seed.to_string()).run();
    }
}
