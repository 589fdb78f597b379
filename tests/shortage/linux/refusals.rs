//! Makes a report's Nth request for memory fail, for one N after another, in every format and by every route.

use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::{env, fs, io};

use heapsift::{Error, ErrorKind, Format, Profile};
use heapsift_allocator::{refuse_allocation, scratch_bytes};

use super::mappings;
use super::tools::{
    ask_for_dump, case, exit_silently, make_stacks, wait_for_idle_writer, wait_until,
};
use crate::support::{Child, Saved};

const FILES: [&str; 6] = [
    "a.json",
    "a.json.gz",
    "a.txt",
    "a.html",
    "a.pb.gz",
    "a.folded",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Refused {
    /// One request to the system.
    Mapping,
    /// That one and all after it.
    LaterMappings,
    /// One request to a step's arena.
    Allocation,
}

const KINDS: [Refused; 3] = [
    Refused::Mapping,
    Refused::LaterMappings,
    Refused::Allocation,
];

impl Refused {
    /// Returns whether the earlier count had run out.
    fn at(self, nth: u64) -> bool {
        match self {
            Self::Allocation => refuse_allocation(nth) == 0,
            _ => mappings::refuse(nth, self == Self::LaterMappings) == 0,
        }
    }

    /// A report has up to 30,000 allocations, and each try makes those before it again. So their
    /// numbers thin out: the next is a twelfth higher, or by the fraction that `STEPS` gives.
    fn after(self, nth: u64) -> u64 {
        let steps = env::var("STEPS").map_or(12, |it| it.parse().unwrap());
        nth + 1 + u64::from(self == Self::Allocation) * (nth / steps)
    }
}

/// The process's descriptors, what reports have mapped, and the mapped and temporary files.
fn resources() -> [usize; 4] {
    let names = |folder| {
        fs::read_dir(folder)
            .unwrap()
            .map(|it| it.unwrap().file_name())
    };
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    [
        names("/proc/self/fd").count(),
        scratch_bytes(),
        maps.lines().filter(|line| line.contains(" /")).count(),
        names(".")
            .filter(|it| it.as_encoded_bytes().ends_with(b".tmp"))
            .count(),
    ]
}

/// The server's runtime may open Unix sockets of its own, and do so late. Those don't count.
fn tcp_sockets() -> usize {
    let files = fs::read_dir("/proc/self/fd").unwrap();
    let is_tcp = |descriptor: &libc::c_int| {
        let (mut domain, mut size) = (0, size_of::<libc::c_int>() as libc::socklen_t);
        let (level, name) = (libc::SOL_SOCKET, libc::SO_DOMAIN);
        // SAFETY: `domain` has room for the option's `int`. Any other descriptor gives an error.
        unsafe {
            libc::getsockopt(
                *descriptor,
                level,
                name,
                (&raw mut domain).cast(),
                &mut size,
            )
        };
        domain == libc::AF_INET
    };
    let descriptors = files.filter_map(|it| it.unwrap().file_name().to_str()?.parse().ok());
    descriptors.filter(is_tcp).count()
}

/// `report` says whether its result is whole. It must call its argument as soon as it is done.
fn in_turn(name: &str, report: &dyn Fn(&dyn Fn()) -> bool) {
    let sockets_before = tcp_sockets();
    assert!(report(&|| ()), "{name}");
    // The server closes its side a little later.
    wait_until(|| tcp_sockets() == sockets_before);
    let before = resources();
    // A window takes a second for each try.
    let kinds = if name.contains("seconds") {
        1
    } else {
        KINDS.len()
    };
    for &refused in &KINDS[..kinds] {
        let (mut nth, mut failures) = (1, 0);
        loop {
            let was_refused = std::cell::Cell::new(false);
            refused.at(nth);
            let is_whole = report(&|| was_refused.set(refused.at(0)));
            wait_until(|| resources() == before || !name.starts_with('/'));
            assert_eq!(resources(), before, "{name}: {refused:?} {nth}");
            if !was_refused.get() {
                assert!(is_whole, "{name}: after {refused:?} {nth}");
                break;
            }
            (nth, failures) = (refused.after(nth), failures + u32::from(!is_whole));
        }
        assert!(
            failures > 0 || refused == Refused::Mapping,
            "{name}: no {refused:?} mattered"
        );
        println!("{name}: {refused:?} up to {nth}");
    }
}

fn or_short<T>(result: Result<T, Error>) -> Option<T> {
    let lack = ErrorKind::Io(io::ErrorKind::OutOfMemory);
    result
        .inspect_err(|error| assert_eq!(error.kind(), lack, "{error}"))
        .ok()
}

fn is_whole(profile: &Saved) -> bool {
    let is_named = profile.under("make_stacks").samples == 8;
    is_named && profile.memory.is_some() && profile.scan == Some(heapsift_profile::Scan::Complete)
}

fn is_saved_whole(profile: Option<Profile>) -> bool {
    profile.is_some_and(|profile| {
        profile.save("b.json").is_ok() && is_whole(&Saved::load("b.json".as_ref()))
    })
}

fn calls(usage: &heapsift::Usage) {
    in_turn("snapshot", &|done| {
        is_saved_whole((or_short(heapsift::snapshot()), done()).0)
    });
    let (earlier, profile) = (heapsift::snapshot().unwrap(), heapsift::snapshot().unwrap());
    for file in FILES {
        let (format, mut whole) = (Format::from_path(file).unwrap(), Vec::new());
        profile.write(format, &mut whole).unwrap();
        in_turn(&format!("write {file}"), &|done| {
            let mut bytes = Vec::new();
            let written = (or_short(profile.write(format, &mut bytes)), done()).0;
            written.inspect(|()| assert!(bytes == whole)).is_some()
        });
        in_turn(&format!("save {file}"), &|done| {
            _ = fs::remove_file(file);
            let saved = (or_short(profile.save(file)), done()).0;
            assert!(fs::read(file).ok() == saved.map(|()| whole.clone()));
            saved.is_some()
        });
    }
    for file in &FILES[..2] {
        in_turn(&format!("load {file}"), &|done| {
            is_saved_whole((or_short(Profile::load(file)), done()).0)
        });
    }
    let whole = profile.since(&earlier);
    in_turn("since", &|done| {
        let window = (profile.since(&earlier), done()).0;
        assert_eq!(window.totals(), whole.totals());
        or_short(window.rows())
            .inspect(|_| assert!(window == whole))
            .is_some()
    });
    in_turn("rows", &|done| {
        (or_short(profile.rows()), done())
            .0
            .is_some_and(|rows| !rows.is_empty())
    });
    in_turn("growing", &|done| {
        (or_short(profile.growing()), done()).0.is_some()
    });
    in_turn("sites", &|done| {
        let sites = (usage.sites(), done()).0;
        sites
            .first()
            .is_some_and(|site| site.description.contains("refusals.rs"))
    });
}

/// Whatever `.json` is there must load.
fn dumped() -> bool {
    let loaded = FILES[..2].iter().filter(|file| fs::exists(file).unwrap());
    let whole = loaded
        .filter(|file| is_whole(&Saved::load(file.as_ref())))
        .count();
    let removed = FILES
        .iter()
        .filter(|file| fs::remove_file(file).is_ok())
        .count();
    (whole, removed) == (2, FILES.len())
}

/// Each report is the last of a forked child.
fn last_report(name: &str, status: i32, end: fn() -> !) {
    // So that the children find the names in the cache.
    drop(heapsift::snapshot());
    for refused in KINDS {
        let (mut nth, mut tries, mut whole_in_a_row) = (1, 0, 0);
        // The child can't say whether its count ran out, so this goes on well past the last failure.
        while whole_in_a_row < 20 || whole_in_a_row == tries {
            assert!(tries < 100_000, "{name}: no {refused:?} mattered");
            tries += 1;
            // SAFETY: this process has one thread.
            let child = unsafe { libc::fork() };
            if child == 0 {
                refused.at(nth);
                end();
            }
            let mut raw = 0;
            // SAFETY: `raw` is writable.
            unsafe { libc::waitpid(child, &mut raw, 0) };
            let ended = ExitStatus::from_raw(raw);
            assert_eq!(
                ended.code().or(ended.signal()),
                Some(status),
                "{name}: {refused:?} {nth}"
            );
            for file in FILES {
                _ = fs::rename(file.replacen('.', &format!(".{child}."), 1), file);
            }
            let has_json = fs::exists(FILES[0]).unwrap();
            assert!(
                has_json || refused == Refused::LaterMappings,
                "{name}: {refused:?} {nth}"
            );
            assert_eq!(resources()[3], 0);
            whole_in_a_row = (whole_in_a_row + 1) * u32::from(dumped());
            nth = refused.after(nth);
        }
        println!("{name}: {refused:?} up to {nth}");
    }
}

#[cfg(feature = "http")]
fn routes() {
    use std::io::{Read, Write};
    let stderr = fs::read_to_string("../stderr").unwrap();
    let address = stderr.split('/').nth(2).unwrap();
    let routes = "/ /heap.txt /heap.json /heap.json.gz /debug/pprof/heap /debug/pprof/allocs?seconds=1 /metrics";
    for route in routes.split(' ') {
        in_turn(route, &|done| {
            let (mut stream, mut answer) =
                (std::net::TcpStream::connect(address).unwrap(), Vec::new());
            write!(stream, "GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
            stream.read_to_end(&mut answer).unwrap();
            wait_for_idle_writer();
            done();
            let (status, mut text) = (answer[..12].to_vec(), Vec::new());
            assert!(status == b"HTTP/1.1 200" || status == b"HTTP/1.1 503");
            let body = &answer[answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4..];
            if body.starts_with(b"\x1f\x8b") {
                flate2::read::GzDecoder::new(body)
                    .read_to_end(&mut text)
                    .unwrap();
            }
            let sign_of_whole = match route {
                "/metrics" => "part=",
                _ if route.contains("seconds") => "alloc_space",
                _ => "refusals.rs",
            };
            [body, &text]
                .iter()
                .any(|it| String::from_utf8_lossy(it).contains(sign_of_whole))
        });
    }
}

pub(crate) fn refusing_in_turn() {
    static HELD: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
    make_stacks(8, 3);
    let _label = heapsift::label("tenant", "t1");
    let _phase = heapsift::phase("work");
    HELD.lock().unwrap().push(vec![1; 1 << 20]);
    let (_, usage) = heapsift::measure(|| drop(black_box(Box::new(1))));
    heapsift::disable();
    match &*case() {
        "calls" => calls(&usage),
        "dump" => in_turn("dump", &|done| {
            wait_for_idle_writer();
            ask_for_dump();
            wait_for_idle_writer();
            done();
            dumped()
        }),
        #[cfg(feature = "http")]
        "routes" => routes(),
        "exit" => last_report("exit", 7, || std::process::exit(7)),
        _ => last_report("abort", libc::SIGABRT, || {
            _ = black_box(Vec::<u8>::new().try_reserve_exact(1 << 60));
            std::process::abort()
        }),
    }
    exit_silently()
}

fn run(case: &str, child: impl FnOnce(Child) -> Child) {
    let program = Child::new(refusing_in_turn).env("TEST_CASE", case);
    let outputs = format!("stderr,{}", FILES.join(","));
    let mut program = child(
        program
            .env("HEAPSIFT_HOLDERS", "on")
            .env("HEAPSIFT_OUT", outputs),
    );
    program.limit(libc::RLIMIT_CORE as _, 0);
    print!("{}", program.run().stdout);
}

pub(crate) fn any_request_of_a_call_may_fail() {
    run("calls", |child| child);
}

pub(crate) fn any_request_of_a_dump_may_fail() {
    run("dump", |child| child.env("HEAPSIFT_ON_SIGNAL", "USR2"));
}

pub(crate) fn any_request_of_the_report_at_exit_may_fail() {
    run("exit", |child| child);
}

pub(crate) fn any_request_of_the_report_before_an_abort_may_fail() {
    run("abort", |child| child);
}

#[cfg(feature = "http")]
pub(crate) fn any_request_of_a_route_may_fail() {
    run("routes", |child| child.env("HEAPSIFT_LISTEN", "0"));
}
