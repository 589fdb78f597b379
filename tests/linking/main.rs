//! The profiler linked in other ways. These need a C compiler, binutils, `dwz` and `unshare`, so they
//! run only when asked for: `cargo test --test linking`. What they build is in `tests/standalone/linked`.

mod layouts;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;

use support::{Child, Saved};

support::suite! {
    programs: [],
    tests: [
        in_the_usual_way,
        without_pie,
        with_panic_abort,
        over_mimalloc,
        a_library_reports_as_it_is_unloaded_and_leaves_no_pages,
        a_library_that_is_still_loaded_works_all_through_exit,
        a_library_with_a_trigger_stays_loaded,
        threads_that_race_to_start_a_library_both_find_it_installed,
        a_thread_may_end_while_a_library_is_unloaded,
        layouts::in_the_binary,
        layouts::compressed,
        layouts::split,
        layouts::by_debuglink,
        layouts::by_build_id,
        layouts::shared_by_dwz,
        layouts::never_another_builds,
        layouts::slow::with_remapped_paths,
        layouts::slow::with_trimmed_paths,
        slow::over_jemalloc,
        slow::with_static_glibc,
        slow::with_musl,
        slow::with_fat_lto,
        slow::with_the_feature_malloc,
    ],
}

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Builds with `command`, which starts with the words that run cargo. Gives the last file made.
fn build(command: &str) -> PathBuf {
    let (cargo, for_rustc) = command.split_once(" -- ").unwrap_or((command, ""));
    let mut words = cargo.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.current_dir(ROOT).args(words).args([
        "--manifest-path=tests/standalone/linked/Cargo.toml",
        "--target-dir=target/linked",
    ]);
    support::cargo::build(&mut command, &Vec::from_iter(for_rustc.split_whitespace()))
}

/// Checks the blocks of `work::on_this_thread`, done `times` over.
fn check_work(profile: &Saved, times: u64) {
    for (function, bytes) in [
        ("churn", 1_000_000),
        ("under_c", 200_000),
        ("under_bare_c", 100_000),
    ] {
        let found = profile.under(function);
        assert_eq!(
            (found.allocated_bytes, found.live_bytes),
            (times * bytes, 0),
            "{function}"
        );
    }
    assert_eq!(
        profile.under("c_with_tables").allocated_bytes,
        times * 200_000
    );
    let cut = profile
        .heaps
        .rust()
        .iter()
        .filter(|site| profile.is_cut(site));
    assert_eq!(
        Saved::sum(cut).allocated_bytes,
        times * 100_000,
        "only C without tables cuts a stack"
    );
}

/// Every way of building the program writes the same file.
static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// Gives the program's stdout, which names its inner allocator.
fn check_program(command: &str) -> String {
    let _turn = TURN.lock();
    let program = build(&command.replace("rustc", "rustc --bin=program"));
    let ended = Child::of_file(&program).dense().run();
    let profile = ended.profile();
    check_work(&profile, 1);
    assert_eq!(profile.under("keep").live_bytes, 300_000);
    // musl's `malloc` serves C too, and its heaps can't be read, so nothing is known to be kept.
    let memory = profile.memory.unwrap();
    let is_musl = command.contains("musl");
    let expected = match ended.stdout.to_lowercase() {
        name if name.contains("jemalloc") => "jemalloc",
        name if name.contains("mimalloc") => "mimalloc",
        _ if is_musl => "musl",
        _ => "glibc",
    };
    assert_eq!(memory.allocator.map(|it| it.name()), Some(expected));
    assert_eq!(
        memory.kept_bytes.is_some(),
        expected != "musl",
        "{memory:?}"
    );
    assert!(
        memory.heap_bytes.is_some() && memory.malloc_bytes < Some(1 << 20),
        "{memory:?}"
    );
    let by_default = Child::of_file(&program).env("HEAPSIFT_OUT", "").run();
    assert!(
        by_default.stderr.contains("work::keep"),
        "{}",
        by_default.stderr
    );
    ended.stdout
}

fn in_the_usual_way() {
    check_program("cargo rustc");
}

fn without_pie() {
    check_program("cargo rustc -- -C relocation-model=static");
}

fn with_panic_abort() {
    check_program("cargo rustc -- -C panic=abort");
}

