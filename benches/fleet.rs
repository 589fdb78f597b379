//! What `heapsift report` costs over many replicas of 10,000 stacks, and what a scrape of one costs. Linux only.
//!
//! `cargo bench --features cli,http --bench fleet`

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use heapsift::Interval;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

const STACKS: u32 = 10_000;

/// Each bit of `path` picks one of two calls, so each path is a stack of its own.
#[inline(never)]
fn descend(path: u32, depth: u32) -> Vec<u8> {
    match (depth, path & 1) {
        (0, _) => vec![1; 1024],
        (_, 0) => black_box(descend(path >> 1, depth - 1)),
        _ => black_box((descend(path >> 1, depth - 1), depth)).0,
    }
}

/// The CPU seconds and the highest RSS in MiB of one report.
#[cfg(target_os = "linux")]
#[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
fn report(sources: &[String]) -> (f64, f64) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_heapsift"));
    let child = command
        .arg("report")
        .args(sources)
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    // SAFETY: zeros are a `rusage`, and the call only fills that and the status.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as _, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0);
    let seconds = |it: libc::timeval| it.tv_sec as f64 + it.tv_usec as f64 / 1e6;
    (
        seconds(usage.ru_utime) + seconds(usage.ru_stime),
        usage.ru_maxrss as f64 / 1024.0,
    )
}

#[cfg(not(target_os = "linux"))]
fn report(_: &[String]) -> (f64, f64) {
    panic!("this benchmark needs Linux")
}

/// A URL at which every request gets `body`.
fn serve(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

/// Times the scrapes of a replica, and saves its profile in `folder`.
fn replica(folder: &Path) {
    // Every stack grows, which is the most work for the verdict and for the sum.
    heapsift::set_interval(Interval::bytes(1));
    for _ in 0..black_box(20) {
        (0..STACKS).for_each(|path| std::mem::forget(descend(path, 17)));
        thread::sleep(Duration::from_millis(50));
    }
    heapsift::set_interval(Interval::AUTO);

    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    for target in ["/metrics", "/metrics?lines=100"] {
        let mut times = [(); 7].map(|()| {
            let start = Instant::now();
            assert_eq!(
                runtime.block_on(heapsift::http::respond(target)).status(),
                200
            );
            start.elapsed()
        });
        times.sort();
        println!("{target}: {:.0?}", times[3]);
    }

    let profile = heapsift::snapshot().unwrap();
    for name in ["heap.json", "heap.json.gz"] {
        profile.save(folder.join(name)).unwrap();
        println!(
            "{name}: {} KiB",
            folder.join(name).metadata().unwrap().len() >> 10
        );
    }
}

fn main() {
    if let Some(folder) = env::var_os("FOLDER") {
        return replica(folder.as_ref());
    }
    // A child's highest RSS starts at its parent's, so this process stays small.
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    assert!(
        child
            .env("FOLDER", folder.path())
            .status()
            .unwrap()
            .success()
    );
    let file = folder.path().join("heap.json").display().to_string();
    let url = serve(fs::read(folder.path().join("heap.json.gz")).unwrap());
    for (count, kind, source) in [
        (10, "files", &file),
        (100, "files", &file),
        (100, "URLs", &url),
        (1000, "files", &file),
    ] {
        let (seconds, mib) = report(&vec![source.clone(); count]);
        println!("{count} {kind}: {seconds:.1} s of CPU, {mib:.0} MiB");
    }
}
