//! What the suite's programs and tests share.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::OnceLock;

use heapsift_allocator::Counting;
use heapsift_allocator::recorder::{Quota, Snapshot};
use heapsift_profile::Site;

use crate::support::{Child, Ended, Saved};

/// `System`, until a program puts another allocator in front of that.
pub(crate) struct Swappable;

static INNER: OnceLock<&(dyn GlobalAlloc + Sync)> = OnceLock::new();

impl Swappable {
    /// `inner` must be able to free what `System` has allocated.
    pub(crate) fn swap_for(inner: &'static (dyn GlobalAlloc + Sync)) {
        assert!(INNER.set(inner).is_ok());
    }

    fn inner(&self) -> &dyn GlobalAlloc {
        *INNER.get().unwrap_or(&(&System as _))
    }
}

// SAFETY: every call goes on unchanged, and in the end to `System`.
unsafe impl GlobalAlloc for Swappable {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises.
        unsafe { self.inner().alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises.
        unsafe { self.inner().alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises.
        unsafe { self.inner().dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises.
        unsafe { self.inner().realloc(block, layout, size) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Call {
    Alloc(Layout),
    AllocZeroed(Layout),
    Dealloc(Layout),
    Realloc(Layout, usize),
}

impl Call {
    /// What it adds to the live bytes.
    pub(crate) fn net_bytes(self) -> isize {
        match self {
            Self::Alloc(layout) | Self::AllocZeroed(layout) => layout.size() as isize,
            Self::Dealloc(layout) => -(layout.size() as isize),
            Self::Realloc(layout, size) => size as isize - layout.size() as isize,
        }
    }
}

/// `System`, behind a function that sees each call first and says whether to grant it.
pub(crate) struct Gate(pub(crate) fn(Call) -> bool);

impl Gate {
    fn pass(&self, call: Call, grant: impl FnOnce() -> *mut u8) -> *mut u8 {
        self.0(call).then(grant).unwrap_or_default()
    }
}

// SAFETY: every call is refused, or goes to `System` unchanged.
unsafe impl GlobalAlloc for Gate {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises.
        self.pass(Call::Alloc(layout), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises.
        let grant = || unsafe { System.alloc_zeroed(layout) };
        self.pass(Call::AllocZeroed(layout), grant)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0(Call::Dealloc(layout));
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises.
        let grant = || unsafe { System.realloc(block, layout, size) };
        self.pass(Call::Realloc(layout, size), grant)
    }
}

/// A seeded source of numbers.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}

pub(crate) fn block(size: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(size))
}

/// A program whose profile has no names, which take most of a debug build's time.
pub(crate) fn nameless(program: impl Fn()) -> Child {
    Child::new(program).env("HEAPSIFT_SYMBOLS", "off")
}

/// Shows `read` the recorder's snapshot, which is far quicker to take than a profile.
pub(crate) fn with_raw_snapshot<R>(read: impl FnOnce(&Snapshot) -> R) -> R {
    let _uncounted = Counting::off();
    let snapshot = heapsift_allocator::read(Quota::NONE, &|_, _| true).into_snapshot();
    read(&snapshot)
}

/// Which of a program's cases its test has asked for.
pub(crate) fn case() -> String {
    std::env::var("TEST_CASE").unwrap()
}

/// The sum of the sites that belong to the phase of this name.
pub(crate) fn in_phase(profile: &Saved, name: &str) -> Site {
    Saved::sum(sites_in_phase(profile, name))
}

pub(crate) fn sites_in_phase<'a>(
    profile: &'a Saved,
    name: &'a str,
) -> impl Iterator<Item = &'a Site> {
    let is_named = move |phase: u32| profile.phases[phase as usize].name == name;
    let sites = profile.heaps.rust().iter();
    sites.filter(move |site| site.phase.is_some_and(is_named))
}

/// How many text reports the program printed.
pub(crate) fn reports_in(ended: &Ended) -> usize {
    ended
        .stderr
        .matches(&format!("(pid {})", ended.pid))
        .count()
}

#[track_caller]
pub(crate) fn assert_exit_code(ended: &Ended, code: i32, case: &str) {
    let (status, stderr) = (ended.status, &ended.stderr);
    assert_eq!(status.code(), Some(code), "{case}: {status}\n{stderr}");
}
