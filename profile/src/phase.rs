//! The named, timed scopes of a program.

use serde::{Deserialize, Serialize};

use crate::{Distribution, Sign};

/// A named, timed scope. The same name under another parent is another phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Phase {
    /// The name that the program gave.
    pub name: String,
    /// An earlier index into [`Profile::phases`](crate::Profile::phases).
    pub parent: Option<u32>,
    /// Finished runs.
    pub count: u64,
    /// Their wall time. A future's run includes its waits, and runs may overlap.
    pub total_ns: u64,
    /// The part of that time spent on a thread with no inner phase entered.
    pub exclusive_ns: u64,
    /// Runs by their wall time in nanoseconds.
    pub durations: Distribution,
}

impl Phase {
    /// Adds the runs of `term`, or takes them away.
    pub fn apply(&mut self, sign: Sign, term: &Self) {
        let Self {
            name: _,
            parent: _,
            count,
            total_ns,
            exclusive_ns,
            durations,
        } = term;
        sign.whole(&mut self.count, *count);
        sign.whole(&mut self.total_ns, *total_ns);
        sign.whole(&mut self.exclusive_ns, *exclusive_ns);
        self.durations.apply(sign, durations);
    }
}
