//! Any bytes as a module's unwind tables.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| heapsift_fuzz::read_tables(input));
