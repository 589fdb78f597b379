//! `Profile::{memory, rows, growing}`.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;

use heapsift::{Estimate, Format, Row};

use crate::support::Child;

struct Ticket(#[allow(dead_code, reason = "it only gives a size")] [u64; 30]);

fn issue() -> (Arc<Ticket>, u32) {
    (Arc::new(Ticket([0; 30])), line!())
}

fn once() {
    black_box(String::with_capacity(77));
}

fn named<'a>(rows: &'a [Row], function: &str) -> &'a Row {
    let found = rows.iter().find(|row| row.function.ends_with(function));
    found.unwrap_or_else(|| panic!("no {function} in {rows:#?}"))
}

fn exact(estimate: Estimate) -> u64 {
    assert_eq!([estimate.low, estimate.high], [estimate.value; 2]);
    estimate.value
}

pub(crate) fn read_exact_rows() {
    static ARENA: heapsift::Heap = heapsift::Heap::new("arena");
    ARENA.record_alloc(16, 1 << 30);
    once();
    let mut tickets: [_; 100] = std::array::from_fn(|_| Some(issue()));
    tickets[60..].fill(None);
    let profile = heapsift::snapshot().unwrap();

    let held = || {
        (
            heapsift::totals(),
            crate::ALLOC.inner().read()[2],
            heapsift_allocator::paged_bytes(),
        )
    };
    let before = held();
    let rows = profile.rows().unwrap();
    assert_eq!(heapsift::totals(), before.0);
    drop((profile.rows(), profile.growing()));
    assert_eq!((held().0, held().1), (before.0, before.1));

    let row = &rows[0];
    assert_eq!(
        (
            &*row.function,
            row.line,
            row.call.as_deref(),
            row.block_type.as_deref()
        ),
        (
            "api::rows::issue",
            Some(issue().1),
            Some("Arc::new"),
            // The crate `backtrace` gives no types.
            heapsift_allocator::unwind::KNOWS_MODULES.then_some("Arc<Ticket>")
        )
    );
    assert!(row.file.as_ref().unwrap().ends_with("rows.rs") && !row.is_malloc);
    let size = 240 + 2 * size_of::<usize>() as u64;
    assert_eq!(
        [
            row.allocations,
            row.allocated_bytes,
            row.peak_bytes,
            row.live_bytes
        ]
        .map(exact),
        [100, 100 * size, 100 * size, 60 * size]
    );
    // No section of a report has this one.
    let brief = named(&rows, "once");
    assert_eq!(
        (exact(brief.allocated_bytes), brief.call.as_deref()),
        (77, Some("String::with_capacity"))
    );
    let live = rows
        .iter()
        .filter(|row| !row.is_malloc)
        .map(|row| row.live_bytes.value);
    assert_eq!(live.sum::<u64>(), profile.totals().live_bytes);

    thread::spawn(move || drop(rows)).join().unwrap();
    assert_eq!(held().2, before.2);
}

pub(crate) fn rows_are_exact_at_interval_1_and_stay_out_of_the_figures() {
    Child::new(read_exact_rows)
        .dense()
        .env("HEAPSIFT_OUT", "none")
        .run();
}

fn leak() {
    black_box(vec![1u8; 1000]).leak();
}

fn cache() -> Vec<u8> {
    black_box(vec![1; 8 << 20])
}

pub(crate) fn read_growing_rows() {
    let _level = cache();
    for _ in crate::support::paced(4000, std::time::Duration::from_millis(1500)) {
        leak();
        (0..20).for_each(|_| drop(crate::block(200)));
    }
    let profile = heapsift::snapshot().unwrap();
    let (growing, rows) = (profile.growing().unwrap(), profile.rows().unwrap());
    let [row] = &growing[..] else {
        panic!("{growing:#?}");
    };
    assert_eq!(row, named(&rows, "rows::leak"));
    assert_eq!(named(&rows, "rows::cache").growth, None);
    let (live, growth) = (row.live_bytes, row.growth.as_ref().unwrap());
    assert!(live.low < live.value && live.value < live.high, "{live:?}");
    assert!(live.value.abs_diff(4_000_000) < live.high - live.low && live.high < 5_500_000);
    assert!(
        row.allocations.low < row.allocations.high && row.allocations.value.abs_diff(4000) < 1000
    );
    assert!(growth.gained_bytes.value > 2_000_000 && growth.bytes_per_second > 0.0);

    let mut json = Vec::new();
    profile.write(Format::Json, &mut json).unwrap();
    let saved = &serde_json::from_slice::<serde_json::Value>(&json).unwrap()["memory"];
    assert!(profile.memory().is_some() || !cfg!(target_os = "linux"));
    if let Some(memory) = profile.memory() {
        for (name, bytes) in [
            ("rss_bytes", Some(memory.rss_bytes)),
            ("heap_bytes", memory.heap_bytes),
            ("malloc_bytes", memory.malloc_bytes),
            ("kept_bytes", memory.kept_bytes),
            ("stack_bytes", memory.stack_bytes),
            ("file_bytes", memory.file_bytes),
            ("profiler_bytes", memory.profiler_bytes),
            ("other_bytes", Some(memory.other_bytes)),
            ("threads", Some(memory.threads.into())),
        ] {
            assert_eq!(saved[name].as_u64(), bytes, "{name}");
        }
    }
}

pub(crate) fn only_the_leak_is_growing_and_memory_is_as_saved() {
    let child = Child::new(read_growing_rows).env("HEAPSIFT_INTERVAL", "4k");
    child.env("HEAPSIFT_OUT", "none").run();
}

static KEPT: std::sync::Mutex<Vec<Vec<u8>>> = std::sync::Mutex::new(Vec::new());

#[inline(never)]
fn keep_for(tenant: &str, count: usize) {
    let _label = heapsift::label("tenant", tenant);
    for _ in 0..count {
        let block = black_box(vec![1; 1000]);
        KEPT.lock().unwrap().push(block);
    }
}

pub(crate) fn read_details() {
    keep_for("large", 300);
    keep_for("small", 100);
    let rows = heapsift::snapshot().unwrap().rows().unwrap();
    let row = &rows[0];
    let labels = row
        .labels
        .iter()
        .map(|it| (&*it.key, &*it.value, exact(it.live_bytes)));
    let expected = [("tenant", "large", 300_000), ("tenant", "small", 100_000)];
    assert_eq!(Vec::from_iter(labels), expected);

    let [first, second] = &row.paths[..] else {
        panic!("{row:#?}");
    };
    assert_eq!([first.share, second.share], [0.75, 0.25]);
    assert_eq!(first.frames[0].line, row.line);
    assert_eq!(first.frames[1].function, "api::rows::read_details");
    assert_eq!(first.frames[1].line.map(|it| it + 1), second.frames[1].line);

    if cfg!(all(
        target_os = "linux",
        target_pointer_width = "64",
        not(heapsift_portable)
    )) {
        let [holder] = &row.holders[..] else {
            panic!("{row:#?}");
        };
        assert_eq!((&*holder.what, holder.share), ("Vec<Vec<u8>>", 1.0));
        assert_eq!(
            holder.from.as_ref().unwrap().line,
            row.line.map(|it| it + 1)
        );
        assert_eq!(holder.variable.as_deref(), Some("api::rows::KEPT"));
    }
}

pub(crate) fn a_row_has_its_holders_its_labels_and_its_paths() {
    let child = Child::new(read_details).dense().env("HEAPSIFT_OUT", "none");
    child.env("HEAPSIFT_HOLDERS", "on").run();
}
