//! Fetches the programs, gives them the two lines, and builds them.
//!
//! They share one Cargo workspace, so that heapsift and their common dependencies are built once. It
//! lies outside the checkout, and a file in it is only written if it changes, so builds are cached.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::program::{Allocator, Build, Program};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
/// Pins the programs' dependencies, whose lines and types the answers may name.
const LOCK_FILE: &str = include_str!("pinned.lock");

fn folder_from(variable: &str, in_home: &str) -> PathBuf {
    env::var_os(variable).map_or_else(|| env::home_dir().unwrap().join(in_home), PathBuf::from)
}

fn root() -> PathBuf {
    folder_from("XDG_CACHE_HOME", ".cache").join("heapsift/trials")
}

/// The folder of the program's source.
pub(crate) fn source_of(program: &Program) -> PathBuf {
    root().join(member(program))
}

/// One build of each program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Variant {
    /// Without the profiler.
    Plain,
    /// With the two lines.
    Stock,
    /// With the leak and the exact counter too.
    Planted,
}

impl Variant {
    fn feature(self) -> Option<&'static str> {
        match self {
            Self::Plain => Some("plain"),
            Self::Stock => None,
            Self::Planted => Some("planted"),
        }
    }
}

pub(crate) fn binary_of(program: &Program, variant: Variant) -> PathBuf {
    (root().join(variant.feature().unwrap_or("stock"))).join(program.binary)
}

fn member(program: &Program) -> String {
    match program.build {
        Build::Installed => format!("registry/src/index/{}", versioned(program)),
        Build::Usual | Build::LineTables => program.package.to_owned(),
    }
}

fn versioned(program: &Program) -> String {
    format!("{}-{}", program.package, program.version)
}

/// Builds the `wanted` programs. No other checkout uses the workspace until the result is dropped.
pub(crate) fn build(all: &[&Program], wanted: &[&Program], variants: [Variant; 2]) -> fs::File {
    fs::create_dir_all(root()).unwrap();
    let turn = fs::File::create(root().join("turn")).unwrap();
    turn.lock().unwrap();
    update(&root().join("Cargo.toml"), workspace_manifest(all));
    update(&root().join("Cargo.lock"), LOCK_FILE);
    for program in all {
        copy_and_edit(program, &fetch(program), "");
    }
    for variant in variants {
        let mut command = cargo();
        // Features are chosen for the whole workspace, so that a build of some programs serves all.
        command.args(["build", "--release", "--workspace", "--no-default-features"]);
        for program in all {
            for feature in program.features.iter().chain(&variant.feature()) {
                command.arg(format!("--features={}/{feature}", program.package));
            }
        }
        command.args(wanted.iter().map(|it| format!("--bin={}", it.binary)));
        assert!(command.status().unwrap().success(), "the build failed");
        for program in wanted {
            let built = root().join("target/release").join(program.binary);
            let copy = binary_of(program, variant);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(built, copy).unwrap();
        }
    }
    turn
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root()).env_remove("CARGO_TARGET_DIR");
    // Cargo sets these for a test, and a build script that reads one would be run again.
    let is_of_test =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars().filter(|(name, _)| is_of_test(name)) {
        command.env_remove(name);
    }
    command
}

fn workspace_manifest(programs: &[&Program]) -> String {
    let members = Vec::from_iter(programs.iter().map(|program| member(program)));
    let mut manifest = format!(
        "[workspace]\nmembers = {members:?}\nresolver = '3'\n[profile.release]\ndebug = 'limited'\n"
    );
    for program in programs.iter().filter(|it| it.build == Build::LineTables) {
        let package = program.package;
        manifest += &format!("[profile.release.package.{package}]\ndebug = 'line-tables-only'\n");
    }
    manifest
}

/// The folder into which Cargo unpacks the published crate.
fn fetch(program: &Program) -> PathBuf {
    let find = || {
        let registries = fs::read_dir(folder_from("CARGO_HOME", ".cargo").join("registry/src"));
        let mut folders = (registries.ok()?.flatten()).map(|it| it.path().join(versioned(program)));
        folders.find(|folder| folder.join(".cargo-ok").exists())
    };
    find().unwrap_or_else(|| {
        let name = format!("{}@{}", program.package, program.version);
        let mut command = cargo();
        let fetched = command.current_dir("/").args(["info", &name]).output();
        find().unwrap_or_else(|| panic!("could not fetch {name}: {fetched:?}"))
    })
}

