//! With sampling, estimates are unbiased and their stated variances are honest.

use heapsift_sampler::Interval;
use rand::RngExt;

use super::model::{Life, Model};
use super::program::{Caller, Program, THREADS};
use super::{Roomy, Scaled, sites};
use crate::recorder::thread_sampler::MAX_UNSEEN;
use crate::recorder::{Estimate, Limits, RUST_HEAP, Recorder, Snapshot};

/// Independent estimates' errors, each with the variance that was stated for it.
#[derive(Default)]
struct Errors(Vec<(f64, f64)>);

impl Errors {
    fn add(&mut self, (estimate, variance): (f64, f64), truth: u64) {
        self.0.push((estimate - truth as f64, variance));
    }

    fn stated_variance(&self) -> f64 {
        self.0.iter().map(|(_, variance)| variance).sum()
    }

    /// Their sum is near normal, so it is over 4σ from zero for 1 seed in 15,000.
    #[track_caller]
    fn assert_unbiased(&self) {
        let sum: f64 = self.0.iter().map(|(error, _)| error).sum();
        let sigmas = sum / self.stated_variance().sqrt();
        assert!(sigmas.abs() < 4.0, "the bias is {sigmas:.1}σ");
    }

    /// Of 1,600 intervals, the share that covers the truth has a σ of 0.55%.
    #[track_caller]
    fn assert_intervals_cover(&self) {
        assert!(self.0.len() >= 1600);
        let covers = |(error, variance): &&(f64, f64)| error.abs() <= 1.96 * variance.sqrt();
        let share = self.0.iter().filter(covers).count() as f64 / self.0.len() as f64;
        println!("{share:.3} are covered");
        assert!((0.93..=0.97).contains(&share));
    }
}

fn bytes_of(estimate: Estimate) -> (f64, f64) {
    (estimate.bytes as f64, estimate.variance)
}

struct Run<'r, L: Limits> {
    program: Program<'r, L>,
    model: Model,
    callers: Vec<Caller>,
}

impl<'r, L: Limits> Run<'r, L> {
    fn new(recorder: &'r Recorder<L>, interval: Interval, seed: u64, callers: usize) -> Self {
        Self {
            program: Program::new(recorder, interval, seed),
            model: Model::default(),
            callers: Vec::from_iter((0..callers).map(|number| Caller::numbered(number, 1))),
        }
    }

    /// Allocates for a random caller. Each caller has sizes of its own, up to `largest`.
    fn allocate(&mut self, largest: usize) {
        let random = &mut self.program.random;
        let caller = random.random_range(0..self.callers.len());
        let size = random.random_range(1..=largest * (4 + caller % 5) / 8);
        let block = self.program.allocate(&self.callers[caller], size);
        let heap = self.callers[caller].context.heap;
        (self.model).add(Life::new(caller, heap, block, self.program.now_ns));
    }

    /// Frees a random block, or gives it to `realloc`.
    fn free(&mut self, may_reallocate: bool) {
        if self.model.live.is_empty() {
            return;
        }
        let place = self.program.random.random_range(0..self.model.live.len());
        let (now_ns, old) = (self.program.now_ns, self.model.at(place));
        self.model.remove(place, now_ns);
        if may_reallocate && old.heap == RUST_HEAP {
            let caller = &self.callers[old.caller];
            let block = (self.program).reallocate(old.block, caller, old.block.size + 8);
            (self.model).add(Life::new(old.caller, old.heap, block, now_ns));
        } else {
            self.program.free(old.heap, old.block);
        }
    }

    /// Frees a random block, and allocates its like.
    fn replace(&mut self) {
        let place = self.program.random.random_range(0..self.model.live.len());
        let (now_ns, old) = (self.program.now_ns, self.model.at(place));
        self.model.remove(place, now_ns);
        self.program.free(old.heap, old.block);
        let block = (self.program).allocate(&self.callers[old.caller], old.block.size);
        (self.model).add(Life::new(old.caller, old.heap, block, now_ns));
    }

