//! The growth verdict on whole programs, at the default interval.
//!
//! Each runs with 4 seeds, or as many as `SEEDS` says. One in ten may be wrong, and always one.

mod programs;
#[path = "../support/mod.rs"]
mod support;

use heapsift_profile::Estimate;
use heapsift_reports::{Report, Topic};

use programs::{
    MB, a_cache_that_sits, a_late_leak, a_leak_freed_as_main_returns, a_map_filled_by_two_lines,
    a_sawtooth_over_a_leak, a_shared_helper, a_thousand_paths,
};
use support::Child;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

support::suite! {
    programs: [
        a_cache_that_sits, a_late_leak, a_leak_freed_as_main_returns, a_map_filled_by_two_lines,
        a_sawtooth_over_a_leak, a_shared_helper, a_thousand_paths,
    ],
    tests: [
        a_leak_may_start_late,
        a_leak_may_be_freed_as_main_returns,
        a_map_is_one_row_whichever_line_regrows_it,
        a_leak_may_be_spread_beside_larger_level_paths,
        a_helper_grows_through_the_caller_that_leaks,
        a_leak_may_lie_under_a_sawtooth,
        a_warm_cache_is_no_leak,
    ],
}

#[derive(Debug)]
struct Growing {
    function: String,
    through: String,
    gained: Estimate,
}

impl Growing {
    /// Whether the truth is within twice the stated error, which is all but sure.
    fn is(&self, function: &str, bytes: usize) -> bool {
        let off = self.gained.bytes.abs_diff(bytes as u64) as f64;
        self.function.contains(function) && off <= 2.0 * 1.96 * self.gained.variance.sqrt() + 16.0
    }
}

fn growing(child: Child) -> Vec<Growing> {
    let profile = child.run().profile();
    let report = Report::new(&profile);
    let stacks = &report.stacks;
    let name = |node| stacks.function(node).name.clone();
    let rows = report.of(Topic::Growing).iter().map(|finding| Growing {
        function: name(finding.row.home),
        through: (finding.growth.as_ref().and_then(|growth| growth.through))
            .map_or(String::new(), |caller| name(caller.node)),
        gained: finding.bytes,
    });
    rows.collect()
}

fn check(program: impl Fn() + Copy, is_right: impl Fn(&[Growing]) -> bool) {
    let seeds: usize = std::env::var("SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    let run = |seed: usize| growing(Child::new(program).env("HEAPSIFT_SEED", seed.to_string()));
    let wrong: Vec<_> = (1..=seeds)
        .map(run)
        .filter(|rows| !is_right(rows))
        .collect();
    let name = std::any::type_name_of_val(&program);
    println!(
        "{name}: right in {} of {seeds} {wrong:?}",
        seeds - wrong.len()
    );
    assert!(wrong.len() <= (seeds / 10).max(1));
}

fn a_leak_may_start_late() {
    check(
        a_late_leak,
        |rows| matches!(rows, [row] if row.is("record", 12 * MB)),
    );
}

fn a_leak_may_be_freed_as_main_returns() {
    check(
        a_leak_freed_as_main_returns,
        |rows| matches!(rows, [row] if row.is("record", 22 * MB)),
    );
}

fn a_map_is_one_row_whichever_line_regrows_it() {
    // 200,000 entries take 2¹⁸ buckets, of 16 bytes and a control byte.
    check(
        a_map_filled_by_two_lines,
        |rows| matches!(rows, [row] if row.is("two_lines", 17 << 18)),
    );
}

fn a_leak_may_be_spread_beside_larger_level_paths() {
    check(
        a_thousand_paths,
        |rows| matches!(rows, [row] if row.is("record", 190 * MB)),
    );
}

fn a_helper_grows_through_the_caller_that_leaks() {
    check(
        a_shared_helper,
        |rows| matches!(rows, [row] if row.is("record", 28 * MB) && row.through.contains("archive")),
    );
}

fn a_leak_may_lie_under_a_sawtooth() {
    check(
        a_sawtooth_over_a_leak,
        |rows| matches!(rows, [row] if row.is("record", 24 * MB)),
    );
}

fn a_warm_cache_is_no_leak() {
    check(a_cache_that_sits, <[_]>::is_empty);
}
