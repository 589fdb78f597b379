//! Libraries that come and go, and programs that the loader is asked to start.

use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::process::Command;
use std::{env, fs, mem};

use super::surroundings::{assert_has_names, changing};
use crate::support::Child;
use crate::tools::{block, nameless, sites_in_phase};

/// Plugins differ only in a name and in the size of a frame, so their calls have the same
/// addresses and different rules.
const PLUGIN: &str = r#"
#![no_std]

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[inline(never)]
fn NAME(call: extern "C" fn(*mut u8)) {
    let mut frame = core::mem::MaybeUninit::<[u8; SIZE]>::uninit();
    call(frame.as_mut_ptr().cast());
}

#[unsafe(no_mangle)]
extern "C" fn enter(call: extern "C" fn(*mut u8)) {
    NAME(call);
}
"#;

/// `TEST_RUSTC_FLAGS` gives the target and the linker, if they aren't the host's.
fn build(folder: &Path, name: &str, frame_size: usize, build_id: &str) {
    let source = folder.join("plugin.rs");
    let text = PLUGIN
        .replace("NAME", name)
        .replace("SIZE", &frame_size.to_string());
    fs::write(&source, text).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args([
        "--edition=2024",
        "--crate-type=cdylib",
        "-O",
        "-Cpanic=abort",
    ]);
    rustc.args([
        "-Cforce-unwind-tables",
        &format!("-Clink-arg=-Wl,--build-id={build_id}"),
    ]);
    rustc.args(
        env::var("TEST_RUSTC_FLAGS")
            .unwrap_or_default()
            .split_whitespace(),
    );
    rustc
        .arg(source)
        .arg("-o")
        .arg(folder.join(format!("{name}-{build_id}.so")));
    assert!(rustc.status().unwrap().success());
}

/// Allocates through a plugin in a phase of this name, and gives the address that it had.
fn call_through(path: &str, phase: &str) -> usize {
    extern "C" fn allocate(_: *mut u8) {
        block(1000).leak();
    }
    let path = CString::new(format!("./{path}")).unwrap();
    let _inside = heapsift::phase(phase);
    // SAFETY: the plugin has no initialisers, and `enter` has this signature.
    unsafe {
        let plugin = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!plugin.is_null());
        let enter = libc::dlsym(plugin, c"enter".as_ptr());
        mem::transmute::<*mut c_void, extern "C" fn(extern "C" fn(*mut u8))>(enter)(allocate);
        libc::dlclose(plugin);
        enter.addr()
    }
}

pub(crate) fn swapping_plugins() {
    let install = |from: String, path: &str| {
        _ = fs::remove_file(path);
        fs::copy(from, path).unwrap();
    };
    for build_id in ["sha1", "none"] {
        let [a, b] = ["from_a", "from_b"].map(|name| format!("{name}-{build_id}.so"));
        // The profiler's own pages may take the first one's place, but not for ever.
        let is_same = |_| call_through(&a, "a") == call_through(&b, "b");
        // musl never unloads a library.
        assert!((0..3).any(is_same) || cfg!(target_env = "musl"));

        let path = format!("replaced-{build_id}.so");
        install(a.clone(), &path);
        call_through(&path, "replaced a");
        install(b.clone(), &path);
        call_through(&path, "replacing b");

        let path = format!("outdated-{build_id}.so");
        install(a, &path);
        call_through(&path, "outdated a");
        install(b, &path);
    }
}

pub(crate) fn a_plugin_never_gets_the_names_or_rules_of_another() {
    let child = Child::new(swapping_plugins).dense();
    for build_id in ["sha1", "none"] {
        build(&child.folder(), "from_a", 1000, build_id);
        build(&child.folder(), "from_b", 3000, build_id);
    }
    let profile = child.run().profile();
    // For each phase: a name that its sites never have, and one that they always have.
    let mut phases = vec![
        ("a", "from_b", "from_a"),
        ("b", "from_a", "from_b"),
        ("replaced a", "from_b", "call_through"),
        ("outdated a", "from_b", "call_through"),
    ];
    if !cfg!(target_env = "musl") {
        phases.push(("replacing b", "from_a", "call_through"));
    }
    for (phase, never, always) in phases {
        assert!(sites_in_phase(&profile, phase).count() > 0, "{phase}");
        for site in sites_in_phase(&profile, phase) {
            let has = |function| profile.passes_through(site, function);
            assert!(
                !has(never) && has(always) && has("swapping_plugins"),
                "{phase}"
            );
        }
    }
}

const LIBRARIES: u64 = 1050;

pub(crate) fn many_libraries() {
    for number in 0..LIBRARIES {
        let path = format!("{number}.so");
        fs::copy("from_a-sha1.so", &path).unwrap();
        call_through(&path, "many");
    }
}

pub(crate) fn a_stack_is_cut_at_a_library_past_the_limit() {
    let child = nameless(many_libraries).dense();
    build(&child.folder(), "from_a", 1000, "sha1");
    let profile = child.run().profile();
    let mut blocks = [0, 0];
    for site in sites_in_phase(&profile, "many").filter(|site| site.live_bytes > 0) {
        blocks[usize::from(profile.is_cut(site))] += site.live_bytes / 1000;
    }
    let plugins = profile.modules.iter().filter(|module| {
        let stem = Path::new(&module.path).file_stem().unwrap_or_default();
        stem.to_string_lossy().parse::<u64>().is_ok()
    });
    let plugins = plugins.count() as u64;
    assert_eq!(profile.modules.len(), 1024);
    assert_eq!(blocks, [plugins, LIBRARIES - plugins]);
}

pub(crate) fn a_program_started_through_the_loader_has_names() {
    // SAFETY: `dladdr` fills `loader`, whose name is a C string that lasts.
    let loader = unsafe {
        let mut loader: libc::Dl_info = mem::zeroed();
        assert_ne!(
            libc::dladdr(libc::getauxval(libc::AT_BASE) as _, &mut loader),
            0
        );
        CStr::from_ptr(loader.dli_fname).to_str().unwrap()
    };
    let mut child = Child::of_file(loader).env("TEST_CASE", "nothing");
    child.command.arg(env::current_exe().unwrap());
    assert_has_names(
        &child
            .env("TEST_PROGRAM", std::any::type_name_of_val(&changing))
            .run(),
    );
}
