//! heapsift over the system allocator.

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

fn main() -> anyhow::Result<()> {
    runners::heapsift_profile::run()
}
