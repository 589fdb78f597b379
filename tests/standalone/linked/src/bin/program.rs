//! A program with the profiler inside it, over the allocator that a feature picks.

#[path = "../work.rs"]
mod work;

#[cfg(not(any(feature = "mimalloc", feature = "tikv-jemallocator")))]
use std::alloc::System as Inner;

#[cfg(feature = "mimalloc")]
use mimalloc::MiMalloc as Inner;
#[cfg(all(feature = "tikv-jemallocator", not(feature = "mimalloc")))]
use tikv_jemallocator::Jemalloc as Inner;

#[global_allocator]
static ALLOC: heapsift::Profiler<Inner> = heapsift::Profiler::new(Inner);

fn main() {
    work::on_two_threads();
    print!("{}", std::any::type_name::<Inner>());
}
