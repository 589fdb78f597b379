//! Whatever a program does, it behaves as it would without the profiler, and the figures hold.

#[path = "../support/exact.rs"]
mod exact;
#[path = "../support/mod.rs"]
mod support;

mod bounds;
mod ending;
mod figures;
mod idle;
mod inner;
#[cfg(target_os = "linux")]
mod linux;
mod model;
mod pretend;
mod threads;
mod tools;

#[cfg(target_os = "linux")]
use linux::{early, fork, frozen, memory, output, reports, signals, start, surroundings};

#[global_allocator]
static ALLOC: heapsift::Profiler<tools::Swappable> =
    heapsift::Profiler::new(tools::Swappable).quiet();

/// The suite, with more programs and tests.
macro_rules! suite_with {
    (programs: [$($programs:tt)*], tests: [$($tests:tt)*]) => {
        support::suite! {
            programs: [
                bounds::dense_then_auto, bounds::leaking_late, bounds::many_heaps,
                bounds::many_live_blocks, bounds::many_phases, bounds::many_stacks,
                bounds::racing_for_phases, bounds::repeating,
                ending::ending,
                figures::freeing_elsewhere, figures::small_and_huge, figures::two_snapshots,
                idle::idling,
                inner::handing_over, inner::leaving_scratch_behind, inner::panicking_on_scratch,
                inner::recording, inner::refusing, inner::within_a_budget,
                model::random_calls,
                threads::coming_and_going, threads::holding_locks,
                $($programs)*
            ],
            tests: [
                bounds::a_leak_that_starts_after_the_stack_table_is_full_is_named,
                bounds::a_million_live_blocks_are_all_followed,
                bounds::auto_starts_at_its_finest_after_interval_1,
                bounds::heaps_past_the_limit_share_a_row,
                bounds::live_samples_past_the_limit_go_to_a_named_node,
                bounds::phases_past_the_limit_share_a_row,
                bounds::stacks_past_the_limit_go_to_a_named_node,
                bounds::ten_times_the_run_takes_no_more_memory,
                bounds::threads_that_race_for_a_phase_use_one_number,
                ending::a_16_kib_thread_can_exit_with_names,
                ending::every_ending_gives_one_report,
                figures::a_free_is_charged_to_the_site_that_allocated,
                figures::samples_are_weighed_before_they_are_summed,
                figures::the_profiler_does_not_profile_itself,
                idle::idle_threads_hide_no_live_bytes_and_little_of_the_peak,
                inner::an_address_may_be_reused_in_the_middle_of_realloc,
                inner::a_limit_on_the_inner_allocator_never_aborts,
                inner::a_panic_hook_may_hand_its_blocks_to_another_thread_from_a_dump,
                inner::a_report_may_leave_a_block_behind,
                inner::refused_requests_are_not_counted,
                inner::the_inner_allocator_sees_the_same_calls,
                model::random_calls_agree_with_an_exact_ledger,
                threads::dead_threads_leave_nothing_behind,
                threads::no_outside_lock_causes_a_hang,
                $($tests)*
            ],
        }
    };
}

#[cfg(not(target_os = "linux"))]
suite_with! { programs: [], tests: [] }

#[cfg(target_os = "linux")]
suite_with! {
    programs: [
        early::allocating_in_destructors, early::forking_with_handlers, early::nothing_more,
        fork::forking, fork::forking_without_handlers,
        frozen::freezing_threads,
        memory::refused_for_a_while, memory::short_of_addresses,
        memory::snapshot_short_of_addresses, memory::zeroing_a_gibibyte,
        memory::reporting_with_more_and_more_room,
        output::spoiling,
        reports::asking_after_allocating, reports::asking_together, reports::blocking_in_a_writer,
        reports::reporting_between_peaks, reports::reporting_in_every_way,
        signals::exiting_at_any_moment, signals::exiting_inside_the_allocator,
        signals::forking_at_any_moment,
        surroundings::changing, surroundings::showing_the_interval,
        #[cfg(not(target_feature = "crt-static"))]
        linux::loader::swapping_plugins,
        #[cfg(not(target_feature = "crt-static"))]
        linux::loader::many_libraries,
    ],
    tests: [
        early::allocations_before_main_and_in_key_destructors_are_counted,
        early::fork_handlers_may_lock_and_exit,
        early::the_process_is_left_as_it_was,
        fork::children_of_a_busy_process_finish_and_keep_their_own_files,
        fork::children_of_a_raw_clone_finish,
        frozen::a_thread_frozen_in_a_hook_stops_nobody_else,
        memory::a_zeroed_block_stays_untouched,
        memory::no_limit_on_addresses_aborts_a_snapshot_or_its_writing,
        memory::no_limit_on_addresses_changes_the_exit_status,
        memory::no_limit_on_addresses_overflows_a_small_stack,
        memory::sampling_goes_on_once_memory_is_granted_again,
        output::a_broken_stderr_changes_nothing,
        output::a_file_that_fails_gives_one_line_and_the_report,
        output::a_full_disk_leaves_no_half_file,
        reports::a_shared_profile_is_never_older_than_the_call,
        reports::a_writer_that_blocks_keeps_no_thread_or_child_from_its_report,
        reports::reports_give_all_their_pages_back_on_any_thread,
        reports::snapshots_that_come_together_wait_their_turn_and_share_a_profile,
        reports::the_next_report_has_the_programs_peak_rss_and_not_the_last_reports,
        signals::a_handler_may_exit_at_any_moment,
        signals::a_handler_may_exit_from_inside_the_allocator,
        signals::a_handler_may_fork_at_any_moment,
        start::a_race_of_first_allocations_starts_once_and_loses_nothing,
        start::a_thread_stuck_in_start_up_stops_nobody_else,
        surroundings::a_setuid_or_setgid_program_ignores_the_variables,
        surroundings::a_program_with_a_capability_says_that_it_ignores_the_variables,
        surroundings::names_outlast_the_executable,
        surroundings::names_outlast_the_main_thread,
        surroundings::paths_are_resolved_at_the_start,
        #[cfg(not(target_feature = "crt-static"))]
        linux::loader::a_plugin_never_gets_the_names_or_rules_of_another,
        #[cfg(not(target_feature = "crt-static"))]
        linux::loader::a_stack_is_cut_at_a_library_past_the_limit,
        #[cfg(not(target_feature = "crt-static"))]
        linux::loader::a_program_started_through_the_loader_has_names,
    ]
}
