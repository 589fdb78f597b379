//! The functions that the program would call without ours: glibc's, or a preloaded allocator's.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_int, c_void};
use std::mem::{MaybeUninit, transmute_copy};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::{SavedErrno, process};

type OneSize = unsafe extern "C" fn(usize) -> *mut c_void;
type TwoSizes = unsafe extern "C" fn(usize, usize) -> *mut c_void;

pub(super) struct Next {
    pub(super) malloc: OneSize,
    pub(super) free: unsafe extern "C" fn(*mut c_void),
    pub(super) calloc: TwoSizes,
    pub(super) realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    pub(super) posix_memalign: unsafe extern "C" fn(*mut *mut c_void, usize, usize) -> c_int,
    pub(super) aligned_alloc: TwoSizes,
    pub(super) memalign: TwoSizes,
    pub(super) valloc: OneSize,
    pub(super) pvalloc: OneSize,
}

const UNKNOWN: u8 = 0;
const SEEKING: u8 = 1;
const FOUND: u8 = 2;

struct Once(AtomicU8, UnsafeCell<MaybeUninit<Next>>);

// SAFETY: one thread writes the functions, and none reads them before `FOUND` says that it has.
unsafe impl Sync for Once {}

static NEXT: Once = Once(
    AtomicU8::new(UNKNOWN),
    UnsafeCell::new(MaybeUninit::uninit()),
);

/// Returns `None` only for a call that `dlsym` makes during the lookup. Before glibc 2.34, `dlsym`
/// asks for an error buffer, but works without one. No other thread exists yet, since starting one
/// allocates.
#[inline(always)]
pub(super) fn get() -> Option<&'static Next> {
    if NEXT.0.load(Acquire) != FOUND {
        seek()?;
    }
    // SAFETY: they have been written, and never change.
    Some(unsafe { (*NEXT.1.get()).assume_init_ref() })
}

#[cold]
#[inline(never)]
fn seek() -> Option<()> {
    (NEXT.0.compare_exchange(UNKNOWN, SEEKING, Relaxed, Relaxed)).ok()?;
    let _errno = SavedErrno::new();
    // SAFETY: each field has the type that the C library declares, and the swap above makes this
    // the only writer.
    unsafe {
        (*NEXT.1.get()).write(Next {
            malloc: function(c"malloc")?,
            free: function(c"free")?,
            calloc: function(c"calloc")?,
            realloc: function(c"realloc")?,
            posix_memalign: function(c"posix_memalign")?,
            aligned_alloc: function(c"aligned_alloc")?,
            memalign: function(c"memalign")?,
            valloc: function(c"valloc")?,
            pvalloc: function(c"pvalloc")?,
        })
    };
    NEXT.0.store(FOUND, Release);
    Some(())
}

/// Looks the functions up at load time, because a library may be loaded when other threads already
/// exist.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn seek_now() {
        get();
    }
    seek_now
};

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and the caller guarantees the type.
    unsafe {
        // A library's own calls may come here even if the rest of the process uses another module's
        // function.
        let in_force = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let address = match process::is_in_executable() || is_in_this_module(in_force) {
            true => libc::dlsym(libc::RTLD_NEXT, name.as_ptr()),
            false => in_force,
        };
        (!address.is_null()).then(|| transmute_copy(&address))
    }
}

/// Whether the `operator new` in force comes from the library that has the next `malloc`.
pub(super) fn serves_new() -> bool {
    // SAFETY: the name is a C string.
    let home = |name: &CStr| module_of(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) });
    let allocator = get().map(|next| module_of(next.malloc as *const c_void));
    // A failed lookup leaves an error for `dlerror`, so it is not tried over glibc's own `malloc`.
    allocator.is_some_and(|it| it != home(c"gnu_get_libc_version") && it == home(c"_Znwm"))
}

fn is_in_this_module(address: *const c_void) -> bool {
    module_of(address) == module_of((&raw const NEXT).cast())
}

fn module_of(address: *const c_void) -> *mut c_void {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is writable, and is valid whether or not the call fills it.
    unsafe {
        libc::dladdr(address, info.as_mut_ptr());
        info.assume_init().dli_fbase
    }
}
