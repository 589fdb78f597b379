//! Times every figure in pairs of runs.

use crate::check::Truth;
use crate::launch::Side;
use crate::table::{Cells, Pair};
use crate::tools::{Interval, Row, Tool};
use crate::value_name::value_name;
use anyhow::{Context, Result};
use protocol::{Extent, Outcome, Workload};
use std::num::NonZeroUsize;
use std::thread;
use std::time::Instant;

/// Runs two sides, the first one first. Each outcome comes with the seconds that count.
pub(crate) type Method = fn([(Side, Extent); 2]) -> [Result<(Outcome, f64)>; 2];

/// Runs both sides at once on one core, and takes their CPU times. The scheduler interleaves them
/// every few milliseconds, so both meet the same noise.
pub(crate) fn at_once(runs: [(Side, Extent); 2]) -> [Result<(Outcome, f64)>; 2] {
    let run = |(side, extent): (Side, Extent)| {
        let (outcome, _) = side.run_under(&["taskset", "--cpu-list", &last_core()?], extent)?;
        Ok((outcome, outcome.cpu_seconds))
    };
    thread::scope(|scope| {
        let running = runs.map(|each| scope.spawn(move || run(each)));
        running.map(|thread| thread.join().expect("a run doesn't panic"))
    })
}

/// Runs the sides in turn on all cores, and takes their wall times.
pub(crate) fn in_turn(runs: [(Side, Extent); 2]) -> [Result<(Outcome, f64)>; 2] {
    runs.map(|(side, extent)| side.run(extent).map(|outcome| (outcome, outcome.seconds)))
}

/// The highest core that this process may use.
fn last_core() -> Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let cores = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let last = cores.and_then(|cores| cores.trim().rsplit([',', '-']).next());
    Ok(last
        .context("the system doesn't list this process's cores")?
        .to_owned())
}

pub(crate) fn time(
    rows: &[Row],
    workloads: &[Workload],
    pairs: Option<NonZeroUsize>,
    method: Method,
) -> Result<Cells> {
    let start = Instant::now();
    let mut plan = Vec::new();
    for &workload in workloads {
        for &row in rows {
            let pairs = pairs.map_or_else(|| default_pairs(row), NonZeroUsize::get);
            plan.extend((0..pairs).map(|round| (round, row, workload)));
        }
    }
    // Round by round, so that a slow spell of the machine falls on one pair of many figures.
    plan.sort_by_key(|&(round, ..)| round);
    let truth = Truth::count(plan.iter().map(|&(_, row, workload)| row.job(workload)))?;

    let mut cells = Cells::new();
    for (done, &(round, row, workload)) in plan.iter().enumerate() {
        let [baseline, profiled] = Side::both(row, workload);
        let extent = if round == 0 {
            Extent::Profile
        } else {
            Extent::Work
        };
        let first = fastrand::usize(..2);
        let mut runs = [(baseline, Extent::Work), (profiled, extent)];
        runs.rotate_left(first);
        let mut results = method(runs);
        results.rotate_left(first);
        let [without, with] = results;
        let ((_, seconds_without), (with, seconds_with)) = (without?, with?);
        let pair = Pair {
            baseline: seconds_without,
            profiled: seconds_with,
        };
        let note = if round == 0 {
            truth.check(row, profiled.job, with)?
        } else {
            String::new()
        };
        cells.entry((row, workload)).or_default().push(pair);
        eprintln!(
            "[{}/{}, {} s] {}: {row}: {:.3} s against {:.3} s{note}",
            done + 1,
            plan.len(),
            start.elapsed().as_secs(),
            value_name(&workload),
            pair.profiled,
            pair.baseline,
        );
    }
    Ok(cells)
}

/// The slower a tool, the further its cost is above the noise, and the fewer pairs it needs.
fn default_pairs(row: Row) -> usize {
    match (row.tool, row.interval) {
        (Tool::Heapsift, Interval::Every) => 3,
        (_, Interval::Every) => 1,
        (Tool::Dial9 | Tool::PprofAlloc, _) => 3,
        _ => 7,
    }
}
