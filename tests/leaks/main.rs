//! The growth verdict on whole programs, at the default interval.
//!
//! Each runs with 4 seeds, or as many as `SEEDS` says. One in twenty may be wrong, and always one.

mod programs;
#[path = "../support/mod.rs"]
mod support;

use std::thread;

use heapsift_profile::Estimate;
use heapsift_reports::{Course, Report, Topic};

use programs::{
    MB, a_cache_replaced_through_another_caller, a_cache_that_sits, a_late_leak,
    a_leak_between_two_snapshots, a_leak_freed_as_main_returns, a_leak_in_a_level_heap,
    a_leak_in_the_last_twentieth, a_leak_whose_load_stops, a_map_filled_by_two_lines, a_quiet_leak,
    a_sawtooth_over_a_leak, a_sharded_map, a_shared_helper, a_slab, a_thousand_paths,
    buffers_and_then_nothing, buffers_that_reach_their_size,
};
use support::{Child, Saved};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

support::suite! {
    programs: [
        a_cache_that_sits, a_late_leak, a_leak_freed_as_main_returns, a_map_filled_by_two_lines,
        a_sawtooth_over_a_leak, a_shared_helper, a_thousand_paths,
        a_cache_replaced_through_another_caller, buffers_that_reach_their_size,
        buffers_and_then_nothing, a_quiet_leak, a_leak_whose_load_stops,
        a_leak_in_the_last_twentieth, a_leak_between_two_snapshots, a_sharded_map, a_slab,
        a_leak_in_a_level_heap,
    ],
    tests: [
        a_leak_may_start_late,
        a_leak_may_start_while_sampling_is_coarse,
        a_leak_may_be_freed_as_main_returns,
        a_map_is_one_row_whichever_line_regrows_it,
        a_leak_may_be_spread_beside_larger_level_paths,
        a_helper_grows_through_the_caller_that_leaks,
        a_leak_may_lie_under_a_sawtooth,
        a_warm_cache_is_no_leak,
        bytes_that_move_are_no_growth,
        buffers_have_stopped_only_if_work_went_on,
        a_quiet_program_leaks_from_its_start,
        a_leak_outlasts_its_load,
        a_leak_may_be_young,
        a_short_window_of_a_long_run_gets_a_verdict,
        growth_in_large_steps_counts_whole,
    ],
}

#[derive(Debug)]
struct Growing {
    function: String,
    through: String,
    gained: Estimate,
    course: Course,
    /// When it began, and how long all was idle at the end, as shares of the run.
    start: f64,
    idle: f64,
}

impl Growing {
    /// Whether the truth is within twice the stated error, which is all but sure.
    fn is(&self, function: &str, bytes: usize) -> bool {
        self.course == Course::Growing && self.has_gained(function, bytes)
    }

    fn has_gained(&self, function: &str, bytes: usize) -> bool {
        let off = self.gained.bytes.abs_diff(bytes as u64) as f64;
        self.function.contains(function) && off <= 2.0 * 1.96 * self.gained.variance.sqrt() + 16.0
    }
}

fn growing(child: Child) -> Vec<Growing> {
    let ran = child.run();
    let profile = match ran.path("window.json") {
        window if window.exists() => Saved::load(&window),
        _ => ran.profile(),
    };
    let report = Report::new(&profile);
    let name = |node| report.stacks.function(node).name.clone();
    let share = |ns: u64| ns as f64 / profile.run.duration_ns as f64;
    let findings = [Topic::Growing, Topic::Stopped].map(|topic| report.of(topic));
    let rows = findings.into_iter().flatten().map(|finding| {
        let growth = finding.growth.as_ref().unwrap();
        Growing {
            function: name(finding.row.home),
            through: (growth.through).map_or(String::new(), |caller| name(caller.node)),
            gained: finding.bytes,
            course: growth.course,
            start: share(growth.from_ns),
            idle: share(growth.idle_ns.unwrap_or(0)),
        }
    });
    rows.collect()
}

fn check(program: impl Fn() + Copy + Sync, is_right: impl Fn(&[Growing]) -> bool) {
    let seeds: usize = std::env::var("SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    let run = |seed: usize| growing(Child::new(program).env("HEAPSIFT_SEED", seed.to_string()));
    let mut wrong = Vec::new();
    // The programs mostly sleep, so several run at once.
    for batch in Vec::from_iter(1..=seeds).chunks(5) {
        thread::scope(|scope| {
            let runs = Vec::from_iter(batch.iter().map(|&seed| scope.spawn(move || run(seed))));
            wrong.extend(runs.into_iter().map(|it| it.join().unwrap()));
        });
    }
    wrong.retain(|rows| !is_right(rows));
    let name = std::any::type_name_of_val(&program);
    println!(
        "{name}: right in {} of {seeds} {wrong:?}",
        seeds - wrong.len()
    );
    assert!(wrong.len() <= (seeds / 20).max(1));
}

fn a_leak_may_start_late() {
    check(
        a_late_leak,
        |rows| matches!(rows, [row] if row.is("record", 12 * MB)),
    );
}

fn a_leak_may_start_while_sampling_is_coarse() {
    let profile = Child::new(a_leak_in_a_level_heap).run().profile();
    assert_eq!(profile.run.max_interval, 512 << 10);
    check(
        a_leak_in_a_level_heap,
        |rows| matches!(rows, [row] if row.is("record", 4 * MB)),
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
    check(a_shared_helper, |rows| {
        // The ring may be seen to fill.
        matches!(rows, [row, others @ ..] if row.is("record", 28 * MB)
                && row.through.contains("archive")
                && others.iter().all(|it| it.course == Course::Stopped))
    });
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

fn bytes_that_move_are_no_growth() {
    check(a_cache_replaced_through_another_caller, <[_]>::is_empty);
}

fn buffers_have_stopped_only_if_work_went_on() {
    // Those that come in the first tenth of the run may pass for start-up.
    let has_gained = |row: &Growing| (5..=8).any(|count| row.has_gained("record", count * 16 * MB));
    check(
        buffers_that_reach_their_size,
        |rows| matches!(rows, [row] if has_gained(row) && row.course == Course::Stopped),
    );
    check(
        buffers_and_then_nothing,
        |rows| matches!(rows, [row] if row.is("record", 128 * MB) && row.idle > 0.5),
    );
}

fn a_quiet_program_leaks_from_its_start() {
    check(
        a_quiet_leak,
        |rows| matches!(rows, [row] if row.is("record", 24 * MB) && row.start < 0.125),
    );
}

fn a_leak_outlasts_its_load() {
    check(
        a_leak_whose_load_stops,
        |rows| matches!(rows, [row] if row.is("record", 12 * MB) && row.idle > 0.4),
    );
}

fn a_leak_may_be_young() {
    check(
        a_leak_in_the_last_twentieth,
        |rows| matches!(rows, [row] if row.is("record", 80 * MB) && row.start > 0.8),
    );
}

fn a_short_window_of_a_long_run_gets_a_verdict() {
    check(
        a_leak_between_two_snapshots,
        |rows| matches!(rows, [row] if row.is("record", 39 * MB)),
    );
}

fn growth_in_large_steps_counts_whole() {
    // 6,250 entries take 2¹³ buckets, of 16 bytes and a control byte.
    check(
        a_sharded_map,
        |rows| matches!(rows, [row] if row.is("a_sharded_map", 64 * (17 << 13))),
    );
    check(
        a_slab,
        |rows| matches!(rows, [row] if row.is("record", 1023 * 20_000)),
    );
}
