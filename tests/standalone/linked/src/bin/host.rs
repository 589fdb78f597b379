//! A program with no profiler of its own, which loads the plugin.
//!
//! `host PLUGIN CYCLES` loads, uses and unloads it, and prints what the process holds after each
//! cycle. `host PLUGIN` exits while other threads are inside it. `host PLUGIN race` has two threads
//! make the plugin's first allocation, and prints what each is told. `host PLUGIN end` unloads it
//! while a thread that has used it is ending.

use std::ffi::{CStr, CString, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, OnceLock, mpsc};
use std::time::Duration;
use std::{env, fs, mem, thread};

fn load(path: &CStr) -> (*mut c_void, extern "C" fn()) {
    // SAFETY: the plugin has a function of this name and type.
    unsafe {
        let plugin = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!plugin.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
        let work = libc::dlsym(plugin, c"work".as_ptr());
        (plugin, mem::transmute::<*mut c_void, extern "C" fn()>(work))
    }
}

/// Mapped bytes, bytes from `malloc`, open files and threads.
fn holdings() -> [usize; 4] {
    let sizes = fs::read_to_string("/proc/self/statm").unwrap();
    let pages: usize = sizes.split(' ').next().unwrap().parse().unwrap();
    let count = |folder| fs::read_dir(folder).unwrap().count();
    // SAFETY: neither call takes a pointer.
    let (page, heap) = unsafe { (libc::sysconf(libc::_SC_PAGESIZE), libc::mallinfo2()) };
    // The free top of `malloc`'s own mapping comes and goes.
    let mapped = pages * page as usize - heap.keepcost;
    [
        mapped,
        heap.uordblks,
        count("/proc/self/fd"),
        count("/proc/self/task"),
    ]
}

fn cycle(path: &CStr) {
    let (plugin, work) = load(path);
    let (worked, unloaded) = (Barrier::new(2), Barrier::new(2));
    thread::scope(|scope| {
        // This thread ends after the code that watched for its end has gone.
        let outliving = scope.spawn(|| {
            work();
            worked.wait();
            unloaded.wait();
        });
        work();
        worked.wait();
        // SAFETY: no thread is in the plugin. The child only exits, and runs any stale fork handler.
        unsafe {
            assert_eq!(libc::dlclose(plugin), 0);
            let child = libc::fork();
            if child == 0 {
                libc::_exit(0);
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            assert_eq!(status, 0);
        }
        unloaded.wait();
        outliving.join().unwrap();
    });
}

fn race_to_start(path: &CStr) {
    let (plugin, _) = load(path);
    // SAFETY: the plugin has a function of this name and type.
    let is_installed = unsafe {
        let function = libc::dlsym(plugin, c"is_installed".as_ptr());
        mem::transmute::<*mut c_void, extern "C" fn() -> bool>(function)
    };
    let ready = AtomicUsize::new(0);
    let ask = || {
        // A barrier that sleeps would let its threads go one at a time.
        ready.fetch_add(1, SeqCst);
        while ready.load(SeqCst) < 2 {
            std::hint::spin_loop();
        }
        is_installed()
    };
    thread::scope(|scope| {
        let (other, own) = (scope.spawn(ask), ask());
        println!("{own} {}", other.join().unwrap());
    });
    // SAFETY: no thread is in the plugin.
    assert_eq!(unsafe { libc::dlclose(plugin) }, 0);
}

/// The plugin's code is protected, so that the thread stops as it first enters it on its way out.
fn unload_as_a_thread_ends(path: &CStr) {
    static CODE: OnceLock<[usize; 2]> = OnceLock::new();
    static IS_STOPPED: AtomicBool = AtomicBool::new(false);
    fn protect(access: libc::c_int) {
        let [start, end] = *CODE.wait();
        // SAFETY: it is the plugin's code, and the handler lets any thread that needs it go on.
        unsafe { libc::mprotect(start as *mut c_void, end - start, access) };
    }
    extern "C" fn stop(_: libc::c_int) {
        // SAFETY: a second fault ends the process.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
        protect(libc::PROT_READ | libc::PROT_EXEC);
        IS_STOPPED.store(true, SeqCst);
        thread::sleep(Duration::from_millis(300));
    }
    let (plugin, work) = load(path);
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let is_code = |line: &&str| line.contains("r-xp") && line.contains("libplugin");
    let mut ends = maps.lines().find(is_code).unwrap().split(['-', ' ']);
    CODE.get_or_init(|| [(); 2].map(|()| usize::from_str_radix(ends.next().unwrap(), 16).unwrap()));
    // SAFETY: the handler calls only what is safe in one.
    unsafe { libc::signal(libc::SIGSEGV, stop as *const () as usize) };
    let ending = thread::spawn(move || (work(), protect(libc::PROT_NONE)));
    while !IS_STOPPED.load(SeqCst) {
        thread::yield_now();
    }
    // SAFETY: the host has no call into the plugin under way.
    assert_eq!(unsafe { libc::dlclose(plugin) }, 0);
    ending.join().unwrap();
    println!(
        "{}",
        fs::read_to_string("/proc/self/maps")
            .unwrap()
            .contains("libplugin")
    );
}

fn exit_while_in_use(path: &CStr) {
    let (_, work) = load(path);
    let (started, has_started) = mpsc::channel();
    thread::spawn(move || {
        loop {
            work();
            _ = started.send(());
        }
    });
    has_started.recv().unwrap();
    // Flushing C's streams comes after every destructor, so this one uses the plugin last of all.
    extern "C" fn write(work: *mut c_void, _: *const u8, size: usize) -> usize {
        // SAFETY: the stream was opened with that function.
        let work = unsafe { mem::transmute::<*mut c_void, extern "C" fn()>(work) };
        work();
        // SAFETY: that many bytes are readable.
        unsafe { libc::write(1, c"used last".as_ptr().cast(), 9) };
        size
    }
    #[repr(C)]
    struct Functions([usize; 4]);
    unsafe extern "C" {
        fn fopencookie(
            cookie: *mut c_void,
            mode: *const libc::c_char,
            functions: Functions,
        ) -> *mut libc::FILE;
    }
    // SAFETY: the second of a stream's four functions writes, and the others may be null.
    unsafe {
        let functions = Functions([0, write as *const () as usize, 0, 0]);
        libc::fputc(
            0,
            fopencookie(work as *mut c_void, c"w".as_ptr(), functions),
        );
    }
}

fn main() {
    let path = CString::new(env::args().nth(1).unwrap()).unwrap();
    let Some(cycles) = env::args().nth(2) else {
        return exit_while_in_use(&path);
    };
    if cycles == "race" {
        return (0..300).for_each(|_| race_to_start(&path));
    }
    if cycles == "end" {
        return unload_as_a_thread_ends(&path);
    }
    for _ in 0..cycles.parse().unwrap() {
        cycle(&path);
        let is_loaded = fs::read_to_string("/proc/self/maps")
            .unwrap()
            .contains("libplugin");
        println!("[{is_loaded}, {:?}]", holdings());
    }
}
