//! An allocation is refused, and the program aborts or recovers.

use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{fs, mem, ptr, thread};

use super::tools::{MIB, case, make_stacks};
use crate::support::{Child, Ended, Saved};

#[inline(never)]
fn encode(out: &mut Vec<u8>) {
    out.reserve_exact(2 * out.capacity());
}
const ENCODE_LINE: u32 = line!() - 2;

#[inline(never)]
fn load_cache() -> Vec<u8> {
    black_box(vec![1; 20 * MIB])
}

pub(crate) fn doubling() {
    extern "C" fn own_handler(_: libc::c_int) {
        // SAFETY: the bytes are readable.
        unsafe { libc::write(1, c"handled".as_ptr().cast(), 7) };
    }
    // SAFETY: the handler is async-signal-safe.
    unsafe { libc::signal(libc::SIGABRT, own_handler as *const () as _) };
    let (_cache, mut out) = (load_cache(), Vec::with_capacity(MIB));
    loop {
        encode(black_box(&mut out));
    }
}

fn aborted(mut child: Child, resource: u32, limit: usize) -> Ended {
    child.limit(resource, limit as u64);
    child.limit(libc::RLIMIT_CORE as _, 0);
    let ended = child.finish();
    assert_eq!(
        ended.status.signal(),
        Some(libc::SIGABRT),
        "{}",
        ended.stderr
    );
    ended
}

pub(crate) fn the_report_names_the_refused_size_its_line_and_what_was_live() {
    let child = Child::new(doubling).env("HEAPSIFT_OUT", "stderr,heap.json,heap.html");
    let ended = aborted(
        child.env("RUST_BACKTRACE", "1"),
        libc::RLIMIT_DATA as _,
        900 * MIB,
    );
    let (profile, text) = (ended.profile(), &ended.stderr);
    assert_eq!(ended.stdout, "handled");
    assert_eq!(profile.refusal.unwrap().bytes, 1 << 30);
    // Rust's handler may allocate a little before heapsift notices it.
    assert_eq!(profile.under("encode").live_bytes >> 20, 512);
    let (_, section) = text
        .split_once("Refused just before the program aborted\n")
        .expect(text);
    let words = Vec::from_iter(section.lines().next().unwrap().split_whitespace());
    assert_eq!(words[..2], ["1", "GiB"], "{text}");
    assert!(
        words[2].ends_with("::encode") && words[3].ends_with(&format!("aborts.rs:{ENCODE_LINE}")),
        "{text}"
    );
    assert!(
        section.contains("Live now") && section.contains("load_cache"),
        "{text}"
    );
    assert!(
        fs::read_to_string(ended.path("heap.html"))
            .unwrap()
            .contains("aborted: 1 GiB")
    );
}

pub(crate) fn leaking_small_blocks() {
    make_stacks(5000, 20);
    let leak = || loop {
        mem::forget(black_box(Box::new([1u8; 200])));
    };
    (1..case().parse().unwrap()).for_each(|_: u32| drop(thread::spawn(leak)));
    leak();
}

/// With a backtrace, Rust's own handler is refused memory too.
pub(crate) fn a_program_that_has_used_up_its_limit_still_leaves_a_dump() {
    for (resource, threads, backtrace) in
        [(libc::RLIMIT_AS, "1", "1"), (libc::RLIMIT_DATA, "4", "0")]
    {
        let child = Child::new(leaking_small_blocks).env("TEST_CASE", threads);
        let ended = aborted(
            child.env("RUST_BACKTRACE", backtrace),
            resource as _,
            200 * MIB,
        );
        let profile = ended.profile();
        let refusal = profile.refusal.unwrap();
        assert_eq!(refusal.bytes, 200, "{}", ended.stderr);
        let refused = profile
            .heaps
            .rust()
            .iter()
            .filter(|site| Some(site.node) == refusal.node);
        assert!(refusal.node.is_some() && refused.count() <= 1);
        let live = Saved::sum(profile.heaps.rust()).live_bytes;
        assert!(
            live > 80 << 20 && profile.heaps.rust().len() > 5000,
            "{live}"
        );
    }
}

fn abort_handler() -> libc::sighandler_t {
    // SAFETY: zeros are a valid action, which the call only fills.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGABRT, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

pub(crate) fn recovering() {
    let before = heapsift::totals();
    assert!(black_box(Vec::<u8>::new().try_reserve_exact(1 << 60)).is_err());
    assert_eq!(heapsift::totals(), before);
    assert_eq!(fs::read_dir(".").unwrap().count(), 0);
    while abort_handler() != libc::SIG_DFL {
        thread::sleep(Duration::from_millis(100));
        drop(load_cache());
    }
}

pub(crate) fn a_program_that_recovers_sees_no_change() {
    let ended = Child::new(recovering).run();
    assert_eq!((ended.profile().refusal, &*ended.stderr), (None, ""));
}

pub(crate) fn aborting_for_another_reason() {
    let recover = || black_box(Vec::<u8>::new().try_reserve_exact(1 << 60)).is_err();
    assert!(thread::spawn(recover).join().unwrap());
    std::process::abort();
}

pub(crate) fn any_other_abort_gives_no_report() {
    let ended = aborted(
        Child::new(aborting_for_another_reason),
        libc::RLIMIT_DATA as _,
        900 * MIB,
    );
    assert_eq!((ended.files().len(), &*ended.stderr), (0, ""));
}
