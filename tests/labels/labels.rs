//! Which labels an allocation gets.

use std::hint::black_box;
use std::pin::pin;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::thread;

use heapsift::{Phase, label, labelled};

use crate::support::{Child, Saved};
use crate::{check, keep, kept};

const OVERFLOW: &str = "labels=[overflow: too many labels]";

pub(crate) fn nesting() {
    keep(1);
    let tenant = label("tenant", "a");
    keep(2);
    {
        let _route = label("route", "/x");
        keep(4);
        let _other = label("tenant", "b");
        keep(8);
        drop(black_box(vec![1_u8; 1000]));
    }
    keep(16);
    drop(tenant);
    keep(32);
}

pub(crate) fn labels_nest_and_an_inner_value_wins() {
    let profile = check(
        nesting,
        &[
            ("", 33),
            ("tenant=a", 18),
            ("route=/x tenant=a", 4),
            ("route=/x tenant=b", 8),
        ],
    );
    let mut allocated = Vec::from_iter(profile.label_sets.iter().map(|set| set.allocated_bytes));
    allocated.sort_unstable();
    assert_eq!(allocated, [4, 18, 1008]);
}

pub(crate) fn misusing() {
    let (outer, inner) = (label("a", "1"), label("b", "2"));
    drop(outer);
    keep(1);
    let later = label("c", "3");
    drop(inner);
    keep(2);
    drop(later);
    let mut holding = pin!(labelled("d", "4", async {
        let _across_await = label("d", "5");
        std::future::pending::<()>().await;
    }));
    _ = (holding.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
    keep(4);
    let mut deep = Vec::from_iter((0..100).map(|_| label("e", "6")));
    keep(8);
    // The last one found no room, so its label is unknown.
    deep.drain(..99).for_each(drop);
    keep(16);
    drop(deep);
    keep(32);
}

pub(crate) fn misused_guards_leave_no_label_behind() {
    check(
        misusing,
        &[("", 36), ("b=2", 1), ("c=3", 2), (OVERFLOW, 24)],
    );
}

pub(crate) fn futures() {
    let work = |bytes| async move {
        for _ in 0..10 {
            keep(bytes);
            tokio::task::yield_now().await;
        }
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .build()
        .unwrap();
    let made_under = (label("tenant", "early"), label("zone", "z"));
    let nested = labelled("tenant", "a", labelled("route", "/x", work(1)));
    let replaced = labelled("tenant", "a", labelled("tenant", "b", work(2)));
    drop(made_under);
    for task in [
        runtime.spawn(nested),
        runtime.spawn(replaced),
        runtime.spawn(work(4)),
    ] {
        runtime.block_on(task).unwrap();
    }
}

pub(crate) fn a_future_keeps_its_labels_across_polls_and_threads() {
    check(
        futures,
        &[
            ("route=/x tenant=a zone=z", 10),
            ("tenant=b zone=z", 20),
            ("", 40),
        ],
    );
}

pub(crate) fn handing_over() {
    let tenant = label("tenant", "a");
    let phase = Phase::current();
    drop(tenant);
    let work = move || {
        let _own = label("worker", "1");
        let inside = phase.enter();
        keep(1);
        drop(inside);
        keep(2);
    };
    thread::spawn(work).join().unwrap();
}

pub(crate) fn a_phase_carries_labels_to_another_thread() {
    check(handing_over, &[("tenant=a", 1), ("worker=1", 2)]);
}

fn keep_for_tenants(tenants: usize) {
    for tenant in 1..=tenants {
        let _tenant = label("tenant", &tenant.to_string());
        let _route = label("route", "/x");
        keep(tenant % 100 + 1);
    }
}

pub(crate) fn many_at_once() {
    keep_for_tenants(10_000);
}

pub(crate) fn ten_thousand_sets_are_live_at_once() {
    let profile = Child::new(many_at_once).dense().run().profile();
    let expected =
        (1..=10_000).map(|tenant| (format!("route=/x tenant={tenant}"), tenant % 100 + 1));
    assert!(kept(&profile) == expected.collect());
    assert!(
        profile.heaps.rust().len() < 100,
        "labels have multiplied the sites"
    );
}

pub(crate) fn many_in_turn() {
    let first = label("request", "first");
    keep(1);
    drop(first);
    for request in 0..50_000 {
        let _request = label("request", &request.to_string());
        drop(black_box(vec![1_u8; 100]));
    }
    let _last = label("request", "last");
    keep(2);
}

pub(crate) fn sets_that_hold_nothing_are_recycled() {
    check(many_in_turn, &[("request=first", 1), ("request=last", 2)]);
}

pub(crate) fn past_the_limit() {
    keep_for_tenants(20_000);
}

pub(crate) fn past_the_limit_comes_a_named_overflow() {
    let by_set = kept(&Child::new(past_the_limit).dense().run().profile());
    assert_eq!(by_set.values().sum::<u64>(), 200 * 5050);
    assert!(by_set[OVERFLOW] > 0 && !by_set.contains_key("") && by_set.len() > 15_000);
}

pub(crate) fn long_texts() {
    let long = "€".repeat(5000);
    let _two = (label("a", &long), label("b", &long));
    keep(1);
    let _third = label("c", &long);
    keep(2);
}

pub(crate) fn long_texts_are_cut_or_overflow() {
    let cut = "€".repeat(33);
    check(
        long_texts,
        &[(&format!("a={cut} b={cut}"), 1), (OVERFLOW, 2)],
    );
}

pub(crate) fn a_known_label() {
    let work = || {
        drop((
            label("tenant", "a"),
            labelled("route", "/x", async {}),
            Phase::current().enter(),
        ));
    };
    assert_eq!(heapsift::measure(work).1.allocations, 0);
}

pub(crate) fn a_label_allocates_nothing() {
    Child::new(a_known_label).run();
}

/// Each value says the size of its blocks.
pub(crate) fn racing() {
    let work = |thread: usize| {
        for round in 0..15_000 {
            let size = 1 + (round * 4 + thread) % 997;
            let _size = label("size", &format!("{size} {}", round / 2));
            match round % 50 {
                0 => keep(size),
                _ => drop(black_box(vec![1_u8; size])),
            }
        }
    };
    thread::scope(|scope| {
        (0..4).for_each(|thread| drop(scope.spawn(move || work(thread))));
        (0..3).for_each(|_| drop(heapsift::snapshot()));
    });
}

pub(crate) fn threads_that_recycle_sets_never_mix_them_up() {
    let by_set = kept(&Child::new(racing).dense().run().profile());
    assert_eq!(by_set.len(), 4 * 300);
    for (set, bytes) in by_set {
        assert!(set.starts_with(&format!("size={bytes} ")), "{set}: {bytes}");
    }
}

/// Every request holds a block under its own id, so sets are recycled while a dump reads them.
pub(crate) fn dumping_under_load() {
    #[inline(never)]
    fn request(id: &str) -> Vec<u8> {
        let _request = label("request", id);
        black_box(vec![1_u8; 100])
    }
    let (is_done, all_busy) = (AtomicBool::new(false), Barrier::new(17));
    let serve = |thread: usize| {
        let mut held: [_; 100] = std::array::from_fn(|_| Vec::new());
        for round in (0..).take_while(|_| !is_done.load(Relaxed)) {
            held[round % 100] = request(&format!("{thread}-{round}"));
            if round == 2000 {
                all_busy.wait();
            }
        }
    };
    thread::scope(|scope| {
        (0..16).for_each(|thread| drop(scope.spawn(move || serve(thread))));
        all_busy.wait();
        let dump = heapsift::snapshot();
        is_done.store(true, Relaxed);
        dump.unwrap().save("dump.json").unwrap();
    });
}

pub(crate) fn a_dump_under_load_has_the_label_of_every_block() {
    let dump = Saved::load(
        &Child::new(dumping_under_load)
            .dense()
            .run()
            .path("dump.json"),
    );
    let sites = || (dump.heaps.rust().iter()).filter(|site| dump.passes_through(site, "request"));
    let labelled = sites().flat_map(|site| &site.labelled);
    let labelled: u64 = labelled.map(|part| part.live_bytes).sum();
    assert!(labelled > 0);
    assert_eq!(labelled, Saved::sum(sites()).live_bytes);
}

pub(crate) fn replacing_a_guard() {
    let mut guard = label("tenant", "a");
    black_box(&guard);
    for round in 0..100 {
        guard = label("tenant", &(round % 2).to_string());
        keep(1);
    }
    // These three don't fit into one set, but any two do.
    let long = "x".repeat(100);
    let _outer = label("a", &long);
    drop(std::mem::replace(&mut guard, label("b", &long)));
    guard = label("c", &long);
    keep(2);
    drop(guard);
}

pub(crate) fn a_guard_that_replaces_another_keeps_its_label() {
    let last = format!("a={long} c={long}", long = "x".repeat(100));
    check(
        replacing_a_guard,
        &[("tenant=0", 50), ("tenant=1", 50), (&last, 2)],
    );
}
