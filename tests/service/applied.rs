//! `Settings`: what the program applies really starts, unless a variable says otherwise.

use std::io;
use std::time::Duration;

use heapsift::{ErrorKind, Holders, Interval, Settings};

use crate::support::{Child, Saved};
use crate::{leak, wait_for};

const OFTEN: Duration = Duration::from_millis(1);
const NEVER: Duration = Duration::from_secs(86_400);

fn with_no_output(program: impl Fn()) -> Child {
    Child::new(program).env("HEAPSIFT_OUT", "")
}

fn numbered() -> Settings {
    Settings::new().file("%n.json").symbols(false)
}

pub(crate) fn on_a_timer() {
    let settings = numbered().file(" a,b.json").holders(Holders::On);
    let settings = settings.interval(Interval::bytes(1)).every(OFTEN).keep(2);
    settings.apply().unwrap();
    leak(3);
    // Any one dump is soon removed.
    crate::wait_until(|| (4..1000).any(|n| std::fs::exists(format!("{n}.json")).unwrap()));
}

pub(crate) fn a_timer_starts_with_the_programs_outputs() {
    let ended = with_no_output(on_a_timer).run();
    assert_eq!((ended.files().len(), &*ended.stderr), (3, ""));
    let text = std::fs::read_to_string(ended.path(" a,b.json")).unwrap();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(json["run"]["at_exit"], true);
    let is_unread = json["modules"][0]["symbols"] == "unread";
    assert_eq!(is_unread, heapsift_allocator::unwind::KNOWS_MODULES);
    assert!(!json["scan"].is_null());
    let mut sites = json["sites"].as_array().unwrap().iter();
    assert!(sites.any(|site| site["live_bytes"] == 3));
}

pub(crate) fn on_growth() {
    numbered().on_growth_percent(50.0).apply().unwrap();
    leak(10 << 20);
    wait_for("1.json");
    leak(6 << 20);
    wait_for("2.json");
}

pub(crate) fn growth_is_watched() {
    let ended = with_no_output(on_growth).run();
    assert_eq!(ended.files(), ["1.json", "2.json", "3.json"]);
}

#[cfg(target_os = "linux")]
pub(crate) fn on_rss() {
    let settings = match std::env::var_os("BY_LIMIT") {
        Some(_) => numbered().on_limit_bytes(32 << 20),
        None => numbered().on_rss_growth_percent(10.0),
    };
    settings.apply().unwrap();
    for _ in 0..200 {
        if std::fs::exists("1.json").unwrap() {
            return;
        }
        leak(2 << 20);
        std::thread::sleep(Duration::from_millis(10));
    }
    wait_for("1.json");
}

#[cfg(target_os = "linux")]
pub(crate) fn rss_is_watched() {
    for child in [
        with_no_output(on_rss),
        with_no_output(on_rss).env("BY_LIMIT", "1"),
    ] {
        assert!(!Saved::load(&child.run().path("1.json")).run.at_exit);
    }
}

pub(crate) fn overruled() {
    let settings = numbered().stderr(true).interval(Interval::bytes(1));
    let settings = settings.every(NEVER).on_growth_percent(1.0).keep(1);
    #[cfg(feature = "http")]
    let settings = settings.listen(([127, 0, 0, 1], 0));
    settings.apply().unwrap();
    assert_eq!(heapsift::interval(), Interval::bytes(4096));
    wait_for("theirs.2.json");
}

pub(crate) fn a_variable_wins() {
    let ended = Child::new(overruled)
        .env("HEAPSIFT_OUT", "theirs.%n.json")
        .env("HEAPSIFT_INTERVAL", "4k")
        .env("HEAPSIFT_EVERY", "20ms")
        .env("HEAPSIFT_KEEP", "100000")
        .env("HEAPSIFT_LISTEN", "OFF")
        .run();
    assert!(ended.files().iter().all(|name| name.starts_with("theirs")));
    assert!(ended.path("theirs.1.json").exists());
    // A server would have printed its port.
    assert_eq!(ended.stderr, "");
}

#[cfg(unix)]
pub(crate) fn beside_a_variable() {
    // SAFETY: it takes no pointers.
    unsafe { libc::raise(libc::SIGUSR2) };
    wait_for("1.json");
    // The writer now goes to sleep until it is woken.
    std::thread::sleep(Duration::from_millis(200));
    Settings::new().every(OFTEN).apply().unwrap();
    wait_for("3.json");
    #[cfg(target_os = "linux")]
    crate::dumps::count_threads();
}

#[cfg(unix)]
pub(crate) fn a_running_writer_takes_new_triggers() {
    let child = crate::numbered(beside_a_variable).env("HEAPSIFT_KEEP", "100000");
    let ended = child.env("HEAPSIFT_ON_SIGNAL", "USR2").run();
    assert_eq!(
        ended.stdout,
        if cfg!(target_os = "linux") { "1" } else { "" }
    );
}

