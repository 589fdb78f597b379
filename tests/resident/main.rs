//! The split of RSS, on programs that put a known amount in each part; and each remedy, tried.
//!
//! `SEEDS=20` repeats the tests of amounts and of pinning. `.ci/tools-allocators.sh` runs the suite
//! over jemalloc and mimalloc.

#[path = "../support/allocator.rs"]
mod allocator;
#[cfg(feature = "jemalloc")]
#[path = "../support/jemalloc.rs"]
mod jemalloc;
#[cfg(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer)))]
#[cfg_attr(any(feature = "jemalloc", feature = "mimalloc"), allow(dead_code))]
#[path = "."]
mod on_linux {
    pub(crate) mod any_allocator;
    pub(crate) mod glibc;
    pub(crate) mod programs;
    pub(crate) mod run;
}
#[path = "../support/mod.rs"]
mod support;

#[cfg(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer)))]
#[allow(
    unused_imports,
    reason = "the tests of glibc are left out over other allocators"
)]
use on_linux::{any_allocator, glibc, programs, run};

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer))))]
fn main() {
    println!("resident: no tests, since these need Linux and glibc's own malloc");
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(heapsift_sanitizer)))]
support::suite! {
    programs: [
        programs::bursting, programs::bursting_on_threads, programs::churning, programs::deep_calls,
        programs::filling_the_heap, programs::in_a_forked_child, programs::leaking_in_c,
        programs::leaking_slowly_in_c, programs::leaking_threads, programs::mapping_a_file,
        programs::mapping_directly, programs::reserving, programs::sampling_every_block,
        programs::with_sampling_off, programs::growing, programs::with_every_part,
        programs::freeing_a_burst, programs::surviving_a_burst, programs::reserving_many,
        programs::rounding, programs::reserving_small_blocks_beside_c, programs::aligning,
        programs::growing_aligned_blocks_in_c, programs::with_guarded_stacks,
        programs::reading_zeros_beside_a_child, programs::reusing_a_freed_blocks_place,
    ],
    tests: [
        any_allocator::every_part_has_its_known_amount,
        any_allocator::a_process_that_is_not_dumpable_has_every_part,
        any_allocator::the_advice_on_whole_pages_returns_them,
        #[cfg(feature = "jemalloc")]
        any_allocator::a_background_thread_that_runs_is_not_advised,
        any_allocator::survivors_are_named_as_pinning_and_a_dense_cache_is_not,
        #[cfg(not(any(feature = "jemalloc-for-c", feature = "mimalloc-for-c")))]
        any_allocator::pinned_pages_stay_unless_the_survivors_are_kept_apart,
        any_allocator::rounding_is_the_heaps_and_is_not_kept,
        any_allocator::huge_pages_are_named_where_they_add_much,
        any_allocator::zeros_that_were_only_read_are_not_resident,
        any_allocator::guarded_mappings_without_threads_are_no_threads_stacks,
        any_allocator::a_mapping_in_a_freed_blocks_place_is_not_kept,
        #[cfg(all(feature = "jemalloc", not(feature = "jemalloc-for-c")))]
        any_allocator::jemallocs_statistics_agree,
    ],
    #[cfg(not(any(feature = "jemalloc", feature = "mimalloc")))]
    more_tests: [
        glibc::the_rust_heap,
        glibc::the_rust_heap_of_a_forked_child,
        glibc::capacity_that_was_never_touched,
        glibc::the_blocks_of_c,
        glibc::a_freed_burst_and_malloc_trim,
        glibc::a_freed_burst_in_the_fast_bins,
        glibc::a_burst_among_live_blocks_gets_no_advice_to_trim,
        glibc::bursts_on_many_threads_and_fewer_arenas,
        glibc::leaked_threads,
        glibc::a_deep_stack,
        glibc::a_mapped_file,
        glibc::the_profiler,
        glibc::a_direct_mapping,
        glibc::threads_that_allocate_meanwhile_spoil_nothing,
        glibc::what_the_heap_gains_meanwhile_is_not_taken_for_c,
        glibc::with_sampling_off_the_heap_is_unknown,
        glibc::rss_growth_fires_while_the_heap_is_level,
        glibc::a_large_hole_below_one_live_block,
        glibc::small_blocks_that_are_mostly_untouched_take_nothing_from_c,
        glibc::gaps_between_aligned_blocks_are_rounding,
        glibc::an_aligned_block_of_cs_that_has_grown,
        glibc::without_a_break_c_is_not_said_to_have_nothing,
    ],
}
