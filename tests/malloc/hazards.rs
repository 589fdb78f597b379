//! Where C calls `malloc` and Rust never would. Every block is sampled.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::family::in_c;
use crate::support::Child;

#[inline(never)]
fn malloc_and_free(size: usize) {
    // SAFETY: the block is freed once.
    unsafe { libc::free(black_box(libc::malloc(size))) };
}

/// Runs `work` on a thread that Rust knows nothing of, with a small stack.
fn on_a_c_thread(work: extern "C" fn(*mut c_void) -> *mut c_void) {
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), 0);
    // SAFETY: each value is initialised before it is read, and the thread is joined once.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), 128 << 10);
        assert_eq!(
            libc::pthread_create(&mut thread, attributes.as_ptr(), work, null_mut()),
            0
        );
        libc::pthread_join(thread, null_mut());
    }
}

pub(crate) fn allocating_under_locks() {
    extern "C" fn under_locks(_: *mut c_void) -> *mut c_void {
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the strings are C strings, and each value is initialised before it is read.
        unsafe {
            libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            libc::dlclose(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW));
            assert!(libc::dlopen(c"no such library".as_ptr(), libc::RTLD_NOW).is_null());
            assert!(!libc::dlerror().is_null());
            libc::setenv(c"A".as_ptr(), c"b".as_ptr(), 1);
            libc::fclose(libc::fopen(c"/dev/null".as_ptr(), c"r".as_ptr()));
            (0..100).for_each(|_| _ = libc::pthread_atfork(None, None, None));
        }
        null_mut()
    }
    on_a_c_thread(under_locks);
}

pub(crate) fn the_c_library_may_allocate_under_its_own_locks() {
    let profile = Child::new(allocating_under_locks).dense().run().profile();
    assert!(in_c(&profile, "under_locks").samples >= 10);
}

pub(crate) fn forking_while_busy() {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    malloc_and_free(2000);
                }
            });
        }
        for _ in 0..100 {
            let mut status = 1;
            // SAFETY: glibc lets a child of `fork` allocate, and `status` is writable.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    (0..100).for_each(|_| malloc_and_free(2000));
                    libc::_exit(0);
                }
                libc::waitpid(child, &mut status, 0);
            }
            assert_eq!(status, 0);
        }
        is_done.store(true, Relaxed);
    });
}

pub(crate) fn children_of_a_busy_process_allocate() {
    let profile = Child::new(forking_while_busy).dense().run().profile();
    let site = in_c(&profile, "malloc_and_free");
    assert!(site.samples > 0 && site.live_bytes == 0);
}

pub(crate) fn ending_threads() {
    /// Leaves one block for a key's destructor, and others for the C library's own last steps.
    extern "C" fn leave_blocks(_: *mut c_void) -> *mut c_void {
        let mut key = 0;
        // SAFETY: `key` is writable, and its value is a block that `free` takes.
        unsafe {
            libc::pthread_key_create(&mut key, Some(libc::free));
            libc::pthread_setspecific(key, libc::malloc(10_000));
            black_box(libc::strerror(black_box(123_456)));
        }
        null_mut()
    }
    (0..200).for_each(|_| on_a_c_thread(leave_blocks));
}

pub(crate) fn blocks_are_freed_to_the_end_of_a_thread() {
    let site = in_c(
        &Child::new(ending_threads).dense().run().profile(),
        "leave_blocks",
    );
    assert!(
        site.allocated_bytes > 200 * 10_000 && site.live_bytes < 1000,
        "{site:?}"
    );
}

pub(crate) fn exiting_in_a_handler() {
    extern "C" fn exit(_: c_int) {
        // SAFETY: a program may do this, though POSIX promises nothing for it.
        unsafe { libc::exit(7) }
    }
    // With a second thread, `malloc` takes its lock.
    thread::spawn(thread::park);
    let timer = libc::itimerval {
        it_interval: libc::timeval {
            tv_sec: 0,
            tv_usec: 0,
        },
        it_value: libc::timeval {
            tv_sec: 0,
            tv_usec: 20_000,
        },
    };
    // SAFETY: the handler is a function of the right type, and `timer` is readable.
    unsafe {
        libc::signal(libc::SIGALRM, exit as *const () as usize);
        libc::setitimer(libc::ITIMER_REAL, &timer, null_mut());
    }
    loop {
        malloc_and_free(2000);
    }
}

pub(crate) fn a_handler_may_exit_from_inside_malloc() {
    for interval in ["1", "64k", "1g"].repeat(5) {
        let child = Child::new(exiting_in_a_handler).env("HEAPSIFT_SYMBOLS", "off");
        let ended = child.env("HEAPSIFT_INTERVAL", interval).finish();
        assert_eq!(ended.status.code(), Some(7), "{}", ended.stderr);
        assert!(ended.profile().memory.is_some());
    }
}
