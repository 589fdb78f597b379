//! Triggers and the HTTP server. Programs wait for the files that they expect, never for a time.

mod applied;
mod dumps;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod mounted;
#[cfg(feature = "http")]
mod routes;
#[cfg(unix)]
mod signals;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::time::Duration;

use support::Child;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

support::suite! {
    programs: [
        applied::on_a_timer,
        applied::on_growth,
        applied::overruled,
        #[cfg(unix)]
        applied::beside_a_variable,
        applied::refused_then_twice,
        applied::without_output,
        #[cfg(target_os = "linux")]
        applied::on_rss,
        #[cfg(unix)]
        applied::over_a_handler,
        #[cfg(target_os = "linux")]
        applied::in_a_forked_child,
        #[cfg(feature = "http")]
        applied::listening,
        dumps::leak_until_dump_12,
        dumps::grow,
        dumps::lose_and_regain_the_folder,
        dumps::leak_for_ever,
        #[cfg(target_os = "linux")]
        dumps::fill_memory,
        #[cfg(target_os = "linux")]
        dumps::count_threads,
        #[cfg(unix)]
        signals::signal_self,
        #[cfg(unix)]
        signals::graceful,
        #[cfg(unix)]
        signals::fork_then_signal_the_child,
        #[cfg(unix)]
        signals::handled_from_the_start,
        #[cfg(feature = "http")]
        http::serve_until_told,
        #[cfg(all(feature = "http", target_os = "linux"))]
        http::fork_before_and_after_replacing_the_listener,
        #[cfg(feature = "http")]
        routes::churn_and_serve,
        #[cfg(all(feature = "http", target_os = "linux", target_pointer_width = "64"))]
        routes::forget_and_serve,
        #[cfg(feature = "http")]
        mounted::ask_for_every_route,
        #[cfg(feature = "http")]
        mounted::ask_and_leave,
        #[cfg(feature = "http")]
        mounted::ask_together_and_never_read,
        #[cfg(feature = "http")]
        mounted::churn_around_a_window,
    ],
    tests: [
        applied::a_timer_starts_with_the_programs_outputs,
        applied::growth_is_watched,
        applied::a_variable_wins,
        #[cfg(unix)]
        applied::a_running_writer_takes_new_triggers,
        applied::an_error_changes_nothing_and_only_one_apply_counts,
        applied::each_trigger_with_nowhere_to_write_gets_one_line,
        #[cfg(target_os = "linux")]
        applied::rss_is_watched,
        #[cfg(unix)]
        applied::a_handler_of_the_program_stays_in_place,
        #[cfg(target_os = "linux")]
        applied::a_forked_child_gets_its_own_writer,
        #[cfg(feature = "http")]
        applied::the_server_starts_and_a_port_in_use_is_an_error,
        dumps::a_timer_numbers_its_dumps_and_keeps_the_newest,
        dumps::growth_has_a_floor_and_then_goes_by_share,
        dumps::a_failing_disk_gives_one_line_and_is_tried_again,
        dumps::a_killed_program_leaves_only_whole_dumps,
        dumps::bad_triggers_give_one_line_each,
        #[cfg(target_os = "linux")]
        dumps::the_limit_fires_once_while_memory_is_level,
        #[cfg(target_os = "linux")]
        dumps::there_is_a_thread_only_for_a_trigger,
        #[cfg(unix)]
        signals::usr2_dumps_and_the_program_runs_on,
        #[cfg(unix)]
        signals::int_and_term_dump_and_still_kill,
        #[cfg(unix)]
        signals::a_graceful_shutdown_stays_graceful,
        #[cfg(unix)]
        signals::an_earlier_handler_is_called_and_an_ignored_signal_stays_so,
        #[cfg(unix)]
        signals::a_forked_child_dies_of_term_at_once,
        #[cfg(feature = "http")]
        http::the_routes_answer_as_collectors_expect,
        #[cfg(feature = "http")]
        http::idle_and_oversized_clients_block_nobody,
        #[cfg(all(feature = "http", target_os = "linux"))]
        http::idle_clients_leave_the_program_most_of_its_descriptors,
        #[cfg(feature = "http")]
        http::clients_that_wait_or_have_gone_keep_nobody_out,
        #[cfg(feature = "http")]
        http::clients_that_never_read_hold_a_bounded_amount_for_a_while,
        #[cfg(feature = "http")]
        http::a_port_in_use_gives_one_line,
        #[cfg(all(feature = "http", target_os = "linux"))]
        http::a_forked_child_loses_the_listener_and_nothing_else,
        #[cfg(feature = "http")]
        routes::the_native_profile_and_the_text_are_whole_or_of_a_window,
        #[cfg(feature = "http")]
        routes::debug_gives_text_in_place_of_pprof,
        #[cfg(feature = "http")]
        routes::the_index_and_the_hint_lead_to_every_route,
        #[cfg(feature = "http")]
        routes::bad_parameters_are_named,
        #[cfg(feature = "http")]
        routes::the_setting_and_the_request_decide_on_a_scan,
        #[cfg(feature = "http")]
        routes::a_request_for_holders_gets_them_among_others,
        #[cfg(feature = "http")]
        routes::metrics_have_the_totals_and_parts_that_add_up,
        #[cfg(all(feature = "http", target_os = "linux", target_pointer_width = "64"))]
        routes::holders_reach_the_text_and_the_page,
        #[cfg(all(feature = "http", target_os = "linux", target_pointer_width = "64"))]
        routes::routes_that_show_no_holders_never_scan,
        #[cfg(all(feature = "http", target_os = "linux", target_pointer_width = "64"))]
        routes::metrics_keep_the_totals_when_memory_is_short,
        #[cfg(feature = "http")]
        mounted::every_route_is_there_under_any_prefix_and_nothing_is_opened,
        #[cfg(feature = "http")]
        mounted::requests_leave_no_trace,
        #[cfg(feature = "http")]
        mounted::requests_share_a_report_and_keep_to_the_limits,
        #[cfg(feature = "http")]
        mounted::a_level_heap_is_sampled_finely_only_during_a_window,
    ],
}

fn wait_until(mut is_done: impl FnMut() -> bool) {
    for _ in 0..100_000 {
        if is_done() {
            return;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    panic!("it never happened");
}

fn wait_for(file: impl AsRef<Path>) {
    wait_until(|| file.as_ref().exists());
}

/// A program that writes unnamed dumps called `1.json`, `2.json`…
fn numbered(program: impl Fn()) -> Child {
    Child::new(program)
        .env("HEAPSIFT_OUT", "%n.json")
        .env("HEAPSIFT_SYMBOLS", "off")
}

#[inline(never)]
fn leak(bytes: usize) {
    std::hint::black_box(vec![1u8; bytes]).leak();
}
