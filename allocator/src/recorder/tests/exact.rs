//! At an interval of 1, every figure of a snapshot equals the model's.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use heapsift_sampler::Interval;
use rand::RngExt;

use super::model::{Life, Model};
use super::program::{Caller, Program, THREADS};
use super::sites::{self, Name};
use super::{Cramped, Random, Roomy};
use crate::recorder::{
    Block, Context, Estimate, Limits, MAX_HEAPS, OVERFLOW, OVERFLOW_HEAP, RUST_HEAP, Recorder,
    Site, Snapshot,
};

/// The last heap's allocations are recorded, but its frees are not.
const NAMED_HEAPS: [u16; 3] = [1, MAX_HEAPS, OVERFLOW_HEAP];

/// Stacks that share outer frames, inner frames or both. With `twins`, some differ only in phase.
fn random_callers(random: &mut Random, twins: bool) -> Vec<Caller> {
    let mut callers = Vec::<Caller>::new();
    while callers.len() < 60 {
        let depth = random.random_range(1..40);
        let frame = |_| 5000 + u64::from(random.random_bool(0.15));
        let mut caller = Caller {
            frames: (0..depth).map(frame).collect(),
            is_cut: random.random_bool(0.1),
            context: Context {
                heap: *(NAMED_HEAPS.get(random.random_range(0..9))).unwrap_or(&RUST_HEAP),
                phase: random.random_range(0..3),
            },
        };
        let is_like = |other: &Caller| {
            (other.context.heap, other.path()) == (caller.context.heap, caller.path())
        };
        if !callers.iter().any(is_like) {
            callers.push(caller.clone());
            caller.context.phase += 1;
            callers.extend((twins && random.random()).then_some(caller));
        }
    }
    callers
}

struct Run<'r, L: Limits> {
    program: Program<'r, L>,
    model: Model,
    callers: Vec<Caller>,
    untracked_bytes: BTreeMap<u16, u64>,
    /// The lives that a free has ended, and not a `realloc` or a reset.
    freed: Vec<Life>,
}

