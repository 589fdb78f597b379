//! heapsift over jemalloc.

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOC: heapsift::Profiler<Jemalloc> = heapsift::Profiler::new(Jemalloc);

fn main() -> anyhow::Result<()> {
    runners::heapsift_profile::run()
}
