//! Comparing profiles, and with the feature `cli` the command, on real programs' profiles.

#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod mock;
#[cfg(feature = "cli")]
mod narrowing;
#[cfg(feature = "cli")]
mod sources;
mod statistics;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "cli")]
mod top;

use std::hint::black_box;

use support::{Child, Saved};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

support::suite! {
    programs: [two_stages, #[cfg(feature = "cli")] cli::keeps_one_block, #[cfg(feature = "cli")] check::serving],
    tests: [
        a_window_has_only_its_own_stage,
        statistics::two_runs_of_one_program_seldom_differ,
        statistics::a_twentieth_that_doubles_is_found,
        statistics::the_error_of_a_difference_covers_the_truth,
        #[cfg(feature = "cli")] check::the_manuals_job_fails_on_a_leak_and_passes_once_it_is_suppressed,
        #[cfg(feature = "cli")] check::a_pattern_matches_a_caller_or_a_holder_however_it_was_saved,
        #[cfg(feature = "cli")] check::a_diff_fails_on_a_new_leak_and_findings_are_json,
        #[cfg(feature = "cli")] check::several_replicas_are_read_together_and_their_sum_keeps_what_grew,
        #[cfg(feature = "cli")] cli::report_prints_and_converts,
        #[cfg(feature = "cli")] cli::report_since_needs_an_earlier_snapshot_of_the_run,
        #[cfg(feature = "cli")] cli::diff_lists_the_site_and_gates_on_totals,
        #[cfg(feature = "cli")] cli::merge_adds_runs_whether_named_or_not,
        #[cfg(feature = "cli")] cli::bad_input_is_named_and_spoils_no_output,
        #[cfg(feature = "cli")] cli::bad_arguments_say_what_is_accepted,
        #[cfg(feature = "cli")] cli::a_closed_pipe_changes_no_status,
        #[cfg(feature = "cli")] narrowing::options_narrow_every_command,
        #[cfg(feature = "cli")] narrowing::a_bad_option_says_what_is_wrong,
        #[cfg(feature = "cli")] sources::every_kind_of_source_goes_wherever_a_file_does,
        #[cfg(feature = "cli")] sources::any_form_of_a_url_leads_to_the_profile,
        #[cfg(feature = "cli")] sources::a_service_that_refuses_holders_gets_a_hint,
        #[cfg(feature = "cli")] sources::a_failed_fetch_names_its_cause,
        #[cfg(feature = "cli")] sources::a_header_is_sent_and_appears_in_no_output,
        #[cfg(feature = "cli")] sources::another_kind_of_file_is_named_with_what_reads_it,
        #[cfg(all(feature = "cli", target_os = "linux"))] sources::a_gzip_past_the_limit_is_refused_in_little_memory,
        #[cfg(feature = "cli")] top::growth_comes_first_in_the_words_of_the_text,
        #[cfg(feature = "cli")] top::keys_sort_the_rows_and_open_their_callers,
        #[cfg(feature = "cli")] top::holders_stay_until_the_service_restarts,
        #[cfg(feature = "cli")] top::any_name_stays_text_on_a_screen_of_any_size,
        #[cfg(feature = "cli")] top::it_needs_a_terminal_and_a_url,
        #[cfg(all(feature = "cli", target_os = "linux"))] top::on_a_terminal::it_leaves_the_terminal_as_it_was_even_during_a_fetch,
        #[cfg(all(feature = "cli", target_os = "linux"))] top::on_a_terminal::it_outlives_an_outage_and_scans_only_when_asked,
        #[cfg(all(feature = "cli", target_os = "linux"))] top::on_a_terminal::it_goes_on_with_the_replicas_that_answer,
        #[cfg(all(feature = "cli", target_os = "linux"))] cli::a_memory_limit_gives_an_error_and_leaves_no_file,
        #[cfg(all(feature = "cli", target_os = "linux"))] cli::frames_are_named_later_by_their_own_build_alone,
    ],
}

const MIB: u64 = 1 << 20;

fn blocks(mib: u64) -> impl Iterator<Item = u64> {
    0..mib * MIB / 1024
}

#[inline(never)]
fn warm_up() {
    blocks(8).for_each(|_| drop(black_box(vec![0_u8; 1024])));
}

#[inline(never)]
fn leak(mib: u64) {
    blocks(mib).for_each(|_| std::mem::forget(black_box(vec![0_u8; 1024])));
}

/// Churns 8 MiB and leaks 1, saves `early.json`, and then leaks `LEAK_MIB` more from the same stack.
fn two_stages() {
    let later = std::env::var("LEAK_MIB").map_or(2, |mib| mib.parse().unwrap());
    warm_up();
    let mut snapshots = Vec::with_capacity(2);
    for mib in black_box([1, later]) {
        leak(mib);
        snapshots.push(heapsift::snapshot().unwrap());
    }
    snapshots[0].save("early.json").unwrap();
    snapshots[1]
        .since(&snapshots[0])
        .save("window.json")
        .unwrap();
}

fn a_window_has_only_its_own_stage() {
    let window = Saved::load(&Child::new(two_stages).dense().run().path("window.json"));
    let leaked = window.under("leak");
    assert_eq!(
        [leaked.allocated_bytes, leaked.live_bytes, leaked.peak_bytes],
        [2 * MIB; 3]
    );
    assert_eq!(
        (window.totals.allocated_bytes, window.heaps.rust().len()),
        (2 * MIB, 1)
    );
    assert_eq!(window.sizes.bins, [(1024, 2048.0)]);
}
