//! A report never ends the program, and the last dump before its death arrives. Linux only.
//!
//! `RUNS=100` repeats the cases that depend on timing. `CGROUP=1` adds those that make a memory
//! cgroup below this process's own. `STEPS=100` refuses each of a report's first 100 allocations in turn,
//! and then one in each 1%.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[path = "../support/mod.rs"]
mod support;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod linux;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
use linux::{aborts, bare, bursts, giving_way, limit, refusals};

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[global_allocator]
static ALLOC: heapsift::Profiler<giving_way::Crowded> =
    heapsift::Profiler::new(giving_way::Crowded).quiet();

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn main() {
    println!("these tests need 64-bit Linux");
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
support::suite! {
    programs: [
        aborts::doubling, aborts::leaking_small_blocks, aborts::recovering,
        aborts::aborting_for_another_reason,
        bare::with_full_tables,
        bursts::bursting, bursts::growing_under_a_ceiling,
        bursts::bursting_beside_a_descheduled_report,
        giving_way::allocating_during_reports, giving_way::allocating_in_a_writer,
        giving_way::asking_for_most_of_the_addresses, giving_way::allocating_during_a_hand_over,
        #[cfg(feature = "http")]
        giving_way::allocating_beside_a_client,
        limit::growing_past_a_stuck_writer, limit::leaking_fast,
        refusals::refusing_in_turn,
    ],
    tests: [
        aborts::the_report_names_the_refused_size_its_line_and_what_was_live,
        aborts::a_program_that_has_used_up_its_limit_still_leaves_a_dump,
        aborts::a_program_that_recovers_sees_no_change,
        aborts::any_other_abort_gives_no_report,
        bare::it_takes_8_mib_with_full_tables_and_has_what_a_whole_profile_has,
        bursts::a_program_that_bursts_to_its_limit_survives_its_dumps,
        bursts::the_heap_waits_for_a_report_before_it_outgrows_a_cgroup,
        giving_way::a_refused_call_is_repeated_once_the_report_has_given_up,
        giving_way::a_refused_call_waits_for_memory_that_is_between_two_threads,
        giving_way::a_report_costs_the_program_no_addresses_for_another_arena,
        giving_way::a_report_gives_way_to_its_own_writer,
        #[cfg(feature = "http")]
        giving_way::the_server_drops_what_it_holds_for_a_client,
        limit::the_watcher_waits_for_no_report_and_has_holders_from_an_earlier_scan,
        limit::without_a_json_the_bare_dump_stands_beside_the_file,
        limit::a_fast_leak_leaves_a_dump_from_near_the_limit,
        refusals::any_request_of_a_call_may_fail,
        refusals::any_request_of_a_dump_may_fail,
        refusals::any_request_of_the_report_at_exit_may_fail,
        refusals::any_request_of_the_report_before_an_abort_may_fail,
        #[cfg(feature = "http")]
        refusals::any_request_of_a_route_may_fail,
    ],
}
