//! A scan does the program no harm, and tells nothing of its data.

use std::collections::HashMap;
use std::hint::black_box;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{ptr, thread};

use heapsift_profile::{Root, Scan};
use heapsift_reports::Style;

use crate::holders::scanning;
use crate::support::Saved;

const PAGE: usize = 4096;

fn map(bytes: usize) -> *mut u8 {
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: it is a new mapping.
    let start = unsafe {
        libc::mmap(
            ptr::null_mut(),
            bytes,
            access,
            flags | libc::MAP_NORESERVE,
            -1,
            0,
        )
    };
    assert_ne!(start, libc::MAP_FAILED);
    start.cast()
}

/// Fills a mapping with pointers, and takes it away in each of the ways there are.
fn use_a_mapping(round: usize, pointer: usize) {
    let bytes = (1 + round % 4) * 16 * PAGE;
    let start = map(bytes);
    // SAFETY: the mapping is this function's own, and is read only while it can be.
    unsafe {
        let words = std::slice::from_raw_parts_mut(start.cast::<usize>(), bytes / 8);
        words
            .iter_mut()
            .step_by(64)
            .for_each(|word| *word = pointer);
        thread::yield_now();
        assert!(words.iter().step_by(64).all(|&word| word == pointer));
        match round % 3 {
            0 => libc::mprotect(start.cast(), bytes, libc::PROT_NONE),
            1 => libc::madvise(start.cast(), bytes, libc::MADV_DONTNEED),
            _ => 0,
        };
        assert_eq!(libc::munmap(start.cast(), bytes), 0);
    }
}

#[inline(never)]
fn steady(number: u32) -> Vec<u32> {
    black_box(vec![number; 200])
}

const SCANS_OF_A_CHILD: u32 = 50;

pub(crate) fn scanning_under_churn() {
    let (is_done, mut held) = (AtomicBool::new(false), HashMap::new());
    held.extend((0..2000).map(|number| (number, steady(number))));
    let rounds = || (0..).take_while(|_| !is_done.load(Relaxed));
    let spawn_and_join = |round: usize| {
        let blocks = move || {
            Vec::from_iter((0..50).map(|it| vec![round as u8; 1 + (it * round) % (200 << 10)]))
        };
        let made = thread::spawn(blocks).join().unwrap();
        assert!(
            made.iter()
                .all(|block| block[block.len() - 1] == round as u8)
        );
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            rounds().for_each(|round| {
                use_a_mapping(round, held[&(round as u32 % 2000)].as_ptr().addr());
            });
        });
        scope.spawn(|| rounds().for_each(spawn_and_join));
        for _ in 0..SCANS_OF_A_CHILD {
            let profile = Saved::now();
            assert!(
                matches!(profile.scan, Some(Scan::Complete | Scan::PassLimit)),
                "{:?}",
                profile.scan
            );
            let sites = profile
                .heaps
                .rust()
                .iter()
                .filter(|site| site.block_bytes == Some(800) && site.live_count > 1000.0);
            let votes = Vec::from_iter(sites.flat_map(|site| &site.holders));
            assert!(
                !votes.is_empty()
                    && votes
                        .iter()
                        .all(|vote| !matches!(vote.root, Some(Root::Nothing | Root::Cycle)))
            );
        }
        is_done.store(true, Relaxed);
    });
    assert!(held.iter().all(|(&number, block)| *block == [number; 200]));
}

/// `SCANS` says how many it makes. Each child makes a few, so that its timeout means a hang.
pub(crate) fn scans_do_no_harm_to_a_program_that_maps_and_spawns() {
    let scans = std::env::var("SCANS").map_or(1, |scans| scans.parse().unwrap());
    for _ in 0..u32::div_ceil(scans, SCANS_OF_A_CHILD) {
        let child = scanning(scanning_under_churn).env("HEAPSIFT_SYMBOLS", "off");
        child.env("HEAPSIFT_INTERVAL", "16k").run();
    }
}

const FORMATS: [&str; 5] = ["now.json", "now.txt", "now.html", "now.folded", "now.pb.gz"];

/// Prints its secret, and then the address of each block in decimal and in hex.
pub(crate) fn holding_a_secret() {
    let secret = format!("card-{:x}-", u64::from(std::process::id()) * 0x9e37_79b9);
    let held = HashMap::<_, _>::from_iter((0..300).map(|number| (number, secret.repeat(200))));
    let profile = heapsift::snapshot().unwrap();
    FORMATS.iter().for_each(|name| profile.save(name).unwrap());
    println!("{secret}");
    held.values()
        .for_each(|block| println!("{0}\n{0:x}", block.as_ptr().addr()));
}

pub(crate) fn no_byte_of_the_program_reaches_a_report() {
    let ended = scanning(holding_a_secret).dense().run();
    assert!(
        std::fs::read_to_string(ended.path("now.txt"))
            .unwrap()
            .contains("held by HashMap<i32, String>")
    );
    for name in FORMATS {
        let mut bytes = std::fs::read(ended.path(name)).unwrap();
        if name.ends_with(".gz") {
            let packed = std::mem::take(&mut bytes);
            flate2::read::GzDecoder::new(&packed[..])
                .read_to_end(&mut bytes)
                .unwrap();
        }
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(
            ended.stdout.lines().find(|private| text.contains(private)),
            None,
            "{name}"
        );
    }
}

/// Reading an absent page would map the page of zeros there, which `mincore` shows.
pub(crate) fn reserving() {
    const PAGES: usize = 16 << 10;
    let (start, held) = (map(PAGES * PAGE), Vec::from_iter((0..2000).map(steady)));
    let mapped_pages = || {
        let mut states = vec![0_u8; PAGES];
        // SAFETY: the range is mapped, and there is a byte for each page.
        let status = unsafe { libc::mincore(start.cast(), PAGES * PAGE, states.as_mut_ptr()) };
        assert_eq!(status, 0);
        states.iter().filter(|&state| state & 1 != 0).count()
    };
    // SAFETY: the mapping is writable, and ours.
    unsafe {
        libc::madvise(start.cast(), PAGES * PAGE, libc::MADV_NOHUGEPAGE);
        (0..PAGES).step_by(100).for_each(|page| {
            start
                .add(page * PAGE)
                .cast::<*const u32>()
                .write_volatile(held[page % 2000].as_ptr());
        });
    }
    let before = mapped_pages();
    assert_eq!(Saved::now().scan, Some(Scan::Complete));
    assert_eq!(mapped_pages(), before);
}

pub(crate) fn a_scan_touches_no_absent_page() {
    scanning(reserving).run();
}

/// Makes every `pread` fail, as a sandbox may.
pub(crate) fn refusing_reads() {
    let step = |code: u32, jf, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            1,
            libc::SYS_pread64 as u32,
        ),
        step(
            libc::BPF_RET,
            0,
            libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
        ),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: the filter is readable, and applies to this process alone.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter),
            0
        );
    }
    std::mem::forget(Vec::from_iter((0..20_000).map(steady)));
}

pub(crate) fn refused_reads_are_told_and_spoil_nothing_else() {
    let profile = scanning(refusing_reads)
        .env("HEAPSIFT_OUT", "heap.json")
        .run()
        .profile();
    let screen = heapsift_reports::summary(
        &profile,
        Style {
            colour: false,
            unicode: true,
        },
    );
    assert!(
        screen.contains("no scan for holders: the system refused"),
        "{screen}"
    );
    assert!(
        screen.contains("::steady") && !screen.contains("held by"),
        "{screen}"
    );
}
