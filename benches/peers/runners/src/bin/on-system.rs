//! The system allocator alone: the baseline, and the program that heaptrack runs.

use std::alloc::System;

#[global_allocator]
static ALLOC: System = System;

fn main() -> anyhow::Result<()> {
    runners::run_baseline()
}
