//! Programs that start before `main`, and so before the profiler.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr, thread};

use super::start;
use super::system::{exit, exit_silently, fork, wait_for_success};
use crate::pretend::{Block, along};
use crate::support::Child;
use crate::tools::{assert_exit_code, block, case, in_phase, nameless};

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    // SAFETY: there is no other thread yet, and the result is null or a C string.
    let wanted = unsafe {
        libc::getenv(c"TEST_BEFORE_MAIN".as_ptr())
            .as_ref()
            .map(|text| CStr::from_ptr(text))
    };
    let Some(wanted) = wanted else { return };
    assert!(!heapsift_allocator::is_started());
    match wanted.to_bytes() {
        b"allocate" => {
            let _early = heapsift::phase("early");
            block(1234).leak();
        }
        b"compare" => compare_traces(),
        b"race" => start::racing_to_start(),
        b"get stuck" => start::stuck_while_starting(),
        // It is registered before the profiler's handler, so it runs between that one and the fork.
        // SAFETY: the handler is a safe function.
        _ => _ = unsafe { libc::pthread_atfork(Some(before_fork), None, None) },
    }
}

pub(crate) fn allocating_in_destructors() {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    fn set(value: *mut c_void) {
        // SAFETY: the key has been created, and its values are never followed.
        unsafe { libc::pthread_setspecific(*KEY.get().unwrap(), value) };
    }
    // It asks for each further round, so it also runs after the profiler's destructor.
    extern "C" fn destructor(rounds: *mut c_void) {
        let _late = heapsift::phase("late");
        block(100).leak();
        set(rounds.wrapping_byte_sub(1));
    }
    let mut key = 0;
    // SAFETY: `key` is writable, and the destructor is a safe function.
    let failure = unsafe { libc::pthread_key_create(&mut key, Some(destructor)) };
    assert_eq!(failure, 0);
    KEY.set(key).unwrap();

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(4)
        .on_thread_start(|| set(ptr::without_provenance_mut(3)));
    runtime.build().unwrap().block_on(async {
        for size in 1..100 {
            tokio::spawn(async move { block(size) }).await.unwrap();
        }
    });
}

pub(crate) fn allocations_before_main_and_in_key_destructors_are_counted() {
    let child = nameless(allocating_in_destructors).env("TEST_BEFORE_MAIN", "allocate");
    let profile = child.dense().run().profile();
    assert_eq!(in_phase(&profile, "early").live_bytes, 1234);
    assert_eq!(in_phase(&profile, "late").live_bytes, 4 * 3 * 100);
    assert_eq!(
        crate::support::Saved::sum(profile.heaps.rust()).live_bytes,
        profile.totals.live_bytes
    );
}

static THEIR_LOCK: Mutex<()> = Mutex::new(());
static IS_FORKING: AtomicBool = AtomicBool::new(false);
static EXITS: AtomicBool = AtomicBool::new(false);

extern "C" fn before_fork() {
    if EXITS.load(SeqCst) {
        exit(7);
    }
    IS_FORKING.store(true, SeqCst);
    drop(THEIR_LOCK.lock());
}

pub(crate) fn forking_with_handlers() {
    let _forking = heapsift::phase("forking");
    mem::forget(Block::new(1));
    EXITS.store(case() == "exit", SeqCst);
    let held = THEIR_LOCK.lock();
    let forker = thread::spawn(|| wait_for_success(fork().unwrap_or_else(|| exit_silently())));
    while !IS_FORKING.load(SeqCst) {
        thread::sleep(std::time::Duration::from_millis(1));
    }
    let _holding = heapsift::phase("holding");
    mem::forget(Block::new(500));
    drop(held);
    forker.join().unwrap();
    exit(7);
}

pub(crate) fn fork_handlers_may_lock_and_exit() {
    for (case, held) in [("lock", 500), ("exit", 0)] {
        let child = nameless(forking_with_handlers).env("TEST_BEFORE_MAIN", "handle fork");
        let ended = child.env("TEST_CASE", case).dense().finish();
        assert_exit_code(&ended, 7, case);
        assert_eq!(in_phase(&ended.profile(), "holding").live_bytes, held);
    }
}

/// What a program, or one that it starts with `exec`, could tell the profiler by.
#[derive(Debug, PartialEq)]
struct Traces {
    open_files: [bool; 64],
    /// For each signal: whether it is blocked, whether it is pending, and its handler.
    signals: [(i32, i32, usize); 32],
    environment: [usize; 2],
}

impl Traces {
    fn now() -> Self {
        unsafe extern "C" {
            static environ: *const usize;
        }
        // SAFETY: each call only fills the zeroed value that it is given, and `environ` is a list
        // that ends in null.
        unsafe {
            let [mut blocked, mut pending]: [libc::sigset_t; 2] = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
            libc::sigpending(&mut pending);
            let signal = |signal| {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                let is_in = |set| libc::sigismember(set, signal);
                (is_in(&blocked), is_in(&pending), action.sa_sigaction)
            };
            let variables = (0..)
                .map(|index| *environ.add(index))
                .take_while(|&text| text != 0);
            Self {
                open_files: std::array::from_fn(|fd| libc::fcntl(fd as i32, libc::F_GETFD) >= 0),
                signals: std::array::from_fn(|index| signal(index as i32 + 1)),
                environment: [environ.addr(), variables.fold(0, usize::wrapping_add)],
            }
        }
    }
}

/// It never reaches `main`, since Rust's own start-up changes signals.
fn compare_traces() {
    static BEFORE: OnceLock<Traces> = OnceLock::new();
    extern "C" fn compare() {
        assert_eq!(Some(&Traces::now()), BEFORE.get());
        println!("same");
    }
    BEFORE.set(Traces::now()).unwrap();
    // SAFETY: the handler is a safe function. Being earlier, it runs after the profiler's.
    unsafe { libc::atexit(compare) };
    // SAFETY: it gives this thread's `errno`.
    let errno = unsafe { libc::__errno_location() };
    for path in 0..64 {
        // SAFETY: the pointer is valid while the thread lives.
        along(path, 6, &mut || unsafe {
            errno.write_volatile(libc::EDOM);
            drop(Block::new(100));
            assert_eq!(errno.read_volatile(), libc::EDOM);
        });
    }
    drop(heapsift::snapshot().unwrap());
    compare();
    exit(0);
}

pub(crate) fn nothing_more() {}

pub(crate) fn the_process_is_left_as_it_was() {
    let child = Child::new(nothing_more).env("TEST_BEFORE_MAIN", "compare");
    let ended = child.env("HEAPSIFT_OUT", "stderr,heap.json").dense().run();
    assert_eq!(ended.stdout, "same\nsame\n");
    assert_eq!(ended.files(), ["heap.json"]);
}
