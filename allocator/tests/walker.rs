//! The stack walker against `backtrace`, frame for frame.

#![cfg(unix)]

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::{panic, thread};

use heapsift_allocator::unwind::{KNOWS_MODULES, MAX_FRAMES, Probe};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

thread_local! {
    /// One walks from scratch each time, and the other builds on all its earlier walks.
    static PROBES: RefCell<[Probe; 2]> = RefCell::new([(); _].map(|()| Probe::for_this_thread()));
}

/// Callers, innermost first.
struct Walks {
    oracle: Vec<u64>,
    /// From scratch and with reuse, each with whether it was whole.
    ours: [(Vec<u64>, bool); 2],
}

#[inline(never)]
fn walk() -> Walks {
    let mut frames = Vec::new();
    backtrace::trace(|frame| {
        frames.push(frame.clone());
        true
    });
    let outer = frames
        .iter()
        .skip_while(|frame| frame.symbol_address() != walk as *mut c_void);
    let callers = outer.skip(1).map(|frame| frame.ip().addr() as u64);
    let oracle = callers.filter(|&address| address != 0).collect();

    let mut probes = PROBES.replace([(); _].map(|()| Probe::for_this_thread()));
    let mut ours = [(Vec::new(), false), (Vec::new(), false)];
    for (index, (frames, is_whole)) in ours.iter_mut().enumerate() {
        *is_whole = probes[index].walk(index == 1, frames);
        // The innermost is this function's own.
        frames.pop();
        frames.reverse();
    }
    PROBES.set(probes);
    Walks { oracle, ours }
}

impl Walks {
    #[track_caller]
    fn assert_same(self) {
        assert!(self.oracle.len() > 3, "{:x?}", self.oracle);
        for (mut frames, is_whole) in self.ours {
            // musl's first frame has no unwind table, and its unwinder leaves such a frame out.
            if cfg!(target_env = "musl") && KNOWS_MODULES {
                frames.pop();
            }
            assert_eq!(frames, self.oracle);
            assert!(is_whole);
        }
    }
}

