//! `HEAPSIFT_ON_LIMIT`: the last dump before the kill is on disk.

use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, thread};

use heapsift_profile::Root;

use super::cgroup::Cgroup;
use super::tools::{
    MIB, block_the_writer, case, exit_silently, make_stacks, repeat, status_bytes,
    wait_for_idle_writer, wait_until,
};
use crate::support::{Child, Saved, paced};

static SESSIONS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

#[inline(never)]
fn leak_a_mib() {
    let blocks = (0..16).map(|_| black_box(vec![1u8; MIB / 16]));
    SESSIONS.lock().unwrap().extend(blocks);
}

fn leak_up_to(rss: usize) {
    while status_bytes("VmRSS:") < rss {
        leak_a_mib();
    }
}

pub(crate) fn growing_past_a_stuck_writer() {
    wait_for_idle_writer();
    let before = heapsift_allocator::paged_bytes();
    leak_up_to(170 * MIB);
    // The scan's result is all that is kept.
    wait_until(|| heapsift_allocator::paged_bytes() > before);
    wait_for_idle_writer();
    block_the_writer(c"stuck.txt");
    leak_up_to(310 * MIB);
    wait_until(|| fs::exists(case()).unwrap());
    exit_silently()
}

fn past_a_stuck_writer(outputs: &str, dump: &str) -> Saved {
    let child = Child::new(growing_past_a_stuck_writer).env("HEAPSIFT_OUT", outputs);
    let child = child
        .env("HEAPSIFT_ON_LIMIT", "300MiB")
        .env("HEAPSIFT_HOLDERS", "on");
    let ended = child
        .env("HEAPSIFT_ON_SIGNAL", "USR2")
        .env("TEST_CASE", dump)
        .run();
    let profile = Saved::load(&ended.path(dump));
    assert!(profile.totals.live_bytes > 200 << 20);
    profile
}

pub(crate) fn the_watcher_waits_for_no_report_and_has_holders_from_an_earlier_scan() {
    let profile = past_a_stuck_writer("stuck.txt,heap.json.gz", "heap.json.gz");
    let leak = profile
        .heaps
        .rust()
        .iter()
        .max_by_key(|site| site.live_bytes)
        .unwrap();
    // The program's own polling may leave a rival: a buffer of C's over the list's earlier place.
    let first_answers = leak.holders.iter().filter(|vote| !vote.is_rival);
    let vote = first_answers.max_by_key(|vote| vote.bytes).unwrap();
    assert!(
        vote.root == Some(Root::Static) && vote.variable.is_some(),
        "{vote:?}"
    );
    let text = heapsift_reports::summary(&profile, heapsift_reports::Style::FILE);
    assert!(text.contains("the holders are from a scan"), "{text}");
}

pub(crate) fn without_a_json_the_bare_dump_stands_beside_the_file() {
    past_a_stuck_writer("stuck.txt,heap.html", "stuck.txt.json");
}

const LIMIT: usize = 500 * MIB;

/// Leaks 50 MiB a second. Outside a cgroup, it kills itself where a cgroup would.
pub(crate) fn leaking_fast() {
    make_stacks(case().parse().unwrap(), 20);
    let room = LIMIT - status_bytes("RssAnon:");
    let mibs = if Cgroup::is_wanted() { 2 * room } else { room } / MIB;
    paced(mibs, Duration::from_millis(20) * mibs as u32).for_each(|_| leak_a_mib());
    // A debug build takes longer than the last tenth of the limit lasts.
    while cfg!(debug_assertions) && !Saved::load("heap.json".as_ref()).is_near(LIMIT) {
        thread::sleep(Duration::from_millis(200));
    }
    // SAFETY: it takes no pointers.
    unsafe { libc::raise(libc::SIGKILL) };
}

impl Saved {
    fn is_near(&self, limit: usize) -> bool {
        self.run.rss_bytes.unwrap() > limit as u64 * 85 / 100
    }
}

pub(crate) fn a_fast_leak_leaves_a_dump_from_near_the_limit() {
    let stacks = if cfg!(debug_assertions) { 2000 } else { 90_000 };
    repeat(|run| {
        let child = Child::new(leaking_fast).env("TEST_CASE", stacks.to_string());
        let child = child
            .env("HEAPSIFT_HOLDERS", "on")
            .env("HEAPSIFT_ON_GROWTH", "25%");
        let group = Cgroup::is_wanted().then(|| Cgroup::new(LIMIT));
        let child = match &group {
            Some(group) => group.around(child).env("HEAPSIFT_ON_LIMIT", "90%"),
            None => child.env("HEAPSIFT_ON_LIMIT", "450MiB"),
        };
        let ended = child.env("HEAPSIFT_SEED", run.to_string()).finish();
        assert_eq!(
            ended.status.signal(),
            Some(libc::SIGKILL),
            "{}",
            ended.stderr
        );
        let profile = ended.profile();
        let leak = profile
            .heaps
            .rust()
            .iter()
            .max_by_key(|site| site.live_bytes)
            .unwrap();
        let (rss, steps) = (profile.run.rss_bytes.unwrap() >> 20, &profile.cost.steps);
        println!(
            "run {run}: {rss} MiB, {} votes, {steps:?}",
            leak.holders.len()
        );
        assert!(
            profile.is_near(LIMIT) && profile.heaps.rust().len() >= stacks,
            "{}",
            ended.stderr
        );
        assert!(cfg!(debug_assertions) || !leak.holders.is_empty());
    });
}
