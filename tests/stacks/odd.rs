//! Frames and stacks that an unwinder can't take on trust.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{mem, ptr, thread};

use corosensei::Coroutine;

use crate::assembly::{self, Job};
use crate::support::{Child, Saved};

pub(crate) const BLOCK: u64 = 1000;

#[inline(never)]
pub(crate) extern "C" fn allocate() {
    black_box(Vec::<u8>::with_capacity(BLOCK as usize));
}

/// How many of `allocate`'s blocks have whole stacks, and how many have cut ones.
pub(crate) fn whole_and_cut(profile: &Saved) -> [u64; 2] {
    let mut blocks = [0, 0];
    for site in profile
        .heaps
        .rust()
        .iter()
        .filter(|site| profile.passes_through(site, "odd::allocate"))
    {
        blocks[usize::from(profile.is_cut(site))] += site.allocated_bytes / BLOCK;
    }
    blocks
}

/// Runs `job` on the main thread's stack, on another thread's, and on one that no thread owns.
fn on_each_kind_of_stack(job: Job) {
    job();
    thread::spawn(move || job()).join().unwrap();
    // SAFETY: the pages are new, and end in a guard.
    unsafe { assembly::call_at(job, assembly::guarded_pages(256 << 10, 0).end) };
}

pub(crate) fn ordinary_stacks() {
    allocate();
    thread::spawn(|| allocate()).join().unwrap();
}

pub(crate) fn ordinary_stacks_are_whole() {
    // Arguments and variables lie between the main thread's first frame and the top of its stack.
    for count in [0, 1, 2000] {
        let mut child = Child::new(ordinary_stacks).dense();
        child.command.args(vec!["argument"; count]);
        child
            .command
            .envs((0..count).map(|number| (format!("VARIABLE_{number}"), "value")));
        let profile = child.run().profile();
        assert_eq!(whole_and_cut(&profile), [2, 0]);
    }
}

pub(crate) fn many_return_addresses() {
    assembly::call_from_many_places(allocate);
}

pub(crate) fn stacks_are_whole_past_the_limit_on_rules() {
    let profile = Child::new(many_return_addresses).dense().run().profile();
    assert_eq!(whole_and_cut(&profile), [assembly::PLACES, 0]);
}

pub(crate) fn code_without_tables() {
    extern "C" fn linked_and_generated() {
        assembly::call_without_table(allocate);
        let code = assembly::guarded_pages(4096, libc::PROT_EXEC).start;
        let code = ptr::with_exposed_provenance_mut::<u8>(code);
        // SAFETY: the function is shorter than this, and runs from any address.
        let generated = unsafe {
            code.copy_from(assembly::call_without_table as *const u8, 32);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb", in(reg) code);
            mem::transmute::<*mut u8, extern "C" fn(Job)>(code)
        };
        generated(allocate);
    }
    on_each_kind_of_stack(linked_and_generated);
}

pub(crate) fn a_stack_is_cut_at_code_without_tables() {
    let profile = Child::new(code_without_tables).dense().run().profile();
    assert_eq!(whole_and_cut(&profile), [0, 6]);
}

const WILD_POINTERS: u64 = 12;

pub(crate) fn wild_frame_pointers() {
    extern "C" fn with_each() {
        let (below, above) = (assembly::end_of_stack(-4096), assembly::end_of_stack(4096));
        let heap = black_box(vec![usize::MAX; 2]);
        // A frame that names itself as its caller's.
        let looped = [Cell::new(0), Cell::new(usize::MAX)];
        looped[0].set(looped.as_ptr().addr());
        let pointers: [usize; WILD_POINTERS as usize] = [
            0,
            8,
            below,
            above - 9,
            above - 8,
            above,
            above + 4096,
            heap.as_ptr().addr(),
            black_box(&looped).as_ptr().addr(),
            1 << 63,
            usize::MAX - 23,
            usize::MAX,
        ];
        for wild in pointers {
            assembly::call_with_frame_pointer(allocate, wild);
        }
    }
    on_each_kind_of_stack(with_each);
}

pub(crate) fn a_wild_frame_pointer_is_not_followed() {
    let profile = Child::new(wild_frame_pointers).dense().run().profile();
    assert_eq!(whole_and_cut(&profile), [0, 3 * WILD_POINTERS]);
}

pub(crate) fn coroutines() {
    #[inline(never)]
    fn task(pause: impl Fn()) {
        for _ in 0..3 {
            allocate();
            pause();
        }
    }
    // Each round's stacks are unmapped before the next round's are made.
    for _ in 0..10 {
        let mut tasks = [(); 4]
            .map(|()| Coroutine::<(), (), ()>::new(|yielder, ()| task(|| yielder.suspend(()))));
        while !tasks[0].done() {
            for task in &mut tasks {
                task.resume(());
                allocate();
            }
        }
    }
}

pub(crate) fn coroutines_are_named() {
    let profile = Child::new(coroutines).dense().run().profile();
    assert_eq!(profile.under("task").allocated_bytes, 10 * 4 * 3 * BLOCK);
    assert_eq!(
        profile.under("odd::allocate").allocated_bytes,
        10 * 4 * 7 * BLOCK
    );
    for site in profile.heaps.rust() {
        let in_task = profile.passes_through(site, "task");
        assert!(
            !profile.is_cut(site) || in_task,
            "only a coroutine's stack may be cut"
        );
        assert!(!in_task || profile.is_cut(site) || profile.passes_through(site, "main"));
    }
}

pub(crate) fn beside_a_cpu_profiler() {
    static TICKS: AtomicU64 = AtomicU64::new(0);
    extern "C" fn tick(_: libc::c_int) {
        // SAFETY: only this handler unwinds, and the system's unwinder is thread-safe.
        unsafe { backtrace::trace_unsynchronized(|_| true) };
        TICKS.fetch_add(1, Relaxed);
    }
    let every = libc::timeval {
        tv_sec: 0,
        tv_usec: 1000,
    };
    let timer = libc::itimerval {
        it_interval: every,
        it_value: every,
    };
    // The unwinder sets itself up on first use, which a signal must not interrupt.
    tick(0);
    // SAFETY: the handler is safe wherever it interrupts, and `timer` is valid.
    unsafe {
        libc::signal(libc::SIGPROF, tick as *const () as usize);
        assert_eq!(
            libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()),
            0
        );
    }
    let work = || {
        (0..)
            .take_while(|&done| done < 100 || TICKS.load(Relaxed) < 200)
            .inspect(|_| allocate())
            .count()
    };
    let other = thread::spawn(work);
    heapsift::snapshot().unwrap();
    print!("{}", work() + other.join().unwrap());
}

pub(crate) fn a_cpu_profiler_may_unwind_through_us() {
    let ended = Child::new(beside_a_cpu_profiler).dense().run();
    assert_eq!(
        whole_and_cut(&ended.profile()),
        [ended.stdout.parse().unwrap(), 0]
    );
}
