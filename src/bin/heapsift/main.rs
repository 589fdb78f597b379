//! The `heapsift` command: reads, checks, compares, adds up and watches profiles.

mod arguments;
mod binaries;
mod check;
mod connection;
mod fleet;
mod memory;
mod outcome;
mod service;
mod source;
mod sum;
mod suppressions;
mod terminal;
mod text_file;
mod top;
mod window;

use std::path::PathBuf;
use std::process::ExitCode;

use heapsift_profile::{Format, Profile};
use heapsift_reports::{Diff, Report, Topic, Unit, finding_json, new_leaks, report_json};

use arguments::{Arguments, Command};
use binaries::Binaries;
use connection::Connection;
use outcome::{ERROR, GREW, Result};
use service::HolderScan;
use source::Loader;
use sum::Sum;

const HINT: &str = "For more rows and whole call paths: --full. For flame graphs: -o heap.html";

fn main() -> ExitCode {
    let arguments = Arguments::read();
    #[cfg(target_os = "linux")]
    memory::stay_within_cgroup();
    run(arguments).unwrap_or_else(|error| {
        terminal::say(error);
        ERROR.into()
    })
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        command,
        timeout,
        headers,
        ca_cert,
    } = arguments;
    let loader = Loader::new(Connection::new(timeout, headers, ca_cert.as_deref())?);
    match command {
        Command::Report(arguments) => report(arguments, loader).map(|()| ExitCode::SUCCESS),
        Command::Check(arguments) => check::run(arguments, loader),
        Command::Diff(arguments) => diff(arguments, loader),
        Command::Merge(arguments) => merge(arguments, loader).map(|()| ExitCode::SUCCESS),
        Command::Top(arguments) => {
            top::run(arguments, loader.connection).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn report(mut arguments: arguments::ReportArguments, loader: Loader) -> Result<()> {
    let narrowing = arguments.narrow.with(arguments.lead.metric);
    let profile = if arguments.more.is_empty() {
        window::load(arguments.input, Some(narrowing), loader)?
    } else {
        arguments.more.insert(0, arguments.input.profile);
        let binaries = Binaries::open(arguments.input.symbols.binaries)?;
        let sum = Sum::load(&arguments.more, HolderScan::Ask, loader)?;
        let mut sum = sum.finish(&|it| binaries.symbolize(&mut [it]))?;
        narrowing.apply(&mut [&mut sum])?;
        sum
    };
    if arguments.json {
        return terminal::print_json(&report_json(&Report::new(&profile), &|_| true));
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
    let reports =
        (arguments.json || arguments.fail_over.is_some()).then(|| [&old, &new].map(Report::new));
    // Without names, a leak can't be told from one that the old build had.
    let leaks = (reports.iter())
        .filter(|[old, _]| diff.obstacle.is_none() || old.of(Topic::Growing).is_empty())
        .flat_map(|[old, new]| new_leaks(old, new).into_iter().map(|it| (&new.stacks, it)));
    let leaks = Vec::from_iter(leaks);

    let mut failures = Vec::new();
    if let Some(limit) = arguments.fail_over {
        let totals = [
            ("allocated", diff.totals.allocated),
            ("peak", diff.totals.peak),
        ];
        for (name, change) in totals.iter().filter(|it| it.1.grew_over(limit / 100.0)) {
            let (old, new) = (change.old.bytes, change.new.bytes);
            failures.push(format!(
                "{name} bytes grew by more than {limit}%: from {old} to {new}"
            ));
        }
        failures.extend(leaks.iter().map(|(stacks, leak)| {
            let (place, bytes) = (stacks.place(leak.row.home), leak.bytes.bytes);
            let (name, location) = (&place.function.name, place.location());
            format!(
                "a new leak of {}: {name}  {location}",
                Unit::Bytes.format(bytes)
            )
        }));
    }
    if arguments.json {
        let mut document = diff.json();
        document["new_leaks"] =
            (leaks.iter().map(|(stacks, it)| finding_json(stacks, it))).collect();
        document["passed"] = arguments.fail_over.map(|_| failures.is_empty()).into();
        terminal::print_json(&document)?;
    } else {
        terminal::print(&diff.summary(terminal::style()))?;
    }
    failures.iter().for_each(terminal::say);
    Ok(match failures.is_empty() {
        true => ExitCode::SUCCESS,
        false => GREW.into(),
    })
}

fn merge(arguments: arguments::MergeArguments, loader: Loader) -> Result<()> {
    let binaries = Binaries::open(arguments.symbols.binaries)?;
    let narrowing = arguments.narrow.with(arguments.lead.metric);
    let sum = Sum::load(&arguments.profiles, HolderScan::Skip, loader)?;
    if let Some(failure) = sum.failure {
        return Err(failure.into());
    }
    let mut sum = sum.finish(&|it| binaries.symbolize(&mut [it]))?;
    narrowing.apply(&mut [&mut sum])?;
    save(&sum, &arguments.out)
}

fn save(profile: &Profile, paths: &[PathBuf]) -> Result<()> {
    let save = |path: &PathBuf| memory::saving(path, || heapsift_reports::save(profile, path));
    Ok(paths.iter().try_for_each(save)?)
}
