//! Works out whose code a frame is, and what to call it.

use std::collections::HashSet;

use super::call;
use super::function::{Function, Origin};
use super::layout::Layout;
use super::name::Name;
use super::native::{self, file_name};
use super::profiler::{is_profiler_crate, is_profiler_name};
use super::source::{self, Source, is_hex, normalize};
use crate::{Frame, Profile};

/// Crates that run other code, each with the modules that do so, or none for all of it.
const EXECUTORS: &[(&str, &[&str])] = &[
    (
        "tokio",
        &["runtime", "task", "loom", "macros", "future", "util"],
    ),
    ("async_std", &["task"]),
    ("crossbeam_utils", &["thread"]),
    ("futures_util", &["future", "async_await"]),
    ("futures_lite", &["future"]),
    ("tracing", &["instrument"]),
    ("async_executor", &[]),
    ("async_global_executor", &[]),
    ("async_task", &[]),
    ("futures_core", &[]),
    ("futures_executor", &[]),
    ("futures_task", &[]),
    ("pollster", &[]),
    ("rayon", &[]),
    ("rayon_core", &[]),
    ("scoped_tls", &[]),
];

/// A frame with its name and its path read, but not yet judged.
struct Reading<'a> {
    frame: &'a Frame,
    name: Name<'a>,
    path: Option<&'a str>,
    source: Source<'a>,
    /// The file name of its module.
    module: &'a str,
}

/// What the frames of one profile say about the program as a whole.
#[derive(Default)]
struct Program<'a> {
    crates: HashSet<String>,
    /// The program's own package, where Cargo fetched that too, as `cargo install` does.
    fetched_roots: HashSet<&'a str>,
    /// The folder that holds all of the program's packages.
    workspace: &'a str,
    profiler_roots: HashSet<&'a str>,
}

impl Frame {
    /// Whether it has a file that is not the standard library's, which comes with lines however the
    /// program is built.
    pub fn has_line_outside_std(&self) -> bool {
        self.file.as_deref().map(normalize).is_some_and(|path| {
            let (mut layout, krate) = (Layout::default(), self.defining_crate());
            layout.learn(&path, krate);
            !matches!(layout.source(&path, krate), Source::Std { .. })
        })
    }

    /// The crate whose source holds the function, if its name tells. A name that starts with a type
    /// doesn't: the method may be a trait's default, in another crate's file.
    fn defining_crate(&self) -> Option<&str> {
        let name = self.function.as_deref()?;
        Name::parse(name).krate.filter(|_| !name.starts_with('<'))
    }
}

/// The function of each of `frames`, which should be all the distinct ones of `profile`.
pub(super) fn classify(profile: &Profile, frames: &[&Frame]) -> Vec<Function> {
    let paths: Vec<_> = frames
        .iter()
        .map(|frame| frame.file.as_deref().map(normalize))
        .collect();
    let mut layout = Layout::default();
    for (frame, path) in frames.iter().zip(&paths) {
        if let Some(path) = path {
            layout.learn(path, frame.defining_crate());
        }
    }
    let readings: Vec<_> = (frames.iter().zip(&paths))
        .map(|(frame, path)| Reading::of(profile, &layout, frame, path.as_deref()))
        .collect();
    let program = Program::learn(&profile.run.program, &readings);
    let function = |reading: &Reading<'_>| {
        let mut function = program.function(reading);
        if reading.frame.skipped {
            function.origin = function.origin.min(Origin::Skipped);
        }
        function
    };
    readings.iter().map(function).collect()
}

