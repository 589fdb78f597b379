//! The recorder's own source files, raced under `loom`. An argument picks models by their names.

#![allow(
    dead_code,
    unused_imports,
    reason = "the models use a part of each file"
)]

#[path = "../../../../../allocator/src/memory/mod.rs"]
mod memory;
#[path = "../../../../../allocator/src/recorder/mod.rs"]
mod recorder;
#[path = "../../../../../allocator/src/sys/mod.rs"]
mod sys;
#[path = "../../../../../allocator/src/tables/mod.rs"]
mod tables;
#[path = "../../../../../allocator/src/unwind/trace.rs"]
mod unwind;

mod containers;
mod events;
mod fixtures;
mod labels;
mod live;
mod stacks;
mod sums;

use std::time::Instant;

/// No model is long enough to reach this many preemptions.
const ALL: usize = 100;

/// Each model, and the preemptions that it is explored with.
macro_rules! models {
    ($($model:path: $preemptions:expr,)*) => {
        const MODELS: &[(&str, fn(), usize)] = &[$((stringify!($model), $model, $preemptions)),*];
    };
}

models! {
    containers::an_array_is_mapped_once: ALL,
    containers::a_cell_orders_its_borrowers: ALL,
    containers::a_slot_that_leaves_and_comes_back_is_not_given_twice: ALL,
    containers::a_slot_that_is_pushed_brings_its_contents: ALL,
    containers::a_chain_takes_one_of_two_equal_items: ALL,
    stacks::paths_that_race_share_their_outer_frames: 3,
    stacks::one_stack_gets_one_site: 3,
    stacks::the_last_whole_site_goes_to_one_stack: 3,
    stacks::a_published_site_has_its_path_in_the_tree: 3,
    stacks::a_shared_hold_has_its_path: 3,
    stacks::a_held_path_is_never_read_half_replaced: 2,
    labels::a_set_that_is_held_is_never_replaced: 2,
    live::the_filter_keeps_a_sample_while_its_neighbours_change: ALL,
    live::inserts_that_grow_the_table_get_slots_of_their_own: 2,
    live::an_address_is_reused_on_another_thread: 3,
    live::a_sample_past_a_full_bucket_is_found: 3,
    live::a_reader_sees_only_whole_samples: 3,
    live::a_drain_and_a_free_end_a_sample_once: 3,
    live::a_sample_that_a_drain_misses_goes_in_the_next: 3,
    sums::peak_sums_add_up: 3,
    sums::a_later_peak_replaces_an_earlier_one: 3,
    sums::the_history_loses_nothing_to_a_busy_bucket: 3,
    sums::a_reader_of_the_history_never_misses_an_entry: 2,
    sums::a_step_of_the_timeline_is_logged_once: 3,
    sums::counters_pass_from_thread_to_thread: 3,
    sums::the_peak_is_the_highest_level: 3,
    sums::an_alarm_set_during_a_rise_rings: ALL,
    sums::an_alarm_that_two_threads_reach_rings_once: 3,
    events::totals_read_during_events_never_raise_the_peak: 3,
    events::a_free_and_an_allocation_at_one_site_both_count: 2,
}

fn main() {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let mut passed = 0;
    for &(name, model, preemptions) in MODELS.iter().filter(|(name, ..)| name.contains(&wanted)) {
        eprint!("{name} ... ");
        let start = Instant::now();
        let executions = std::explore(preemptions, model);
        eprintln!("ok: {executions} executions in {:.1?}", start.elapsed());
        passed += 1;
    }
    assert!(passed > 0, "no model's name has {wanted:?}");
    println!("loom: {passed} passed, 0 failed");
}
