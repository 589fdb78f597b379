//! A program whose rows need all of its debug info: an inlined function, and a dependency's code.

use std::hint::black_box;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

#[inline(always)]
fn inlined() -> Vec<u8> {
    Vec::with_capacity(black_box(300_000))
}

#[inline(never)]
fn parse(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}

fn main() {
    let _kept = black_box(inlined());
    let text = format!("{:?}", str::from_utf8(&[b'x'; 10_000]).unwrap());
    black_box(parse(&text));
}
