//! The memory that a profile says its work takes, beside what that really allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;

use heapsift_profile::{
    Checkpoint, Format, Frame, Heap, Heaps, Node, Profile, Site, Span, migration,
};
use heapsift_reports::{Diff, Style, budget, since, summary, write};

thread_local! {
    static LIVE: Cell<i64> = const { Cell::new(0) };
    static PEAK: Cell<i64> = const { Cell::new(0) };
}

/// Counts as scratch memory does: it rounds small blocks up, and moves a block to resize it.
struct Counting;

#[global_allocator]
static ALLOC: Counting = Counting;

fn taken(layout: Layout) -> i64 {
    match layout.size() {
        size @ ..65_536 => size.max(16).next_power_of_two() as i64,
        size => size.next_multiple_of(4096) as i64,
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.set(LIVE.get() + taken(layout));
        PEAK.set(PEAK.get().max(LIVE.get()));
        // SAFETY: the caller's promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - taken(layout));
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }
}

fn peak_of<T>(work: impl FnOnce() -> T) -> u64 {
    let before = LIVE.get();
    PEAK.set(before);
    drop(work());
    (PEAK.get() - before) as u64
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    sites: u32,
    /// The nodes that each site has to itself.
    depth: u32,
    frames: u32,
    name_bytes: usize,
    checkpoints: u64,
    spans: u16,
}

/// Every frame is the user's, and so is shown, and no two paths merge.
fn profile(shape: Shape) -> Profile {
    let padding = "x".repeat(shape.name_bytes);
    let frame = |index: u32| Frame {
        function: Some(format!("app::{padding}::f{index}")),
        symbol: Some(format!("_ZN3app{padding}{index}E")),
        file: Some(format!("/app/src/{padding}/m{index}.rs")),
        line: Some(index + 1),
        offset: Some(index.into()),
        ..Frame::default()
    };
    let node = |index: u32| Node {
        frame: match (index % shape.depth, index / shape.depth) {
            (1, site) if shape.frames < shape.sites => site / shape.frames,
            (0, site) if shape.frames < shape.sites => site % shape.frames,
            _ => index % shape.frames,
        },
        parent: (!index.is_multiple_of(shape.depth)).then(|| index - 1),
    };
    let span = |from| Span {
        from,
        to: shape.checkpoints as u16,
        bytes: 1 << 14,
        variance: 0.0,
    };
    let site = |index: u32| Site {
        node: (index + 1) * shape.depth - 1,
        samples: 1000,
        allocated_bytes: 1 << 30,
        allocated_count: 1e6,
        live_bytes: 1 << 20,
        peak_bytes: 1 << 20,
        sizes: vec![1.0; 9],
        lifetimes: vec![1.0; 9],
        spans: (0..shape.spans).map(span).collect(),
        ..Site::default()
    };
    let with_history = |mut site: Site| {
        if site.spans.is_empty() {
            let series = Vec::from_iter((1..=shape.checkpoints).map(|it| it << 14));
            site.spans = migration::spans_from_series(&site, &series);
        }
        site
    };
    let checkpoint = |step| Checkpoint {
        at_ns: step << 30,
        blocks: step << 20,
        ..Checkpoint::default()
    };
    let mut profile = Profile {
        frames: (0..shape.frames).map(frame).collect(),
        nodes: (0..shape.sites * shape.depth).map(node).collect(),
        heaps: Heaps::new((0..shape.sites).map(site).map(with_history).collect()),
        timeline: (1..=shape.checkpoints).map(checkpoint).collect(),
        ..Profile::default()
    };
    profile.run.id = "one".to_owned();
    profile
}

fn memory_to_write(profile: &Profile, format: Format) -> u64 {
    // With room for the tables alone, the last question is for the least that would do.
    let asked = Cell::new(0);
    budget::can_write(&profile, format, |bytes| asked.replace(bytes) == 0);
    asked.get()
}

#[test]
fn no_work_takes_more_than_the_profile_says() {
    let mut faults = Vec::new();
    // Each size is just past one at which vectors or maps double.
    for (sites, depth, frames, name_bytes, checkpoints, spans) in [
        (1, 1, 1, 1, 0, 0),
        (16_400, 2, 130, 1, 0, 0),
        (1030, 32, 67, 1, 0, 0),
        (4100, 1, 4100, 1, 0, 0),
        (1030, 8, 8240, 1, 0, 0),
        (520, 4, 2080, 520, 0, 0),
        (260, 1, 260, 1, 129, 0),
        (260, 1, 260, 1, 129, 128),
        (4100, 2, 65, 1, 9, 1),
        (300, 100, 1009, 30, 65, 33),
    ] {
        let shape = Shape {
            sites,
            depth,
            frames,
            name_bytes,
            checkpoints,
            spans,
        };
        let profile = profile(shape);
        let mut check = |work: &str, said: u64, taken: u64| {
            let line = format!("{shape:?}, {work}: {taken} B of {said}");
            println!("{line}");
            faults.extend((taken > said).then_some(line));
        };
        let clone = peak_of(|| profile.clone());
        check("clone", budget::to_clone(&profile), clone);
        let since = peak_of(|| since(&profile, &profile));
        check("since", budget::for_since(&profile, &profile), since);
        let summary = peak_of(|| summary(&profile, Style::default()));
        check("summary", budget::to_summarize(&profile), summary);
        for extension in ["txt", "json", "json.gz", "html", "pb.gz", "folded"] {
            let format = Format::from_path(format!(".{extension}")).unwrap();
            let taken = peak_of(|| write(&profile, format, io::sink()).unwrap());
            check(extension, memory_to_write(&profile, format), taken);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_report_of_many_heaps_takes_no_more_than_the_profile_says() {
    let mut profile = profile(Shape {
        sites: 65,
        depth: 1,
        frames: 65,
        name_bytes: 520,
        checkpoints: 0,
        spans: 0,
    });
    for index in 0..64 {
        let sites = profile.heaps.rust().to_vec();
        profile
            .heaps
            .push(Heap::named(format!("arena {index}"), sites));
    }
    for format in [Format::Html, Format::Text] {
        let taken = peak_of(|| write(&profile, format, io::sink()).unwrap());
        let said = memory_to_write(&profile, format);
        assert!(taken <= said, "{format:?}: {taken} B of {said}");
    }
    let taken = peak_of(|| drop(summary(&profile, Style::default())));
    assert!(taken <= budget::to_summarize(&profile), "{taken} B");
}

#[test]
fn the_page_of_a_deep_diff_takes_little_for_each_node() {
    const DEPTH: u32 = 20_000;
    let deep = profile(Shape {
        sites: 1,
        depth: DEPTH,
        frames: 7,
        name_bytes: 30,
        checkpoints: 0,
        spans: 0,
    });
    let diff = Diff::new(&deep, &deep);
    assert_eq!(diff.tree.len(), DEPTH as usize);
    let taken = peak_of(|| diff.write_html(io::sink()).unwrap());
    assert!(taken < 100 * u64::from(DEPTH), "{taken} B");
}