    /// Takes a snapshot, and holds its counted figures to the model's.
    #[track_caller]
    fn snapshot_with_true_totals(&mut self) -> Snapshot {
        let snapshot = self.program.snapshot();
        let (totals, level) = (snapshot.summary.totals, self.model.level(RUST_HEAP));
        assert_eq!(
            (totals.allocated, totals.live),
            (level.allocated, level.live)
        );
        assert!(totals.peak.abs_diff(level.peak) <= THREADS as u64 * MAX_UNSEEN);
        snapshot
    }

    /// Each caller's site.
    fn ids(&self, snapshot: &Snapshot) -> Vec<usize> {
        let ids = sites::by_name(snapshot);
        let id_of = |caller: &Caller| ids[&(caller.context, caller.path())];
        self.callers.iter().map(id_of).collect()
    }

    fn bytes_by_caller(&self, is_counted: impl Fn(&Life) -> bool) -> Vec<u64> {
        let mut bytes = vec![0; self.callers.len()];
        for life in self.model.lives.iter().filter(|life| is_counted(life)) {
            bytes[life.caller] += life.size();
        }
        bytes
    }
}

/// Each site holds about 50 samples or more, which is enough for its error to be near normal.
#[test]
fn estimates_are_unbiased_and_their_intervals_cover_the_truth() {
    let [mut allocated, mut live, mut at_peak, mut midway] = <[Errors; 4]>::default();
    for seed in 0..100 {
        let recorder = Recorder::<Roomy>::new();
        let mut run = Run::new(&recorder, Interval::bytes(1024), seed, 20);
        (run.callers[16..].iter_mut()).for_each(|caller| caller.context.heap = 1);
        for _ in 0..6000 {
            run.program.tick(20_000);
            match run.program.random.random_range(0..200) {
                0 => run.program.unregister(),
                1 => run.program.replace_thread(),
                2..10 => run.program.register(),
                10 => recorder.set_interval(Interval::bytes(700)),
                11 => recorder.set_interval(Interval::bytes(1500)),
                draw @ 12..40 => run.free(draw < 24),
                _ => run.allocate(1400),
            }
        }
        for _ in 0..1200 {
            run.program.tick(20_000);
            run.free(false);
        }
        let snapshot = run.snapshot_with_true_totals();

        let checkpoint = snapshot.summary.timeline.len() * 3 / 4;
        let [now, then, peak] = [
            run.program.now_ns,
            snapshot.summary.timeline[checkpoint].at_ns,
            snapshot.summary.peak_at_ns,
        ]
        .map(|ns| run.bytes_by_caller(|life| life.is_live_after(ns)));
        let ever = run.bytes_by_caller(|_| true);
        for (caller, id) in run.ids(&snapshot).into_iter().enumerate() {
            let site = &snapshot.sites[id];
            allocated.add(bytes_of(site.allocated), ever[caller]);
            live.add(bytes_of(site.live), now[caller]);
            midway.add(sites::held_at(&snapshot, id, checkpoint), then[caller]);
            if site.context.heap == RUST_HEAP {
                at_peak.add(bytes_of(site.at_peak), peak[caller]);
            }
        }
    }
    for errors in [allocated, live, at_peak, midway] {
        errors.assert_unbiased();
        errors.assert_intervals_cover();
    }
}

/// Each site holds about 60 coarse samples. The sizes lie on both sides of the fine interval.
#[test]
fn estimates_stay_right_while_auto_moves_both_ways() {
    let [mut allocated, mut live] = <[Errors; 2]>::default();
    for seed in 0..100 {
        let recorder = Box::new(Recorder::<Scaled<4096, 1024>>::new());
        let mut run = Run::new(&recorder, Interval::AUTO, seed, 16);
        let (mut was_coarse, mut turns) = (false, 0);
        for step in 0..13_500 {
            run.program.tick(100);
            match step {
                ..3000 | 12_500..12_600 => run.allocate(480 << 10),
                _ => run.replace(),
            }
            let is_coarse = recorder.control.settings().is_coarse();
            turns += u32::from(std::mem::replace(&mut was_coarse, is_coarse) != is_coarse);
        }
        assert!(turns >= 2, "seed {seed}");
        let snapshot = run.snapshot_with_true_totals();
        let ever = run.bytes_by_caller(|_| true);
        let now = run.bytes_by_caller(|life| life.is_live_after(run.program.now_ns));
        for (caller, id) in run.ids(&snapshot).into_iter().enumerate() {
            allocated.add(bytes_of(snapshot.sites[id].allocated), ever[caller]);
            live.add(bytes_of(snapshot.sites[id].live), now[caller]);
        }
    }
    for errors in [allocated, live] {
        errors.assert_unbiased();
        errors.assert_intervals_cover();
    }
}

