//! Runs one runner once, in a clean environment and an empty folder.

use crate::command::stdout_of;
use crate::heaptrack;
use crate::program::Program;
use crate::tools::{Row, Tool, Versions};
use crate::value_name::value_name;
use anyhow::{Context, Result};
use protocol::{Extent, Job, OUTCOME_FILE, Outcome, Request, Workload};
use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

/// A profiler's own blocks pin the top of glibc's heap and spare the program its trimming, which
/// can make it faster than its baseline. So neither side trims. 32 MiB is the highest threshold
/// for `mmap` that glibc accepts.
const GLIBC_SETTINGS: [(&str, &str); 2] = [
    ("MALLOC_TRIM_THRESHOLD_", "4294967296"),
    ("MALLOC_MMAP_THRESHOLD_", "33554432"),
];

/// One side of a comparison. Baselines that do the same thing are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Side {
    pub(crate) program: Program,
    pub(crate) job: Job,
    /// `None` for a baseline that has no profiler.
    pub(crate) row: Option<Row>,
}

impl Side {
    /// The baseline and the profiled side of one figure.
    pub(crate) fn both(row: Row, workload: Workload) -> [Self; 2] {
        let [baseline, profiled] = row.programs();
        let job = row.job(workload);
        [
            Self {
                program: baseline,
                job,
                row: (row.versions == Versions::Both).then_some(row),
            },
            Self {
                program: profiled,
                job,
                row: Some(row),
            },
        ]
    }

    pub(crate) fn run(self, extent: Extent) -> Result<Outcome> {
        Ok(self.run_under(&[], extent)?.0)
    }

    /// Runs with the words of `wrapper` before the command, and keeps the run's folder.
    pub(crate) fn run_under(self, wrapper: &[&str], extent: Extent) -> Result<(Outcome, TempDir)> {
        self.launch(wrapper, extent).with_context(|| {
            let who = self
                .row
                .map_or_else(|| self.program.bin.to_owned(), |row| row.to_string());
            format!("{who}, on {}", value_name(&self.job.workload))
        })
    }

    fn launch(self, wrapper: &[&str], extent: Extent) -> Result<(Outcome, TempDir)> {
        let interval = self.row.and_then(|row| row.interval.bytes());
        let request = Request {
            job: self.job,
            extent,
            interval,
        };
        let in_heaptrack = self.row.is_some_and(|row| row.tool == Tool::Heaptrack);
        let mut words: Vec<OsString> = wrapper.iter().map(OsString::from).collect();
        if in_heaptrack {
            words.extend(heaptrack::COMMAND.map(OsString::from));
        }
        words.extend([
            self.program.path().into(),
            serde_json::to_string(&request)?.into(),
        ]);

        let folder = TempDir::new()?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&folder)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .envs(GLIBC_SETTINGS)
            .envs(self.row.into_iter().flat_map(Row::environment));
        stdout_of(&mut command)?;

        let mut outcome: Outcome =
            serde_json::from_slice(&fs::read(folder.path().join(OUTCOME_FILE))?)?;
        if in_heaptrack && extent == Extent::Profile {
            outcome.profiled_bytes = Some(heaptrack::profiled_bytes(folder.path())?);
        }
        Ok((outcome, folder))
    }
}
