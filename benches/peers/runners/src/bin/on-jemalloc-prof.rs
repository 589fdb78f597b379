//! jemalloc's own profiler, walking with libunwind. The driver sets `_RJEM_MALLOC_CONF`.

use anyhow::{Context, Result, ensure};
use std::ffi::CStr;
use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOC: Jemalloc = Jemalloc;

const DUMP: &CStr = c"jemalloc.heap";

fn main() -> Result<()> {
    let request = runners::request()?;
    let interval = request.interval.context("jemalloc needs an interval")?;
    runners::run(request, || {
        // SAFETY: `prof.dump` takes a pointer to a C string.
        unsafe { tikv_jemalloc_ctl::raw::write(b"prof.dump\0", DUMP.as_ptr()) }
            .map_err(|error| anyhow::anyhow!("jemalloc wrote no profile: {error}"))?;
        profiled_bytes(&std::fs::read_to_string(DUMP.to_str()?)?, interval)
    })
}

/// A dump starts `heap_v2/<interval>`. Each stack is a line `@ <addresses>`, and then a line
/// `t*: <live blocks>: <live bytes> [<all blocks>: <all bytes>]` of its samples.
fn profiled_bytes(dump: &str, interval: u64) -> Result<u64> {
    ensure!(
        dump.starts_with(&format!("heap_v2/{interval}\n")),
        "jemalloc's interval is not {interval}"
    );
    let mut total = 0.0;
    for stack in dump.split("\n@").skip(1) {
        let (blocks, bytes) = stack
            .split(['[', ']'])
            .nth(1)
            .and_then(|counts| counts.split_once(": "))
            .context("a stack in jemalloc's profile has no counts")?;
        let (blocks, bytes) = (blocks.parse()?, bytes.parse()?);
        if blocks > 0 {
            total += runners::unsampled_bytes(blocks, bytes, interval);
        }
    }
    Ok(total as u64)
}
