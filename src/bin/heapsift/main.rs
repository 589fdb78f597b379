//! The `heapsift` command: reads, compares and adds up saved profiles.

mod arguments;
mod binaries;
mod memory;
mod terminal;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use heapsift_reports::{Diff, Format, Merger, Profile};

use arguments::{Arguments, Command};
use binaries::Binaries;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HINT: &str = "For more rows and whole call paths: --full. For flame graphs: -o heap.html";

const GREW: u8 = 1;
/// As for a wrong argument.
const ERROR: u8 = 2;

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    #[cfg(target_os = "linux")]
    memory::stay_within_cgroup();
    let outcome = match command {
        Command::Report(arguments) => report(arguments).map(|()| ExitCode::SUCCESS),
        Command::Diff(arguments) => diff(arguments),
        Command::Merge(arguments) => merge(arguments).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        terminal::say(error);
        ERROR.into()
    })
}

fn report(arguments: arguments::Report) -> Result<()> {
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let mut profile = Profile::load(&arguments.file)?;
    binaries.name(&mut [&mut profile])?;
    if let Some(path) = &arguments.since {
        let mut earlier = Profile::load(path)?;
        let (path, file) = (path.display(), arguments.file.display());
        if !earlier.run.is_same_as(&profile.run) {
            return Err(format!(
                "{path} and {file} are not snapshots of one run: compare them with diff"
            )
            .into());
        }
        if earlier.run.duration_ns > profile.run.duration_ns {
            return Err(format!("{path} is later than {file}: swap them").into());
        }
        binaries.name(&mut [&mut earlier])?;
        profile = profile.since(&earlier);
    }
    match arguments.format.or(arguments.full.then_some(Format::Text)) {
        Some(format) => terminal::print_profile(&profile, format),
        None if arguments.out.is_empty() => {
            terminal::print(&profile.summary_with_hint(terminal::style(), HINT))
        }
        None => save(&profile, &arguments.out),
    }
}

fn diff(arguments: arguments::Diff) -> Result<ExitCode> {
    for path in &arguments.out {
        Diff::format_of(path)?;
    }
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let (mut old, mut new) = (
        Profile::load(&arguments.old)?,
        Profile::load(&arguments.new)?,
    );
    binaries.name(&mut [&mut old, &mut new])?;
    let diff = Diff::new(&old, &new);
    for path in &arguments.out {
        memory::saving(path, || diff.save(path))?;
    }
    terminal::print(&diff.summary(terminal::style()))?;

    let mut status = ExitCode::SUCCESS;
    for (name, change) in [
        ("allocated", diff.totals.allocated),
        ("peak", diff.totals.peak),
    ] {
        if let Some(limit) = arguments
            .fail_over
            .filter(|limit| change.grew_over(limit / 100.0))
        {
            let (old, new) = (change.old.bytes, change.new.bytes);
            terminal::say(format_args!(
                "{name} bytes grew by more than {limit}%: from {old} to {new}"
            ));
            status = GREW.into();
        }
    }
    Ok(status)
}

fn merge(arguments: arguments::Merge) -> Result<()> {
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let mut merger = Merger::default();
    let mut runs = HashMap::<String, &Path>::new();
    let mut repeat = None;
    for path in &arguments.files {
        let profile = Profile::load(path)?;
        merger.add(&profile);
        if !profile.run.id.is_empty() {
            repeat = repeat.or(runs.insert(profile.run.id, path).map(|first| (first, path)));
        }
    }
    if let Some((first, second)) = repeat {
        let (first, second) = (first.display(), second.display());
        terminal::say(format_args!(
            "{first} and {second} are of one run, so what they share is counted twice"
        ));
    }
    // Naming the sum reads each binary once. Stacks that only some files had named are then equal.
    let mut sum = merger.finish();
    binaries.name(&mut [&mut sum])?;
    let mut merger = Merger::default();
    merger.add(&sum);
    drop(sum);
    save(&merger.finish(), &arguments.out)
}

fn save(profile: &Profile, paths: &[PathBuf]) -> Result<()> {
    let save = |path: &PathBuf| memory::saving(path, || profile.save(path));
    Ok(paths.iter().try_for_each(save)?)
}
