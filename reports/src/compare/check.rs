//! The leaks that fail a build: those that no pattern suppresses, or that an older profile lacks.

use heapsift_profile::{Estimate, Metric};

use super::narrow::Pattern;
use crate::base::heaviest_first;
use crate::findings::{Finding, Holder, Report, Topic};
use crate::stacks::Stacks;

/// What is left of a partly suppressed row is a leak only if it is this many samples, as a row must be.
const MIN_SAMPLES: f64 = 16.0;

/// What kept growing in a profile, sorted by a list of suppressions.
#[derive(Debug)]
pub struct Check<'a> {
    /// The rows that are left, each with the bytes that no pattern matches. The largest is first.
    pub leaks: Vec<Finding<'a>>,
    /// For each pattern, the bytes that it is the first to match, or `None` if it matches no leak.
    pub suppressed: Vec<Option<u64>>,
}

impl<'a> Check<'a> {
    /// A pattern matches a call path by any of its frames, or by those of its row's holder.
    pub fn new(report: &Report<'a>, patterns: &[Pattern]) -> Self {
        let stacks = &report.stacks;
        let mut check = Self {
            leaks: Vec::new(),
            suppressed: vec![None; patterns.len()],
        };
        for finding in report.of(Topic::Growing) {
            let whole = finding
                .parts
                .iter()
                .map(|it| it.1 as f64)
                .sum::<f64>()
                .max(1.0);
            let (mut left, mut unheld) = (finding.clone(), 1.0_f64);
            let bytes_left = |left: &Finding<'_>, unheld: f64| {
                let share = left.parts.iter().map(|it| it.1 as f64).sum::<f64>() / whole;
                share * unheld.max(0.0) * finding.bytes.bytes as f64
            };
            let mut is_matched = false;
            for (pattern, suppressed) in patterns.iter().zip(&mut check.suppressed) {
                let before = bytes_left(&left, unheld);
                let mut matches = pattern.on_paths(stacks);
                let on_path = finding.parts.iter().any(|it| matches(it.0.node));
                left.parts.retain(|it| !matches(it.0.node));
                let mut holds = |holder: &Holder| {
                    holder.container.is_some_and(&mut matches)
                        || holder
                            .variable
                            .as_deref()
                            .is_some_and(|it| pattern.matches(it))
                };
                if on_path | finding.holders.iter().any(&mut holds) {
                    let holders = left.holders.extract_if(.., |it| holds(it));
                    unheld -= holders.map(|it| it.share.unwrap_or(1.0)).sum::<f64>();
                    *suppressed.get_or_insert(0) += (before - bytes_left(&left, unheld)) as u64;
                    is_matched = true;
                }
            }
            if is_matched {
                let bytes = bytes_left(&left, unheld);
                let variance = bytes * finding.bytes.point_weight();
                left.bytes = Estimate::new(bytes as u64, variance);
            }
            if left.bytes.bytes as f64 > MIN_SAMPLES * left.bytes.point_weight() || !is_matched {
                check.leaks.push(left);
            }
        }
        heaviest_first(&mut check.leaks, |it| it.bytes.bytes);
        check
    }

    /// What the leaks gained.
    pub fn bytes(&self) -> Estimate {
        self.leaks.iter().map(|it| it.bytes).sum()
    }
}

/// The rows that kept growing in `new`, and whose function neither did so in `old` nor still held half
/// as much there. Functions are matched by name, so the builds may differ.
pub fn new_leaks<'r, 'a>(old: &Report<'_>, new: &'r Report<'a>) -> Vec<&'r Finding<'a>> {
    let name = |stacks: &Stacks<'_>, home| stacks.function(home).unambiguous_name();
    let is_new = |leak: &&Finding<'_>| {
        let function = name(&new.stacks, leak.row.home);
        let is_same = |home| name(&old.stacks, home) == function;
        let heaps = old.heaps.iter().filter(|it| it.heap.kind == leak.row.heap);
        let rows = heaps.flat_map(|it| &it.rows).filter(|it| is_same(it.home));
        let held: Estimate = rows.map(|it| it.figures.bytes(Metric::Live)).sum();
        let mut known = old.of(Topic::Growing).iter();
        !known.any(|it| is_same(it.row.home))
            && (leak
                .row
                .figures
                .bytes(Metric::Live)
                .bytes
                .max(leak.bytes.bytes))
            .saturating_sub(held.bytes)
                > leak.bytes.bytes / 2
    };
    new.of(Topic::Growing).iter().filter(is_new).collect()
}