impl<L: Limits> Run<'_, L> {
    /// One random event. The heaps grow or shrink with `is_growing`.
    fn step(&mut self, is_growing: bool) {
        let longest_ns = 1 << self.program.random.random_range(4..24);
        self.program.tick(longest_ns);
        let (now_ns, random) = (self.program.now_ns, &mut self.program.random);
        let caller = random.random_range(0..self.callers.len());
        let heap = self.callers[caller].context.heap;
        let size = random.random_range(1..2usize << 12) >> random.random_range(0..12) | 1;
        let place = random.random_range(0..self.model.live.len().max(1));
        let old = (!self.model.live.is_empty()).then(|| self.model.at(place));
        let in_rust_heap = old.filter(|old| old.heap == RUST_HEAP && heap == RUST_HEAP);
        let frees = if is_growing { 15 } else { 60 };
        match (random.random_range(0..100), old, in_rust_heap) {
            (0, ..) => self.program.unregister(),
            (1, ..) => self.program.replace_thread(),
            (2..6, ..) => self.program.register(),
            (6, ..) => self.program.set_enabled(false),
            (7..13, ..) => self.program.set_enabled(true),
            (13, ..) if heap != RUST_HEAP => {
                self.program.reset(heap);
                self.model.reset(heap, now_ns);
                self.untracked_bytes.remove(&heap);
            }
            (14..18, _, Some(old)) => self.program.fail_to_reallocate(old.block),
            (18..30, _, Some(old)) => {
                self.model.remove(place, now_ns);
                let block = (self.program).reallocate(old.block, &self.callers[caller], size);
                self.add(caller, block, size > old.block.size);
            }
            (draw, Some(old), _) if draw >= 100 - frees => {
                self.freed.push(self.model.remove(place, now_ns));
                self.program.free(old.heap, old.block);
            }
            _ => {
                let block = self.program.allocate(&self.callers[caller], size);
                self.add(caller, block, false);
            }
        }
    }

    /// Tells the model of a block that has just been allocated.
    fn add(&mut self, caller: usize, block: Block, regrown: bool) {
        let (recorder, heap) = (self.program.recorder, self.callers[caller].context.heap);
        let mut life = Life::new(caller, heap, block, self.program.now_ns);
        (life.regrown, life.is_seen) = (regrown, recorder.is_enabled());
        life.is_followed = life.is_seen && heap <= MAX_HEAPS;
        if life.is_followed {
            // Each thread may keep a slot for itself, so only the recorder can say when the last is
            // gone. The model checks that it says so neither too early nor too late.
            let untracked = self.untracked_bytes.entry(heap).or_default();
            let stated = &recorder.heaps[usize::from(heap)].untracked_bytes;
            life.is_followed = stated.load(Relaxed) == *untracked;
            let live = (0..self.model.live.len()).map(|place| self.model.at(place));
            let used = live
                .filter(|old| old.heap == heap && old.is_followed)
                .count();
            let slots = L::LIVE_SEGMENTS.iter().sum::<u32>() as usize;
            if life.is_followed {
                assert!(used < slots);
            } else {
                assert!(used + THREADS >= slots, "full at {used} of {slots}");
                *untracked += life.size();
            }
        }
        self.model.add(life);
    }

    fn check_totals(&self, snapshot: &Snapshot) {
        let (totals, level) = (snapshot.summary.totals, self.model.level(RUST_HEAP));
        assert_eq!(
            (
                totals.allocated,
                totals.live,
                totals.peak,
                snapshot.summary.peak_at_ns
            ),
            (level.allocated, level.live, level.peak, level.peak_at_ns)
        );
        for (heap, &bytes) in (0..).zip(&snapshot.summary.untracked_bytes) {
            assert_eq!(bytes, *self.untracked_bytes.get(&heap).unwrap_or(&0));
        }
        let in_rust_heap = || (self.model.lives.iter()).filter(|life| life.heap == RUST_HEAP);
        let sizes = in_rust_heap().filter(|life| life.is_seen).map(Life::size);
        let freed = in_rust_heap().filter(|life| life.is_followed && life.died_ns != u64::MAX);
        let lifetimes = freed.map(|life| life.died_ns - life.born_ns);
        for (stated, values) in [
            (&snapshot.summary.sizes, Vec::from_iter(sizes)),
            (&snapshot.summary.lifetimes, Vec::from_iter(lifetimes)),
        ] {
            assert_eq!(stated.min, *values.iter().min().unwrap_or(&0));
            assert_eq!(stated.max, *values.iter().max().unwrap_or(&0));
            let mut below = 0.0;
            for &(start, count) in stated.bins.iter().chain(&[(u64::MAX, 0.0)]) {
                assert_eq!(
                    below,
                    values.iter().filter(|&&value| value < start).count() as f64
                );
                below += count;
            }
        }
    }

    /// A stack that found no room keeps its outer frames, or none.
    fn check_frees(&self, snapshot: &Snapshot) {
        let mut stated = BTreeMap::<_, u64>::new();
        for free in &snapshot.summary.frees {
            *stated.entry(sites::path(snapshot, free.node)).or_default() += free.at_peak.bytes;
        }
        let mut expected = BTreeMap::<_, u64>::new();
        for life in &self.freed {
            let is_owned = life.heap == RUST_HEAP
                && life.is_followed
                && life.died_ns - life.born_ns >= 200_000;
            if is_owned && life.is_live_after(snapshot.summary.peak_at_ns) {
                let whole = Caller::freeing(life.block).path();
                let mut outer = (1..=whole.len()).rev().map(|len| &whole[..len]);
                let path = outer
                    .find(|path| stated.contains_key(*path))
                    .unwrap_or(&[OVERFLOW]);
                assert!(path == whole || L::WHOLE_SITES == Cramped::WHOLE_SITES);
                *expected.entry(path.to_vec()).or_default() += life.size();
            }
        }
        assert_eq!(stated, expected);
    }

    /// Each site, with the lives that are charged to it. A held site and its shortened one are given
    /// together where not all of a caller's live blocks are held.
    fn charge(&self, snapshot: &Snapshot, ids: &BTreeMap<Name, usize>) -> Vec<Group> {
        let mut groups = BTreeMap::<usize, Group>::new();
        for (number, caller) in self.callers.iter().enumerate() {
            let is_its = |life: &&Life| life.caller == number && life.is_seen;
            let lives: Vec<Life> = self.model.lives.iter().filter(is_its).copied().collect();
            let Some(&Life { heap, .. }) = lives.first() else {
                continue;
            };
            let longest_suffix = |context| {
                (1..=caller.frames.len()).find_map(|skipped| {
                    let path = [&[OVERFLOW], &caller.frames[skipped..]].concat();
                    ids.get(&(context, path))
                })
            };
            let heap_only = Context { heap, phase: 0 };
            let mut whole = ids.get(&(caller.context, caller.path()));
            let mut short = longest_suffix(caller.context);
            if whole.is_none() && short.is_none() {
                whole = ids.get(&(heap_only, caller.path()));
                short = ids.get(&(heap_only, vec![OVERFLOW]));
            }
            let has_all = |&&id: &&usize| snapshot.sites[id].samples == lives.len() as u64;
            let owner = *whole
                .filter(has_all)
                .or(short)
                .expect("a caller has no site");
            let group = groups.entry(owner).or_insert_with(|| Group {
                ids: vec![owner],
                lives: Vec::new(),
            });
            if let Some(&held) = whole.filter(|&&id| id != owner) {
                let site = &snapshot.sites[held];
                let live = lives.iter().filter(|life| life.died_ns == u64::MAX);
                assert_eq!(site.allocated, site.live);
                assert!(site.live.bytes <= live.map(Life::size).sum());
                group.ids.push(held);
            }
            group.lives.extend(lives);
        }
        for (name, id) in ids {
            let is_charged = groups.values().any(|group| group.ids.contains(id));
            assert!(is_charged || snapshot.sites[*id].samples == 0, "{name:?}");
        }
        groups.into_values().collect()
    }

    fn check_sites(&self, snapshot: &Snapshot, group: &Group) {
        let sites = || group.ids.iter().map(|&id| &snapshot.sites[id]);
        let stated = |figure: fn(&Site) -> Estimate| {
            assert!(sites().all(|site| figure(site).variance == 0.0));
            sites().map(figure).fold((0, 0.0), |sum, part| {
                (sum.0 + part.bytes, sum.1 + part.count)
            })
        };
        let sum = |is_counted: &dyn Fn(&Life) -> bool| {
            let counted = group.lives.iter().filter(|life| is_counted(life));
            counted.fold((0, 0.0), |sum, life| (sum.0 + life.size(), sum.1 + 1.0))
        };
        let held_after = |ns| sum(&|life| life.is_followed && life.is_live_after(ns));
        let peak_at_ns = self.model.level(group.lives[0].heap).peak_at_ns;
        assert_eq!(stated(|site| site.allocated), sum(&|_| true));
        assert_eq!(stated(|site| site.live), held_after(self.program.now_ns));
        assert_eq!(stated(|site| site.at_peak), held_after(peak_at_ns));
        let regrown: f64 = sites().map(|site| site.regrown_count).sum();
        assert_eq!(regrown, sum(&|life| life.regrown).1);
        let (mut size_limit, mut lifetime_limit) = (16, 100);
        for bucket in 0..9 {
            let up_to = |counts: &[f32]| f64::from(counts[..=bucket].iter().sum::<f32>());
            let sizes: f64 = sites().map(|site| up_to(&site.sizes)).sum();
            assert_eq!(sizes, sum(&|life| life.size() <= size_limit).1);
            let lifetimes: f64 = sites().map(|site| up_to(&site.lifetimes)).sum();
            let is_short =
                |life: &Life| life.is_followed && life.died_ns - life.born_ns <= lifetime_limit;
            assert_eq!(lifetimes, sum(&is_short).1);
            (size_limit, lifetime_limit) = (4 * size_limit, 10 * lifetime_limit);
        }
    }

    /// A checkpoint is logged during an event, so it shows the heap just before that or just after.
    fn check_timeline(&self, snapshot: &Snapshot, groups: &[Group]) {
        let timeline = &snapshot.summary.timeline;
        assert!(timeline.is_sorted_by_key(|checkpoint| checkpoint.at_ns));
        assert!(timeline.is_sorted_by_key(|checkpoint| checkpoint.blocks));
        let highest = timeline.iter().map(|checkpoint| checkpoint.highest_bytes);
        assert_eq!(highest.max(), Some(snapshot.summary.totals.peak));
        let mut series = vec![vec![0.0; timeline.len()]; snapshot.sites.len()];
        for span in &snapshot.spans {
            assert_eq!(span.variance, 0.0);
            for checkpoint in span.checkpoints.clone() {
                series[span.site as usize][usize::from(checkpoint)] += span.bytes;
            }
        }
        for (index, checkpoint) in timeline.iter().enumerate() {
            let (before, after) = (checkpoint.at_ns.saturating_sub(1), checkpoint.at_ns);
            let agrees_with = |ns| {
                groups.iter().all(|group| {
                    let is_held = |life: &&Life| life.is_followed && life.is_live_after(ns);
                    let bytes: u64 = group.lives.iter().filter(is_held).map(Life::size).sum();
                    group.ids.iter().map(|&id| series[id][index]).sum::<f64>() == bytes as f64
                })
            };
            assert!(agrees_with(before) || agrees_with(after), "{checkpoint:?}");
            // In the middle of a `realloc`, neither block is live.
            let is_level = |(from, to)| {
                let is_live = |life: &Life| life.is_live_after(from) && life.is_live_after(to);
                checkpoint.live_bytes
                    == (self.model).bytes(|life| life.heap == RUST_HEAP && is_live(life))
            };
            let candidates = [(before, before), (after, after), (before, after)];
            assert!(candidates.into_iter().any(is_level), "{checkpoint:?}");
        }
    }
}

