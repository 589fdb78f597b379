//! The profilers: the rows each has, the program it runs in, its baseline and its settings.

use crate::program::{self, Program};
use clap::ValueEnum;
use protocol::{Job, Workload};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub(crate) enum Tool {
    /// No profiler against itself: the noise
    None,
    Heapsift,
    /// heapsift over jemalloc
    HeapsiftJemalloc,
    /// jemalloc's own profiler
    Jemalloc,
    Dial9,
    PprofAlloc,
    Heaptrack,
    Dhat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub(crate) enum Interval {
    /// Each tool's own default
    Default,
    #[value(name = "512k")]
    Kib512,
    #[value(name = "64k")]
    Kib64,
    #[value(name = "4k")]
    Kib4,
    /// Every allocation
    #[value(name = "1")]
    Every,
}

impl Interval {
    pub(crate) fn bytes(self) -> Option<u64> {
        match self {
            Self::Default => None,
            Self::Kib512 => Some(512 << 10),
            Self::Kib64 => Some(64 << 10),
            Self::Kib4 => Some(4 << 10),
            Self::Every => Some(1),
        }
    }
}

impl Tool {
    /// This tool's rows among the `wanted` intervals. The noise row is in every selection.
    pub(crate) fn rows(self, wanted: &[Interval], length: Length) -> Vec<Row> {
        let is_wanted = |interval: Interval| {
            self == Self::None
                || wanted.contains(&interval)
                || (interval == self.default_interval() && wanted.contains(&Interval::Default))
        };
        let intervals = self
            .intervals()
            .iter()
            .copied()
            .filter(|&each| is_wanted(each));
        intervals
            .map(|interval| Row {
                tool: self,
                interval,
                length,
                versions: Versions::This,
            })
            .collect()
    }

    fn intervals(self) -> &'static [Interval] {
        use Interval::{Default, Every, Kib4, Kib64, Kib512};
        match self {
            Self::None => &[Default],
            Self::Heapsift => &[Default, Kib512, Kib64, Kib4, Every],
            Self::HeapsiftJemalloc | Self::Dial9 => &[Default, Kib512, Kib64, Kib4],
            Self::Jemalloc => &[Kib512, Kib64, Kib4],
            Self::PprofAlloc => &[Kib512, Kib64, Kib4, Every],
            Self::Heaptrack | Self::Dhat => &[Every],
        }
    }

    /// The row that shows the tool's defaults, where they need no row of their own.
    fn default_interval(self) -> Interval {
        match self {
            Self::Jemalloc | Self::PprofAlloc => Interval::Kib512,
            Self::Heaptrack | Self::Dhat => Interval::Every,
            Self::None | Self::Heapsift | Self::HeapsiftJemalloc | Self::Dial9 => Interval::Default,
        }
    }

    /// The baseline's program and the profiler's.
    fn programs(self) -> [Program; 2] {
        let over_system = |build, bin| [Program::new(build, "on-system"), Program::new(build, bin)];
        match self {
            Self::None | Self::Heaptrack => over_system(&program::PLAIN, "on-system"),
            Self::Heapsift => over_system(&program::HEAPSIFT, "on-heapsift"),
            Self::Dial9 => over_system(&program::FRAME_POINTERS, "on-dial9"),
            Self::PprofAlloc => over_system(&program::FRAME_POINTERS, "on-pprof-alloc"),
            Self::Dhat => over_system(&program::DHAT, "on-dhat"),
            Self::HeapsiftJemalloc => ["on-jemalloc", "on-heapsift-jemalloc"]
                .map(|bin| Program::new(&program::HEAPSIFT_JEMALLOC, bin)),
            Self::Jemalloc => [
                Program::new(&program::JEMALLOC, "on-jemalloc"),
                Program::new(&program::JEMALLOC_PROF, "on-jemalloc-prof"),
            ],
        }
    }
}

/// Which versions of heapsift a row compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Versions {
    /// This checkout, with no profiler.
    This,
    /// The other commit, with no profiler.
    Other,
    /// This checkout, with the other commit.
    Both,
}

/// How often a run does its workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Length {
    Times(u32),
    /// For ten seconds or a little more, on the machine of the published figures.
    Long,
}

