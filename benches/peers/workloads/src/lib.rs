//! Allocation-heavy work on seeded inputs. This crate knows no profiler, so a change to one
//! does not rebuild it, and both sides of a comparison link the same machine code.

mod bare;
mod btree;
mod channel;
mod deep;
mod json;
mod live;
mod patterns;
mod server;
mod source;
mod text;
mod work;

use fastrand::Rng;
use protocol::{Job, Workload};
pub use work::Work;

/// Makes a job's input, which is the same on every run.
pub fn prepare(job: Job) -> Work {
    let rng = Rng::with_seed(1);
    match job.workload {
        Workload::Json => json::prepare(rng),
        Workload::Syn => source::prepare(rng),
        Workload::Regex => patterns::prepare(rng),
        Workload::Btree => btree::prepare(rng),
        Workload::Channel => channel::prepare(rng),
        Workload::Deep => deep::prepare(rng, job),
        Workload::Live => live::prepare(rng),
        Workload::Server => server::prepare(rng, job),
        Workload::Bare => bare::prepare(job),
    }
}
