//! Types, owners and holders, on whole programs at the default interval.
//!
//! Each holder is tried with 2 seeds, or as many as `SEEDS` says. None may be wrong, and one in
//! twenty may go without an answer.

#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(heapsift_sanitizer),
    not(heapsift_portable)
))]
#[path = "."]
mod on_glibc {
    pub(crate) mod generator;
    pub(crate) mod graphs;
    pub(crate) mod holders;
    pub(crate) mod leaking;
    pub(crate) mod moving;
    pub(crate) mod owners;
    pub(crate) mod safety;
}
#[path = "../support/mod.rs"]
mod support;

#[path = "../support/allocator.rs"]
mod allocator;

#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    not(heapsift_sanitizer),
    not(heapsift_portable)
)))]
fn main() {
    println!("holders: no tests, since these need glibc's own malloc and the fast walker");
}

#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(heapsift_sanitizer),
    not(heapsift_portable)
))]
use on_glibc::{generator, graphs, holders, leaking, moving, owners, safety};

#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(heapsift_sanitizer),
    not(heapsift_portable)
))]
support::suite! {
    programs: [
        generator::leaking, leaking::into_a_hash_map, leaking::into_a_tree, leaking::into_one_of_two_trees, leaking::into_a_channel,
        leaking::into_a_tokio_channel, leaking::into_a_static, leaking::into_a_static_array, leaking::into_a_local_array,
        leaking::into_a_map_of_lists, leaking::into_small_maps, leaking::into_a_tree_of_its_like,
        leaking::into_two_maps, leaking::beside_stale_pointers, leaking::into_an_unsampled_list, leaking::by_forgetting, leaking::by_forgetting_a_few,
        leaking::into_cycles, leaking::into_parents_and_children, leaking::into_endless_tasks,
        leaking::into_a_thread_local, leaking::into_a_shared_store, leaking::into_a_list_beside_a_weak_map,
        leaking::into_a_list_and_a_map, leaking::by_removing_and_forgetting, leaking::into_a_lock_free_list,
        moving::scanning_while_all_moves,
        owners::one_helper_for_three_structures, owners::churning, owners::making_every_container,
        safety::scanning_under_churn, safety::holding_a_secret, safety::reserving, safety::refusing_reads,
    ],
    tests: [
        graphs::nine_in_ten_get_their_true_holder_and_few_a_wrong_one,
        holders::a_hash_map,
        holders::a_tree,
        holders::a_tree_is_told_from_its_twin,
        holders::a_channel,
        holders::a_tokio_channel,
        holders::a_container_in_a_static,
        holders::a_static,
        holders::a_stack,
        holders::a_map_of_small_lists,
        holders::stale_pointers_into_a_block_give_no_answer,
        holders::a_list_of_small_maps,
        holders::a_tree_whose_values_have_the_size_of_its_leaves,
        holders::forgotten_blocks,
        holders::an_rc_cycle,
        holders::parents_and_children,
        holders::tasks_that_never_end,
        holders::split_votes_are_given_as_shares,
        holders::what_merely_leads_to_an_unsampled_container_is_not_named,
        holders::too_few_votes_say_nothing,
        holders::there_is_no_scan_unless_it_is_asked_for,
        holders::a_thread_local,
        holders::a_map_in_a_store_that_tasks_share,
        holders::weak_pointers_own_nothing,
        holders::removed_entries_own_nothing,
        holders::a_list_that_grows_at_its_head,
        holders::each_owner_of_shared_blocks_is_named,
        moving::live_blocks_are_never_called_unreachable,
        owners::each_owner_has_its_share,
        owners::churn_records_no_frees,
        owners::a_row_says_what_its_blocks_are,
        safety::scans_do_no_harm_to_a_program_that_maps_and_spawns,
        safety::no_byte_of_the_program_reaches_a_report,
        safety::a_scan_touches_no_absent_page,
        safety::refused_reads_are_told_and_spoil_nothing_else,
    ],
}
