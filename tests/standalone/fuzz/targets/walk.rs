//! Any rules, over a stack that changes between walks.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = heapsift_fuzz::walk_stacks(input);
});
