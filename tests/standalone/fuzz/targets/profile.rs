//! Any bytes as a `.json` profile.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|input: &[u8]| heapsift_fuzz::load_and_render(input));

fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
    match heapsift_fuzz::mutate_json(&buffer[..len], seed) {
        Some(json) if json.len() <= max_len => {
            buffer[..json.len()].copy_from_slice(&json);
            json.len()
        }
        _ => fuzzer_mutate(buffer, len, max_len),
    }
});
