//! The timing loggers against a clock set by hand.

use std::thread;
use std::time::Duration;

use heapsift_reports::{Clock, CumulativeLogger, ManualClock, TimingLogger};
use proptest::prelude::*;

fn logger() -> (TimingLogger, impl Fn(u64)) {
    let clock = ManualClock::new();
    let logger = TimingLogger::with_clock("work", Clock::Manual(clock.clone()));
    (logger, move |ns| clock.advance(Duration::from_nanos(ns)))
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    /// The model charges each wait to every open split, and exclusively to the innermost.
    #[test]
    fn any_calls_match_a_model(calls in prop::collection::vec((any::<bool>(), any::<bool>(), 0..1000_u64), 0..40)) {
        let (mut logger, wait) = logger();
        let (mut splits, mut open, mut stray) = (Vec::<(usize, u64, u64)>::new(), Vec::new(), false);
        for (ends, starts, ns) in calls {
            match (ends, starts) {
                (true, true) => logger.next("step"),
                (true, false) => logger.end(),
                (false, true) => logger.start("step"),
                (false, false) => {}
            }
            stray |= ends && open.pop().is_none();
            if starts {
                splits.push((open.len(), 0, 0));
                open.push(splits.len() - 1);
            }
            wait(ns);
            open.iter().for_each(|&index| splits[index].1 += ns);
            open.last().into_iter().for_each(|&index| splits[index].2 += ns);
        }
        prop_assert_eq!(logger.is_balanced(), open.is_empty() && !stray);
        open.iter().for_each(|_| logger.end());
        let found: Vec<_> = logger.splits().map(|split| (split.depth, split.total.as_nanos() as u64, split.exclusive.as_nanos() as u64)).collect();
        prop_assert_eq!(&found, &splits);
        let outermost = splits.iter().filter(|split| split.0 == 0).map(|split| split.1).sum();
        prop_assert_eq!(logger.total(), Duration::from_nanos(outermost));

        let cumulative = CumulativeLogger::new("all");
        cumulative.add(&logger);
        prop_assert_eq!(cumulative.histogram("step").map_or(0.0, |times| times.sum()), outermost as f64);
        logger.reset();
        prop_assert!(logger.is_balanced() && logger.find("step").is_none());
    }
}

#[test]
fn a_guard_ends_what_was_left_open_inside_it() {
    let (mut logger, wait) = logger();
    logger.start("outer");
    {
        let mut scope = logger.scope("guarded");
        scope.start("forgotten");
        wait(5);
    }
    wait(1);
    assert_eq!(
        logger.find("guarded").unwrap().total,
        Duration::from_nanos(5)
    );
    let dump = logger.to_string();
    assert!(
        dump.starts_with("work: 5.000 ns (unbalanced)\n")
            && dump.contains("open             outer"),
        "{dump}"
    );
}

#[test]
fn the_cpu_clock_counts_work_and_not_sleep() {
    let nap = Duration::from_millis(50);
    let [wall, cpu] = [Clock::Wall, Clock::ThreadCpu].map(|clock| {
        let mut logger = TimingLogger::with_clock("nap", clock);
        logger.start("sleep");
        thread::sleep(nap);
        logger.end();
        while logger.total().is_zero() {
            drop(logger.scope("spin"));
        }
        logger.total()
    });
    assert!(wall >= nap && cpu < nap, "{wall:?} {cpu:?}");
}

#[test]
fn threads_add_to_one_cumulative_logger() {
    let cumulative = CumulativeLogger::new("requests");
    thread::scope(|scope| {
        for ns in 1..=4 {
            let cumulative = &cumulative;
            scope.spawn(move || {
                let (mut logger, wait) = logger();
                logger.start("brief");
                wait(ns);
                logger.next("long");
                wait(ns * 1_000_000);
                logger.end();
                cumulative.add(&logger);
            });
        }
    });
    assert_eq!(cumulative.total(), Duration::from_nanos(10_000_010));
    assert_eq!(
        cumulative.to_string(),
        "\
requests: 10 ms, iterations: 4
      sum      mean           99% range       max  label
    10 ms    2.5 ms        1 ms to 4 ms      4 ms  long
    10 ns      3 ns        1 ns to 4 ns      4 ns  brief
"
    );
    cumulative.reset();
    assert_eq!(
        (cumulative.iterations(), cumulative.histograms().len()),
        (0, 0)
    );
}
