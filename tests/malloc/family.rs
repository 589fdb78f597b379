//! What is recorded of each call.

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::null_mut;
use std::time::Duration;

use heapsift_profile::Site;
use heapsift_reports::{Report, Stacks, Style, Topic};

use crate::support::{Child, Saved};

unsafe extern "C" {
    fn valloc(size: usize) -> *mut c_void;
    fn pvalloc(size: usize) -> *mut c_void;
    fn free_sized(block: *mut c_void, size: usize);
    fn free_aligned_sized(block: *mut c_void, alignment: usize, size: usize);
}

/// The sum of C's sites that pass through `function`.
pub(crate) fn in_c(profile: &Saved, function: &str) -> Site {
    let heap = profile
        .heaps
        .iter()
        .find(|heap| heap.kind == heapsift_profile::HeapKind::C);
    let sites = heap.unwrap().sites.iter();
    Saved::sum(sites.filter(|site| profile.passes_through(site, function)))
}

/// Ten blocks of 4,096 bytes, one from each call.
#[inline(never)]
fn one_of_each() -> [*mut c_void; 10] {
    let (mut aligned, mut text) = (null_mut(), [b'a'; 4096]);
    text[4095] = 0;
    // SAFETY: each call has valid arguments, and the text ends with a zero.
    unsafe {
        assert_eq!(libc::posix_memalign(&mut aligned, 256, 4096), 0);
        black_box([
            libc::malloc(4096),
            libc::calloc(64, 64),
            libc::realloc(black_box(null_mut()), 4096),
            libc::reallocarray(null_mut(), 64, 64),
            aligned,
            libc::aligned_alloc(256, 4096),
            libc::memalign(256, 4096),
            valloc(4096),
            pvalloc(4096),
            libc::strdup(text.as_ptr().cast()).cast(),
        ])
    }
}

#[inline(never)]
fn regrow(block: *mut c_void) -> *mut c_void {
    // SAFETY: the block is live, and is not used again.
    black_box(unsafe { libc::realloc(block, 100_000) })
}

#[inline(never)]
fn in_rust() {
    let mut block = black_box(vec![0_u8; 5000]);
    block.reserve_exact(65_000);
    black_box(block).leak();
    black_box(vec![1_u8; 1000]).leak();
}

pub(crate) fn calling_each() {
    let (kept, [moved, shrunk, sized, a, b, aligned, freed @ ..]) = (one_of_each(), one_of_each());
    assert!(kept[4..9].iter().all(|block| block.addr() % 256 == 0));
    regrow(moved);
    // SAFETY: each block is live, and is not used again.
    unsafe {
        assert!(black_box(libc::realloc(shrunk, black_box(0))).is_null());
        free_sized(sized, 4096);
        free_aligned_sized(aligned, 256, 4096);
        [a, b]
            .into_iter()
            .chain(freed)
            .for_each(|block| libc::free(block));
    }
    in_rust();
}

pub(crate) fn each_call_is_counted_once_and_rusts_blocks_never() {
    let profile = Child::new(calling_each).dense().run().profile();
    let figures = |site: Site| (site.allocated_bytes, site.live_bytes);
    assert_eq!(
        figures(in_c(&profile, "one_of_each")),
        (20 * 4096, 10 * 4096)
    );
    assert_eq!(figures(in_c(&profile, "regrow")), (100_000, 100_000));
    assert_eq!(figures(in_c(&profile, "in_rust")), (0, 0));
    assert_eq!(figures(profile.under("in_rust")), (76_000, 71_000));
    assert_eq!(profile.under("one_of_each").allocated_bytes, 0);

    let sites = &profile.heaps[1].sites;
    let ours = sites
        .iter()
        .filter(|site| profile.passes_through(site, "one_of_each"));
    let lives: f32 = ours.flat_map(|site| &site.lifetimes).sum();
    assert_eq!(lives, 10.0);
    let files = sites
        .iter()
        .flat_map(|site| profile.path(site))
        .filter_map(|it| it.file.as_ref());
    assert!(
        !files
            .into_iter()
            .any(|file| file.contains("allocator/src/hooks"))
    );
}

#[inline(never)]
pub(crate) fn calling_wrongly() {
    let (huge, mut aligned) = (black_box(usize::MAX / 2), null_mut());
    let errno = || std::io::Error::last_os_error().raw_os_error();
    // SAFETY: the one block that is granted stays live.
    unsafe {
        *libc::__errno_location() = libc::EDOM;
        let block = black_box(libc::malloc(3000));
        libc::free(black_box(libc::malloc(500)));
        libc::free(black_box(null_mut()));
        assert_eq!(errno(), Some(libc::EDOM));
        assert_eq!(
            libc::posix_memalign(&mut aligned, black_box(3), 8),
            libc::EINVAL
        );
        for refused in [
            libc::malloc(huge),
            libc::calloc(huge, 4),
            libc::realloc(block, huge),
            libc::reallocarray(block, huge, 4),
        ] {
            assert!(black_box(refused).is_null());
        }
        assert_eq!(errno(), Some(libc::ENOMEM));
    }
}

pub(crate) fn a_refused_call_changes_nothing() {
    let site = in_c(
        &Child::new(calling_wrongly).dense().run().profile(),
        "calling_wrongly",
    );
    assert_eq!((site.allocated_bytes, site.live_bytes), (3500, 3000));
}

const ROUNDS: usize = 400;

#[inline(never)]
fn leak_in_c() {
    for _ in 0..100 {
        // SAFETY: the block is never used.
        black_box(unsafe { libc::malloc(500) });
    }
}

#[inline(never)]
fn leak_in_rust() {
    (0..20).for_each(|_| _ = black_box(vec![1_u8; 500]).leak());
}

pub(crate) fn leaking_beside_rust() {
    for _ in crate::support::paced(ROUNDS, Duration::from_millis(1500)) {
        leak_in_c();
        leak_in_rust();
    }
}

pub(crate) fn a_leak_in_c_ranks_with_rusts_within_its_error() {
    let profile = Child::new(leaking_beside_rust).run().profile();
    let (stacks, screen) = (
        Stacks::new(&profile),
        heapsift_reports::summary(&profile, Style::default()),
    );
    let findings = Report::new(stacks.profile());
    let [first, second] = findings.of(Topic::Growing) else {
        panic!("{screen}");
    };
    let name = |home| &stacks.function(home).name;
    assert!(
        first.row.heap == heapsift_profile::HeapKind::C
            && name(first.row.home).ends_with("leak_in_c"),
        "{screen}"
    );
    assert!(
        second.row.heap == heapsift_profile::HeapKind::Rust
            && name(second.row.home).ends_with("leak_in_rust"),
        "{screen}"
    );
    let off = first.bytes.bytes.abs_diff(ROUNDS as u64 * 50_000) as f64;
    assert!(off <= 4.0 * first.bytes.variance.sqrt(), "{screen}");
    assert!(
        screen.contains("malloc (C)") && !screen.contains("does nothing"),
        "{screen}"
    );
}