type Job<'a> = &'a mut dyn FnMut();
/// Calls a job through frames of one kind.
type Layer = fn(Job<'_>);

/// Walks from inside `layer`. The walks are checked outside it, where a panic can unwind.
fn walk_in(layer: impl FnOnce(Job<'_>)) -> Walks {
    let mut walks = None;
    layer(&mut || walks = Some(walk()));
    walks.expect("the layer calls its job")
}

#[inline(never)]
fn plain(job: Job<'_>) {
    job();
    black_box(());
}

/// It has the frame size of `plain`, so only a return address tells the two apart.
#[inline(never)]
fn plain_twin(job: Job<'_>) {
    black_box(());
    job();
    black_box(());
}

#[inline(never)]
fn large(job: Job<'_>) {
    let room = [0u8; 20_000];
    job();
    black_box(&room);
}

#[inline(never)]
fn realigned(job: Job<'_>) {
    #[repr(align(256))]
    struct Aligned([u8; 256]);
    let room = Aligned([0; _]);
    black_box(&room.0);
    job();
    black_box(&room.0);
}

fn through_std(job: Job<'_>) {
    let mut pair = black_box([2, 1]);
    let sort = || pair.sort_by_cached_key(|&number| (number == 1).then(&mut *job));
    panic::catch_unwind(panic::AssertUnwindSafe(sort)).unwrap();
}

fn through_trait_objects(job: Job<'_>) {
    let calls: Box<dyn Iterator<Item = ()>> = Box::new(std::iter::once_with(job));
    let last: Box<dyn FnOnce() -> usize> = Box::new(|| black_box(calls).count());
    assert_eq!(black_box(last)(), 1);
}

fn through_libc(mut job: Job<'_>) {
    extern "C" fn compare(first: *const c_void, _: *const c_void) -> c_int {
        // SAFETY: both elements point to the job.
        unsafe { (**first.cast::<*mut Job<'_>>())() };
        0
    }
    let mut pair = [&raw mut job; 2];
    // SAFETY: the array has two elements of that size.
    unsafe {
        libc::qsort(
            pair.as_mut_ptr().cast(),
            2,
            size_of::<usize>(),
            Some(compare),
        );
    };
}

/// GCC's way to realign: the frame's end is stored in the frame, and found by an expression.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn realigned_as_gcc_does(mut job: Job<'_>) {
    extern "C" fn call(job: &mut Job<'_>) {
        job();
    }
    #[unsafe(naked)]
    extern "C" fn frame(job: &mut Job<'_>, call: extern "C" fn(&mut Job<'_>)) {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "lea r10, [rsp + 8]",
            ".cfi_def_cfa r10, 0",
            "and rsp, -64",
            "push qword ptr [r10 - 8]",
            "push rbp",
            "mov rbp, rsp",
            // The caller's rbp is at rbp, and the frame's end is the word at rbp - 8.
            ".cfi_escape 0x10, 6, 2, 0x76, 0",
            "push r10",
            ".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06",
            "push r10",
            "call rsi",
            "mov r10, [rbp - 8]",
            "leave",
            "lea rsp, [r10 - 8]",
            "ret",
            ".cfi_endproc",
        );
    }
    frame(&mut job, call);
}

const LAYERS: &[Layer] = &[
    plain,
    plain_twin,
    large,
    realigned,
    through_std,
    through_trait_objects,
    // musl's own functions have no unwind tables.
    #[cfg(not(target_env = "musl"))]
    through_libc,
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    realigned_as_gcc_does,
];

fn nest(layers: &[Layer], job: Job<'_>) {
    match layers {
        [] => job(),
        [outer, inner @ ..] => outer(&mut || nest(inner, job)),
    }
}

#[test]
fn every_kind_of_frame_inside_every_other() {
    for &outer in LAYERS {
        for &inner in LAYERS {
            walk_in(|job| nest(&[outer, inner], job)).assert_same();
        }
    }
}

#[test]
fn a_libc_callback_is_followed_or_marked() {
    let walks = walk_in(through_libc);
    if cfg!(target_env = "musl") && KNOWS_MODULES {
        assert!(
            walks
                .ours
                .iter()
                .all(|(frames, is_whole)| !is_whole && frames.starts_with(&walks.oracle))
        );
    } else {
        walks.assert_same();
    }
}

#[test]
fn more_threads_than_there_are_trails() {
    thread::scope(|scope| {
        for first in 0..40 {
            scope.spawn(move || {
                for &layer in LAYERS.iter().cycle().skip(first).take(20) {
                    walk_in(layer).assert_same();
                    thread::yield_now();
                }
            });
        }
    });
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames_and_is_marked() {
    #[inline(never)]
    fn descend(depth: usize, job: Job<'_>) {
        if depth == 0 {
            job();
        } else {
            descend(depth - 1, job);
        }
        black_box(());
    }
    let around_the_limit = MAX_FRAMES - 60..MAX_FRAMES;
    for depth in around_the_limit
        .clone()
        .chain([2000])
        .chain(around_the_limit.rev())
    {
        let walks = walk_in(|job| descend(depth, job));
        if walks.oracle.len() < MAX_FRAMES - 2 {
            walks.assert_same();
        } else if walks.oracle.len() >= MAX_FRAMES {
            for (frames, is_whole) in walks.ours {
                assert!(!is_whole && frames.len() >= MAX_FRAMES - 2);
                assert_eq!(frames, walks.oracle[..frames.len()]);
            }
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_signal_frame() {
    thread_local!(static WALKS: RefCell<Option<Walks>> = const { RefCell::new(None) });
    extern "C" fn handler(_: c_int) {
        WALKS.set(Some(walk()));
    }
    // SAFETY: the signal is raised only here, where the handler may allocate.
    let mut raise = || unsafe {
        libc::signal(libc::SIGUSR1, handler as *const () as usize);
        libc::raise(libc::SIGUSR1);
    };
    for layer in LAYERS {
        layer(&mut raise);
        let mut walks = WALKS.take().unwrap();
        if cfg!(target_arch = "aarch64") && KNOWS_MODULES {
            // Here the kernel's way back from a handler has no unwind table.
            for (frames, is_whole) in walks.ours {
                assert!(!is_whole && frames.len() >= 2 && walks.oracle.starts_with(&frames));
            }
            continue;
        }
        if KNOWS_MODULES {
            // Every frame of ours is just past its instruction, the interrupted one too.
            let mut pairs = walks.oracle.iter_mut().zip(&walks.ours[0].0);
            *pairs.find(|(theirs, ours)| theirs != ours).unwrap().0 += 1;
        }
        walks.assert_same();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each stack differs from the one before in one layer, at any depth.
    #[test]
    fn reuse_follows_a_changing_stack(changes in prop::collection::vec((0..6usize, 0..LAYERS.len()), 30)) {
        let mut layers = [plain as Layer; 6];
        for (depth, kind) in changes {
            layers[depth] = LAYERS[kind];
            walk_in(|job| nest(&layers, job)).assert_same();
        }
    }
}
