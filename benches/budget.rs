//! The memory that reports take and leave behind, by each route. Linux only.
//!
//! `cargo bench --features http --bench budget`. Each case is a process of its own with 30,000
//! stacks, which this one watches from outside.

use std::hint::black_box;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use heapsift::{Format, Interval};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

const STACKS: u32 = 30_000;

/// Each bit of `path` picks one of two calls. The stacks share their first 15 calls, as a tree.
#[inline(never)]
fn descend(path: u32, depth: u32) -> Vec<u8> {
    match (depth, path & 1) {
        (0, _) => vec![1; 64],
        (_, 0) => black_box(descend(path >> 1, depth - 1)),
        _ => black_box((descend(path.rotate_right(1), depth - 1), depth)).0,
    }
}

/// The watched program. It prints a line when it is ready, and after each order.
fn obey(depth: u32) {
    heapsift::set_interval(Interval::bytes(1));
    (0..STACKS).for_each(|path| std::mem::forget(descend(path, depth)));
    heapsift::set_interval(Interval::AUTO);
    println!();
    for order in io::stdin().lines() {
        let (start, is_written) = (Barrier::new(16), order.unwrap() == "write");
        let take = || {
            start.wait();
            let profile = heapsift::snapshot().unwrap();
            if is_written {
                profile.write(Format::Html, io::sink()).unwrap();
            }
            start.wait();
        };
        thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(take))));
        println!();
    }
}

struct Watched {
    process: Child,
    folder: tempfile::TempDir,
    address: SocketAddr,
    start_mib: f64,
}

fn line_of(stream: Option<impl io::Read>) -> String {
    let mut lines = BufReader::new(stream.unwrap()).lines();
    lines.next().unwrap().unwrap()
}

impl Watched {
    fn start(depth: u32, output: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = Command::new(env::current_exe().unwrap())
            .env("DEPTH", depth.to_string())
            .envs([("HEAPSIFT_LISTEN", "0"), ("HEAPSIFT_OUT", output)])
            .envs((output != "none").then_some(("HEAPSIFT_ON_SIGNAL", "USR2")))
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let listening = line_of(process.stderr.as_mut());
        line_of(process.stdout.as_mut());
        let mut watched = Self {
            address: listening.split('/').nth(2).unwrap().parse().unwrap(),
            process,
            folder,
            start_mib: 0.0,
        };
        watched.start_mib = watched.gained_mib("VmRSS:");
        watched
    }

    fn gained_mib(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kib: f64 = line.unwrap().trim_end_matches("kB").trim().parse().unwrap();
        kib / 1024.0 - self.start_mib
    }

    /// It returns once the answer has begun.
    fn ask(&self, route: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        write!(stream, "GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let mut start = [0; 12];
        while stream.peek(&mut start).unwrap() < start.len() {}
        assert_eq!(&start, b"HTTP/1.1 200");
        stream
    }

    fn scrape(&self, route: &str) {
        io::copy(&mut self.ask(route), &mut io::sink()).unwrap();
    }

    fn order(&mut self, order: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{order}").unwrap();
        line_of(self.process.stdout.as_mut());
    }

    fn dump(&self, file: &str) {
        #[cfg(unix)]
        // SAFETY: it takes no pointers.
        unsafe {
            libc::kill(self.process.id() as i32, libc::SIGUSR2);
        }
        while !self.folder.path().join(file).exists() {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn measure(name: &str, depth: u32, output: &str, work: impl FnOnce(&mut Watched)) {
    let (mut watched, start) = (Watched::start(depth, output), Instant::now());
    work(&mut watched);
    let time = start.elapsed();
    thread::sleep(Duration::from_millis(300));
    let [most, left] = ["VmHWM:", "VmRSS:"].map(|field| watched.gained_mib(field));
    println!("  {name:56} {most:6.1} MiB at most, {left:5.1} left, {time:.2?}");
    watched.process.kill().unwrap();
    watched.process.wait().unwrap();
}

fn main() {
    if let Ok(depth) = env::var("DEPTH") {
        return obey(depth.parse().unwrap());
    }
    for depth in [17, 40] {
        println!("{STACKS} stacks of {depth} calls, above the RSS at the start:");
        for route in ["/debug/pprof/heap", "/"] {
            let name = format!("6 scrapes of {route}, 8 clients never read");
            measure(&name, depth, "none", |watched| {
                (0..6).for_each(|_| watched.scrape(route));
                drop([(); 8].map(|()| watched.ask(route)));
            });
        }
        for route in ["/debug/pprof/allocs", "/", "/heap.json"] {
            let route = format!("{route}?seconds=1");
            measure(&route, depth, "none", |watched| watched.scrape(&route));
        }
        measure("/heap.json", depth, "none", |it| it.scrape("/heap.json"));
        for file in ["1.json", "1.pb.gz", "1.txt", "1.html", "1.folded"] {
            let name = format!("a dump as {}", &file[1..]);
            measure(&name, depth, file, |watched| watched.dump(file));
        }
        for (order, name) in [
            ("take", "16 snapshots at once"),
            ("write", "16 snapshots at once, each written as HTML"),
        ] {
            measure(name, depth, "none", |watched| watched.order(order));
        }
    }
}
