//! The `heapsift` command: reads, compares, adds up and watches profiles.

mod arguments;
mod binaries;
mod memory;
mod outcome;
mod service;
mod source;
mod terminal;
mod top;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use heapsift_profile::{Format, Profile};
use heapsift_reports::{Diff, Merger};

use arguments::{Arguments, Command};
use binaries::Binaries;
use outcome::{ERROR, GREW, Result};
use service::HolderScan;
use source::{Loader, ProfileSource};

const HINT: &str = "For more rows and whole call paths: --full. For flame graphs: -o heap.html";

fn main() -> ExitCode {
    let Arguments { command, timeout } = Arguments::parse();
    #[cfg(target_os = "linux")]
    memory::stay_within_cgroup();
    let loader = Loader::new(timeout);
    let outcome = match command {
        Command::Report(arguments) => report(arguments, loader).map(|()| ExitCode::SUCCESS),
        Command::Diff(arguments) => diff(arguments, loader),
        Command::Merge(arguments) => merge(arguments, loader).map(|()| ExitCode::SUCCESS),
        Command::Top(arguments) => top::run(arguments, timeout).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        terminal::say(error);
        ERROR.into()
    })
}

fn report(arguments: arguments::ReportArguments, mut loader: Loader) -> Result<()> {
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let narrowing = arguments.narrow.with(arguments.lead.metric);
    // A service takes its profile when it is asked, so load the earlier one first.
    let load_earlier = |source| loader.load(source, HolderScan::Skip);
    let earlier = arguments.since.as_ref().map(load_earlier).transpose()?;
    let mut profile = loader.load(&arguments.profile, HolderScan::Ask)?;
    binaries.symbolize(&mut [&mut profile])?;
    if let Some((mut earlier, path)) = earlier.zip(arguments.since) {
        let file = arguments.profile;
        if !earlier.run.is_same_as(&profile.run) {
            return Err(format!(
                "{path} and {file} are not snapshots of one run: compare them with diff"
            )
            .into());
        }
        if earlier.run.duration_ns > profile.run.duration_ns {
            return Err(format!("{path} is later than {file}: swap them").into());
        }
        if earlier.run.view.is_partial
            && earlier.run.view.narrowed_by != profile.run.view.narrowed_by
        {
            return Err(format!(
                "{path} is narrowed differently from {file}: give the whole snapshot"
            )
            .into());
        }
        binaries.symbolize(&mut [&mut earlier])?;
        // A time window nets each row's losses against its gains, so narrow the rows first.
        narrowing.apply(&mut [&mut profile, &mut earlier])?;
        profile = heapsift_reports::since(&profile, &earlier);
    } else {
        narrowing.apply(&mut [&mut profile])?;
    }
    match arguments.format.or(arguments.full.then_some(Format::Text)) {
        Some(format) => terminal::print_profile(&profile, format),
        None if arguments.out.is_empty() => terminal::print(&heapsift_reports::summary_with_hint(
            &profile,
            terminal::style(),
            HINT,
        )),
        None => save(&profile, &arguments.out),
    }
}

fn diff(arguments: arguments::DiffArguments, mut loader: Loader) -> Result<ExitCode> {
    for path in &arguments.out {
        Diff::format_of(path)?;
    }
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let narrowing = arguments.narrow.with(arguments.lead.metric);
    let (mut old, mut new) = (
        loader.load(&arguments.old, HolderScan::Skip)?,
        loader.load(&arguments.new, HolderScan::Skip)?,
    );
    binaries.symbolize(&mut [&mut old, &mut new])?;
    narrowing.apply(&mut [&mut old, &mut new])?;
    if arguments.fail_over.is_some() && (old.run.view.is_partial || new.run.view.is_partial) {
        return Err(
            "--fail-over judges the whole heap, so it can't be used on a narrowed one".into(),
        );
    }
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

fn merge(arguments: arguments::MergeArguments, mut loader: Loader) -> Result<()> {
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let narrowing = arguments.narrow.with(arguments.lead.metric);
    let mut merger = Merger::default();
    let mut runs = HashMap::<String, &ProfileSource>::new();
    let mut repeat = None;
    for source in &arguments.profiles {
        let profile = loader.load(source, HolderScan::Skip)?;
        merger.add(&profile);
        if !profile.run.id.is_empty() {
            repeat = repeat.or(runs
                .insert(profile.run.id, source)
                .map(|first| (first, source)));
        }
    }
    if let Some((first, second)) = repeat {
        terminal::say(format_args!(
            "{first} and {second} are of one run, so what they share is counted twice"
        ));
    }
    // Symbolizing the sum reads each binary once. A stack that only some files had symbolized then
    // appears twice, so merge again.
    let mut sum = merger.finish();
    binaries.symbolize(&mut [&mut sum])?;
    let mut merger = Merger::default();
    merger.add(&sum);
    drop(sum);
    let mut sum = merger.finish();
    narrowing.apply(&mut [&mut sum])?;
    save(&sum, &arguments.out)
}

fn save(profile: &Profile, paths: &[PathBuf]) -> Result<()> {
    let save = |path: &PathBuf| memory::saving(path, || heapsift_reports::save(profile, path));
    Ok(paths.iter().try_for_each(save)?)
}
