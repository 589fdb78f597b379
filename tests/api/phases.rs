//! Phases.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;
use std::{mem, panic, thread};

use heapsift::{Phase, in_phase, phase};

use crate::block;
use crate::support::{Child, Saved};

const NAP: Duration = Duration::from_millis(5);

fn profile_of(program: impl Fn()) -> Saved {
    Child::new(program)
        .dense()
        .env("HEAPSIFT_SYMBOLS", "off")
        .run()
        .profile()
}

/// Each phase as its path, its runs, and the whole millions of bytes allocated and live in it.
/// The programs allocate by the million, so that what std allocates doesn't show.
fn table(profile: &Saved) -> Vec<(String, u64, u64, u64)> {
    let mut rows: Vec<(String, _, _, _)> = Vec::new();
    for (index, phase) in (0..).zip(&profile.phases) {
        assert!(phase.exclusive_ns <= phase.total_ns);
        let sum = Saved::sum(
            profile
                .heaps
                .rust()
                .iter()
                .filter(|site| site.phase == Some(index)),
        );
        let parent = phase.parent.map_or("", |parent| &rows[parent as usize].0);
        let path = format!("{parent}/{}", phase.name);
        rows.push((
            path,
            phase.count,
            sum.allocated_bytes / 1_000_000,
            sum.live_bytes / 1_000_000,
        ));
    }
    rows
}

#[track_caller]
fn assert_table(profile: &Saved, expected: &[(&str, u64, u64, u64)]) {
    let expected: Vec<_> = expected
        .iter()
        .map(|&(path, a, b, c)| (path.to_owned(), a, b, c))
        .collect();
    assert_eq!(table(profile), expected);
}

pub(crate) fn nested() {
    let _load = phase("load");
    block(1_000_000);
    for _ in 0..3 {
        let mut step = phase("parse");
        mem::forget(block(2_000_000));
        thread::sleep(NAP);
        step.next(String::from("check"));
        block(3_000_000);
    }
    // The phase that is still open ends with the program.
    crate::support::exit(0);
}

pub(crate) fn phases_nest_and_own_their_allocations() {
    let profile = profile_of(nested);
    assert_table(
        &profile,
        &[
            ("/load", 1, 1, 0),
            ("/load/parse", 3, 6, 6),
            ("/load/check", 3, 9, 0),
        ],
    );
    let [load, parse, check] = &profile.phases[..] else {
        unreachable!()
    };
    assert_eq!(
        load.total_ns,
        load.exclusive_ns + parse.total_ns + check.total_ns
    );
    assert!(
        parse.durations.min >= NAP.as_nanos() as u64 && parse.total_ns >= 3 * parse.durations.min
    );
}

pub(crate) fn misused() {
    let (outer, inner) = (phase("outer"), phase("inner"));
    drop(outer);
    block(1_000_000);
    thread::sleep(NAP);
    drop(inner);

    let mut step = phase("first");
    let within = phase("within");
    step.next("second");
    block(2_000_000);
    drop((within, step));

    let mut holding = pin!(in_phase("future", async {
        let _across_await = phase("held");
        std::future::pending::<()>().await;
    }));
    _ = (holding.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
    panic::catch_unwind(|| {
        let _unwound = phase("unwound");
        panic::resume_unwind(Box::new(()));
    })
    .unwrap_err();
    block(5_000_000);
}

pub(crate) fn misused_guards_leave_the_figures_sound() {
    let expected = [
        ("/outer", 1, 0, 0),
        ("/outer/inner", 1, 1, 0),
        ("/first", 1, 0, 0),
        ("/first/within", 1, 0, 0),
        ("/second", 1, 2, 0),
        ("/future", 1, 0, 0),
        ("/future/held", 1, 0, 0),
        ("/unwound", 1, 0, 0),
    ];
    let profile = profile_of(misused);
    assert_table(&profile, &expected);
    assert!(profile.phases[1].exclusive_ns >= NAP.as_nanos() as u64);
}

#[tokio::main(worker_threads = 2)]
pub(crate) async fn futures() {
    async fn job(size: usize) {
        for _ in 0..2 {
            block(size);
            tokio::time::sleep(NAP).await;
        }
        in_phase("reply", async { drop(block(1_000_000)) }).await;
    }
    tokio::spawn(in_phase("small", job(1_000_000)))
        .await
        .unwrap();
    let tasks = [
        ("large", 2_000_000),
        ("small", 1_000_000),
        ("large", 2_000_000),
    ];
    for task in tasks.map(|(name, size)| tokio::spawn(in_phase(name, job(size)))) {
        task.await.unwrap();
    }
    tokio::time::timeout(NAP, in_phase("cancelled", std::future::pending::<()>()))
        .await
        .unwrap_err();
}

pub(crate) fn a_future_keeps_its_phase_across_polls_and_threads() {
    let profile = profile_of(futures);
    let expected = [
        ("/small", 2, 4, 0),
        ("/small/reply", 2, 2, 0),
        ("/large", 2, 8, 0),
        ("/large/reply", 2, 2, 0),
        ("/cancelled", 1, 0, 0),
    ];
    assert_table(&profile, &expected);
    assert!(profile.phases[0].durations.min >= 2 * NAP.as_nanos() as u64);
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn futures_in_futures() {
    let work = |size| async move { drop(block(size)) };
    in_phase(
        "outer",
        in_phase("middle", in_phase("inner", work(1_000_000))),
    )
    .await;
    in_phase("inner", work(2_000_000)).await;
}

pub(crate) fn in_phase_directly_inside_in_phase_nests() {
    let mut rows = table(&profile_of(futures_in_futures));
    rows.sort();
    let expected = [
        ("/inner", 1, 2, 0),
        ("/outer", 1, 0, 0),
        ("/outer/middle", 1, 0, 0),
        ("/outer/middle/inner", 1, 1, 0),
    ];
    assert_eq!(
        rows,
        expected.map(|(path, a, b, c)| (path.to_owned(), a, b, c))
    );
}

pub(crate) fn handed_over() {
    let _index = phase("index");
    let handle = Phase::current();
    let worker = move || {
        block(7_000_000);
        let _inside = handle.enter();
        block(1_000_000);
        let _shard = phase("shard");
        block(2_000_000);
    };
    thread::spawn(worker).join().unwrap();
}

pub(crate) fn a_phase_can_be_handed_to_another_thread() {
    assert_table(
        &profile_of(handed_over),
        &[("/index", 1, 1, 0), ("/index/shard", 1, 2, 0)],
    );
}

pub(crate) fn known_phase() {
    let visit = || phase("first").next("second");
    visit();
    let before = crate::ALLOC.inner().read();
    (0..1000).for_each(|_| visit());
    assert_eq!(crate::ALLOC.inner().read(), before);
}

pub(crate) fn a_known_phase_allocates_nothing() {
    assert_table(
        &profile_of(known_phase),
        &[("/first", 1001, 0, 0), ("/second", 1001, 0, 0)],
    );
}

pub(crate) fn too_deep() {
    let guards: Vec<_> = (0..100).map(|_| phase("é".repeat(200))).collect();
    block(1_000_000);
    guards.into_iter().rev().for_each(drop);
    assert_eq!(
        Phase::current(),
        thread::spawn(Phase::current).join().unwrap()
    );
}

pub(crate) fn deep_nesting_goes_to_the_overflow() {
    let rows = table(&profile_of(too_deep));
    assert_eq!(rows[0].0, format!("/{}", "é".repeat(64)));
    assert_eq!(
        rows[63..],
        [("/[overflow: too many phases]".to_owned(), 1, 1, 0)]
    );
}
