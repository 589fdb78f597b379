//! What a label and a span cost.

use std::hint::black_box;

use criterion::Criterion;
use tracing::{Dispatch, dispatcher, info_span};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

fn labels(criterion: &mut Criterion) {
    let tenants = Vec::from_iter((0..2000).map(|tenant| format!("t{tenant}")));
    let mut in_turn = tenants.iter().cycle().map(String::as_str);
    let mut tenant = || black_box(in_turn.next().unwrap_or_default());
    criterion.bench_function("a label", |bencher| {
        bencher.iter(|| heapsift::label("tenant", tenant()));
    });

    let layer = heapsift::tracing::layer().labels(["tenant"]);
    let subscribers = [
        (
            "registry alone",
            Dispatch::new(tracing_subscriber::registry()),
        ),
        (
            "with the layer",
            Dispatch::new(tracing_subscriber::registry().with(layer)),
        ),
    ];
    for (name, subscriber) in subscribers {
        let _default = dispatcher::set_default(&subscriber);
        let mut group = criterion.benchmark_group(name);
        group.bench_function("a span", |bencher| {
            bencher.iter(|| info_span!("step").entered());
        });
        group.bench_function("a span with a label", |bencher| {
            bencher.iter(|| info_span!("request", tenant = tenant()).entered());
        });
        let span = info_span!("request", tenant = "t1");
        group.bench_function("entering it again", |bencher| bencher.iter(|| span.enter()));
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    labels(&mut criterion);
    criterion.final_summary();
}
