//! The feature `malloc`: `cargo test --features malloc --test malloc`.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod family;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod hazards;
#[path = "../support/mod.rs"]
mod support;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
support::suite! { programs: [nothing], tests: [the_report_says_that_it_does_nothing] }

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn nothing() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn the_report_says_that_it_does_nothing() {
    let ended = support::Child::new(nothing).env("HEAPSIFT_OUT", "").run();
    assert!(ended.stderr.contains("does nothing in this build"));
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
support::suite! {
    programs: [
        family::calling_each, family::calling_wrongly, family::leaking_beside_rust,
        hazards::allocating_under_locks, hazards::forking_while_busy, hazards::ending_threads,
        hazards::exiting_in_a_handler,
    ],
    tests: [
        family::each_call_is_counted_once_and_rusts_blocks_never,
        family::a_refused_call_changes_nothing,
        family::a_leak_in_c_ranks_with_rusts_within_its_error,
        hazards::the_c_library_may_allocate_under_its_own_locks,
        hazards::children_of_a_busy_process_allocate,
        hazards::blocks_are_freed_to_the_end_of_a_thread,
        hazards::a_handler_may_exit_from_inside_malloc,
    ],
}
