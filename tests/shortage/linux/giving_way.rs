//! When the allocator refuses the program, reports give up their memory, and the call is repeated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{ptr, thread};

use heapsift::{ErrorKind, Format};
use heapsift_allocator::{Claim, paged_bytes, scratch_bytes};

use super::tools::{MIB, case, exit_silently, leave_room, make_stacks, wait_until};
use crate::support::Child;

/// One takes the fast path, and one the slow.
const CROWDED_SIZES: [usize; 2] = [777, 777_777];

/// `System`, with no room for blocks of two sizes while reports hold more than they did at the start.
pub(crate) struct Crowded;

static FREE_SCRATCH: AtomicUsize = AtomicUsize::new(usize::MAX);

fn is_crowded() -> bool {
    scratch_bytes() > FREE_SCRATCH.load(SeqCst)
}

fn start_crowding() {
    FREE_SCRATCH.store(scratch_bytes(), SeqCst);
}

// SAFETY: every call is refused, or goes to `System` unchanged.
unsafe impl GlobalAlloc for Crowded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if CROWDED_SIZES.contains(&layout.size()) && is_crowded() {
            return ptr::null_mut();
        }
        // SAFETY: the caller's promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if CROWDED_SIZES.contains(&size) && is_crowded() {
            return ptr::null_mut();
        }
        // SAFETY: the caller's promises.
        unsafe { System.realloc(block, layout, size) }
    }
}

const NO_MEMORY: ErrorKind = ErrorKind::Io(io::ErrorKind::OutOfMemory);

pub(crate) fn allocating_during_reports() {
    make_stacks(2000, 20);
    let profile = heapsift::snapshot().unwrap();
    start_crowding();
    let calls: [fn(usize) -> Vec<u8>; 3] = [
        Vec::with_capacity,
        |size| vec![0; size],
        |size| {
            let mut block = black_box(Vec::with_capacity(1));
            block.reserve_exact(size);
            block
        },
    ];
    for (size, call) in CROWDED_SIZES
        .into_iter()
        .flat_map(|size| calls.map(|call| (size, call)))
    {
        let report = || {
            (0..)
                .find_map(|_| profile.save("heap.html").err())
                .unwrap()
                .kind()
        };
        thread::scope(|scope| {
            let reporter = scope.spawn(report);
            while !reporter.is_finished() {
                let before = heapsift::totals().allocated_bytes;
                let block = black_box(call(size));
                let allocated = heapsift::totals().allocated_bytes - before;
                assert!(block.capacity() == size && allocated >= size as u64);
            }
            assert_eq!(reporter.join().unwrap(), NO_MEMORY);
        });
    }
    profile.save("heap.html").unwrap();
    exit_silently()
}

pub(crate) fn a_refused_call_is_repeated_once_the_report_has_given_up() {
    Child::new(allocating_during_reports)
        .env("HEAPSIFT_SYMBOLS", "off")
        .run();
}

/// A step holds 40 MiB of the 200 that are left, which leaves glibc enough for another arena.
pub(crate) fn asking_for_most_of_the_addresses() {
    let step = || {
        let _held = black_box(Vec::<u8>::with_capacity(40 * MIB));
        loop {
            thread::sleep(Duration::from_millis(1));
            heapsift_allocator::check_budget();
        }
    };
    let (is_growing, mut block) = (case() == "realloc", black_box(vec![0u8; MIB]));
    let start = Arc::new(Barrier::new(2));
    let started = Arc::clone(&start);
    thread::spawn(move || {
        started.wait();
        started.wait();
        let _claim = Claim::after_program();
        // SAFETY: the step holds no lock or file, and shares no block.
        unsafe { heapsift_allocator::attempt::<()>(&|_| true, step) }
    });
    start.wait();
    leave_room("AS", 200 * MIB);
    start.wait();
    wait_until(|| scratch_bytes() >= 40 * MIB);
    match is_growing {
        true => block.reserve_exact(180 * MIB),
        false => block = vec![0; 180 * MIB],
    }
    black_box(block);
    exit_silently()
}

pub(crate) fn a_report_costs_the_program_no_addresses_for_another_arena() {
    for call in ["alloc", "realloc"] {
        let child = Child::new(asking_for_most_of_the_addresses);
        child.env("TEST_CASE", call).run();
    }
}

/// A profile is sent to a thread that gets no core for a while.
pub(crate) fn allocating_during_a_hand_over() {
    start_crowding();
    let (claim, profile) = (Claim::after_program(), heapsift::snapshot().unwrap());
    thread::spawn(move || {
        wait_until(heapsift_allocator::is_program_waiting);
        thread::sleep(Duration::from_millis(50));
        drop(profile);
    });
    Claim::hand_over();
    drop(claim);
    assert!(is_crowded());
    drop(black_box(Vec::<u8>::with_capacity(CROWDED_SIZES[0])));
    exit_silently()
}

pub(crate) fn a_refused_call_waits_for_memory_that_is_between_two_threads() {
    let child = Child::new(allocating_during_a_hand_over);
    child.env("HEAPSIFT_SYMBOLS", "off").run();
}

pub(crate) fn allocating_in_a_writer() {
    struct Copying(Vec<u8>);
    impl Write for Copying {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.reserve_exact(CROWDED_SIZES[1] - self.0.len());
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    make_stacks(10, 4);
    let (profile, mut out) = (heapsift::snapshot().unwrap(), Copying(Vec::new()));
    start_crowding();
    assert_eq!(
        profile.write(Format::Text, &mut out).unwrap_err().kind(),
        NO_MEMORY
    );
    assert!(out.0.starts_with(b"heapsift: "));
    drop(profile);
    assert_eq!((scratch_bytes(), paged_bytes()), (0, 0));
}

pub(crate) fn a_report_gives_way_to_its_own_writer() {
    Child::new(allocating_in_a_writer).run();
}

#[cfg(feature = "http")]
pub(crate) fn allocating_beside_a_client() {
    let stderr = std::fs::read_to_string("../stderr").unwrap();
    let mut stream = std::net::TcpStream::connect(stderr.split('/').nth(2).unwrap()).unwrap();
    start_crowding();
    write!(
        stream,
        "GET /heap.json?seconds=200 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )
    .unwrap();
    wait_until(|| paged_bytes() > 0);
    super::tools::wait_for_idle_writer();
    assert!(is_crowded());
    drop(black_box(Vec::<u8>::with_capacity(CROWDED_SIZES[0])));
    assert!(
        io::read_to_string(stream)
            .unwrap()
            .starts_with("HTTP/1.1 503")
    );
}

#[cfg(feature = "http")]
pub(crate) fn the_server_drops_what_it_holds_for_a_client() {
    Child::new(allocating_beside_a_client)
        .env("HEAPSIFT_LISTEN", "0")
        .run();
}
