//! Checks that a profiler really did sample, and left the work's result alone.

use crate::launch::Side;
use crate::program::COUNTER;
use crate::tools::{Row, Tool};
use crate::value_name::value_name;
use anyhow::{Context, Result, ensure};
use protocol::{Extent, Job, Outcome};
use std::collections::hash_map::{Entry, HashMap};
use std::ops::RangeInclusive;

/// A profile's bytes over the exact count. The smallest workload has over 100 samples at the
/// coarsest interval, so either end is at least 5 standard deviations away, and a tool that
/// samples at the next interval of the table is off by a factor of 8.
const PLAUSIBLE_SHARE: RangeInclusive<f64> = 0.5..=2.0;

/// The exact counter's outcome for each job.
pub(crate) struct Truth(HashMap<Job, Outcome>);

impl Truth {
    pub(crate) fn count(jobs: impl IntoIterator<Item = Job>) -> Result<Self> {
        let mut outcomes = HashMap::new();
        for job in jobs {
            if let Entry::Vacant(entry) = outcomes.entry(job) {
                entry.insert(
                    Side {
                        program: COUNTER,
                        job,
                        row: None,
                    }
                    .run(Extent::Profile)?,
                );
            }
        }
        Ok(Self(outcomes))
    }

    /// Checks the outcome of a run that read its profile back, and returns a note for the progress.
    pub(crate) fn check(&self, row: Row, job: Job, outcome: Outcome) -> Result<String> {
        compare(row.tool, self.0[&job], outcome)
            .with_context(|| format!("{row}, on {}", value_name(&job.workload)))
    }
}

fn compare(tool: Tool, exact: Outcome, outcome: Outcome) -> Result<String> {
    ensure!(
        outcome.checksum == exact.checksum,
        "the work's result changed"
    );
    if tool == Tool::None {
        return Ok(String::new());
    }
    let exact = exact.profiled_bytes.context("the counter gave no count")? as f64;
    let share = outcome.profiled_bytes.context("there is no profile")? as f64 / exact;
    let note = format!(
        "the profile has {:.0}% of the {:.0} MB allocated",
        share * 100.0,
        exact / 1e6
    );
    ensure!(
        PLAUSIBLE_SHARE.contains(&share),
        "{note}, so the tool did not sample as asked"
    );
    Ok(format!(" ({note})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(checksum: u64, profiled_bytes: Option<u64>) -> bool {
        let exact = Outcome {
            seconds: 0.2,
            cpu_seconds: 0.2,
            checksum: 7,
            profiled_bytes: Some(800),
        };
        compare(
            Tool::Dial9,
            exact,
            Outcome {
                checksum,
                profiled_bytes,
                ..exact
            },
        )
        .is_ok()
    }

    #[test]
    fn only_a_true_profile_of_the_same_work_passes() {
        assert!(passes(7, Some(750)));
        assert!(!passes(8, Some(750)));
        for wrong in [None, Some(0), Some(100), Some(6400)] {
            assert!(!passes(7, wrong), "{wrong:?}");
        }
    }
}
