//! The recorder's lock and lock-free structures, under every interleaving.

#![allow(dead_code, reason = "the models use a part of each file")]

#[path = "../../../../allocator/src/tables/filter.rs"]
mod filter;
#[path = "../../../../allocator/src/tables/index.rs"]
mod index;
#[path = "../../../../allocator/src/ledger.rs"]
mod ledger;
#[path = "../../../../allocator/src/lock.rs"]
mod lock;

use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::spawn;

use filter::Filter;
use index::{Index, Writer};
use ledger::{LEDGER, Ledger, Totals};
use lock::Lock;

// What those files ask of the rest of the recorder.
mod fork {
    pub fn holder_is_gone() -> bool {
        false
    }
}

mod mapped {
    pub fn zeroed<T>(count: usize) -> Option<std::ptr::NonNull<T>> {
        let layout = std::alloc::Layout::array::<T>(count)
            .ok()?
            .align_to(64)
            .ok()?;
        // SAFETY: no table is empty.
        std::ptr::NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) }.cast())
    }
}

mod thread {
    pub struct Local;

    impl Local {
        pub fn post(&mut self) {}
    }

    pub fn enter(_: impl FnOnce(&mut Local)) {}
}

thread_local!(static IS_MIRRORED: std::cell::Cell<bool> = false.into());

/// `loom` misses a race between a load and a later store whose thread loaded the same atomic first.
/// So each model is run with either thread in the lead.
fn model(test: fn()) {
    for is_mirrored in [false, true] {
        IS_MIRRORED.set(is_mirrored);
        std::model(test);
    }
}

/// Runs two threads on one value, and gives it back when both have ended.
fn race<T: 'static>(shared: T, first: fn(&T), second: fn(&T)) -> Rc<T> {
    let (first, second) = if IS_MIRRORED.get() {
        (second, first)
    } else {
        (first, second)
    };
    let shared = Rc::new(shared);
    let theirs = shared.clone();
    let other = spawn(move || first(&theirs));
    second(&shared);
    other.join().unwrap();
    shared
}

#[test]
fn the_lock_orders_its_holders() {
    // `loom` fails any access to this cell that isn't ordered after the one before.
    type Count = Lock<loom::cell::Cell<u32>>;
    fn add(count: &Count) {
        let count = count.try_lock().or_else(|| count.lock()).unwrap();
        count.set(count.get() + 1);
    }
    model(|| {
        let count = race(Count::new(0.into()), add, add);
        assert_eq!(count.lock().unwrap().get(), 2);
    });
}

#[test]
fn an_index_that_grows_keeps_its_keys_and_shows_no_key_without_its_value() {
    model(|| {
        let (index, writer) = (Index::new(), Lock::new(Writer::new()));
        // A table is sized by its limit, so raising that makes the second key move the first.
        index.insert(&mut writer.lock().unwrap(), 1, 10, 1).unwrap();
        let shared = race(
            (index, writer),
            |(index, writer)| index.insert(&mut writer.lock().unwrap(), 2, 20, 2).unwrap(),
            |(index, _)| {
                assert_eq!(index.get(1), Some(10));
                assert!(matches!(index.get(2), None | Some(20)));
                assert_eq!(index.get(3), None);
            },
        );
        assert_eq!(shared.0.get(2), Some(20));
    });
}

#[test]
fn two_threads_that_miss_in_an_index_agree_on_the_value() {
    type Shared = (Index, Lock<Writer>, AtomicU64);
    fn find_or_add<const VALUE: u64>((index, writer, sum): &Shared) {
        let found = index.get(7).or_else(|| {
            let mut writer = writer.lock()?;
            index
                .get(7)
                .or_else(|| index.insert(&mut writer, 7, VALUE, 2).map(|()| VALUE))
        });
        sum.fetch_add(found.unwrap(), Relaxed);
    }
    model(|| {
        let shared = (Index::new(), Lock::new(Writer::new()), AtomicU64::new(0));
        let (index, _, sum) = &*race(shared, find_or_add::<1>, find_or_add::<10>);
        assert_eq!(sum.load(Relaxed), 2 * index.get(7).unwrap());
    });
}

#[test]
fn whoever_is_handed_a_sampled_block_finds_it_in_the_filter() {
    const BLOCK: usize = 0x1000;
    const NEIGHBOUR: usize = BLOCK + 16;
    fn set(filter: &Filter<1>, shard: &Lock<()>, address: usize, sampled: bool) {
        let _held = shard.lock();
        filter.set(address, sampled);
    }
    model(|| {
        let shared = race(
            (Filter::<1>::new(), Lock::new(()), AtomicBool::new(false)),
            |(filter, shard, handed_over)| {
                set(filter, shard, BLOCK, true);
                handed_over.store(true, Release);
                set(filter, shard, NEIGHBOUR, true);
            },
            |(filter, shard, handed_over)| {
                set(filter, shard, NEIGHBOUR + 16, false);
                if handed_over.load(Acquire) {
                    assert!(filter.is_near_sample(BLOCK) && filter.may_be_sampled(BLOCK));
                }
            },
        );
        assert!(shared.0.may_be_sampled(BLOCK) && shared.0.may_be_sampled(NEIGHBOUR));
    });
}

#[test]
fn the_ledger_loses_no_bytes_and_its_peak_is_one_that_happened() {
    model(|| {
        let ledger = race(
            Ledger::new(),
            |ledger| {
                ledger.post_bytes(100, 0, || 1);
                ledger.post_bytes(0, 100, || 2);
            },
            |ledger| ledger.post_bytes(30, 0, || 3),
        );
        let Totals {
            allocated,
            live,
            peak,
        } = ledger.totals();
        assert_eq!((allocated, live), (130, 30));
        assert!([100, 130].contains(&peak), "{peak}");
        assert_eq!(ledger.highest(), peak);
    });
}

#[test]
fn totals_read_during_posts_are_in_order() {
    model(|| {
        race(
            Ledger::new(),
            |ledger| ledger.post_bytes(100, 0, || 1),
            |ledger| {
                // The free of that block, which may be posted first.
                ledger.post_bytes(0, 100, || 2);
                let Totals {
                    allocated,
                    live,
                    peak,
                } = ledger.totals();
                assert!(live == 0 && peak <= allocated && allocated <= 100);
            },
        );
    });
}

#[test]
fn an_alarm_rings_once_whenever_it_is_set() {
    static RINGS: AtomicU64 = AtomicU64::new(0);
    fn set((): &()) {
        ledger::set_alarm(50, || _ = RINGS.fetch_add(1, Relaxed));
    }
    fn post((): &()) {
        LEDGER.post_bytes(60, 0, || 1);
    }
    model(|| {
        set(&());
        race((), post, post);
        assert_eq!(RINGS.load(Relaxed), 1);
    });
    model(|| {
        race((), set, post);
        assert_eq!(RINGS.load(Relaxed), 1);
    });
}