impl<'a> Program<'a> {
    fn learn(executable: &str, readings: &[Reading<'a>]) -> Self {
        let executable = crate_of_executable(executable);
        let mut program = Self::default();
        for reading in readings {
            let is_own = (matches!(reading.name.path[..], [_, "main"])
                || reading.name.krate == Some(&executable))
                && reading.frame.defining_crate().is_some();
            match reading.source {
                Source::Local { root } if reading.name.krate.is_some_and(is_profiler_crate) => {
                    _ = program.profiler_roots.insert(root);
                }
                Source::Fetched { root, .. } if is_own => _ = program.fetched_roots.insert(root),
                _ => {}
            }
            if is_own {
                program.crates.extend(reading.name.krate.map(str::to_owned));
            }
        }
        program.crates.insert(executable);
        let own_roots: Vec<_> = readings
            .iter()
            .filter(|reading| program.origin(reading) == Origin::User)
            .filter_map(|reading| match reading.source {
                Source::Local { root } | Source::Fetched { root, .. } => Some(root),
                _ => None,
            })
            .collect();
        program.workspace = source::workspace(&own_roots);
        program
    }

    fn origin(&self, reading: &Reading<'_>) -> Origin {
        let own = if reading.name.derived {
            Origin::Derived
        } else {
            Origin::User
        };
        let krate = reading.krate();
        let is_native = reading.path.is_some_and(native::is_source);
        match reading.source {
            _ if reading.frame.marker.is_some() => Origin::Marker,
            _ if is_profiler_name(&reading.name) => Origin::Scaffolding,
            // The row of a block of C's is the Rust line that called in, wherever the C source is.
            _ if is_native && reading.is_cpp_library() => Origin::Std,
            Source::Local { .. } | Source::Fetched { .. } if is_native => {
                match native::is_c_runtime(reading.name.last(), reading.module) {
                    true => Origin::Scaffolding,
                    false => Origin::Dependency,
                }
            }
            Source::Local { root } if self.is_profiler_source(root, reading) => Origin::Scaffolding,
            Source::Local { .. } => own,
            Source::Fetched { root, .. } if self.fetched_roots.contains(root) => own,
            Source::Std { file } if file.starts_with("std/") => Origin::Std,
            Source::Std { .. } => Origin::Containers,
            Source::Fetched { .. } if is_profiler_crate(&krate) => Origin::Scaffolding,
            Source::Fetched { .. } => reading.foreign_origin(&krate),
            Source::Other if reading.is_cpp_library() => Origin::Std,
            Source::Other => match krate.as_str() {
                "" if native::is_c_runtime(reading.name.last(), reading.module) => {
                    Origin::Scaffolding
                }
                "" if reading.frame.function.is_none() => Origin::Unnamed,
                "core" | "alloc" | "hashbrown" => Origin::Containers,
                "std" => Origin::Std,
                _ if self.has_crate(&krate) => own,
                "test" => Origin::Std,
                _ => reading.foreign_origin(&krate),
            },
        }
    }

    /// Without paths, `app_core` is taken for a part of `app`.
    fn has_crate(&self, krate: &str) -> bool {
        let family = krate.split_once('_').map(|(first, _)| first);
        !krate.is_empty() && self.crates.contains(krate)
            || family.is_some_and(|family| !family.is_empty() && self.crates.contains(family))
    }

    /// Finds the profiler's inlined frames where it is a path dependency.
    fn is_profiler_source(&self, root: &str, reading: &Reading<'_>) -> bool {
        (self.profiler_roots.contains(root) || root.ends_with("/heapsift/"))
            && reading.name.krate.is_none()
            && reading
                .path
                .is_some_and(|path| path[root.len()..].starts_with("src/"))
    }

    fn function(&self, reading: &Reading<'_>) -> Function {
        let origin = self.origin(reading);
        let krate = reading.krate();
        let file = match reading.source {
            _ if matches!(origin, Origin::User | Origin::Derived) => reading
                .path
                .map(|path| path.strip_prefix(self.workspace).unwrap_or(path)),
            Source::Std { file } | Source::Fetched { file, .. } => Some(file),
            _ => reading.path,
        };
        let mut name = reading.display_name();
        let call = match origin {
            _ if reading.name.path.is_empty() => name.clone(),
            Origin::Std | Origin::Containers => call::into_std(&reading.name, file),
            _ => call::into_crate(&reading.name, &krate),
        };
        if reading.name.krate.is_none() && !krate.is_empty() && origin < Origin::User {
            name = format!("{krate}::{name}");
        }
        Function {
            name,
            call,
            file: file.map(str::to_owned),
            krate,
            origin,
        }
    }
}

impl<'a> Reading<'a> {
    fn of(
        profile: &'a Profile,
        layout: &Layout<'a>,
        frame: &'a Frame,
        path: Option<&'a str>,
    ) -> Self {
        let text = frame.function.as_deref();
        let mut name = text.map(Name::parse).unwrap_or_default();
        let source = path.map_or(Source::Other, |path| layout.source(path, name.krate));
        if let (Some(text), Source::Fetched { package, .. }) = (text, source) {
            name = name.in_package(text, package);
        }
        Self {
            frame,
            name,
            path,
            source,
            module: frame.module.map_or("", |module| {
                file_name(&profile.modules[module as usize].path)
            }),
        }
    }

    fn krate(&self) -> String {
        match (self.source, self.name.krate) {
            (Source::Fetched { package, .. }, _) if !package.is_empty() => {
                package.replace('-', "_")
            }
            (Source::Std { file }, None) => {
                file.split(['/', '-']).next().unwrap_or(file).to_owned()
            }
            (_, krate) => krate.unwrap_or_default().to_owned(),
        }
    }

    fn is_cpp_library(&self) -> bool {
        let function = self.frame.function.as_deref().unwrap_or_default();
        native::is_cpp_library(function, self.path.unwrap_or_default(), self.module)
    }

    fn foreign_origin(&self, krate: &str) -> Origin {
        let module = match self.path.and_then(|path| source::after(path, "src/")) {
            Some(file) => file.split(['/', '.']).next(),
            None => self.name.path.get(1).copied(),
        };
        let runs_tasks = |(executor, modules): &(&str, &[&str])| {
            *executor == krate
                && (modules.is_empty() || module.is_some_and(|module| modules.contains(&module)))
        };
        if EXECUTORS.iter().any(runs_tasks) {
            Origin::Executor
        } else if krate == "hashbrown" {
            Origin::Containers
        } else {
            Origin::Dependency
        }
    }

    fn display_name(&self) -> String {
        match (self.frame.function.as_deref(), self.frame.offset) {
            (Some(_), _) if !self.name.path.is_empty() => self.name.path.join("::"),
            (Some(short), _) if short.trim_start_matches('{').starts_with("async_fn") => {
                Function::ASYNC_FN.to_owned()
            }
            (Some(_), _) => Function::CLOSURE.to_owned(),
            (None, Some(offset)) if self.module.is_empty() => format!("{offset:#x}"),
            (None, Some(offset)) => format!("{}+{offset:#x}", self.module),
            (None, None) => "[unknown]".to_owned(),
        }
    }
}

/// `my-app.exe`, and the test binary `my_app-0123456789abcdef`, are both `my_app`.
fn crate_of_executable(executable: &str) -> String {
    let stem = executable.trim_end_matches(".exe");
    let is_hash = |text: &str| text.len() == 16 && is_hex(text);
    let hashed = stem.rsplit_once('-').filter(|(_, hash)| is_hash(hash));
    hashed.map_or(stem, |(name, _)| name).replace('-', "_")
}
