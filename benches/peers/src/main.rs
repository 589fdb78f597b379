//! Measures what heapsift and its peers add to the same workloads. `README.md` has the method.

mod build;
mod check;
mod command;
mod heaptrack;
mod instructions;
mod launch;
mod other_commit;
mod program;
mod statistics;
mod table;
mod timing;
mod tools;
mod value_name;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use protocol::Workload;
use std::num::{NonZeroU32, NonZeroUsize};
use std::process::ExitCode;
use table::{Table, Unit};
use tools::{Interval, Length, Row, Tool};
use value_name::value_name;

/// Measures what heapsift and its peers add to the same workloads.
///
/// Progress goes to stderr, and a Markdown table of ratios to stdout.
#[derive(Parser)]
struct Options {
    /// The profilers to build and run, comma-separated [default: all]
    #[arg(long, short, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// The sampling intervals, comma-separated [default: all that suit each tool]
    #[arg(long, short, value_delimiter = ',')]
    intervals: Vec<Interval>,
    /// The workloads, comma-separated [default: all]
    #[arg(long, short, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// Only the five workloads of the geometric mean
    #[arg(long, short, conflicts_with = "workloads")]
    core: bool,
    /// Pairs of runs for each figure [default: 7, and fewer for the slow tools]
    #[arg(long, short)]
    pairs: Option<NonZeroUsize>,
    /// Do each workload this many times over in one run, to see a long run's cost
    #[arg(long, short, default_value = "1")]
    repeats: NonZeroU32,
    /// Repeat each workload for about ten seconds
    #[arg(long, conflicts_with = "repeats")]
    long: bool,
    /// Count instructions with valgrind instead of taking times
    #[arg(long, conflicts_with = "pairs")]
    instructions: bool,
    /// Take wall time, of runs in turn on all cores: for the workloads that have threads
    #[arg(long, conflicts_with = "instructions")]
    wall: bool,
    /// Also measure the heapsift of this commit, and this checkout's against that
    #[arg(long, value_name = "COMMIT")]
    against: Option<String>,
}

fn main() -> ExitCode {
    match benchmark(&Options::parse()) {
        Ok(table) => {
            print!("{table}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn benchmark(options: &Options) -> Result<Table> {
    let workloads = chosen(if options.core {
        &Workload::CORE
    } else {
        &options.workloads
    });
    let intervals = chosen(&options.intervals);
    let length = match options.long {
        true => Length::Long,
        false => Length::Times(options.repeats.get()),
    };
    let mut rows: Vec<Row> = Vec::new();
    for tool in chosen(&options.tools) {
        let of_tool = tool.rows(&intervals, length);
        ensure!(
            options.tools.is_empty() || !of_tool.is_empty(),
            "{} runs at none of these intervals",
            value_name(&tool)
        );
        rows.extend(of_tool);
    }

    if options.against.is_some() {
        rows = rows.into_iter().flat_map(Row::with_other_commit).collect();
    }

    if options.instructions {
        command::require("valgrind", "leave out --instructions")?;
        if rows
            .extract_if(.., |row| row.tool == Tool::Heaptrack)
            .count()
            > 0
        {
            eprintln!("heaptrack records nothing under valgrind, so it has no row of instructions");
        }
        ensure!(!rows.is_empty(), "there is nothing to count");
    }
    if rows.iter().any(|row| row.tool == Tool::Heaptrack) {
        command::require("heaptrack", "choose the other tools with --tools")?;
    }
    build::all_for(&rows, options.against.as_deref())?;

    let (unit, cells) = if options.instructions {
        (Unit::Instructions, instructions::count(&rows, &workloads)?)
    } else {
        let (unit, method): (_, timing::Method) = match options.wall {
            true => (Unit::WallSeconds, timing::in_turn),
            false => (Unit::CpuSeconds, timing::at_once),
        };
        (
            unit,
            timing::time(&rows, &workloads, options.pairs, method)?,
        )
    };
    Ok(Table {
        unit,
        rows,
        workloads,
        cells,
    })
}

/// The values named, or all if none is, once each and in the table's order.
fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    let all = T::value_variants().iter();
    all.filter(|value| named.is_empty() || named.contains(value))
        .cloned()
        .collect()
}
