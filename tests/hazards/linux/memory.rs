//! A system that is short of memory.

use std::hint::black_box;
use std::{fs, mem, thread};

use super::system::{exit, set_limit};
use crate::pretend::{Block, along};
use crate::support::{Child, Saved};
use crate::tools::{assert_exit_code, block, case, nameless, reports_in};

/// Lets the process map only `room` more bytes, and gives the limit before.
fn leave_room(room: u64) -> libc::rlim_t {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status
        .lines()
        .find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB"));
    set_limit(
        libc::RLIMIT_AS,
        (size.unwrap().trim().parse::<u64>().unwrap() << 10) + room,
    )
}

pub(crate) fn refused_for_a_while() {
    let early = block(100_000);
    let limit = leave_room(0);
    let before = heapsift::totals();
    for path in 0..1 << 14 {
        along(path, 14, &mut || mem::forget(Block::new(10)));
    }
    drop(early);
    set_limit(libc::RLIMIT_AS, limit);
    assert!(!heapsift::is_enabled());
    assert_eq!(
        heapsift::totals().live_bytes + 100_000,
        before.live_bytes + (10 << 14)
    );
}

pub(crate) fn sampling_stops_when_memory_is_refused() {
    let child = nameless(refused_for_a_while).env("HEAPSIFT_OUT", "stderr,heap.json");
    let ended = child.dense().run();
    let profile = ended.profile();
    assert!(profile.run.out_of_memory);
    assert!(profile.sites.iter().all(|site| site.live_bytes != 100_000));
    assert!(ended.stderr.contains("refused"), "{}", ended.stderr);
}

pub(crate) fn short_of_addresses() {
    let room = case().parse().unwrap();
    for path in 0..1 << 8 {
        along(path, 8, &mut || mem::forget(Block::new(10)));
    }
    let end = move || {
        leave_room(room);
        exit(7)
    };
    let small = thread::Builder::new().stack_size(32 << 10);
    small.spawn(end).unwrap().join().unwrap();
}

pub(crate) fn no_limit_on_addresses_changes_the_exit_status() {
    // From nothing to enough for names, by steps of a half.
    let rooms = std::iter::successors(Some(0), |room: &u64| Some((room + room / 2).max(64 << 10)));
    let mut was_refused = false;
    for room in rooms.take(26).map(|room| room.to_string()) {
        let child = Child::new(short_of_addresses).env("TEST_CASE", &room);
        let ended = child
            .env("HEAPSIFT_OUT", "stderr,heap.json")
            .dense()
            .finish();
        assert_exit_code(&ended, 7, &room);
        if reports_in(&ended) == 0 {
            assert!(
                ended.stderr.starts_with("heapsift: no profile"),
                "{}",
                ended.stderr
            );
            was_refused = true;
        } else if ended.profile().under("short_of_addresses").samples > 0 {
            return assert!(was_refused);
        }
    }
    panic!("no report had names");
}

pub(crate) fn zeroing_a_gibibyte() {
    let _zeros = black_box(vec![0u8; 1 << 30]);
    let profile = Saved::now();
    assert!(profile.totals.live_bytes >= 1 << 30);
    assert!(profile.run.peak_rss_bytes.unwrap() < 1 << 29);
}

pub(crate) fn a_zeroed_block_stays_untouched() {
    nameless(zeroing_a_gibibyte).dense().run();
}
