//! Tests of the reports crate through its public interface, on profiles made by hand.

mod builder;
mod call_tree;
mod combine;
mod diff;
mod exports;
mod files;
mod findings;
mod golden;
mod histogram;
mod hostile;
mod html;
mod loader;
mod narrow;
mod origins;
mod remapped;
mod replicas;
mod resident;
mod screen;
mod sites;
mod timing;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
