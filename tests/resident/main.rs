//! The split of RSS, on programs that put a known amount in each part; and each remedy, tried.

#[cfg(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer)))]
mod checks;
#[cfg(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer)))]
mod programs;
#[path = "../support/mod.rs"]
mod support;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer))))]
fn main() {
    println!("resident: no tests, since these are about glibc's own malloc");
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer)))]
support::suite! {
    programs: [
        programs::bursting, programs::bursting_on_threads, programs::churning, programs::deep_calls,
        programs::filling_the_heap, programs::in_a_forked_child, programs::leaking_in_c,
        programs::leaking_slowly_in_c, programs::leaking_threads, programs::mapping_a_file,
        programs::mapping_directly, programs::reserving, programs::sampling_every_block,
        programs::with_sampling_off, programs::growing,
    ],
    tests: [
        checks::the_rust_heap,
        checks::the_rust_heap_of_a_forked_child,
        checks::capacity_that_was_never_touched,
        checks::the_blocks_of_c,
        checks::a_freed_burst_and_malloc_trim,
        checks::a_freed_burst_in_the_fast_bins,
        checks::a_burst_among_live_blocks_gets_no_advice_to_trim,
        checks::bursts_on_many_threads_and_fewer_arenas,
        checks::leaked_threads,
        checks::a_deep_stack,
        checks::a_mapped_file,
        checks::the_profiler,
        checks::a_direct_mapping,
        checks::threads_that_allocate_meanwhile_spoil_nothing,
        checks::what_the_heap_gains_meanwhile_is_not_taken_for_c,
        checks::with_sampling_off_the_heap_is_unknown,
        checks::rss_growth_fires_while_the_heap_is_level,
    ],
}
