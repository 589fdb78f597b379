//! What the runners share: read the request, time the work, write the outcome.

use anyhow::{Context, Result};
use protocol::{Extent, OUTCOME_FILE, Outcome, Request};
use std::time::Instant;
use std::{env, fs};

#[cfg(feature = "heapsift")]
pub mod heapsift_profile;

/// The request in this program's argument.
pub fn request() -> Result<Request> {
    let argument = env::args()
        .nth(1)
        .context("this program is run by `peers`")?;
    Ok(serde_json::from_str(&argument)?)
}

/// Carries out the request with no profile to read back.
pub fn run_baseline() -> Result<()> {
    run_then(request()?, || Ok(None))
}

/// Carries out `request`. If it asks for the profile, `profiled_bytes` is called after the clock
/// has stopped, for the profile's estimate of all the bytes allocated.
pub fn run(request: Request, profiled_bytes: impl FnOnce() -> Result<u64>) -> Result<()> {
    run_then(request, || profiled_bytes().map(Some))
}

/// The bytes that sampled blocks stand for, if each byte had one chance in `interval`.
pub fn unsampled_bytes(blocks: u64, bytes: u64, interval: u64) -> f64 {
    let mean_size = bytes as f64 / blocks as f64;
    bytes as f64 / -(-mean_size / interval as f64).exp_m1()
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn run_then(request: Request, profiled_bytes: impl FnOnce() -> Result<Option<u64>>) -> Result<()> {
    let mut work = workloads::prepare(request.job);
    let mut outcome = Outcome::default();
    if request.extent != Extent::Input {
        let (start, cpu_start) = (Instant::now(), cpu_seconds());
        outcome.checksum = (0..request.job.repeats).fold(0, |sum, _| work().wrapping_add(sum));
        outcome.seconds = start.elapsed().as_secs_f64();
        outcome.cpu_seconds = cpu_seconds() - cpu_start;
    }
    if request.extent == Extent::Profile {
        outcome.profiled_bytes = profiled_bytes()?;
    }
    fs::write(OUTCOME_FILE, serde_json::to_vec(&outcome)?)?;
    if request.extent == Extent::Profile {
        // heaptrack finishes its file in an exit handler.
        std::process::exit(0);
    }
    // SAFETY: `_exit` has no preconditions. It skips the profilers' exit handlers, whose
    // instructions are no part of the work.
    unsafe { libc::_exit(0) }
}
