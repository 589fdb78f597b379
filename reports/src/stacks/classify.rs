//! Works out whose code a frame is, and what to call it.

use heapsift_profile::{Frame, Profile};

use super::call;
use super::function::{Function, Origin};
use super::layout::Layout;
use super::program::Program;
use super::reading::{Reading, defining_crate};
use super::source::{self, Source, normalize};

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

/// The function of each of `frames`, which should be all the distinct ones of `profile`.
pub(super) fn classify(profile: &Profile, frames: &[&Frame]) -> Vec<Function> {
    let paths: Vec<_> = frames
        .iter()
        .map(|frame| frame.file.as_deref().map(normalize))
        .collect();
    let mut layout = Layout::default();
    for (frame, path) in frames.iter().zip(&paths) {
        if let Some(path) = path {
            layout.learn(path, defining_crate(frame));
        }
    }
    let readings: Vec<_> = (frames.iter().zip(&paths))
        .map(|(frame, path)| Reading::of(profile, &layout, frame, path.as_deref()))
        .collect();
    let program = Program::learn(&profile.run.program, &readings);
    readings.iter().map(|it| function(&program, it)).collect()
}

fn function<'a>(program: &Program<'a>, reading: &Reading<'a>) -> Function {
    let expanded_in = macro_caller(program, reading);
    let krate = expanded_in.map_or_else(|| reading.krate(), str::to_owned);
    let origin = match expanded_in {
        _ if reading.frame.marker.is_some() => Origin::Marker,
        _ if program.is_profiler(reading) => Origin::Scaffolding,
        Some(caller) if program.has_crate(caller) => Origin::Expanded,
        Some(_) => Origin::Scaffolding,
        None => origin(program, reading, &krate),
    };
    let file = match reading.source {
        Source::Generated { package, file } => Some(format!("{package}/OUT_DIR/{file}")),
        _ if matches!(origin, Origin::User | Origin::Generated) => {
            (reading.path).map(|path| path.strip_prefix(program.workspace).unwrap_or(path).into())
        }
        Source::Std { file } | Source::Fetched { file, .. } => Some(file.into()),
        _ => reading.path.map(Into::into),
    };
    let mut name = display_name(reading);
    let call = match origin {
        _ if reading.name.path.is_empty() => name.clone(),
        Origin::Std | Origin::Containers => call::into_std(&reading.name, file.as_deref()),
        _ => call::into_crate(&reading.name, &krate),
    };
    if reading.name.krate.is_none() && !krate.is_empty() && origin < Origin::User {
        name = format!("{krate}::{name}");
    }
    Function {
        name,
        call,
        file,
        krate,
        origin: match reading.frame.skipped {
            true => origin.min(Origin::Skipped),
            false => origin,
        },
    }
}

/// The crate that called the macro, if the function was written by a macro of another package.
fn macro_caller<'a>(program: &Program<'a>, reading: &Reading<'a>) -> Option<&'a str> {
    let caller = reading.expanding_crate()?;
    let is_elsewhere = match reading.source {
        _ if program.own_root(reading.source).is_some() => false,
        Source::Std { .. } => program.has_crate(caller),
        Source::Fetched { .. } => {
            caller != reading.krate() && (program.has_crate(caller) || program.has_fetched(caller))
        }
        _ => false,
    };
    is_elsewhere.then_some(caller)
}

fn origin<'a>(program: &Program<'a>, reading: &Reading<'a>, krate: &str) -> Origin {
    let own = match reading.name.derived {
        true => Origin::Generated,
        false => Origin::User,
    };
    match reading.source {
        _ if reading.is_native() && reading.is_cpp_library() => Origin::Std,
        // The row of a block of C's is the Rust line that called in, wherever the C source is.
        Source::Local { .. } | Source::Fetched { .. } if reading.is_native() => {
            match reading.is_c_runtime() {
                true => Origin::Scaffolding,
                false => Origin::Dependency,
            }
        }
        source if program.own_root(source).is_some() => own,
        Source::Std { file } if file.starts_with("std/") => Origin::Std,
        Source::Std { .. } => Origin::Containers,
        Source::Generated { package, .. }
            if program.may_have_crate(&package.replace('-', "_"))
                || defining_crate(reading.frame).is_some_and(|it| program.has_crate(it)) =>
        {
            Origin::Generated
        }
        Source::Other if reading.is_cpp_library() => Origin::Std,
        Source::Other => match krate {
            "" if reading.is_c_runtime() => Origin::Scaffolding,
            "" if reading.frame.function.is_none() => Origin::Unnamed,
            "core" | "alloc" | "hashbrown" => Origin::Containers,
            "std" => Origin::Std,
            _ if program.may_have_crate(krate) => own,
            "test" => Origin::Std,
            _ => foreign_origin(reading, krate),
        },
        _ => foreign_origin(reading, krate),
    }
}

fn foreign_origin(reading: &Reading<'_>, krate: &str) -> Origin {
    let module = match reading.path.and_then(|path| source::after(path, "src/")) {
        Some(file) => file.split(['/', '.']).next(),
        None => reading.name.path.get(1).copied(),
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

fn display_name(reading: &Reading<'_>) -> String {
    match (reading.frame.function.as_deref(), reading.frame.offset) {
        (Some(_), _) if !reading.name.path.is_empty() => reading.name.path.join("::"),
        (Some(short), _) if short.trim_start_matches('{').starts_with("async_fn") => {
            Function::ASYNC_FN.to_owned()
        }
        (Some(_), _) => Function::CLOSURE.to_owned(),
        (None, Some(offset)) if reading.module.is_empty() => format!("{offset:#x}"),
        (None, Some(offset)) => format!("{}+{offset:#x}", reading.module),
        (None, None) => "[unknown]".to_owned(),
    }
}
