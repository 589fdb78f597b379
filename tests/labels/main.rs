//! Labels, and with the feature `tracing` spans, as programs use them.

#[cfg(feature = "tracing")]
mod any_order;
#[cfg(feature = "tracing")]
mod filters;
mod labels;
mod reports;
#[cfg(feature = "tracing")]
mod spans;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::hint::black_box;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

support::suite! {
    programs: [
        labels::nesting, labels::misusing, labels::futures, labels::handing_over, labels::many_at_once,
        labels::many_in_turn, labels::past_the_limit, labels::long_texts, labels::a_known_label, labels::racing,
        labels::dumping_under_load, labels::replacing_a_guard,
        reports::one_tenant_leaks, reports::hostile_values,
        #[cfg(feature = "tracing")] spans::requests,
        #[cfg(feature = "tracing")] spans::odd_uses,
        #[cfg(feature = "tracing")] spans::a_long_chain,
        #[cfg(feature = "tracing")] any_order::random_steps,
        #[cfg(feature = "tracing")] filters::logging,
        #[cfg(feature = "tracing")] filters::filtered,
        #[cfg(feature = "tracing")] filters::loaded_after_a_span,
    ],
    tests: [
        labels::labels_nest_and_an_inner_value_wins,
        labels::misused_guards_leave_no_label_behind,
        labels::a_future_keeps_its_labels_across_polls_and_threads,
        labels::a_phase_carries_labels_to_another_thread,
        labels::ten_thousand_sets_are_live_at_once,
        labels::sets_that_hold_nothing_are_recycled,
        labels::past_the_limit_comes_a_named_overflow,
        labels::long_texts_are_cut_or_overflow,
        labels::a_label_allocates_nothing,
        labels::threads_that_recycle_sets_never_mix_them_up,
        labels::a_dump_under_load_has_the_label_of_every_block,
        labels::a_guard_that_replaces_another_keeps_its_label,
        reports::a_growing_row_names_its_tenant,
        reports::a_window_and_a_sum_keep_their_labels,
        reports::values_stay_text,
        #[cfg(feature = "tracing")] spans::spans_are_phases_and_fields_labels,
        #[cfg(feature = "tracing")] spans::odd_uses_of_spans_leave_the_figures_sound,
        #[cfg(feature = "tracing")] spans::a_chain_of_parents_leaves_room_for_other_spans,
        #[cfg(feature = "tracing")] any_order::spans_labels_and_phases_end_in_any_order,
        #[cfg(feature = "tracing")] filters::the_layer_changes_nothing_beside_a_logger,
        #[cfg(feature = "tracing")] filters::the_layer_turns_on_spans_and_no_events,
        #[cfg(feature = "tracing")] filters::a_filter_that_hides_a_label_gets_a_hint,
    ],
}

#[inline(never)]
fn keep(bytes: usize) {
    std::mem::forget(black_box(vec![1_u8; bytes]));
}

/// The live bytes that `keep` has with each set, which is written as `a=1 b=2`.
fn kept(profile: &support::Saved) -> BTreeMap<String, u64> {
    let mut by_set = BTreeMap::<String, u64>::new();
    for site in profile
        .heaps
        .rust()
        .iter()
        .filter(|site| profile.passes_through(site, "keep"))
    {
        let mut rest = site.live_bytes;
        for part in &site.labelled {
            let labels = profile.label_sets[part.set as usize].labels.iter();
            let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}")));
            *by_set.entry(labels.join(" ")).or_default() += part.live_bytes;
            rest -= part.live_bytes;
        }
        *by_set.entry(String::new()).or_default() += rest;
    }
    by_set.retain(|_, bytes| *bytes > 0);
    by_set
}

#[track_caller]
fn check(program: impl Fn(), expected: &[(&str, u64)]) -> support::Saved {
    let profile = support::Child::new(program).dense().run().profile();
    let expected = expected.iter().map(|&(set, bytes)| (set.to_owned(), bytes));
    assert_eq!(kept(&profile), expected.collect());
    profile
}
