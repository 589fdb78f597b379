//! jemalloc, built without its profiler: the baseline of the profilers over jemalloc.

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOC: Jemalloc = Jemalloc;

fn main() -> anyhow::Result<()> {
    runners::run_baseline()
}
