//! Stacks that have crashed other unwinders. None may cause a wild read or an overflow, and one
//! that ends early is marked.

#[cfg(all(target_os = "linux", not(heapsift_portable)))]
mod assembly;
#[cfg(all(target_os = "linux", not(heapsift_portable)))]
mod full;
#[cfg(all(target_os = "linux", not(heapsift_portable)))]
mod odd;
#[cfg(all(target_os = "linux", not(heapsift_portable)))]
#[path = "../support/mod.rs"]
mod support;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

#[cfg(all(target_os = "linux", not(heapsift_portable)))]
support::suite! {
    programs: [
        odd::ordinary_stacks,
        odd::many_return_addresses,
        odd::code_without_tables,
        odd::wild_frame_pointers,
        odd::coroutines,
        odd::beside_a_cpu_profiler,
        full::every_amount_of_room,
        full::on_small_signal_stacks,
    ],
    tests: [
        odd::ordinary_stacks_are_whole,
        odd::stacks_are_whole_past_the_limit_on_rules,
        odd::a_stack_is_cut_at_code_without_tables,
        odd::a_wild_frame_pointer_is_not_followed,
        odd::coroutines_are_named,
        odd::a_cpu_profiler_may_unwind_through_us,
        full::a_nearly_full_stack_does_not_overflow,
        full::a_signal_stack_is_not_overrun,
    ],
}

#[cfg(not(all(target_os = "linux", not(heapsift_portable))))]
fn main() {
    println!("not run: these tests are of our own walker, which this build doesn't use");
}
