//! Starts the profiler's own threads. A `std` thread would allocate and free before its closure
//! could switch counting off.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{io, process};

use heapsift_allocator::Counting;

use crate::os;

/// Enough stack for symbolizing.
pub(super) const LARGE_STACK: usize = 4 << 20;
/// Enough for everything else.
pub(super) const SMALL_STACK: usize = 1 << 20;

/// Starts one thread for each process, since a forked child doesn't have its parent's.
pub(super) struct OncePerProcess(AtomicU32);

impl OncePerProcess {
    pub(super) const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Calls `start` unless this process has the thread. Returns whether it has it now.
    pub(super) fn start(&self, start: impl FnOnce() -> bool) -> bool {
        let is_running = self.0.swap(process::id(), SeqCst) == process::id() || start();
        if !is_running {
            self.0.store(0, SeqCst);
        }
        is_running
    }
}

/// Runs `work` on a thread whose allocations are never counted. If the thread can't be started, it
/// prints a warning and returns `false`.
pub(super) fn uncounted(name: &'static CStr, stack_bytes: usize, work: fn()) -> bool {
    let spawned = spawn(name, stack_bytes, work);
    if let Err(error) = &spawned {
        os::warn(format_args!(
            "can't start a thread for the triggers: {error}"
        ));
    }
    spawned.is_ok()
}

fn run(work: fn()) {
    // Counting stays off, since the thread's destructors free what it allocated.
    std::mem::forget(Counting::off());
    _ = std::panic::catch_unwind(work);
}

#[cfg(unix)]
fn spawn(name: &'static CStr, stack_bytes: usize, work: fn()) -> io::Result<()> {
    use std::mem::MaybeUninit;

    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passed a `fn()`.
        run(unsafe { transmute::<*mut c_void, fn()>(work) });
        null_mut()
    }

    stay_loaded();
    let (mut all, mut earlier) = (os::signal_set(&[]), os::signal_set(&[]));
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each value is initialised before it is read, and the thread is never detached or
    // joined, so its id stays valid.
    let code = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_bytes);
        // It inherits this mask, so none of the program's signals is ever delivered to it.
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut earlier);
        let code = libc::pthread_create(
            thread.as_mut_ptr(),
            attributes.as_ptr(),
            start,
            work as *mut c_void,
        );
        libc::pthread_sigmask(libc::SIG_SETMASK, &earlier, null_mut());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        #[cfg(target_os = "linux")]
        if code == 0 {
            libc::pthread_setname_np(thread.assume_init(), name.as_ptr());
        }
        code
    };
    _ = name;
    if code == 0 {
        Ok(())
    } else {
        Err(io::Error::from_raw_os_error(code))
    }
}

/// Keeps our library loaded, if we are in one. Our threads and handlers would otherwise outlive its
/// code.
#[cfg(unix)]
fn stay_loaded() {
    #[cfg(not(target_feature = "crt-static"))]
    // SAFETY: `dladdr` fills `info` with a C string. Nothing is loaded, and any error is cleared.
    unsafe {
        let mut info = std::mem::zeroed::<libc::Dl_info>();
        if libc::dladdr(stay_loaded as *const _, &mut info) != 0
            && libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD).is_null()
        {
            libc::dlerror();
        }
    }
}

#[cfg(windows)]
fn spawn(_: &'static CStr, stack_bytes: usize, work: fn()) -> io::Result<()> {
    use std::os::windows::io::{HandleOrNull, OwnedHandle};

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn CreateThread(
            attributes: *mut c_void,
            stack_size: usize,
            start: extern "system" fn(*mut c_void) -> u32,
            argument: *mut c_void,
            flags: u32,
            id: *mut u32,
        ) -> HandleOrNull;
        fn GetModuleHandleExW(flags: u32, name: *const u16, module: *mut *mut c_void) -> i32;
    }
    const GET_MODULE_HANDLE_EX_FLAG_PIN: u32 = 1;
    const GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS: u32 = 4;
    const STACK_SIZE_PARAM_IS_A_RESERVATION: u32 = 0x1_0000;

    extern "system" fn start(work: *mut c_void) -> u32 {
        // SAFETY: `spawn` passed a `fn()`.
        run(unsafe { transmute::<*mut c_void, fn()>(work) });
        0
    }

    // If we are in a library, our threads would outlive its unloading.
    let pinned = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: with these flags the name is any address in the module, and the handle is writable.
    unsafe { GetModuleHandleExW(pinned, start as *const u16, &mut null_mut()) };

    let (work, flags) = (work as *mut c_void, STACK_SIZE_PARAM_IS_A_RESERVATION);
    // SAFETY: the attributes and the id are optional, and `start` takes this argument.
    let thread = unsafe { CreateThread(null_mut(), stack_bytes, start, work, flags, null_mut()) };
    // Closing the handle leaves the thread running.
    OwnedHandle::try_from(thread)
        .map(drop)
        .map_err(|_| io::Error::last_os_error())
}