fn over_mimalloc() {
    assert!(check_program("cargo rustc --features=mimalloc").ends_with("MiMalloc"));
}

fn host() -> Child {
    let mut child = Child::of_file(build("cargo rustc --bin=host"));
    child.command.arg(build("cargo rustc --lib"));
    child.dense()
}

fn a_library_reports_as_it_is_unloaded_and_leaves_no_pages() {
    // A process has 1,024 thread keys, so a leak of those would show. Symbolizing is too slow for this many.
    for (cycles, output) in [(12, "heap.json"), (1100, "none")] {
        let mut host = host().env("HEAPSIFT_OUT", output);
        if output == "none" {
            host = host.env("HEAPSIFT_INTERVAL", "64k");
        }
        // With no cache of freed blocks, `malloc`'s figures are exact.
        host = host.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        host.command.arg(cycles.to_string());
        let ended = host.run();
        let lines = ended
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        let after: Vec<(bool, [i64; 4])> = lines.collect();
        assert!(after.len() == cycles && after.iter().all(|(is_loaded, _)| !is_loaded));
        // The first cycles fill the C library's caches.
        let [mapped, from_malloc, files, threads] = std::array::from_fn(|at| {
            (after[cycles - 1].1[at] - after[3].1[at]) / (cycles as i64 - 4)
        });
        println!("each cycle leaves {mapped} B mapped, and {from_malloc} B from malloc");
        assert!(
            mapped < 4096 && from_malloc < 512 && (files, threads) == (0, 0),
            "{after:?}"
        );
        if output != "none" {
            check_work(&ended.profile(), 2);
        }
    }
}

fn a_library_that_is_still_loaded_works_all_through_exit() {
    let ended = host().run();
    assert_eq!(ended.stdout, "used last");
    assert!(ended.profile().under("churn").allocated_bytes >= 1_000_000);
}

/// Its thread would otherwise run on in code that has gone.
fn a_library_with_a_trigger_stays_loaded() {
    let mut host = host().env("HEAPSIFT_EVERY", "1ms");
    host.command.arg("3");
    let ended = host.run();
    let is_loaded = |line: &str| line.starts_with("[true");
    assert_eq!(
        Vec::from_iter(ended.stdout.lines().map(is_loaded)),
        [true; 3]
    );
    check_work(&ended.profile(), 6);
}

fn threads_that_race_to_start_a_library_both_find_it_installed() {
    let mut host = host().env("HEAPSIFT_OUT", "none");
    host.command.arg("race");
    let answers = host.run().stdout;
    assert_eq!(answers.matches("true true").count(), 300);
}

fn a_thread_may_end_while_a_library_is_unloaded() {
    let mut host = host().env("HEAPSIFT_OUT", "none");
    host.command.arg("end");
    assert_eq!(host.run().stdout, "false\n", "it must still be unloaded");
}

mod slow {
    use super::{Child, Saved, TURN, build, check_program, check_work};

    pub(crate) fn over_jemalloc() {
        assert!(check_program("cargo rustc --features=tikv-jemallocator").ends_with("Jemalloc"));
    }

    pub(crate) fn with_static_glibc() {
        check_program(".ci/with static rustc");
    }

    pub(crate) fn with_musl() {
        check_program(".ci/with musl rustc");
    }

    pub(crate) fn with_fat_lto() {
        check_program("cargo rustc --profile=shipped");
    }

    /// With fat LTO, the compiler sees both `System`'s calls and our `malloc`.
    pub(crate) fn with_the_feature_malloc() {
        let _turn = TURN.lock();
        let built = |target: &str| {
            build(&format!(
                "cargo rustc --profile=shipped --features=heapsift/malloc {target}"
            ))
        };
        let profile = Child::of_file(built("--bin=program"))
            .dense()
            .run()
            .profile();
        check_work(&profile, 1);
        let in_c = Saved::sum(&profile.heaps[1].sites);
        assert!((1..100_000).contains(&in_c.allocated_bytes) && !profile.run.malloc_unseen);

        let mut host = Child::of_file(build("cargo rustc --bin=host")).dense();
        host.command.arg(built("--lib")).arg("5");
        let profile = host.run().profile();
        assert!(profile.heaps.len() == 1 && profile.run.malloc_unseen);
    }
}
