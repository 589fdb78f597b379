//! What every later release must keep: each public item, and each saved format version.
//!
//! Add to this folder; never edit what is in it.

use std::alloc::System;
use std::error::Error as StdError;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::hint::black_box;
use std::io;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use heapsift::{
    CallNode, CallTree, Clock, CumulativeLogger, Error, ErrorKind, Format, Heap, Histogram,
    InPhase, Interval, ManualClock, ParseIntervalError, Phase, PhaseGuard, Profile, Profiler,
    Sample, Sampler, SiteUsage, Split, SplitGuard, TimingLogger, Totals, Unit, Usage,
};
use serde_json::Value;

#[global_allocator]
static ALLOC: Profiler<System> = Profiler::new(System).quiet();

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/promises/version-1.json");
const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Json,
    Format::Html,
    Format::Pprof,
    Format::Folded,
];

/// Later releases may add fields, but must keep every one with its value.
fn assert_kept(saved: &Value, now: &Value, at: &str) {
    match saved {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| *name != "version") {
                assert_kept(field, &now[name], &format!("{at}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{at}");
            (0..).zip(items).for_each(|(index, item)| {
                assert_kept(item, &now[index], &format!("{at}[{index}]"));
            });
        }
        _ => assert_eq!(now, saved, "{at}"),
    }
}

#[test]
fn a_version_1_profile_opens_whole() -> Result<(), Box<dyn StdError>> {
    let profile = Profile::load(VERSION_1)?;
    let mut json = Vec::new();
    profile.write(Format::Json, &mut json)?;
    assert_kept(
        &serde_json::from_slice(&std::fs::read(VERSION_1)?)?,
        &serde_json::from_slice(&json)?,
        "",
    );
    for format in FORMATS {
        profile.write(format, io::sink())?;
    }
    let Totals {
        allocated_bytes,
        live_bytes,
        peak_bytes,
        ..
    } = profile.totals();
    assert_eq!(
        [allocated_bytes, live_bytes, peak_bytes],
        [150_112, 9000, 76_048]
    );
    assert_eq!(profile.tree().total(), 126_976 + 10_000 + 8192);
    Ok(())
}

#[test]
fn the_profiler() -> Result<(), Box<dyn StdError>> {
    const _: Profiler = Profiler::system();
    static ARENA: Heap = Heap::new("arena");
    let _: &System = ALLOC.inner();

    heapsift::disable();
    assert!(!heapsift::is_enabled());
    heapsift::enable();
    heapsift::set_interval(Interval::bytes(1));
    assert_eq!(heapsift::interval().as_bytes(), Some(1u64));
    let earlier: Profile = heapsift::snapshot()?;

    let mut step: PhaseGuard = heapsift::phase("first");
    step.next(String::from("second"));
    let _inside: PhaseGuard = Phase::current().enter();
    let future: InPhase<_> = heapsift::in_phase("future", async { 7 });
    assert_eq!(
        std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())),
        Poll::Ready(7)
    );
    ARENA.record_alloc(16usize, 100usize);
    ARENA.record_free(16usize);
    ARENA.record_reset();
    let (_block, usage): (Vec<u8>, Usage) = heapsift::measure(|| black_box(vec![0; 1000]));
    assert_eq!(
        (
            usage.allocations,
            usage.bytes,
            usage.peak_bytes,
            usage.net_bytes
        ),
        (1u64, 1000u64, 1000u64, 1000i64)
    );
    let SiteUsage {
        description,
        allocations,
        bytes,
        ..
    } = usage.sites().remove(0);
    assert!(description.contains("the_profiler") && (allocations, bytes) == (1u64, 1000u64));

    heapsift::set_interval(Interval::AUTO);
    let delta: Profile = heapsift::snapshot()?.since(&earlier);
    assert!((1000..heapsift::totals().allocated_bytes).contains(&delta.totals().allocated_bytes));
    let folder = tempfile::tempdir()?;
    for (name, format) in ["a.txt", "a.json", "a.html", "a.pb.gz", "a.folded"]
        .into_iter()
        .zip(FORMATS)
    {
        assert_eq!(Format::from_path(name)?, format);
        delta.save(folder.path().join(name))?;
    }
    assert_eq!(Profile::load(folder.path().join("a.json"))?, delta);

    let kind = |result: Result<Profile, Error>| result.unwrap_err().kind();
    assert_eq!(
        kind(Profile::load("absent.json")),
        ErrorKind::Io(io::ErrorKind::NotFound)
    );
    std::fs::write(folder.path().join("b.json"), "{}")?;
    assert_eq!(
        kind(Profile::load(folder.path().join("b.json"))),
        ErrorKind::BadProfile
    );
    assert_eq!(
        delta.save("a.csv").unwrap_err().kind(),
        ErrorKind::UnknownFormat
    );
    assert_ne!(kind(Profile::load("a.txt")), ErrorKind::NotInstalled);
    Ok(())
}

