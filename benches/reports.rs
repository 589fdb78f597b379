//! What making reports costs a program: time, pauses and memory. Linux only, for its RSS figures.
//!
//! `cargo bench --bench reports`. Each measurement runs in a process of its own.

use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use heapsift::{Format, Interval};
use heapsift_allocator::recorder::Quota;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

/// Each bit of `path` picks one of two calls, so each path is a stack of its own.
#[inline(never)]
fn descend(path: u32, depth: u32) -> Vec<u8> {
    match (depth, path & 1) {
        (0, _) => vec![1; 64],
        (_, 0) => black_box(descend(path >> 1, depth - 1)),
        _ => black_box((descend(path >> 1, depth - 1), depth)).0,
    }
}

fn make_stacks(count: u32) {
    heapsift::set_interval(Interval::bytes(1));
    (0..count).for_each(|path| std::mem::forget(descend(path, 17)));
    heapsift::set_interval(Interval::AUTO);
}

fn status_mib(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn report_time(stacks: u32) {
    make_stacks(stacks);
    let sites = heapsift_allocator::read(Quota::NONE, &|_, _| true)
        .contexts()
        .count();
    assert!(sites >= stacks as usize, "the optimiser has merged stacks");
    print!("{stacks} stacks, snapshot and symbolizing included:");
    for format in [Format::Text, Format::Json, Format::Pprof, Format::Html] {
        let once = |_| {
            timed(|| {
                heapsift::snapshot()
                    .unwrap()
                    .write(format, io::sink())
                    .unwrap();
            })
        };
        print!("  {format:?} {:.0?}", median((0..5).map(once).collect()));
    }
    println!();
}

/// The longest single allocation of a thread that samples every one, while `other` runs.
fn longest_pause(other: impl Fn()) -> Duration {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let allocating = scope.spawn(|| {
            let calls = (0..100_000).cycle().take_while(|_| !is_done.load(Relaxed));
            calls
                .map(|path| timed(|| drop(descend(path, 17))))
                .max()
                .unwrap_or_default()
        });
        other();
        is_done.store(true, Relaxed);
        allocating.join().unwrap()
    })
}

fn pauses() {
    make_stacks(100_000);
    heapsift::set_interval(Interval::bytes(1));
    let snapshot = || drop(heapsift::snapshot().unwrap());
    let length = timed(snapshot);
    let spin = || {
        let start = Instant::now();
        while start.elapsed() < length {}
    };
    let (mut with, without): (Vec<_>, Vec<_>) = (0..21)
        .map(|_| (longest_pause(snapshot), longest_pause(spin)))
        .unzip();
    with.sort();
    println!(
        "longest pause during a snapshot of 100,000 stacks: median {:.0?}, worst of 21 {:.0?}; \
         beside a thread that only spins: median {:.0?}, worst {:.0?}",
        with[10],
        with[20],
        median(without.clone()),
        without.iter().max().unwrap(),
    );
}

fn wait_for(file: &str) {
    while fs::metadata(file).is_err() {
        thread::sleep(Duration::from_millis(1));
    }
}

fn memory_at_the_limit() {
    make_stacks(10_000);
    let ballast = black_box(vec![1u8; 150 << 20]);
    let _more = black_box(vec![
        1u8;
        ((199.0 - status_mib("VmRSS:")) * 1048576.0) as usize
    ]);
    let _last = black_box(vec![1u8; (1 << 20) + (64 << 10)]);
    let before = status_mib("VmRSS:");
    wait_for("1.json");
    let extra = status_mib("VmHWM:") - before;
    println!(
        "an unnamed dump of 10,000 stacks at the limit: {extra:.1} MiB above the program's own"
    );
    drop(ballast);
}

fn many_dumps() {
    make_stacks(500);
    let rss_after = |dump: u32| {
        wait_for(&format!("{dump}.json"));
        // The least of many readings is one from between two dumps.
        let reading = |_| {
            (
                thread::sleep(Duration::from_micros(500)),
                status_mib("VmRSS:"),
            )
                .1
        };
        (0..400).map(reading).fold(f64::MAX, f64::min)
    };
    println!(
        "RSS after 10 dumps {:.2} MiB, after 1,000 {:.2} MiB",
        rss_after(10),
        rss_after(1000)
    );
}

fn main() {
    let this = |task: &str, settings: &[(&str, &str)]| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .env("TASK", task)
            .envs(settings.iter().copied())
            .current_dir(folder.path());
        timed(|| assert!(command.status().unwrap().success()))
    };
    match env::var("TASK").as_deref() {
        Ok("short") => make_stacks(100),
        Ok("pauses") => pauses(),
        Ok("limit") => memory_at_the_limit(),
        Ok("dumps") => many_dumps(),
        Ok(stacks) => report_time(stacks.parse().unwrap()),
        Err(_) => {
            let short = |out| {
                median(
                    (0..21)
                        .map(|_| this("short", &[("HEAPSIFT_OUT", out)]))
                        .collect(),
                )
            };
            println!(
                "a short program: {:.1?} with its report, {:.1?} without",
                short("heap.txt"),
                short("none")
            );
            for task in ["25000", "50000", "100000", "pauses"] {
                this(task, &[]);
            }
            let out = ("HEAPSIFT_OUT", "%n.json");
            this(
                "limit",
                &[
                    out,
                    ("HEAPSIFT_ON_LIMIT", "200MiB"),
                    ("HEAPSIFT_SYMBOLS", "off"),
                ],
            );
            this(
                "dumps",
                &[out, ("HEAPSIFT_EVERY", "25ms"), ("HEAPSIFT_KEEP", "100")],
            );
        }
    }
}
