//! What the profiler costs where threads are many, or of low priority. Run it on a quiet machine:
//!
//! `cargo bench --bench threads [-- busy | idle]`
//!
//! Each setting runs in a process of its own. The run fails if a target is missed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Barrier, RwLock};
use std::time::Instant;
use std::{env, thread};

static PROFILER: heapsift::Profiler = heapsift::Profiler::system().quiet();

const BUSY_THREADS: usize = 4000;
/// It takes a thread about a time slice, so that many are descheduled in the middle of a hook.
const PAIRS: usize = 100_000;
const ROUNDS: usize = 5;
const MAX_SLOWDOWN: f64 = 1.5;

#[inline(always)]
fn alloc_and_free(allocator: &impl GlobalAlloc) {
    let layout = black_box(Layout::new::<[u8; 256]>());
    // SAFETY: the layout has a size, and the block is freed with it.
    unsafe {
        let block = black_box(allocator.alloc(layout));
        assert!(!block.is_null());
        allocator.dealloc(block, layout);
    }
}

/// Prints the seconds that many threads take, from when they all exist.
fn busy_threads(allocator: &(impl GlobalAlloc + Sync)) {
    let (start_gate, end_gate) = (RwLock::new(()), Barrier::new(BUSY_THREADS + 1));
    let work = || {
        // The profiler must know of all threads throughout, as it would in a service.
        alloc_and_free(allocator);
        drop(start_gate.read());
        (0..PAIRS).for_each(|_| alloc_and_free(allocator));
        end_gate.wait();
    };
    thread::scope(|scope| {
        let closed = start_gate.write();
        for _ in 0..BUSY_THREADS {
            let small = thread::Builder::new().stack_size(128 << 10);
            small.spawn_scoped(scope, work).expect("room for a thread");
        }
        let start = Instant::now();
        drop(closed);
        end_gate.wait();
        println!("{}", start.elapsed().as_secs_f64());
    });
}

#[cfg(target_os = "linux")]
mod priorities {
    use std::alloc::GlobalAlloc;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
    use std::time::{Duration, Instant};
    use std::{hint, mem, thread};

    use super::alloc_and_free;

    const IDLE_THREADS: usize = 8;
    const DURATION: Duration = Duration::from_secs(4);

    /// How often this thread has slept, and how often it has been preempted.
    fn context_switches() -> [i64; 2] {
        // SAFETY: zeros are a valid `rusage`, which the call fills.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
            usage
        };
        [usage.ru_nvcsw as _, usage.ru_nivcsw as _]
    }

    fn take_idle_priority() {
        // SAFETY: zeros are the parameters that this policy needs.
        let failure = unsafe {
            libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_IDLE, &mem::zeroed())
        };
        assert_eq!(failure, 0, "the system refuses SCHED_IDLE");
    }

    /// Prints this thread's sleeps, its preemptions, its longest pair in microseconds, and the pairs
    /// of the idle threads meanwhile. The longest pair includes any preemption.
    pub(super) fn beside_idle_threads(allocator: &(impl GlobalAlloc + Sync)) {
        let spinners = thread::available_parallelism().map_or(1, usize::from) - 1;
        let started = Barrier::new(IDLE_THREADS + spinners + 1);
        let (is_over, idle_pairs) = (AtomicBool::new(false), AtomicU64::new(0));
        let idle = || {
            take_idle_priority();
            started.wait();
            while !is_over.load(Relaxed) {
                (0..100).for_each(|_| alloc_and_free(allocator));
                idle_pairs.fetch_add(100, Relaxed);
            }
        };
        let spin = || {
            started.wait();
            while !is_over.load(Relaxed) {
                hint::spin_loop();
            }
        };
        thread::scope(|scope| {
            (0..IDLE_THREADS).for_each(|_| drop(scope.spawn(idle)));
            (0..spinners).for_each(|_| drop(scope.spawn(spin)));
            // This starts the profiler, and reads its code from the disk.
            (0..1000).for_each(|_| alloc_and_free(allocator));
            started.wait();
            let (first, idle_before) = (context_switches(), idle_pairs.load(Relaxed));
            let (start, mut longest) = (Instant::now(), Duration::ZERO);
            let mut before = start;
            while before - start < DURATION {
                alloc_and_free(allocator);
                let now = Instant::now();
                (longest, before) = (longest.max(now - before), now);
            }
            let (last, idle_pairs) = (context_switches(), idle_pairs.load(Relaxed) - idle_before);
            is_over.store(true, Relaxed);
            let (sleeps, preemptions) = (last[0] - first[0], last[1] - first[1]);
            let longest = longest.as_micros();
            println!("{sleeps} {preemptions} {longest} {idle_pairs}");
        });
    }
}

