//! Which crates and folders are the program's own.
//!
//! A file's path decides wherever it can. Names need more care: a function that a dependency's macro
//! writes has the program's name and the dependency's file, and functions with equal code share one
//! name. So a name only counts together with the other frames of its crate.

use super::profiler::{is_profiler_crate, is_profiler_name};
use super::reading::{Reading, defining_crate};
use super::source::{self, STD_CRATES, Source, is_hex};
use crate::base::{Interner, Map};

/// What the frames of one profile say about the program as a whole.
#[derive(Default)]
pub(super) struct Program<'a> {
    /// Those with a `main`.
    main_crates: Interner<String>,
    /// Those that have most of their functions in the program's files.
    crates: Interner<String>,
    /// The crates of the packages that Cargo fetched.
    fetched_crates: Interner<String>,
    /// The program's own package, where Cargo fetched that too, as `cargo install` does. A sum of
    /// profiles may have several versions of it.
    installed_roots: Vec<&'a str>,
    profiler_roots: Interner<String>,
    /// The folder that holds all of the program's packages.
    pub(super) workspace: &'a str,
}

impl<'a> Program<'a> {
    pub(super) fn learn(executable: &str, readings: &[Reading<'a>]) -> Self {
        let mut program = Self::default();
        for reading in readings {
            match reading.source {
                Source::Local { root } if reading.name.krate.is_some_and(is_profiler_crate) => {
                    program.profiler_roots.number_text(root);
                }
                Source::Fetched { .. } => _ = program.fetched_crates.insert(reading.krate()),
                _ => {}
            }
        }
        let readings = Vec::from_iter(readings.iter().filter(|it| !program.is_profiler(it)));
        program.main_crates = main_crates(executable, &readings);
        program.installed_roots = installed_roots(&program.main_crates, &readings);

        let (mut own_roots, mut balance) = (Vec::new(), Map::<_, i64>::default());
        for reading in readings.iter().filter(|it| !it.is_native()) {
            let root = program.own_root(reading.source);
            own_roots.extend(root);
            let is_foreign = matches!(reading.source, Source::Fetched { .. } | Source::Std { .. });
            if let Some(krate) = reading.expanding_crate() {
                // Most of what macros write is closures, so those say nothing against a crate.
                *balance.entry(krate) += match root {
                    Some(_) => 1,
                    None => -i64::from(is_foreign && !reading.name.closure),
                };
            }
        }
        let own = balance.into_pairs().filter(|&(_, balance)| balance > 0);
        program.crates = own.map(|(krate, _)| krate.to_owned()).collect();
        program.workspace = source::workspace(&own_roots);
        program
    }

    /// The folder of the package, if it is one of the program's.
    pub(super) fn own_root(&self, source: Source<'a>) -> Option<&'a str> {
        match source {
            Source::Local { root } => Some(root),
            Source::Fetched { root, .. } => self.installed_roots.contains(&root).then_some(root),
            _ => None,
        }
    }

    pub(super) fn has_crate(&self, krate: &str) -> bool {
        self.main_crates.contains(krate) || self.crates.contains(krate)
    }

    /// For want of paths, `app_core` is taken for a part of `app`.
    pub(super) fn may_have_crate(&self, krate: &str) -> bool {
        let family = krate.split_once('_').map(|(first, _)| first);
        self.has_crate(krate)
            || family.is_some_and(|it| self.main_crates.contains(it)) && !self.has_fetched(krate)
    }

    pub(super) fn has_fetched(&self, krate: &str) -> bool {
        self.fetched_crates.contains(krate)
    }

    /// Also finds the profiler's inlined frames where it is a path dependency.
    pub(super) fn is_profiler(&self, reading: &Reading<'_>) -> bool {
        let is_its_file = match reading.source {
            Source::Local { root } => {
                (self.profiler_roots.contains(root) || root.ends_with("/heapsift/"))
                    && reading.name.krate.is_none()
                    && (reading.path).is_some_and(|path| path[root.len()..].starts_with("src/"))
            }
            Source::Fetched { .. } => is_profiler_crate(&reading.krate()),
            _ => false,
        };
        is_its_file || is_profiler_name(&reading.name)
    }
}

fn is_main(reading: &Reading<'_>) -> bool {
    matches!(reading.name.path[..], [krate, "main"] if !STD_CRATES.contains(&krate))
        && defining_crate(reading.frame).is_some()
}

/// A profile from Linux has a frame for `main` even if no sample was taken under it. Elsewhere the
/// executable's name may have to do.
fn main_crates(executable: &str, readings: &[&Reading<'_>]) -> Interner<String> {
    let mut mains = Vec::from_iter(readings.iter().filter(|it| is_main(it)));
    // A dependency may have a function of that name too.
    let is_local = |it: &&&Reading<'_>| matches!(it.source, Source::Local { .. });
    if mains.iter().any(is_local) {
        mains.retain(is_local);
    }
    match mains.is_empty() {
        true => Interner::from_iter(crate_of_executable(executable)),
        false => (mains.iter().map(|it| it.name.path[0].to_owned())).collect(),
    }
}

/// The fetched package that has the crate with `main`, if that crate isn't a local one.
fn installed_roots<'a>(main_crates: &Interner<String>, readings: &[&Reading<'a>]) -> Vec<&'a str> {
    let (mut with_main, mut functions) = (Vec::new(), Map::<_, usize>::default());
    let is_of_main = |it: &&&Reading<'_>| {
        (it.expanding_crate()).is_some_and(|krate| main_crates.contains(krate))
    };
    for reading in readings.iter().filter(is_of_main) {
        match reading.source {
            Source::Local { .. } => return Vec::new(),
            Source::Fetched { root, file, .. } => {
                let is_binary = file.ends_with("/main.rs") || file.contains("/src/bin/");
                if is_binary && is_main(reading) && !with_main.contains(&root) {
                    with_main.push(root);
                }
                *functions.entry(root) += usize::from(!reading.name.closure);
            }
            _ => {}
        }
    }
    // A macro may have written all that was seen of a local crate, even its `main`.
    let has_local_files = (readings.iter()).any(|it| matches!(it.source, Source::Local { .. }));
    if !with_main.is_empty() || has_local_files {
        return with_main;
    }
    let most = functions
        .into_pairs()
        .map(|(root, count)| (count, root))
        .max();
    Vec::from_iter(most.filter(|&(count, _)| count > 0).map(|(_, root)| root))
}

/// `my-app.exe`, and the test binary `my_app-0123456789abcdef`, are both `my_app`.
fn crate_of_executable(executable: &str) -> Option<String> {
    let stem = executable.trim_end_matches(".exe");
    let is_hash = |text: &str| text.len() == 16 && is_hex(text);
    let hashed = stem.rsplit_once('-').filter(|(_, hash)| is_hash(hash));
    Some(hashed.map_or(stem, |(name, _)| name).replace('-', "_")).filter(|it| !it.is_empty())
}
