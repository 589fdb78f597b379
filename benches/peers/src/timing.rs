//! Times every figure in alternating pairs of runs.

use crate::check::Truth;
use crate::launch::Side;
use crate::table::{Cells, Pair};
use crate::tools::{Interval, Row, Tool};
use anyhow::Result;
use protocol::{Extent, Workload};
use std::num::NonZeroUsize;
use std::time::Instant;

pub(crate) fn time(
    rows: &[Row],
    workloads: &[Workload],
    pairs: Option<NonZeroUsize>,
) -> Result<Cells> {
    let start = Instant::now();
    let mut plan = Vec::new();
    for &workload in workloads {
        for &row in rows {
            let pairs = pairs.map_or_else(|| default_pairs(row, workload), NonZeroUsize::get);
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
        // Neighbouring workloads start on opposite sides, so an odd number of pairs favours neither.
        let (without, with) = if (round + workload as usize).is_multiple_of(2) {
            (baseline.run(Extent::Work)?, profiled.run(extent)?)
        } else {
            let with = profiled.run(extent)?;
            (baseline.run(Extent::Work)?, with)
        };
        let note = if round == 0 {
            truth.check(row, profiled.job, with)?
        } else {
            String::new()
        };
        let pair = Pair {
            baseline: without.seconds,
            profiled: with.seconds,
        };
        cells.entry((row, workload)).or_default().push(pair);
        eprintln!(
            "[{}/{}, {} s] {}: {row}: {:.3} s against {:.3} s{note}",
            done + 1,
            plan.len(),
            start.elapsed().as_secs(),
            crate::name(&workload),
            pair.profiled,
            pair.baseline,
        );
    }
    Ok(cells)
}

/// The slower a tool, the further its cost is above the noise, and the fewer pairs it needs.
fn default_pairs(row: Row, workload: Workload) -> usize {
    let (core, other) = match (row.tool, row.interval) {
        (_, Interval::Every) => (2, 1),
        (Tool::Dial9 | Tool::PprofAlloc, _) => (3, 2),
        _ => (5, 3),
    };
    if Workload::CORE.contains(&workload) {
        core
    } else {
        other
    }
}
