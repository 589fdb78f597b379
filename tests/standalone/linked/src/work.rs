//! The allocations that `tests/linking.rs` looks for, whichever way they were linked.

use std::hint::black_box;
use std::thread;

#[allow(clippy::duplicated_attributes, reason = "two libraries of one kind")]
#[link(name = "c_with_tables", kind = "static")]
#[link(name = "c_without_tables", kind = "static")]
unsafe extern "C" {
    safe fn c_with_tables(callback: extern "C" fn(), length: u32);
    safe fn c_without_tables(callback: extern "C" fn(), length: u32);
}

#[inline(never)]
fn keep() {
    black_box(vec![0u8; 300_000]).leak();
}

#[inline(never)]
fn churn() {
    for _ in 0..1000 {
        let mut block = black_box(Vec::<u8>::with_capacity(100));
        block.reserve_exact(900);
        black_box(block);
    }
}

extern "C" fn under_c() {
    black_box(Vec::<u8>::with_capacity(200_000));
}

extern "C" fn under_bare_c() {
    black_box(Vec::<u8>::with_capacity(100_000));
}

pub fn on_this_thread() {
    churn();
    c_with_tables(under_c, 100);
    c_without_tables(under_bare_c, 100);
}

#[allow(dead_code, reason = "the plugin leaks nothing of its own")]
pub fn on_two_threads() {
    thread::spawn(keep).join().unwrap();
    on_this_thread();
}
