//! Finds jemalloc and mimalloc through weak references, which are null unless they are linked in.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use heapsift_profile::{Allocator, Purging};

use crate::process::LinkedAllocator;

type Mallctl =
    unsafe extern "C" fn(*const c_char, *mut c_void, *mut usize, *mut c_void, usize) -> c_int;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Functions {
    prefixed_mallctl: Option<Mallctl>,
    mallctl: Option<Mallctl>,
    mi_malloc: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
    mi_version: Option<unsafe extern "C" fn() -> c_int>,
    mi_option_get: Option<unsafe extern "C" fn(c_int) -> c_long>,
}

#[cfg(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64"
))]
#[inline(never)]
fn functions() -> Functions {
    /// Lays out a `Functions`, and has `$load` take its address. Unlike `.weak`, `.weakref` leaves
    /// the program's own references to these names as they are.
    macro_rules! table {
        ($($load:literal),+) => {{
            let table: *const Functions;
            // SAFETY: it only takes an address.
            unsafe {
                std::arch::asm!(
                    ".pushsection .data.rel.ro.heapsift_allocators,\"aw\"",
                    ".balign 8",
                    "2:",
                    ".irp name, _rjem_mallctl, mallctl, mi_malloc, mi_version, mi_option_get",
                    ".weakref .Lheapsift_weak_\\name, \\name",
                    ".8byte .Lheapsift_weak_\\name",
                    ".endr",
                    ".popsection",
                    $($load),+,
                    out(reg) table,
                    options(nomem, nostack, preserves_flags),
                );
            }
            table
        }};
    }
    #[cfg(target_arch = "x86_64")]
    let table = table!("lea {0}, [rip + 2b]");
    #[cfg(target_arch = "aarch64")]
    let table = table!("adrp {0}, 2b", "add {0}, {0}, :lo12:2b");
    // SAFETY: the linker has filled each word with that function's address, or with null.
    unsafe { *table }
}

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64"
)))]
fn functions() -> Functions {
    Functions::default()
}

static JEMALLOC: OnceLock<LinkedAllocator> = OnceLock::new();

/// Reads jemalloc's options, which never change. Its first answer takes its locks, so call this at
/// start-up: a report may come from a signal handler that has interrupted jemalloc.
pub(crate) fn read_jemalloc_options() {
    let all = functions();
    let Some(mallctl) = all.prefixed_mallctl.or(all.mallctl) else {
        return;
    };
    // An option that this version lacks reads as zeros.
    let read = |name: &CStr, mut length: usize| {
        let mut value = 0_i64;
        // SAFETY: the name is a C string, and jemalloc writes at most `length` bytes, 8 or fewer.
        unsafe {
            mallctl(
                name.as_ptr(),
                (&raw mut value).cast(),
                &mut length,
                null_mut(),
                0,
            )
        };
        value
    };
    let huge_pages = read(c"opt.thp", 8) as *const c_char;
    _ = JEMALLOC.set(LinkedAllocator {
        allocator: Allocator::Jemalloc,
        code_address: mallctl as usize as u64,
        purging: Some(Purging {
            delay_ms: read(c"opt.dirty_decay_ms", 8),
            is_lazy: read(c"opt.muzzy_decay_ms", 8) != 0,
            is_prefixed: all.prefixed_mallctl.is_some(),
            has_background_option: !cfg!(target_env = "musl"),
            ..Purging::default()
        }),
        // SAFETY: this option is a static C string.
        wants_huge_pages: !huge_pages.is_null()
            && unsafe { CStr::from_ptr(huge_pages) } == c"always",
        retains_addresses: read(c"opt.retain", 1) != 0,
        has_large_classes: read(c"opt.disable_large_size_classes", 1) == 0,
    });
}

/// `has_thread` says whether one of the process's threads has a name. The program may start
/// jemalloc's background threads at any time.
pub(super) fn jemalloc(has_thread: impl Fn(&[u8]) -> bool) -> Option<LinkedAllocator> {
    let mut linked = *JEMALLOC.get()?;
    linked.purging.as_mut()?.in_background = has_thread(b"jemalloc_bg_thd");
    Some(linked)
}

/// mimalloc's options are plain variables, which the program may set at any time.
pub(super) fn mimalloc() -> Option<LinkedAllocator> {
    // These two have had their numbers, and their meanings, since versions 1.8.2 and 2.1.2.
    const PURGE_DECOMMITS: c_int = 5;
    const PURGE_DELAY: c_int = 15;
    let all = functions();
    // SAFETY: it takes nothing, and returns a constant.
    let version = match unsafe { all.mi_version?() } {
        short @ ..1000 => (short / 100, short / 10 % 10, short % 10),
        medium @ ..10_000 => (medium / 1000, medium / 100 % 10, medium % 100),
        long => (long / 10_000, long / 100 % 100, long % 100),
    };
    let is_from = |firsts: [(i32, i32, i32); 3]| {
        firsts.iter().any(|it| version.0 == it.0 && version >= *it) || version.0 > 3
    };
    let get = (all.mi_option_get).filter(|_| is_from([(1, 8, 2), (2, 1, 2), (3, 0, 0)]));
    // SAFETY: it takes no lock, and checks the option's number.
    let purging = get.map(|get| unsafe {
        Purging {
            delay_ms: get(PURGE_DELAY) as _,
            is_lazy: get(PURGE_DECOMMITS) == 0,
            has_huge_page_option: is_from([(1, 9, 6), (2, 2, 6), (3, 2, 6)]),
            ..Purging::default()
        }
    });
    Some(LinkedAllocator {
        allocator: Allocator::Mimalloc,
        code_address: all.mi_malloc? as usize as u64,
        purging,
        wants_huge_pages: true,
        retains_addresses: true,
        has_large_classes: false,
    })
}
