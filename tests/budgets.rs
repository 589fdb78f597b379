//! `measure` under the plain, parallel test harness, as users run it.

#[allow(unused_macros, unused_imports, reason = "it has the ordinary harness")]
mod support;

use std::hint::black_box;
use std::{panic, thread};

use heapsift::{Usage, measure};
use support::Child;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

fn block(size: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(size))
}

fn figures(usage: &Usage) -> (u64, u64, u64, i64) {
    (
        usage.allocations,
        usage.bytes,
        usage.peak_bytes,
        usage.net_bytes,
    )
}

/// The other tests, in a process of their own with the given interval.
fn run_inner_tests(interval: &str) {
    let mut child = Child::of_file(std::env::current_exe().unwrap());
    child.command.args(["inner::", "--test-threads=4"]);
    let ended = child
        .env("HEAPSIFT_OUT", "")
        .env("HEAPSIFT_INTERVAL", interval)
        .run();
    assert!(ended.stdout.contains("5 passed"), "{}", ended.stdout);
    assert_eq!(ended.stderr, "", "a quiet profiler prints nothing");
}

#[test]
fn budgets_hold_with_sampling_off_and_dense() {
    run_inner_tests("off");
    run_inner_tests("1");
}

mod inner {
    use super::*;

    #[test]
    fn every_call_is_counted() {
        let older = block(1000);
        let (kept, usage) = measure(|| {
            drop(block(500));
            let mut kept = black_box(vec![0u8; 100]);
            kept.reserve_exact(200);
            drop(older);
            black_box(kept)
        });
        assert_eq!(
            (kept.capacity(), figures(&usage)),
            (300, (3, 900, 500, -700))
        );
        assert_eq!(figures(&measure(|| ()).1), (0, 0, 0, 0));
    }

    #[test]
    fn other_threads_are_not_seen() {
        let check = |size: usize| {
            let ((), usage) = measure(|| (0..2000).for_each(|_| drop(block(size))));
            assert_eq!(figures(&usage), (2000, 2000 * size as u64, size as u64, 0));
        };
        thread::scope(|scope| (1..5).for_each(|size| drop(scope.spawn(move || check(size)))));
    }

    #[test]
    fn measures_nest() {
        let (inner, outer) = measure(|| {
            let _held = block(10);
            measure(|| drop(block(200))).1
        });
        assert_eq!(
            [figures(&inner), figures(&outer)],
            [(1, 200, 200, 0), (2, 210, 210, 0)]
        );
    }

    #[test]
    fn a_panic_hands_its_figures_outwards() {
        let ((), outer) = measure(|| {
            fn doomed() {
                let _held = block(1 << 20);
                panic::resume_unwind(Box::new(()));
            }
            panic::catch_unwind(|| measure(doomed)).unwrap_err();
            block(2 << 20);
        });
        assert_eq!(
            (outer.bytes >> 20, outer.peak_bytes >> 20, outer.net_bytes),
            (3, 2, 0)
        );
    }

    #[test]
    fn a_failed_budget_names_the_line() {
        fn offender() -> u32 {
            for n in 0..7 {
                black_box(format!("key {n}"));
            }
            line!() - 2
        }
        let (line, usage) = measure(|| (block(9), offender()).1);
        let sites = usage.sites();
        assert_eq!(
            sites
                .iter()
                .map(|site| site.allocations)
                .collect::<Vec<_>>(),
            [7, 1]
        );
        let worst = &sites[0].description;
        assert!(
            worst.contains("offender") && worst.contains(&format!("budgets.rs:{line}")),
            "{worst}"
        );
        assert!(usage.to_string().lines().nth(1).unwrap().ends_with(worst));
    }
}