/// Copies the file or folder `inside` the published crate.
fn copy_and_edit(program: &Program, published: &Path, inside: &str) {
    let from = published.join(inside);
    if let Ok(entries) = fs::read_dir(&from) {
        for entry in entries {
            let name = Path::new(inside).join(entry.unwrap().file_name());
            copy_and_edit(program, published, name.to_str().unwrap());
        }
        return;
    }
    let to = source_of(program).join(inside);
    let (plant_file, plant_line) = program.plant.line;
    if ![plant_file, program.main_file, "Cargo.toml"].contains(&inside) {
        return update(&to, fs::read(from).unwrap());
    }
    let mut text = fs::read_to_string(from).unwrap();
    if inside == "Cargo.toml" {
        text = package_manifest(program, &text);
    }
    if inside == plant_file {
        let (end, _) = (text.match_indices('\n').nth(plant_line as usize - 1)).unwrap();
        let statement = program.plant.statement.replace('\n', " ");
        let plant = format!(r#" #[cfg(feature = "planted")] {{ {statement} }}"#);
        text.insert_str(end, &plant);
    }
    if inside == program.main_file {
        text += &the_two_lines(program.allocator);
        if let Allocator::Jemalloc = program.allocator {
            text += &statistics_thread();
        }
    }
    update(&to, text);
}

/// Without what only its own tests use, which may conflict with another program's dependencies.
fn package_manifest(program: &Program, published: &str) -> String {
    let is_needed = |table: &&str| {
        let header = table.lines().next().unwrap_or_default();
        !header.contains("dev-dependencies") && !header.starts_with("profile.")
    };
    let kept = Vec::from_iter(published.split("\n[").filter(is_needed)).join("\n[");
    let kept = match kept.split_once("\n[features]") {
        Some((before, after)) => format!("{before}\n[features]\nplain = []{after}"),
        None => format!("{kept}\n[features]\nplain = []"),
    };
    let allocator = match program.allocator {
        Allocator::Glibc => "",
        Allocator::Jemalloc => {
            "[dependencies.tikv-jemallocator]\nversion = '0.8'\nfeatures = ['stats']"
        }
        Allocator::Mimalloc => "[dependencies.mimalloc]\nversion = '0.1'",
    };
    format!(
        "{kept}
        [dependencies.heapsift]
        path = '{CHECKOUT}'
        [dependencies.planted]
        package = 'heapsift-counter'
        path = '{CHECKOUT}/tests/standalone/counter'
        optional = true
        {allocator}\n"
    )
}

fn the_two_lines(allocator: Allocator) -> String {
    let inner = match allocator {
        Allocator::Glibc => "std::alloc::System",
        Allocator::Jemalloc => "tikv_jemallocator::Jemalloc",
        Allocator::Mimalloc => "mimalloc::MiMalloc",
    };
    format!(
        r#"
#[cfg(feature = "plain")]
#[global_allocator]
static ALLOC: {inner} = {inner};

#[cfg(not(any(feature = "plain", feature = "planted")))]
#[global_allocator]
static ALLOC: heapsift::Profiler<{inner}> = heapsift::Profiler::new({inner});

#[cfg(feature = "planted")]
#[global_allocator]
static ALLOC: heapsift::Profiler<planted::Counted<{inner}>> = heapsift::Profiler::new(planted::Counted({inner}));
"#
    )
}

/// With `STATISTICS` set, a planted program waits for a file called `ask`, and answers with jemalloc's
/// allocated and active bytes. Its dirty bytes include untouched pages, so the third figure is by
/// how much RSS falls when it purges them.
fn statistics_thread() -> String {
    format!(
        r#"
#[cfg(feature = "planted")]
#[allow(dead_code, unexpected_cfgs)]
#[path = "{CHECKOUT}/tests/support/jemalloc.rs"]
mod jemalloc_statistics;

#[cfg(feature = "planted")]
#[used]
#[link_section = ".init_array"]
static AT_LOAD: extern "C" fn() = {{
    extern "C" fn start() {{
        if let Some(path) = std::env::var_os("STATISTICS") {{
            std::thread::spawn(move || {{
                while std::fs::metadata("ask").is_err() {{
                    std::thread::sleep(std::time::Duration::from_millis(100));
                }}
                std::fs::write("next", jemalloc_statistics::purge()).unwrap();
                std::fs::rename("next", &path).unwrap();
            }});
        }}
    }}
    start
}};
"#
    )
}

fn update(path: &Path, contents: impl AsRef<[u8]>) {
    if fs::read(path).ok().as_deref() != Some(contents.as_ref()) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}