/// The small blocks are most of the count, and about 50 samples.
#[test]
fn a_count_of_blocks_has_its_own_variance_and_one_size_is_kept() {
    let mut counts = Errors::default();
    for seed in 0..100 {
        let recorder = Recorder::<Roomy>::new();
        let mut run = Run::new(&recorder, Interval::bytes(1024), seed, 16);
        for (index, caller) in run.callers.iter().enumerate() {
            for step in 0..500 {
                let size = if step % 5 == 0 && index > 0 { 900 } else { 128 };
                let block = run.program.allocate(caller, size);
                run.program.free(RUST_HEAP, block);
            }
        }
        let snapshot = run.program.snapshot();
        for (index, id) in run.ids(&snapshot).into_iter().enumerate() {
            let site = &snapshot.sites[id];
            counts.add((site.allocated.count, site.count_variance), 500);
            assert_eq!(site.common_size, (index == 0).then_some(128));
        }
    }
    counts.assert_unbiased();
    counts.assert_intervals_cover();
}

#[test]
fn auto_keeps_the_live_table_from_filling_and_stays_unbiased() {
    type Small = Scaled<16, 16>;
    let mut live = Errors::default();
    for seed in 0..40 {
        let recorder = Recorder::<Small>::new();
        let mut run = Run::new(&recorder, Interval::AUTO, seed, 4);
        for _ in 0..3000 {
            run.program.tick(1000);
            run.allocate(32 << 10);
        }
        let snapshot = run.program.snapshot();
        assert_eq!(snapshot.summary.untracked_bytes[0], 0);
        let truths = run.bytes_by_caller(|_| true);
        for (id, truth) in run.ids(&snapshot).into_iter().zip(truths) {
            live.add(bytes_of(snapshot.sites[id].live), truth);
        }
    }
    live.assert_unbiased();
}

/// Every block is sampled, so all the error is the reservoir's.
#[test]
fn a_history_that_overflows_stays_unbiased() {
    let mut by_caller = <[Errors; 5]>::default();
    for seed in 0..200 {
        let recorder = Recorder::<Scaled<16, 8>>::new();
        let mut run = Run::new(&recorder, Interval::bytes(1), seed, by_caller.len());
        for step in 0..700 {
            run.program.tick(400_000);
            match step >= 100 && step % 2 == 0 {
                true => run.free(false),
                false => run.allocate(1000),
            }
        }
        let snapshot = run.program.snapshot();
        let checkpoint = snapshot.summary.timeline.len() / 2;
        // The event that logged the checkpoint may be in it or not, which is under 1% of σ².
        let ns = snapshot.summary.timeline[checkpoint].at_ns - 1;
        let truths = run.bytes_by_caller(|life| life.is_live_after(ns));
        for (caller, id) in run.ids(&snapshot).into_iter().enumerate() {
            by_caller[caller].add(sites::held_at(&snapshot, id, checkpoint), truths[caller]);
        }
    }
    by_caller.iter().for_each(Errors::assert_unbiased);
    let all = Errors(by_caller.into_iter().flat_map(|errors| errors.0).collect());
    all.assert_unbiased();
    // Of two entries only one stays, so a site's errors partly cancel: its variance is overstated by
    // up to the chance that both are its own, a fifth. The ratio of 1,000 squares has a σ of 5%.
    let squares: f64 = all.0.iter().map(|(error, _)| error * error).sum();
    let ratio = squares / all.stated_variance();
    assert!(
        (0.6..1.2).contains(&ratio),
        "{ratio:.2} of the stated variance"
    );
}
