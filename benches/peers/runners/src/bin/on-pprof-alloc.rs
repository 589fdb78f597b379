//! pprof-alloc's own sampler, with its frame-pointer walk and without its optional counters.

use pprof_alloc::PprofAlloc;

// The fallback of 0 turns sampling off, so a `PPROF_ALLOC_SAMPLE_RATE` that is not read fails
// the driver's check.
#[global_allocator]
static ALLOC: PprofAlloc = PprofAlloc::new().with_pprof_sample_rate_from_env(0);

fn main() -> anyhow::Result<()> {
    runners::run(runners::request()?, || {
        Ok(pprof_alloc::snapshot().pprof.alloc_space_bytes)
    })
}