impl Length {
    fn repeats(self, workload: Workload) -> u32 {
        match (self, workload) {
            (Self::Times(repeats), _) => repeats,
            (_, Workload::Btree) => 40,
            (_, Workload::Server) => 60,
            (_, Workload::Syn | Workload::Regex | Workload::Deep) => 85,
            (_, Workload::Json | Workload::Live | Workload::Bare) => 110,
            (_, Workload::Channel) => 170,
        }
    }
}

/// A tool at an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row {
    pub(crate) tool: Tool,
    pub(crate) interval: Interval,
    pub(crate) length: Length,
    pub(crate) versions: Versions,
}

impl Row {
    /// The row, and if it is heapsift's, the two that compare it with another commit.
    pub(crate) fn with_other_commit(self) -> Vec<Self> {
        let versions = match self.tool {
            Tool::Heapsift | Tool::HeapsiftJemalloc => {
                &[Versions::This, Versions::Other, Versions::Both][..]
            }
            _ => &[Versions::This],
        };
        versions
            .iter()
            .map(|&versions| Self { versions, ..self })
            .collect()
    }

    /// The baseline's program and the profiler's.
    pub(crate) fn programs(self) -> [Program; 2] {
        let [baseline, profiled] = self.tool.programs();
        match self.versions {
            Versions::This => [baseline, profiled],
            Versions::Other => [baseline, profiled].map(Program::of_other_commit),
            Versions::Both => [profiled.of_other_commit(), profiled],
        }
    }

    pub(crate) fn job(self, workload: Workload) -> Job {
        let uniform = matches!(workload, Workload::Deep | Workload::Server | Workload::Bare);
        Job {
            workload,
            short: uniform && self.interval == Interval::Every,
            repeats: self.length.repeats(workload),
        }
    }

    /// The variables that set the profiler up.
    pub(crate) fn environment(self) -> Vec<(&'static str, String)> {
        match (self.tool, self.interval.bytes()) {
            (Tool::Heapsift | Tool::HeapsiftJemalloc, bytes) => {
                let interval = bytes.map(|bytes| ("HEAPSIFT_INTERVAL", bytes.to_string()));
                [("HEAPSIFT_OUT", "none".to_owned())]
                    .into_iter()
                    .chain(interval)
                    .collect()
            }
            (Tool::Jemalloc, Some(bytes)) => {
                let settings =
                    format!("prof:true,prof_accum:true,lg_prof_sample:{}", bytes.ilog2());
                vec![("_RJEM_MALLOC_CONF", settings)]
            }
            (Tool::PprofAlloc, Some(bytes)) => vec![("PPROF_ALLOC_SAMPLE_RATE", bytes.to_string())],
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.tool {
            Tool::None => return out.write_str("no profiler, against itself"),
            Tool::Heapsift => "heapsift",
            Tool::HeapsiftJemalloc => "heapsift over jemalloc",
            Tool::Jemalloc => "jemalloc's profiler",
            Tool::Dial9 => "dial9",
            Tool::PprofAlloc => "pprof-alloc",
            Tool::Heaptrack => "heaptrack",
            Tool::Dhat => "dhat",
        })?;
        match self.interval.bytes() {
            None if self.tool == Tool::Dial9 => out.write_str(", 512 KiB, no live set")?,
            None => out.write_str(", auto")?,
            Some(1) => out.write_str(", every allocation")?,
            Some(bytes) => write!(out, ", {} KiB", bytes >> 10)?,
        }
        if self.interval == self.tool.default_interval() {
            out.write_str(" (default)")?;
        }
        out.write_str(match self.versions {
            Versions::This => "",
            Versions::Other => ", at the other commit",
            Versions::Both => ", against the other commit",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_has_one_row_for_its_defaults() {
        for tool in Tool::value_variants() {
            assert_eq!(
                tool.rows(&[Interval::Default], Length::Long).len(),
                1,
                "{tool:?}"
            );
        }
    }

    #[test]
    fn heapsift_alone_builds_no_peer() {
        for program in Tool::Heapsift.programs() {
            assert_eq!(program.build.features, "heapsift");
        }
    }
}