struct Group {
    ids: Vec<usize>,
    lives: Vec<Life>,
}

/// Checks several snapshots of a random run, and returns the last. The model's sums never fall, so
/// neither do those that equal them.
fn run<L: Limits>(seed: u64, twins: bool) -> Snapshot {
    println!("seed {seed}");
    let recorder = Recorder::<L>::new();
    let mut program = Program::new(&recorder, Interval::bytes(1), seed);
    let mut run = Run {
        callers: random_callers(&mut program.random, twins),
        program,
        model: Model::default(),
        untracked_bytes: BTreeMap::new(),
        freed: Vec::new(),
    };
    let mut snapshot = Snapshot::default();
    for is_growing in [true, false, true, true, false] {
        for _ in 0..run.program.random.random_range(1..400) {
            run.step(is_growing);
        }
        run.program.tick(100);
        snapshot = run.program.snapshot();
        run.check_totals(&snapshot);
        run.check_frees(&snapshot);
        let groups = run.charge(&snapshot, &sites::by_name(&snapshot));
        (groups.iter()).for_each(|group| run.check_sites(&snapshot, group));
        run.check_timeline(&snapshot, &groups);
    }
    snapshot
}

fn shortened_paths(snapshot: &Snapshot) -> impl Iterator<Item = Vec<u64>> {
    let paths = sites::by_name(snapshot).into_keys().map(|(_, path)| path);
    paths.filter(|path| path[0] == OVERFLOW)
}