pub(crate) fn refused_then_twice() {
    let live_before = heapsift::totals().live_bytes;
    let some = || Settings::new().file("refused.json");
    for (settings, start) in [
        (some().keep(0), "keep(0): expected a number from 1"),
        (some().every(Duration::ZERO), "every(0ns): expected a time"),
        (some().every(Duration::MAX), "every("),
        (some().on_growth_percent(0.0), "on_growth_percent(0.0)"),
        (
            some().on_rss_growth_percent(f64::NAN),
            "on_rss_growth_percent(NaN)",
        ),
        (some().on_limit_bytes(90), "on_limit_bytes(90)"),
        (some().on_limit_percent(150.0), "on_limit_percent(150.0)"),
        #[cfg(not(unix))]
        (some().on_signal(heapsift::Signal::Int), "on_signal("),
        #[cfg(not(feature = "http"))]
        (some().listen(([127, 0, 0, 1], 0)), "listen(127.0.0.1:0)"),
    ] {
        let error = settings.apply().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::InvalidInput));
        assert!(
            error.to_string().starts_with(&format!("Settings::{start}")),
            "{error}"
        );
    }
    let kind = |settings: Settings| settings.apply().map_err(|error| error.kind());
    assert_eq!(kind(some().file("heap.csv")), Err(ErrorKind::UnknownFormat));
    assert_eq!(kind(numbered().every(NEVER)), Ok(()));
    assert_eq!(
        kind(some()),
        Err(ErrorKind::Io(io::ErrorKind::AlreadyExists))
    );
    assert_eq!(heapsift::totals().live_bytes, live_before);
}

pub(crate) fn an_error_changes_nothing_and_only_one_apply_counts() {
    let child = with_no_output(refused_then_twice).env("HEAPSIFT_KEEP", "5");
    let ended = child.run();
    assert_eq!(ended.files(), ["1.json"]);
    assert_eq!(ended.stderr, "");
}

pub(crate) fn without_output() {
    Settings::new().every(NEVER).apply().unwrap();
}

pub(crate) fn each_trigger_with_nowhere_to_write_gets_one_line() {
    let child = with_no_output(without_output).env("HEAPSIFT_ON_GROWTH", "25%");
    let stderr = child.run().stderr;
    let starts = stderr.lines().map(|line| line.split(" has nowhere").next());
    assert_eq!(
        Vec::from_iter(starts.flatten()),
        ["heapsift: HEAPSIFT_ON_GROWTH", "heapsift: Settings::every"]
    );
}

#[cfg(unix)]
pub(crate) fn over_a_handler() {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    static CALLS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn handler(_: libc::c_int) {
        CALLS.fetch_add(1, SeqCst);
    }
    // SAFETY: the handler only counts.
    unsafe { libc::signal(libc::SIGTERM, handler as *const () as _) };
    let settings = numbered().on_signal(heapsift::Signal::Term);
    settings.on_signal(heapsift::Signal::Usr2).apply().unwrap();
    // SAFETY: it takes no pointers.
    unsafe { libc::raise(libc::SIGTERM) };
    assert_eq!(CALLS.load(SeqCst), 1);
    let is_replaced = std::env::var_os("HEAPSIFT_ON_SIGNAL").is_some();
    if !is_replaced {
        wait_for("1.json");
    }
    // SAFETY: it takes no pointers.
    unsafe { libc::raise(libc::SIGUSR2) };
    wait_for(if is_replaced { "1.json" } else { "2.json" });
}

#[cfg(unix)]
pub(crate) fn a_handler_of_the_program_stays_in_place() {
    with_no_output(over_a_handler).run();
    let child = crate::numbered(over_a_handler).env("HEAPSIFT_ON_SIGNAL", "TERM,USR2");
    assert_eq!(child.run().files(), ["1.json", "2.json"]);
}

#[cfg(target_os = "linux")]
pub(crate) fn in_a_forked_child() {
    // SAFETY: the other thread is the profiler's, which leaves no lock held, and `status` is writable.
    unsafe {
        libc::raise(libc::SIGUSR2);
        wait_for(format!("{}.json", std::process::id()));
        let child = libc::fork();
        if child == 0 {
            Settings::new().apply().unwrap();
            for _ in 0..2 {
                let file = format!("{}.json", std::process::id());
                libc::raise(libc::SIGUSR2);
                wait_for(&file);
                std::fs::remove_file(file).unwrap();
            }
            libc::_exit(0);
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        assert_eq!(status, 0);
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn a_forked_child_gets_its_own_writer() {
    let child = crate::numbered(in_a_forked_child).env("HEAPSIFT_OUT", "%p.json");
    child.env("HEAPSIFT_ON_SIGNAL", "USR2").run();
}

#[cfg(feature = "http")]
pub(crate) fn listening() {
    use std::io::{Read, Write};
    use std::net::{SocketAddr, TcpListener, TcpStream};

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let on = |address| Settings::new().symbols(false).listen(address).apply();
    let error = on(taken.local_addr().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::AddrInUse));

    on(([127, 0, 0, 1], 0).into()).unwrap();
    let stderr = std::fs::read_to_string("../stderr").unwrap();
    let address: SocketAddr = stderr.split('/').nth(2).unwrap().parse().unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let request = b"GET /debug/pprof/heap HTTP/1.1\r\nHost: localhost\r\n\r\n";
    stream.write_all(request).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
}

#[cfg(feature = "http")]
pub(crate) fn the_server_starts_and_a_port_in_use_is_an_error() {
    assert_eq!(with_no_output(listening).run().stderr.lines().count(), 1);
}
