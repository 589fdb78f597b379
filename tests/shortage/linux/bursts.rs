//! A healthy program that comes within a tenth of its limit, again and again, while dumps are taken.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use heapsift::Settings;

use super::cgroup::Cgroup;
use super::tools::{MIB, case, exit_silently, leave_room, make_stacks, repeat, status_bytes};
use crate::support::{Child, Saved};

const ROOM: usize = 200 * MIB;
const BURST: usize = 180 * MIB;
/// What the program and the profiler's tables have resident before the first burst, or a little more.
const BASE: usize = 32 * MIB;

pub(crate) fn bursting() {
    let case = case();
    let (limit, block_bytes) = case.split_once(' ').unwrap();
    let block_bytes: usize = block_bytes.parse().unwrap();
    let burst = || {
        drop(black_box(Vec::from_iter(
            (0..BURST / block_bytes).map(|_| vec![1u8; block_bytes]),
        )));
    };
    make_stacks(40_000, 28);
    if limit == "cgroup" {
        // A cgroup refuses nothing, so only the program's past can tell what it will want.
        assert!(status_bytes("RssAnon:") < BASE);
        burst();
    }
    Settings::new()
        .every(Duration::from_millis(500))
        .apply()
        .unwrap();
    super::tools::wait_for_idle_writer();
    if limit != "cgroup" {
        leave_room(limit, ROOM);
    }
    // The first burst comes in the middle of the first dump.
    thread::sleep(Duration::from_millis(520));
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(2) || !fs::exists("heap.json").unwrap() {
        burst();
        thread::sleep(Duration::from_millis(130));
    }
    exit_silently()
}

pub(crate) fn a_program_that_bursts_to_its_limit_survives_its_dumps() {
    let limits = ["DATA", "AS"]
        .into_iter()
        .chain(Cgroup::is_wanted().then_some("cgroup"));
    let only = env::var("LIMIT").ok();
    for limit in limits.filter(|&limit| only.as_deref().is_none_or(|only| only == limit)) {
        repeat(|run| {
            let case = format!(
                "{limit} {}",
                [4000, MIB, BURST][(run as usize + limit.len()) % 3]
            );
            let mut child = Child::new(bursting).env("TEST_CASE", &case);
            child = child
                .env("HEAPSIFT_OUT", "heap.json,heap.html")
                .env("HEAPSIFT_SEED", run.to_string());
            let group = (limit == "cgroup").then(|| Cgroup::new(BASE + ROOM));
            let ended = group
                .iter()
                .fold(child, |child, group| group.around(child))
                .finish();
            assert!(
                ended.status.success(),
                "{case}, run {run}: {}\n{}",
                ended.status,
                ended.stderr
            );
            assert!(Saved::load(&ended.path("heap.json")).heaps.rust().len() >= 40_000);
        });
    }
}
