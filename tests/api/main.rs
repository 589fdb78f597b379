//! The settings and the library's calls, as programs use them.

#[path = "../support/exact.rs"]
mod exact;
mod heaps;
mod measuring;
mod phases;
mod rows;
mod set_up;
mod settings;
#[path = "../support/mod.rs"]
mod support;

#[global_allocator]
static ALLOC: heapsift::Profiler<exact::Exact> = heapsift::Profiler::new(exact::Exact::new());

support::suite! {
    programs: [
        settings::small_program,
        settings::show_interval,
        settings::wander_off,
        settings::write_to_own_buffer,
        set_up::count_inner_calls,
        set_up::choose_outputs,
        rows::read_exact_rows,
        rows::read_growing_rows,
        rows::read_details,
        measuring::poll_on_many_threads,
        measuring::wake_a_pool,
        measuring::start_threads_and_nest,
        phases::nested,
        phases::misused,
        phases::futures,
        phases::futures_in_futures,
        phases::handed_over,
        phases::known_phase,
        phases::too_deep,
        heaps::arena_and_pool,
        heaps::many_small_blocks,
        heaps::namesakes,
        heaps::steady_pools,
    ],
    tests: [
        settings::by_default_the_report_is_on_stderr_and_the_rest_is_the_programs,
        settings::values_may_be_typed_in_many_ways,
        settings::a_bad_value_gives_one_line_and_the_default,
        settings::outputs_go_where_they_were_asked_for_at_start_up,
        settings::an_unwritable_file_gives_one_line_and_the_report,
        settings::off_and_none_are_silent,
        settings::a_loaded_profile_gives_the_same_text,
        settings::profiles_stay_out_of_the_totals,
        set_up::an_unknown_variable_gets_the_nearest_name,
        set_up::a_trigger_with_nowhere_to_write_says_so,
        set_up::settings_are_read_without_the_programs_allocator,
        set_up::the_programs_outputs_replace_the_default,
        set_up::a_file_can_be_named_after_the_executable,
        rows::rows_are_exact_at_interval_1_and_stay_out_of_the_figures,
        rows::a_row_has_its_holders_its_labels_and_its_paths,
        rows::only_the_leak_is_growing_and_memory_is_as_saved,
        measuring::a_future_is_measured_in_its_own_polls,
        measuring::threads_that_were_waiting_are_measured_exactly,
        measuring::measures_of_the_process_nest_and_see_new_threads,
        phases::phases_nest_and_own_their_allocations,
        phases::misused_guards_leave_the_figures_sound,
        phases::a_future_keeps_its_phase_across_polls_and_threads,
        phases::in_phase_directly_inside_in_phase_nests,
        phases::a_phase_can_be_handed_to_another_thread,
        phases::a_known_phase_allocates_nothing,
        phases::deep_nesting_goes_to_the_overflow,
        heaps::heaps_are_exact_at_interval_1_and_apart_from_the_global_heap,
        heaps::heaps_are_sampled_without_bias,
        heaps::a_pools_true_peak_is_within_its_error,
        heaps::heaps_of_one_name_stay_apart_and_none_passes_for_cs,
    ],
}

/// One allocation of exactly `size` bytes.
fn block(size: usize) -> Vec<u8> {
    std::hint::black_box(Vec::with_capacity(size))
}
