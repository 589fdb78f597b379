//! The results as a Markdown table.

use crate::statistics::{geometric_mean, median, spread};
use crate::tools::Row;
use crate::value_name::value_name;
use protocol::Workload;
use std::collections::HashMap;
use std::fmt;

/// What one workload took without a profiler and with it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pair {
    pub(crate) baseline: f64,
    pub(crate) profiled: f64,
}

/// Each figure's pairs, in the order of the rounds.
pub(crate) type Cells = HashMap<(Row, Workload), Vec<Pair>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    CpuSeconds,
    WallSeconds,
    Instructions,
}

pub(crate) struct Table {
    pub(crate) unit: Unit,
    pub(crate) rows: Vec<Row>,
    pub(crate) workloads: Vec<Workload>,
    pub(crate) cells: Cells,
}

impl Table {
    fn ratios(&self, row: Row, workload: Workload) -> Vec<f64> {
        self.cells[&(row, workload)]
            .iter()
            .map(|pair| pair.profiled / pair.baseline)
            .collect()
    }

    fn ratio_text(&self, ratio: f64, spread: Option<f64>) -> String {
        let decimals = match self.unit {
            _ if ratio >= 10.0 => 1,
            Unit::WallSeconds => 2,
            Unit::CpuSeconds | Unit::Instructions => 3,
        };
        figure(ratio, spread, decimals)
    }

    /// The geometric mean of the core workloads' medians, with the spread of each round's mean.
    fn core_mean(&self, row: Row) -> String {
        let ratios = Workload::CORE.map(|workload| self.ratios(row, workload));
        let rounds: Vec<f64> = (0..ratios[0].len())
            .map(|round| geometric_mean(ratios.iter().map(|each| each[round])))
            .collect();
        self.ratio_text(
            geometric_mean(ratios.iter().map(|each| median(each))),
            spread(&rounds),
        )
    }

    fn added_to_bare_block(&self, row: Row) -> String {
        let blocks = row.job(Workload::Bare).bare_blocks() as f64
            * f64::from(row.job(Workload::Bare).repeats);
        let scale = match self.unit {
            Unit::CpuSeconds | Unit::WallSeconds => 1e9,
            Unit::Instructions => 1.0,
        };
        let added: Vec<f64> = self.cells[&(row, Workload::Bare)]
            .iter()
            .map(|pair| (pair.profiled - pair.baseline) * scale / blocks)
            .collect();
        figure(median(&added), spread(&added), 1)
    }

    fn column(&self, heading: &str, cell: impl Fn(Row) -> String) -> Vec<String> {
        let cells = self.rows.iter().map(|&row| cell(row));
        [heading.to_owned()].into_iter().chain(cells).collect()
    }

    fn columns(&self) -> Vec<Vec<String>> {
        let mut columns = vec![self.column("Profiler", |row| row.to_string())];
        if Workload::CORE
            .iter()
            .all(|workload| self.workloads.contains(workload))
        {
            columns.push(self.column("Core mean", |row| self.core_mean(row)));
        }
        for &workload in &self.workloads {
            columns.push(self.column(&value_name(&workload), |row| {
                let ratios = self.ratios(row, workload);
                self.ratio_text(median(&ratios), spread(&ratios))
            }));
        }
        if self.workloads.contains(&Workload::Bare) {
            let heading = match self.unit {
                Unit::CpuSeconds | Unit::WallSeconds => "bare, ns added",
                Unit::Instructions => "bare, instructions added",
            };
            columns.push(self.column(heading, |row| self.added_to_bare_block(row)));
        }
        columns
    }
}

fn figure(value: f64, spread: Option<f64>, decimals: usize) -> String {
    match spread {
        Some(spread) => format!("{value:.decimals$} ±{spread:.decimals$}"),
        None => format!("{value:.decimals$}"),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caption = match self.unit {
            Unit::CpuSeconds => {
                "CPU time with the profiler ÷ without, both at once on one core: median of the pairs ± half the interquartile range."
            }
            Unit::WallSeconds => {
                "Wall time with the profiler ÷ time without: median of the pairs ± half the interquartile range."
            }
            Unit::Instructions => "Instructions with the profiler ÷ instructions without.",
        };
        writeln!(out, "{caption}\n")?;
        let mut lines = vec![String::from("|"); self.rows.len() + 2];
        for mut column in self.columns() {
            let width = column
                .iter()
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0);
            column.insert(1, "-".repeat(width));
            for (line, cell) in lines.iter_mut().zip(column) {
                *line += &format!(" {cell:width$} |");
            }
        }
        writeln!(out, "{}", lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::{Interval, Tool, Versions};

    #[test]
    fn the_core_mean_leaves_the_other_workloads_out() {
        let row = Row {
            length: crate::tools::Length::Times(1),
            versions: Versions::This,
            tool: Tool::Dhat,
            interval: Interval::Every,
        };
        let workloads = [&Workload::CORE[..], &[Workload::Bare]].concat();
        let cells = (workloads.iter().zip([1.0, 1.0, 2.0, 2.0, 8.0, 13.0]))
            .map(|(&workload, ratio)| {
                (
                    (row, workload),
                    vec![Pair {
                        baseline: 1e6,
                        profiled: ratio * 1e6,
                    }],
                )
            })
            .collect();
        let text = Table {
            unit: Unit::Instructions,
            rows: vec![row],
            workloads,
            cells,
        }
        .to_string();
        let last = text.lines().last().unwrap();
        let figures: Vec<&str> = last.split_terminator('|').skip(2).map(str::trim).collect();
        assert_eq!(
            figures,
            [
                "2.000", "1.000", "1.000", "2.000", "2.000", "8.000", "13.0", "10.0"
            ]
        );
    }
}