fn run_workload(workload: &str, allocator: &(impl GlobalAlloc + Sync)) {
    match workload {
        "busy" => busy_threads(allocator),
        #[cfg(target_os = "linux")]
        "idle" => priorities::beside_idle_threads(allocator),
        _ => panic!("no workload is called {workload}"),
    }
}

/// Runs a workload in a new process, on `System` or at an interval. Gives the numbers that it prints.
fn measure<const N: usize>(workload: &str, setting: &str) -> [f64; N] {
    let mut command = Command::new(env::current_exe().expect("this program's path"));
    command.args(["--child", workload, setting]);
    command.env("HEAPSIFT_INTERVAL", setting);
    let output = command.stderr(Stdio::inherit()).output().expect("a child");
    assert!(output.status.success(), "{workload} at {setting} failed");
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split_whitespace().flat_map(str::parse);
    std::array::from_fn(|_| numbers.next().expect("a number"))
}

/// Says whether the target is met.
fn compare_busy() -> bool {
    const SETTINGS: [&str; 3] = ["System", "off", "auto"];
    println!("{BUSY_THREADS} threads each allocate and free 256 B {PAIRS} times");
    let rounds = [(); ROUNDS].map(|()| SETTINGS.map(|setting| measure::<1>("busy", setting)[0]));
    let [system, off, auto] = std::array::from_fn(|index| {
        let mut times = rounds.map(|round| round[index]);
        times.sort_by(f64::total_cmp);
        let (setting, [least, .., most], median) = (SETTINGS[index], times, times[ROUNDS / 2]);
        println!("{setting:>8}  {median:.2} s  (from {least:.2} to {most:.2})");
        median
    });
    let (over_off, over_system) = (auto / off, auto / system);
    println!("auto takes {over_off:.2}x the time of off, and {over_system:.2}x that of System\n");
    over_off.max(over_system) <= MAX_SLOWDOWN
}

/// Says whether the target is met.
fn compare_idle() -> bool {
    println!("A normal thread allocates beside SCHED_IDLE ones, with every core busy");
    println!("          sleeps  preemptions  longest pair  idle threads' pairs");
    let sleeps = ["System", "auto", "1"].map(|setting| {
        let [sleeps, preemptions, longest, pairs] = measure("idle", setting);
        println!("{setting:>8}{sleeps:>8}{preemptions:>13}{longest:>11} µs{pairs:>21}");
        sleeps
    });
    sleeps[1..] == [0.0; 2]
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(env::args().skip(1));
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    if let [flag, workload, setting] = &arguments[..]
        && flag == "--child"
    {
        match &**setting {
            "System" => run_workload(workload, &System),
            _ => run_workload(workload, &PROFILER),
        }
        return ExitCode::SUCCESS;
    }
    // `cargo test --benches` runs it without this flag, and unoptimized.
    if !has("--bench") {
        return ExitCode::SUCCESS;
    }
    let is_wanted = |workload| has(workload) || !(has("busy") || has("idle"));
    let is_fast = !is_wanted("busy") || compare_busy();
    let never_sleeps = !(cfg!(target_os = "linux") && is_wanted("idle")) || compare_idle();
    if is_fast && never_sleeps {
        return ExitCode::SUCCESS;
    }
    eprintln!("a target is missed: at most {MAX_SLOWDOWN}x, and no sleep");
    ExitCode::FAILURE
}
