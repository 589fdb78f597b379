//! The layer among loggers and their filters. Each set-up runs with it and without it.

use std::{env, io};

use heapsift::Phase;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Subscriber, debug_span, info_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, fmt, registry, reload};

use crate::support::{Child, Ended};

fn ours() -> heapsift::tracing::Layer {
    heapsift::tracing::layer().labels(["tenant"])
}

fn logger<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> + Send + Sync {
    fmt::layer().without_time().with_writer(io::stderr)
}

/// It reads `RUST_LOG`.
fn filter() -> EnvFilter {
    EnvFilter::from_default_env()
}

fn filtered_logger<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> + Send + Sync {
    logger().with_filter(filter())
}

fn level() -> LevelFilter {
    filter().max_level_hint().unwrap()
}

fn whole_logger() -> impl Subscriber + for<'a> LookupSpan<'a> + Send + Sync {
    let builder = fmt().without_time().with_writer(io::stderr);
    builder.with_env_filter(filter()).finish()
}

fn none() -> Option<LevelFilter> {
    None
}

/// Installs a subscriber without the layer, and one with it.
type SetUp = (&'static str, fn(), fn());

/// The layers `before` and `after` the one in the middle, which only the second subscriber has.
macro_rules! stack {
    ($base:expr, [$($before:expr),*], $middle:expr, [$($after:expr),*]) => {(
        stringify!($base $($before)* <$middle> $($after)*),
        || $base$(.with($before))*$(.with($after))*.init(),
        || $base$(.with($before))*.with($middle)$(.with($after))*.init(),
    )};
    ($without:expr => $with:expr) => {
        (stringify!($with), || $without.init(), || $with.init())
    };
}

/// No logger has a filter of its own, so nothing can turn a span on for heapsift alone.
#[rustfmt::skip]
const SHARED_FILTER: &[SetUp] = &[
    stack!(registry(), [], ours(), [filter(), logger()]),
    stack!(registry(), [], ours(), [logger(), filter()]),
    stack!(registry(), [], ours(), [level(), none(), logger()]),
    stack!(registry(), [], Some(ours()), [filter(), logger()]),
    stack!(registry(), [], ours(), [reload::Layer::new(filter()).0, logger()]),
    stack!(registry(), [filter()], ours(), [logger()]),
    stack!(registry(), [logger()], ours(), [filter()]),
    stack!(registry(), [filter(), logger()], ours(), []),
    stack!(registry(), [logger(), level()], ours().boxed(), []),
    stack!(registry(), [filter(), logger()], reload::Layer::new(ours()).0, []),
    stack!(registry(), [], ours(), [logger()]),
    stack!(registry(), [], ours(), [none(), logger()]),
    stack!(registry(), [], reload::Layer::new(ours()).0, [logger()]),
    stack!(registry(), [logger()], ours(), []),
    stack!(whole_logger(), [], ours(), []),
    stack!(registry().with(logger()).with(filter())
        => registry().with(vec![ours().boxed(), logger().boxed()]).with(filter())),
    stack!(registry().with(filter()).with(logger())
        => registry().with(filter()).with(vec![logger().boxed(), ours().boxed()])),
    stack!(registry().with(logger()) => registry().with(logger().and_then(ours()))),
    stack!(registry().with(filter()).with(logger())
        => registry().with(filter()).with(ours().and_then(logger()))),
];

/// Each logger has a filter of its own.
#[rustfmt::skip]
const OWN_FILTERS: &[SetUp] = &[
    stack!(registry(), [], ours(), [filtered_logger()]),
    stack!(registry(), [filtered_logger()], ours(), []),
    stack!(registry(), [filtered_logger()], Some(ours()), [filtered_logger()]),
    stack!(registry(), [], ours().boxed(), [filtered_logger(), filtered_logger()]),
    stack!(registry(), [], ours(), [logger().with_filter(reload::Layer::new(filter()).0)]),
    stack!(registry().with(filtered_logger())
        => registry().with(vec![ours().boxed(), filtered_logger().boxed()])),
    stack!(registry().with(filtered_logger())
        => registry().with(vec![filtered_logger().boxed(), ours().boxed()])),
];

/// These have a layer that is `None`, or both kinds of filter. Below `INFO` they are not exact.
#[rustfmt::skip]
const MIXED: &[SetUp] = &[
    stack!(registry(), [filtered_logger()], ours(), [logger()]),
    stack!(registry(), [filtered_logger(), logger()], ours(), []),
    stack!(registry(), [filtered_logger(), level()], ours(), []),
    stack!(registry(), [none()], ours(), [filtered_logger()]),
    stack!(registry(), [], ours(), [none(), filtered_logger()]),
    stack!(registry(), [filtered_logger(), none()], ours(), []),
    stack!(registry(), [reload::Layer::new(filtered_logger()).0], ours(), []),
    stack!(registry().with(filtered_logger()).with(logger())
        => registry().with(vec![ours().boxed(), filtered_logger().boxed()]).with(logger())),
    stack!(whole_logger(), [none()], ours(), []),
    stack!(registry(), [], ours().with_filter(LevelFilter::INFO), [filtered_logger()]),
    stack!(registry(), [filtered_logger()], ours().with_filter(LevelFilter::INFO), [logger()]),
    ("loaded later", || load_later(None), || load_later(Some(ours()))),
];

#[rustfmt::skip]
const NO_LOGGER: &[SetUp] = &[
    ("alone", || (), || registry().with(ours()).init()),
    ("finer", || (), || registry().with(ours().turn_on_spans(Level::DEBUG)).init()),
];

fn load_later(layer: Option<heapsift::tracing::Layer>) {
    let (empty, handle) = reload::Layer::new(None::<heapsift::tracing::Layer>);
    registry().with(filtered_logger()).with(empty).init();
    handle.reload(layer).unwrap();
}

fn install() {
    let name = env::var("SET_UP").unwrap();
    let mut all = [SHARED_FILTER, OWN_FILTERS, MIXED, NO_LOGGER]
        .concat()
        .into_iter();
    let (_, without, with) = all.find(|it| it.0 == name).unwrap();
    match env::var_os("WITH_LAYER") {
        Some(_) => with(),
        None => without(),
    }
}

fn evaluated(what: &str, level: Level) -> u8 {
    println!("{what} {level}");
    0
}

/// Prints a line for all that is evaluated or enabled, and for each span that heapsift sees.
pub(crate) fn logging() {
    install();
    println!(
        "level {}\nlevel of log {}",
        LevelFilter::current(),
        log::max_level()
    );
    macro_rules! at {
        ($($level:ident $log:ident),*) => {$(
            tracing::event!(Level::$level, it = evaluated("event", Level::$level));
            tracing::event!(target: "other", Level::$level, it = evaluated("event of another", Level::$level));
            log::$log!("{}", evaluated("log", Level::$level));
            let span = tracing::span!(Level::$level, "span", tenant = evaluated("span", Level::$level));
            if span.in_scope(Phase::current) != Phase::current() {
                println!("seen {}", Level::$level);
            }
        )*};
    }
    at!(ERROR error, WARN warn, INFO info, DEBUG debug, TRACE trace);
    macro_rules! ask {
        ($($level:ident),*) => {$(
            if tracing::enabled!(Level::$level) {
                println!("enabled {}", Level::$level);
            }
        )*};
    }
    ask!(ERROR, WARN, INFO, DEBUG, TRACE);
}

fn run(program: impl Fn(), set_up: &str, rust_log: &str, with_layer: bool) -> Ended {
    let child = Child::new(program)
        .env("SET_UP", set_up)
        .env("RUST_LOG", rust_log);
    let child = child
        .env("HEAPSIFT_SYMBOLS", "off")
        .env("HEAPSIFT_OUT", "none");
    match with_layer {
        true => child.env("WITH_LAYER", "1").run(),
        false => child.run(),
    }
}

/// The lines that the layer adds to the output, and with a `-` those that it takes away.
fn changes(set_up: &str, rust_log: &str) -> Vec<String> {
    let [without, with] = [false, true].map(|with_layer| {
        let ended = run(logging, set_up, rust_log, with_layer);
        let logged = ended
            .stderr
            .lines()
            .filter(|it| !it.starts_with("heapsift:"));
        Vec::from_iter(ended.stdout.lines().chain(logged).map(str::to_owned))
    });
    let added = with.iter().filter(|it| !without.contains(it)).cloned();
    let lost = without.iter().filter(|it| !with.contains(it));
    added.chain(lost.map(|it| format!("-{it}"))).collect()
}

pub(crate) fn the_layer_changes_nothing_beside_a_logger() {
    let mut faults = Vec::new();
    for (set_ups, quiet_filters) in [
        (SHARED_FILTER, &["off", "warn", "warn,other=debug"][..]),
        (OWN_FILTERS, &[]),
        (MIXED, &[]),
    ] {
        for (name, ..) in set_ups {
            let filters = ["info", "debug", "info,other=trace"];
            for rust_log in filters.iter().chain(quiet_filters) {
                let mut changes = changes(name, rust_log);
                let sees_info = changes.iter().any(|it| it == "seen INFO");
                changes.retain(|it| !it.starts_with("seen"));
                if !changes.is_empty() || !sees_info && filters.contains(rust_log) {
                    faults.push(format!("{name} at {rust_log}: {changes:?}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

pub(crate) fn the_layer_turns_on_spans_and_no_events() {
    let spans_and_events = |set_up, rust_log| {
        let mut changes = changes(set_up, rust_log);
        // The level must rise for the spans' sake, and that is all that `log`'s macros ask.
        changes.retain(|it| !it.contains("level") && !it.starts_with("log"));
        changes.retain(|it| !it.starts_with("span"));
        changes.join(", ")
    };
    let up_to_info = "seen ERROR, seen WARN, seen INFO";
    for (name, ..) in OWN_FILTERS {
        assert_eq!(spans_and_events(name, "warn"), up_to_info, "{name}");
    }
    assert_eq!(spans_and_events("alone", ""), up_to_info);
    assert_eq!(
        spans_and_events("finer", ""),
        format!("{up_to_info}, seen DEBUG")
    );
}

pub(crate) fn filtered() {
    install();
    drop(info_span!("other"));
    drop(debug_span!("fine", other = 1));
    if env::var_os("IS_IDLE").is_none() {
        info_span!("request", tenant = "t1").in_scope(|| crate::keep(1));
    }
    drop(heapsift::snapshot());
}

/// The layer is told of the span's callsite, though no filter has kept the span from it.
pub(crate) fn loaded_after_a_span() {
    let (empty, handle) = reload::Layer::new(None::<heapsift::tracing::Layer>);
    registry().with(logger()).with(empty).init();
    drop(info_span!("request", tenant = "t1"));
    handle.reload(ours()).unwrap();
}

pub(crate) fn a_filter_that_hides_a_label_gets_a_hint() {
    let (first, last) = (SHARED_FILTER[0].0, SHARED_FILTER[7].0);
    for (set_up, rust_log, cause) in [
        (
            first,
            "warn",
            "the subscriber turns off every span finer than WARN",
        ),
        (last, "off", "the subscriber turns off every span"),
        (
            last,
            "other=info",
            "the subscriber turns off the span \"request\" of labels::filters",
        ),
    ] {
        let said = run(filtered, set_up, rust_log, true).stderr;
        let start = format!("heapsift: no span has set the label \"tenant\": {cause}. ");
        assert!(
            said.starts_with(&start) && said.contains("with_filter"),
            "{said}"
        );
        assert_eq!(said.lines().count(), 1, "{said}");
    }
    for (set_up, rust_log) in [
        (last, "info"),
        (last, "labels=info"),
        (OWN_FILTERS[0].0, "off"),
    ] {
        assert_eq!(run(filtered, set_up, rust_log, true).stderr, "");
    }
    assert_eq!(Child::new(loaded_after_a_span).run().stderr, "");
    let idle = Child::new(filtered)
        .env("SET_UP", last)
        .env("WITH_LAYER", "1");
    assert_eq!(
        idle.env("RUST_LOG", "info")
            .env("IS_IDLE", "1")
            .run()
            .stderr,
        ""
    );
}
