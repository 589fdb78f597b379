//! Counts every figure's instructions with valgrind, on all cores at once.

use crate::check::Truth;
use crate::launch::Side;
use crate::table::{Cells, Pair};
use crate::tools::Row;
use crate::value_name::value_name;
use anyhow::{Context, Result};
use protocol::{Extent, Workload};
use rayon::prelude::*;
use std::collections::HashMap;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const VALGRIND: [&str; 7] = [
    "env",
    // The same samples on every run, so that two builds of heapsift can be compared.
    "HEAPSIFT_SEED=1",
    "valgrind",
    "--tool=cachegrind",
    "--cache-sim=no",
    // Otherwise a profiler's own thread may never get its turn.
    "--fair-sched=yes",
    "--cachegrind-out-file=cachegrind.out",
];

pub(crate) fn count(rows: &[Row], workloads: &[Workload]) -> Result<Cells> {
    let figures = || {
        workloads
            .iter()
            .flat_map(|&each| rows.iter().map(move |&row| (row, each)))
    };
    let truth = Truth::count(figures().map(|(row, workload)| row.job(workload)))?;
    let mut sides = Vec::new();
    for side in figures().flat_map(|(row, workload)| Side::both(row, workload)) {
        if !sides.contains(&side) {
            sides.push(side);
        }
    }

    let done = AtomicUsize::new(0);
    let count_side = |&side: &Side| {
        // Reading a profile back takes instructions too, so the check has a run of its own.
        let note = match side.row {
            Some(row) => format!(
                "{row}{}",
                truth.check(row, side.job, side.run_under(&VALGRIND, Extent::Profile)?.0)?
            ),
            None => "baseline".to_owned(),
        };
        let work = instructions(side, Extent::Work)? - instructions(side, Extent::Input)?;
        let (done, workload) = (
            done.fetch_add(1, Relaxed) + 1,
            value_name(&side.job.workload),
        );
        eprintln!(
            "[{done}/{}] {workload}: {work} instructions: {note}",
            sides.len()
        );
        Ok((side, work))
    };
    let counts: HashMap<Side, f64> = sides
        .iter()
        .par_bridge()
        .map(count_side)
        .collect::<Result<_>>()?;

    let cell = |(row, workload)| {
        let [baseline, profiled] = Side::both(row, workload).map(|side| counts[&side]);
        ((row, workload), vec![Pair { baseline, profiled }])
    };
    Ok(figures().map(cell).collect())
}

/// The instructions of the runner's whole process, all threads included.
fn instructions(side: Side, extent: Extent) -> Result<f64> {
    let (_, folder) = side.run_under(&VALGRIND, extent)?;
    let counts = fs::read_to_string(folder.path().join("cachegrind.out"))?;
    let total = counts
        .lines()
        .find_map(|line| line.strip_prefix("summary: "));
    Ok(total.context("valgrind gave no total")?.parse()?)
}
