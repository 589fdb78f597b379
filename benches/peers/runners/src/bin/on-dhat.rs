//! dhat, which records every allocation with its innermost 10 frames.

#[global_allocator]
static ALLOC: dhat::Alloc = dhat::Alloc;

fn main() -> anyhow::Result<()> {
    let _profiler = dhat::Profiler::new_heap();
    runners::run(runners::request()?, || {
        Ok(dhat::HeapStats::get().total_bytes)
    })
}