#[test]
fn the_sampler() -> Result<(), ParseIntervalError> {
    let mut sampler = Sampler::new(Interval::AUTO, 1u64);
    sampler.set_interval("4k".parse()?);
    sampler.skip(sampler.bytes_until_sample());
    assert_eq!(sampler.interval_bytes(), 4096u64);
    let sample = Sampler::with_stream(Interval::bytes(8), 1, 2u64).sample(8usize);
    assert!(matches!(
        sample,
        Some(Sample {
            bytes: 8u64,
            count: 1.0f64,
            variance: 0.0f64,
            ..
        })
    ));
    Ok(())
}

#[test]
fn the_histogram() {
    let mut histogram = const { Histogram::new() };
    histogram.add(2u64);
    histogram.add_weighted(4, 2.0f64);
    histogram.merge(&[6].into_iter().collect());
    histogram.extend([4]);
    assert_eq!(
        (histogram.count(), histogram.sum(), histogram.mean()),
        (5.0, 20.0, Some(4.0))
    );
    assert_eq!(
        [histogram.min(), histogram.percentile(50.0), histogram.max()],
        [2, 4, 6].map(Some)
    );
    assert!(histogram.variance() > Some(1.0) && histogram.central_range(100.0) == Some(2..=6));
    assert_eq!(
        histogram
            .cumulative_bins()
            .map(|(value, _): (u64, f64)| value)
            .last(),
        Some(6)
    );
    let shown = [Unit::Count, Unit::Bytes, Unit::Nanoseconds]
        .map(|unit| histogram.display(unit).to_string());
    assert!(shown[1].contains("6 B") && shown[2].contains("6 ns"));
    histogram.reset();
    assert!(histogram.is_empty());
}

#[test]
fn the_loggers() {
    const SECOND: Duration = Duration::from_secs(1);
    static RUNS: CumulativeLogger = CumulativeLogger::new("runs");
    let clock = ManualClock::new();
    let mut logger = TimingLogger::with_clock("run", Clock::Manual(clock.clone()));
    logger.start("read");
    logger.next(String::from("work"));
    let mut inner: SplitGuard<'_> = logger.scope("inner");
    drop(inner.scope("innermost"));
    clock.advance(SECOND);
    drop(inner);
    logger.end();
    assert!(matches!(
        logger.find("inner"),
        Some(Split {
            label: "inner",
            depth: 1,
            total: SECOND,
            exclusive: SECOND,
            ..
        })
    ));
    assert!(logger.is_balanced() && logger.splits().count() == 4 && logger.total() == SECOND);

    RUNS.add(&logger);
    assert_eq!(
        (RUNS.iterations(), RUNS.total(), RUNS.histograms().len()),
        (1u64, SECOND, 4)
    );
    assert_eq!(
        RUNS.histogram("inner").and_then(|times| times.max()),
        Some(1_000_000_000)
    );
    RUNS.reset();
    logger.reset();
    let unused = [
        logger,
        TimingLogger::new("a"),
        TimingLogger::with_clock("b", Clock::Wall),
        TimingLogger::with_clock("c", Clock::ThreadCpu),
    ];
    assert!(unused.iter().all(|logger| logger.total().is_zero()));
}

#[test]
fn the_call_tree() {
    let mut tree = CallTree::new();
    tree.add(["main", "load"], 3u64);
    tree.add(vec![String::from("main")], 1);
    let load: CallNode<'_> = tree.find(["main", "load"]).unwrap();
    let main = load.parent().unwrap();
    assert_eq!(
        (main.inclusive_weight(), main.self_weight(), load.share()),
        (4u64, 1u64, 0.75)
    );
    assert!(tree.hottest_path().map(CallNode::name).eq(["main", "load"]));
    assert!(tree.walk().map(|(depth, _)| depth).eq([0usize, 1]));
    assert_eq!(
        (main.children().count(), tree.inverted().roots().count()),
        (1, 2)
    );
    tree.reset();
    assert_eq!(tree.total(), 0);
}

/// These hold if they compile.
const _: () = {
    const fn shared<T: Send + Sync + Debug>() {}
    const fn cloned<T: Send + Sync + Debug + Clone>() {}
    const fn plain<T: Send + Sync + Debug + Copy + Eq + Hash>() {}
    const fn shown<T: Display>() {}
    const fn error<T: StdError + Send + Sync + Clone + Eq + 'static>() {}
    const fn defaults<T: Default>() {}
    shared::<(
        Profiler,
        Heap,
        CumulativeLogger,
        InPhase<std::future::Ready<()>>,
    )>();
    cloned::<(
        Profile,
        Usage,
        SiteUsage,
        Sampler,
        Sample,
        Histogram,
        TimingLogger,
        CallTree,
        Clock,
    )>();
    plain::<(Interval, Totals, Phase, Format, Unit, ErrorKind)>();
    defaults::<(
        Profiler,
        Interval,
        Totals,
        Histogram,
        CallTree,
        Clock,
        ManualClock,
    )>();
    shown::<Interval>();
    shown::<Usage>();
    shown::<Histogram>();
    shown::<TimingLogger>();
    shown::<CumulativeLogger>();
    shown::<CallTree>();
    error::<Error>();
    error::<ParseIntervalError>();
};
