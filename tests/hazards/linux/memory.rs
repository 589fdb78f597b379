//! A system that is short of memory.

use std::hint::black_box;
use std::{io, mem, thread};

use heapsift::{ErrorKind, Format};

use super::system::{exit, set_limit, status_bytes};
use crate::pretend::{Block, along};
use crate::support::{Child, Saved};
use crate::tools::{assert_exit_code, block, case, in_phase, nameless, reports_in, sites_in_phase};

/// Lets the process map only `room` more bytes, and gives the limit before.
fn leave_room(room: u64) -> libc::rlim_t {
    set_limit(libc::RLIMIT_AS, status_bytes("VmSize:") + room)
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
    assert_eq!(
        heapsift::totals().live_bytes + 100_000,
        before.live_bytes + (10 << 14)
    );
    let _later = heapsift::phase("later");
    for path in 0..1 << 14 {
        along(path, 14, &mut || mem::forget(Block::new(20)));
    }
}

pub(crate) fn sampling_goes_on_once_memory_is_granted_again() {
    let child = nameless(refused_for_a_while).env("HEAPSIFT_OUT", "stderr,heap.json");
    let ended = child.dense().run();
    let profile = ended.profile();
    assert!(profile.run.out_of_memory);
    assert_eq!(in_phase(&profile, "later").live_bytes, 20 << 14);
    assert_eq!(sites_in_phase(&profile, "later").count(), 1 << 14);
    let sites = profile.heaps.rust();
    assert!(sites.iter().all(|site| site.live_bytes != 100_000));
    assert_eq!(Saved::sum(sites).live_bytes, profile.totals.live_bytes);
    assert!(ended.stderr.contains("refused"), "{}", ended.stderr);
}

pub(crate) fn short_of_addresses() {
    let case = case();
    let (room, depth) = case.split_once(" at depth ").unwrap();
    let (room, depth): (u64, u32) = (room.parse().unwrap(), depth.parse().unwrap());
    for path in 0..1 << depth {
        along(path, depth, &mut || mem::forget(Block::new(10)));
    }
    let end = move || {
        leave_room(room);
        exit(7)
    };
    let small = thread::Builder::new().stack_size(32 << 10);
    small.spawn(end).unwrap().join().unwrap();
}

/// Runs the program with ever more room, from none, until its profile `is_whole`.
fn widen_until(child: impl Fn() -> Child, depth: u32, is_whole: impl Fn(&Saved) -> bool) {
    let rooms = std::iter::successors(Some(0), |room: &u64| Some(room + (room / 4).max(256 << 10)));
    for room in rooms.take(40) {
        let case = format!("{room} at depth {depth}");
        let outputs = "stderr,heap.json,heap.html,heap.pb.gz,heap.txt,heap.folded";
        let ended = child()
            .env("TEST_CASE", &case)
            .env("HEAPSIFT_OUT", outputs)
            .dense()
            .finish();
        assert_exit_code(&ended, 7, &case);
        if reports_in(&ended) == 0 {
            let has_totals = |line: &str| line.starts_with("heapsift: no profile");
            assert!(ended.stderr.lines().any(has_totals), "{}", ended.stderr);
        } else if !is_whole(&ended.profile()) {
            assert!(
                ended.stderr.contains("too little memory for names"),
                "{}",
                ended.stderr
            );
        } else if ended.files().len() == 5 {
            return assert!(room > 0);
        } else {
            assert!(ended.stderr.contains("cannot write"), "{}", ended.stderr);
        }
    }
    panic!("no report was whole");
}

/// The C library has reserved addresses for this thread's blocks, so it is a stack that is lacking.
pub(crate) fn snapshot_short_of_addresses() {
    let take = || {
        let _kept = block(100);
        let limit = leave_room(case().parse().unwrap());
        let result = heapsift::snapshot().map(drop);
        set_limit(libc::RLIMIT_AS, limit);
        print!("{:?}", result.map_err(|error| error.kind()));
    };
    let small = thread::Builder::new().stack_size(32 << 10);
    small.spawn(take).unwrap().join().unwrap();
}

pub(crate) fn no_limit_on_addresses_overflows_a_small_stack() {
    let outcomes = [0, 1 << 20, 1 << 30].map(|room: u64| {
        let child = Child::new(snapshot_short_of_addresses).env("HEAPSIFT_OUT", "none");
        child
            .env("TEST_CASE", room.to_string())
            .dense()
            .run()
            .stdout
    });
    assert_eq!(outcomes[0], "Err(Io(OutOfMemory))");
    assert_eq!(outcomes[2], "Ok(())");
}

pub(crate) fn no_limit_on_addresses_changes_the_exit_status() {
    let has_names = |profile: &Saved| profile.under("short_of_addresses").samples > 0;
    widen_until(|| Child::new(short_of_addresses), 2, has_names);
    widen_until(
        || nameless(short_of_addresses),
        11,
        |profile| profile.heaps.rust().len() >= 1 << 11,
    );
}

/// Takes a snapshot and writes it, with ever more room, until all of that works.
pub(crate) fn reporting_with_more_and_more_room() {
    for path in 0..1 << 12 {
        along(path, 12, &mut || mem::forget(Block::new(10)));
    }
    heapsift::disable();
    let formats = [Format::Json, Format::Pprof, Format::Html, Format::Text];
    let mut written_before = 0;
    for room in (0..400).map(|step| step << 19) {
        let limit = leave_room(room);
        let profile = heapsift::snapshot();
        let write = |format| profile.clone()?.write(format, io::sink());
        let outcomes = formats.map(|format| write(format).map_err(|error| error.kind()));
        set_limit(libc::RLIMIT_AS, limit);
        let refusal = Err(ErrorKind::Io(io::ErrorKind::OutOfMemory));
        assert!(outcomes.iter().all(|it| it.is_ok() || *it == refusal));
        let written = outcomes.iter().flatten().count();
        if written == formats.len() {
            return assert!(written_before > 0, "JSON takes less than the rest");
        }
        written_before = written;
    }
    panic!("there was never room");
}

pub(crate) fn no_limit_on_addresses_aborts_a_snapshot_or_its_writing() {
    nameless(reporting_with_more_and_more_room).dense().run();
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
