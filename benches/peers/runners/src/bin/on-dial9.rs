//! dial9's memory profiler alone: no tokio hooks, CPU profile, symbolizing or compression.

use anyhow::{Context, Result, ensure};
use dial9::DiskBuffer;
use dial9::format::{Decoder, DeserError};
use dial9::memory::{Dial9Allocator, MemoryProfiler, MemoryProfilingConfig};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

#[global_allocator]
static ALLOC: Dial9Allocator = Dial9Allocator::system();

/// dial9 samples the thread that writes its trace too, which is no part of the workload.
static WRITER_THREAD: AtomicU32 = AtomicU32::new(0);

#[derive(serde::Deserialize)]
struct AllocEvent {
    tid: u32,
    size: u64,
}

#[derive(serde::Deserialize)]
struct OverflowEvent {
    dropped_allocs: u64,
}

fn main() -> Result<()> {
    let request = runners::request()?;
    let config = match request.interval {
        // The other samplers all follow frees, so at equal intervals dial9 does too.
        Some(bytes) => MemoryProfilingConfig::builder()
            .sample_rate_bytes(bytes)
            .track_liveset(true)
            .build(),
        None => MemoryProfilingConfig::default(),
    };
    let interval = config.sample_rate_bytes();
    let recorder = dial9::recorder(DiskBuffer::single_file("trace.bin")?)
        .on_recording_thread_start(|| {
            WRITER_THREAD.store(dial9::core::current_tid(), Relaxed);
            || ()
        })
        .build();
    let _guard = MemoryProfiler::from_config(config).install(recorder.handle().clone())?;
    runners::run(request, || {
        recorder.graceful_shutdown(Duration::from_secs(10));
        profiled_bytes(
            &std::fs::read("trace.0.bin").context("dial9 left no trace")?,
            interval,
        )
    })
}

/// When the writer falls behind, dial9 drops samples that it has taken and counts them. They are
/// reckoned to be like the others.
fn profiled_bytes(trace: &[u8], interval: u64) -> Result<u64> {
    let (mut bytes, mut kept, mut dropped) = (0.0, 0.0, 0.0);
    let mut decoder = Decoder::new(trace).context("dial9's trace has no header")?;
    decoder.try_for_each_event(|event| {
        match event.name {
            "AllocEvent" => {
                let AllocEvent { tid, size } = event.deserialize()?;
                kept += 1.0;
                if tid != WRITER_THREAD.load(Relaxed) {
                    bytes += runners::unsampled_bytes(1, size, interval);
                }
            }
            "MemoryProfileOverflowEvent" => {
                dropped += event.deserialize::<OverflowEvent>()?.dropped_allocs as f64;
            }
            _ => {}
        }
        Ok::<(), DeserError>(())
    })?;
    ensure!(kept > 0.0, "dial9's trace has no samples");
    Ok((bytes * (kept + dropped) / kept) as u64)
}