#[test]
fn every_figure_is_exact_while_there_is_room() {
    for seed in 0..10 {
        let snapshot = run::<Roomy>(seed, true);
        assert_eq!(shortened_paths(&snapshot).count(), 0);
    }
}

#[test]
fn every_figure_is_exact_when_the_tables_are_full() {
    let snapshots = Vec::from_iter((0..30).map(|seed| run::<Cramped>(seed, false)));
    let is_full = |snapshot: &&Snapshot| {
        snapshot.summary.untracked_bytes[0] > 0
            && shortened_paths(snapshot).any(|path| path.len() == 1)
    };
    assert!(snapshots.iter().filter(is_full).count() >= 20);
}

#[test]
fn a_full_stack_table_still_names_what_is_live() {
    let recorder = Recorder::<Cramped>::new();
    let mut program = Program::new(&recorder, Interval::bytes(1), 0);
    let mut live = Vec::<(Caller, [Block; 2])>::new();
    let mut allocated = 0;
    for number in 0..300 {
        program.tick(1000);
        if live.len() == Cramped::HELD_STACKS {
            let (_, blocks) = live.swap_remove(program.random.random_range(0..live.len()));
            (blocks.into_iter()).for_each(|block| program.free(RUST_HEAP, block));
        }
        let caller = Caller::numbered(number, program.random.random_range(0..90));
        let blocks = [1, 2].map(|times| program.allocate(&caller, times * (number + 1)));
        allocated += 3 * (number as u64 + 1);
        live.push((caller, blocks));
        if number % 20 == 19 {
            let snapshot = program.snapshot();
            let ids = sites::by_name(&snapshot);
            for (caller, [first, second]) in &live {
                let site = &snapshot.sites[ids[&(caller.context, caller.path())]];
                assert_eq!(site.live.bytes, (first.size + second.size) as u64);
            }
            let sums = snapshot.sites.iter().map(|site| site.allocated.bytes);
            assert_eq!(sums.sum::<u64>(), allocated);
        }
    }
}
