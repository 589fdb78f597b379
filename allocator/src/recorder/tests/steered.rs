//! When `auto` is coarse, and when it is not.

use heapsift_sampler::steering::{COARSE, ROUND_WORK};
use heapsift_sampler::{Interval, auto};

use super::Scaled;
use super::program::{Caller, Program};
use crate::recorder::{Block, RUST_HEAP, Recorder};

type Large = Scaled<4096, 1024>;
const SIZE: usize = 16 << 10;
const MIB: usize = 1 << 20;

/// Allocates and frees so many rounds' worth in one heap, and returns the samples that it took.
fn churn(program: &mut Program<'_, Large>, heap: u16, rounds: u64) -> u64 {
    let samples = |program: &mut Program<'_, Large>| -> u64 {
        program.snapshot().sites.iter().map(|it| it.samples).sum()
    };
    let (before, mut caller) = (samples(program), Caller::numbered(0, 1));
    caller.context.heap = heap;
    for _ in 0..rounds * ROUND_WORK / SIZE as u64 {
        program.tick(100);
        let block = program.allocate(&caller, SIZE);
        program.free(heap, block);
    }
    samples(program) - before
}

/// The number of blocks that hold a point is binomial, so it is within 4σ of its mean.
#[track_caller]
fn assert_sampled_at(interval: u64, program: &mut Program<'_, Large>, heap: u16) {
    let chance = 1.0 - (-(SIZE as f64) / interval as f64).exp();
    let mean = (2 * ROUND_WORK / SIZE as u64) as f64 * chance;
    let samples = churn(program, heap, 2) as f64;
    assert!((samples - mean).abs() < 4.0 * mean.sqrt(), "{samples}");
}

fn hold(program: &mut Program<'_, Large>, caller: usize, bytes: usize) -> Vec<Block> {
    let caller = Caller::numbered(caller, 1);
    Vec::from_iter((0..bytes / SIZE).map(|_| program.allocate(&caller, SIZE)))
}

fn level_program(recorder: &Recorder<Large>, interval: Interval) -> Program<'_, Large> {
    let mut program = Program::new(recorder, interval, 1);
    churn(&mut program, RUST_HEAP, 10);
    program
}

#[test]
fn a_level_heap_is_coarse_until_it_grows_and_again_when_it_has_stopped() {
    let recorder = Box::new(Recorder::new());
    let program = &mut level_program(&recorder, Interval::AUTO);
    assert_sampled_at(COARSE, program, RUST_HEAP);
    hold(program, 1, MIB / 2);
    assert_sampled_at(auto::SETTLED, program, RUST_HEAP);
    churn(program, RUST_HEAP, 9);
    assert_sampled_at(COARSE, program, RUST_HEAP);
    let summary = program.snapshot().summary;
    let intervals = (summary.max_interval(), summary.growth_interval());
    assert_eq!(intervals, (COARSE, Some(auto::SETTLED)));
}

#[test]
fn a_short_run_an_uncounted_heap_and_a_fixed_interval_are_never_coarse() {
    let recorder = Box::new(Recorder::new());
    let program = &mut Program::new(&recorder, Interval::AUTO, 1);
    churn(program, RUST_HEAP, 7);
    assert_eq!(program.snapshot().summary.max_interval(), auto::SETTLED);
    churn(program, RUST_HEAP, 3);
    assert_sampled_at(auto::SETTLED, program, 1);
    assert_sampled_at(COARSE, program, RUST_HEAP);
    recorder.set_interval(Interval::bytes(auto::SETTLED));
    churn(program, RUST_HEAP, 2);
    assert_sampled_at(auto::SETTLED, program, RUST_HEAP);
}

#[test]
fn a_reader_can_ask_for_fine_samples() {
    let recorder = Box::new(Recorder::new());
    let program = &mut level_program(&recorder, Interval::AUTO);
    recorder.hold_fine();
    assert_sampled_at(auto::SETTLED, program, RUST_HEAP);
    recorder.release_fine();
    churn(program, RUST_HEAP, 2);
    assert_sampled_at(COARSE, program, RUST_HEAP);
}

#[test]
fn a_seed_repeats_a_run_at_any_speed() {
    let [slow, fast] = [1 << 30, 0].map(|pause_ns| {
        let recorder = Box::new(Recorder::new());
        let program = &mut level_program(&recorder, Interval::AUTO);
        [0, MIB, 0, 0].map(|bytes| {
            program.now_ns += pause_ns;
            hold(program, 1, bytes);
            churn(program, RUST_HEAP, 4)
        })
    });
    assert_eq!(slow, fast);
}

#[test]
fn a_peak_that_is_higher_by_a_hair_keeps_the_finer_samples() {
    let recorder = Box::new(Recorder::new());
    let program = &mut Program::new(&recorder, Interval::AUTO, 1);
    let peak_after = |program: &mut Program<'_, Large>, caller, bytes| {
        for block in hold(program, caller, bytes) {
            program.free(RUST_HEAP, block);
        }
        churn(program, RUST_HEAP, 20);
        let summary = program.snapshot().summary;
        assert!(summary.totals.peak.abs_diff(bytes as u64) <= 64 << 10);
        summary.peak_at_ns
    };
    let first_ns = peak_after(program, 1, 64 * MIB);
    assert_eq!(peak_after(program, 2, 64 * MIB + MIB / 4), first_ns);
    assert!(peak_after(program, 3, 65 * MIB) > first_ns);
}
