//! What every later release must keep of `Settings`, of a profile's findings, and of measuring
//! futures and the whole process.

use std::fmt::Debug;
use std::hash::Hash;
use std::hint::black_box;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use heapsift::{
    Error, ErrorKind, Estimate, Growth, Holders, Interval, Memory, Profile, Profiler, Row, Rows,
    Settings, Signal, Usage,
};

#[global_allocator]
static ALLOC: Profiler = Profiler::system().quiet();

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/promises/version-1.json");

#[test]
fn traits() {
    fn shared<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
    fn compared<T: PartialEq>() {}
    fn plain<T: Copy + Debug + Eq + Hash + Send + Sync>() {}
    shared::<(Settings, Rows, Row, Growth)>();
    compared::<(Row, Growth)>();
    plain::<(Holders, Signal, Estimate, Memory)>();
}

#[test]
fn settings() {
    let everything = Settings::default()
        .interval(Interval::AUTO)
        .file("heap.%e.%p.%n.json")
        .file(PathBuf::from("heap.html"))
        .stderr(true)
        .symbols(false)
        .holders(Holders::On)
        .holders(Holders::Ask)
        .every(Duration::from_secs(60))
        .on_growth_percent(25.0)
        .on_rss_growth_percent(25.0)
        .on_limit_bytes(2 << 30)
        .on_limit_percent(90.0)
        .on_signal(Signal::Usr2)
        .on_signal(Signal::Int)
        .on_signal(Signal::Term)
        .listen(SocketAddr::from(([127, 0, 0, 1], 0)))
        .listen(([127, 0, 0, 1], 0));
    let kind = |settings: Settings| settings.apply().map_err(|error: Error| error.kind());
    let io = |kind| Err(ErrorKind::Io(kind));
    assert_eq!(kind(everything.keep(0)), io(io::ErrorKind::InvalidInput));
    assert_eq!(
        kind(Settings::new().file("heap")),
        Err(ErrorKind::UnknownFormat)
    );
    assert_eq!(kind(Settings::new().holders(Holders::Off).keep(3)), Ok(()));
    assert_eq!(kind(Settings::new()), io(io::ErrorKind::AlreadyExists));
}

#[test]
fn rows() -> Result<(), Error> {
    let profile = Profile::load(VERSION_1)?;
    let (rows, growing): (Rows, Rows) = (profile.rows()?, profile.growing()?);
    let slice: &[Row] = &rows;
    assert!(
        !slice.is_empty() && slice.is_sorted_by(|a, b| a.live_bytes.value >= b.live_bytes.value)
    );
    assert!(growing.iter().all(|row| row.growth.is_some()));
    for row in &rows {
        let _: (&String, &Option<String>, Option<u32>) = (&row.function, &row.file, row.line);
        let _: ([&Option<String>; 2], bool) = ([&row.call, &row.block_type], row.is_malloc);
        let growth: Option<&Growth> = row.growth.as_ref();
        let _: Option<(Estimate, f64)> = growth.map(|it| (it.gained_bytes, it.bytes_per_second));
        for figure in [
            row.allocations,
            row.allocated_bytes,
            row.live_bytes,
            row.peak_bytes,
        ] {
            let ends: [u64; 3] = [figure.low, figure.value, figure.high];
            assert!(ends.is_sorted());
        }
    }
    Ok(())
}

#[test]
fn memory() -> Result<(), Error> {
    let memory: Option<Memory> = heapsift::snapshot()?.memory();
    assert!(memory.is_some() || !cfg!(target_os = "linux"));
    if let Some(memory) = memory {
        let parts: [Option<u64>; 7] = [
            memory.heap_bytes,
            memory.malloc_bytes,
            memory.kept_bytes,
            memory.stack_bytes,
            memory.file_bytes,
            memory.profiler_bytes,
            Some(memory.other_bytes),
        ];
        assert_eq!(parts.iter().flatten().sum::<u64>(), memory.rss_bytes);
        assert!(memory.threads >= 1u32);
    }
    Ok(())
}

#[test]
fn measuring() {
    fn sendable<F: Future + Send + Sync + 'static>(future: F) -> F {
        future
    }
    let block = || black_box(vec![0u8; 100]);
    let future = pin!(sendable(heapsift::measure_async(async move { block() })));
    let polled: Poll<(Vec<u8>, Usage)> = future.poll(&mut Context::from_waker(Waker::noop()));
    assert_eq!(polled.map(|(_, usage)| usage.bytes), Poll::Ready(100));

    let (_, usage): (Vec<u8>, Usage) = heapsift::measure_process(block);
    assert!(usage.bytes >= 100);
}
