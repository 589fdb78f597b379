//! Random calls from several threads, against an exact ledger.
//!
//! The threads share their blocks, so one frees or regrows what another made. Each round has a
//! mode, and its blocks belong to that mode's phases. Between rounds the threads stand still, and
//! the profile is compared with the ledger.

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};
use std::thread;

use heapsift::{Interval, Phase};

use crate::support::Saved;
use crate::tools::{Random, case, in_phase, nameless};

const THREADS: usize = 4;
const ROUNDS: usize = 12;
const STEPS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Every block is recorded.
    Dense,
    /// None is.
    Off,
    /// The threads change the switch and the interval as they go.
    Shifting,
}

/// The sites: a phase for each.
const SITES: [(&str, Mode); 5] = [
    ("dense 0", Mode::Dense),
    ("dense 1", Mode::Dense),
    ("dense 2", Mode::Dense),
    ("off", Mode::Off),
    ("shifting", Mode::Shifting),
];

#[derive(Default)]
struct Account {
    allocated_bytes: AtomicU64,
    live_bytes: AtomicU64,
    live_count: AtomicU64,
}

struct Held {
    address: usize,
    layout: Layout,
    site: usize,
}

struct Model {
    slots: Vec<Mutex<Option<Held>>>,
    ledger: [Account; SITES.len()],
    phases: [Phase; SITES.len()],
}

impl Model {
    fn step(&self, mode: Mode, random: &mut Random) {
        match (random.below(1000), mode) {
            (0, _) => drop(heapsift::snapshot().unwrap()),
            (1..5, Mode::Shifting) => heapsift::disable(),
            (5..15, Mode::Shifting) => heapsift::enable(),
            (15..20, Mode::Shifting) => heapsift::set_interval(Interval::AUTO),
            (20..40, Mode::Shifting) => {
                heapsift::set_interval(Interval::bytes(1 << random.below(20)));
            }
            _ => self.call(mode, random),
        }
    }

    fn call(&self, mode: Mode, random: &mut Random) {
        let mut sites = std::iter::repeat_with(|| random.below(SITES.len()));
        let site = sites.find(|&site| SITES[site].1 == mode).unwrap();
        let _inside = self.phases[site].enter();
        let largest = 1 << random.below(19);
        let size = 1 + random.below(largest);
        let mut slot = self.slots[random.below(self.slots.len())].lock().unwrap();
        let fresh = Layout::from_size_align(size, 1 << random.below(7)).unwrap();
        // SAFETY: no size is zero, and a slot has the layout of its block.
        let (block, align) = unsafe {
            match (slot.take(), random.below(2)) {
                (None, 0) => (alloc::alloc(fresh), fresh.align()),
                (None, _) => (alloc::alloc_zeroed(fresh), fresh.align()),
                (Some(old), 0) => return self.free(old),
                (Some(old), _) => {
                    self.note_freed(&old);
                    (
                        alloc::realloc(old.address as _, old.layout, size),
                        old.layout.align(),
                    )
                }
            }
        };
        let (address, layout) = (
            block as usize,
            Layout::from_size_align(size, align).unwrap(),
        );
        *slot = Some(Held {
            address,
            layout,
            site,
        });
        let account = &self.ledger[site];
        account.allocated_bytes.fetch_add(size as u64, Relaxed);
        account.live_bytes.fetch_add(size as u64, Relaxed);
        account.live_count.fetch_add(1, Relaxed);
    }

    fn note_freed(&self, held: &Held) {
        let account = &self.ledger[held.site];
        account
            .live_bytes
            .fetch_sub(held.layout.size() as u64, Relaxed);
        account.live_count.fetch_sub(1, Relaxed);
    }

    fn free(&self, held: Held) {
        self.note_freed(&held);
        // SAFETY: the block was allocated with this layout, and has left its slot.
        unsafe { alloc::dealloc(held.address as _, held.layout) };
    }

    /// What the counted totals have beyond the ledger: the allocated and the live bytes.
    fn unexplained(&self) -> (u64, u64) {
        let totals = heapsift::totals();
        let less = |(allocated, live): (u64, u64), account: &Account| {
            (
                allocated - account.allocated_bytes.load(Relaxed),
                live - account.live_bytes.load(Relaxed),
            )
        };
        self.ledger
            .iter()
            .fold((totals.allocated_bytes, totals.live_bytes), less)
    }

    fn check_sites(&self) {
        let profile = Saved::now();
        for ((name, mode), account) in SITES.into_iter().zip(&self.ledger) {
            let site = in_phase(&profile, name);
            let found = [
                site.allocated_bytes,
                site.live_bytes,
                site.live_count.ceil() as u64,
            ];
            let truth = [
                &account.allocated_bytes,
                &account.live_bytes,
                &account.live_count,
            ];
            let truth = truth.map(|figure| figure.load(Relaxed));
            match mode {
                Mode::Dense => assert_eq!(found, truth, "{name}"),
                Mode::Off => assert_eq!(found, [0; 3]),
                Mode::Shifting if truth[2] == 0 => assert_eq!(found[1..], [0; 2]),
                Mode::Shifting => assert!(site.live_bytes.max(site.peak_bytes) <= found[0]),
            }
        }
    }
}

pub(crate) fn random_calls() {
    let seed: u64 = case().parse().unwrap();
    let model = Model {
        slots: (0..500).map(|_| Mutex::new(None)).collect(),
        ledger: Default::default(),
        phases: SITES.map(|(name, _)| (heapsift::phase(name), Phase::current()).1),
    };
    let barrier = Barrier::new(THREADS + 1);
    let work = |mut random: Random| {
        heapsift::totals();
        barrier.wait();
        for mode in [Mode::Dense, Mode::Shifting, Mode::Off, Mode::Shifting]
            .iter()
            .cycle()
            .take(ROUNDS)
        {
            barrier.wait();
            heapsift::set_interval(Interval::bytes(1));
            if *mode == Mode::Off {
                heapsift::disable();
            } else {
                heapsift::enable();
            }
            (0..STEPS).for_each(|_| model.step(*mode, &mut random));
            // It flushes this thread's bytes.
            heapsift::totals();
            barrier.wait();
        }
        barrier.wait();
    };
    // Unwinding would wait for the threads at the barrier.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    thread::scope(|scope| {
        for thread in 0..THREADS as u64 {
            scope.spawn(move || work(Random(seed << 32 | thread << 16)));
        }
        barrier.wait();
        for _ in 0..ROUNDS {
            let before = model.unexplained();
            barrier.wait();
            barrier.wait();
            assert_eq!(model.unexplained(), before);
            model.check_sites();
        }
        barrier.wait();
    });
    let held = model
        .slots
        .iter()
        .filter_map(|slot| slot.lock().unwrap().take());
    held.for_each(|held| model.free(held));
    model.check_sites();
}

pub(crate) fn random_calls_agree_with_an_exact_ledger() {
    for seed in ["1", "2", "3"] {
        let child = nameless(random_calls).env("TEST_CASE", seed);
        child
            .env("HEAPSIFT_SEED", seed)
            .env("HEAPSIFT_OUT", "none")
            .run();
    }
}
