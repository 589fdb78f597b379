//! Past each table's limit, figures go to a named overflow and the totals hold.

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, mem, thread};

use heapsift::{Heap, Interval};
use heapsift_allocator::Counting;
use heapsift_allocator::recorder::OVERFLOW;
use heapsift_profile::Marker;

use heapsift_allocator::recorder::Quota;

use crate::pretend::{ALWAYS_SAMPLED, Block, along};
use crate::support::{Child, Saved};
use crate::tools::{case, in_phase, nameless, with_raw_snapshot};

/// It reads the recorder's snapshot: a debug build takes long over a profile of this size.
pub(crate) fn many_stacks() {
    const DEPTH: u32 = 17;
    let mut phase = heapsift::phase("early");
    for path in 0..1 << DEPTH {
        along(path, DEPTH, &mut || drop(Block::new(10)));
    }
    phase.next("late");
    mem::forget(Block::new(12_345));

    let totals = heapsift::totals();
    let _ours = Counting::off();
    let snapshot = heapsift_allocator::read(Quota::NONE, &|_, _| true).into_snapshot();
    let (nodes, sites) = (&snapshot.nodes, &snapshot.sites);
    assert!((100_000..1 << DEPTH).contains(&sites.len()));
    assert_eq!(
        sites.iter().map(|site| site.allocated.bytes).sum::<u64>(),
        totals.allocated_bytes
    );
    assert_eq!(
        sites.iter().map(|site| site.live.bytes).sum::<u64>(),
        totals.live_bytes
    );
    for swollen in sites
        .iter()
        .filter(|site| site.context.phase != 0 && site.samples > 1)
    {
        let path = std::iter::successors(Some(nodes[swollen.node as usize]), |node| {
            (node.parent != 0).then(|| nodes[node.parent as usize])
        });
        assert_eq!(path.last().unwrap().address, OVERFLOW);
    }
    assert!(
        sites.iter().any(|site| site.live.bytes == 12_345),
        "a late leak keeps its phase"
    );
    assert!(snapshot.summary.memory_bytes < heapsift_allocator::MAX_MEMORY_UNDER_AUTO);
}

pub(crate) fn stacks_past_the_limit_go_to_a_named_node() {
    nameless(many_stacks)
        .env("HEAPSIFT_OUT", "none")
        .dense()
        .run();
}

/// Each input takes it down a stack of its own.
#[inline(never)]
fn parse(input: u32) {
    along(input, 19, &mut || drop(Block::new(1 << 20)));
}

#[inline(never)]
fn remember() {
    black_box(Vec::<u8>::with_capacity(1 << 20)).leak();
}

pub(crate) fn leaking_late() {
    let before = peak_anonymous_bytes();
    (0..300_000).for_each(parse);
    for input in 300_000..300_200 {
        along(input % 4, 30, &mut remember);
        // This comes last, so that the peak has the whole leak in it.
        parse(input);
    }
    let gained = peak_anonymous_bytes().saturating_sub(before);
    let (sites, bytes) = with_raw_snapshot(|raw| (raw.sites.len(), raw.summary.memory_bytes));
    println!("{sites} sites in {bytes} B; the process gained {gained} B");
    assert!((100_000..200_000).contains(&sites), "the table is full");
    assert!(bytes <= 64 << 20 && gained <= 64 << 20);
}

/// The highest resident size so far, less the code. It is 0 where that is unknown, or has a
/// sanitizer's memory in it.
fn peak_anonymous_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        Some(value.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
    };
    let sizes = field("VmHWM:").zip(field("RssFile:"));
    (sizes.filter(|_| !cfg!(heapsift_sanitizer))).map_or(0, |(peak, code)| peak - code)
}

pub(crate) fn a_leak_that_starts_after_the_stack_table_is_full_is_named() {
    let ended = Child::new(leaking_late).env("HEAPSIFT_OUT", "stderr").run();
    print!("{}", ended.stdout);
    let is_named = |line: &str| line.contains("200 MiB") && line.contains("bounds::remember");
    assert!(ended.stderr.lines().any(is_named), "{}", ended.stderr);
}

pub(crate) fn dense_then_auto() {
    let _dense = Vec::from_iter((0..150_000).map(|_| Block::new(8)));
    heapsift::set_interval(Interval::AUTO);
    let _auto = heapsift::phase("auto");
    (0..1000).for_each(|_| mem::forget(Block::new(1000)));
}

/// There are more live samples than `auto` plans for, but they are not its own.
pub(crate) fn auto_starts_at_its_finest_after_interval_1() {
    let profile = nameless(dense_then_auto).dense().run().profile();
    assert_eq!(profile.run.max_interval, 4096);
    // The blocks hold 244 ± 16 points.
    let error = in_phase(&profile, "auto").live_bytes.abs_diff(1_000_000);
    assert!(error < 4 * 16 * 4096, "{error}");
}

pub(crate) fn many_live_blocks() {
    let case = case();
    let (count, size) = case.split_once(" of ").unwrap();
    let (count, size) = (count.parse().unwrap(), size.parse().unwrap());
    let mut blocks = Vec::with_capacity(count);
    let _many = heapsift::phase("many");
    blocks.resize_with(count, || Block::new(size));
    heapsift::snapshot().unwrap().save("held.json").unwrap();
}

/// The profiles with all of the blocks live, and with none.
fn hold(count: usize, size: usize, interval: &str) -> [Saved; 2] {
    let child = nameless(many_live_blocks).env("TEST_CASE", format!("{count} of {size}"));
    let ended = child.env("HEAPSIFT_INTERVAL", interval).run();
    [Saved::load(&ended.path("held.json")), ended.profile()]
}

pub(crate) fn a_million_live_blocks_are_all_followed() {
    let live = hold(1_000_000, 8, "1").map(|profile| in_phase(&profile, "many").live_bytes);
    assert_eq!(live, [8_000_000, 0]);
}

pub(crate) fn live_samples_past_the_limit_go_to_a_named_node() {
    const COUNT: usize = 160_000;
    let bytes = COUNT as u64 * ALWAYS_SAMPLED as u64;
    let [held, freed] = hold(COUNT, ALWAYS_SAMPLED, "auto");
    let overflow = |profile: &Saved| {
        let is_marked = |site: &&_| {
            let mut path = profile.path(site);
            path.any(|frame| frame.marker == Some(Marker::LiveOverflow))
        };
        Saved::sum(profile.heaps.rust().iter().filter(is_marked)).live_bytes
    };
    let many = in_phase(&held, "many");
    assert_eq!(many.allocated_bytes, bytes);
    assert!((bytes / 2..bytes).contains(&many.live_bytes));
    assert!(overflow(&held).abs_diff(bytes - many.live_bytes) < 64 << 10);
    assert_eq!(
        Saved::sum(held.heaps.rust()).live_bytes,
        held.totals.live_bytes
    );
    assert!(held.cost.memory_bytes < 16 << 20);

    assert_eq!(in_phase(&freed, "many").live_bytes, 0);
    assert!(overflow(&freed) <= freed.totals.live_bytes);
    assert!(freed.totals.live_bytes < 64 << 10);
}

pub(crate) fn many_phases() {
    fn nest(depth: usize) {
        let _deep = heapsift::phase("deep");
        drop(Block::new(10));
        (depth > 1).then(|| nest(depth - 1));
    }
    nest(100);
    for name in (0..1000).map(|number| number.to_string()) {
        let _wide = heapsift::phase(&name);
        drop(Block::new(10));
    }
}

pub(crate) fn phases_past_the_limit_share_a_row() {
    let profile = nameless(many_phases).dense().run().profile();
    assert_eq!(profile.phases.len(), 501);
    assert_eq!(in_phase(&profile, "deep").allocated_bytes, 63 * 10);
    assert_eq!(in_phase(&profile, "0").allocated_bytes, 10);
    // Of the 500 numbers, "deep" has taken 63.
    let overflow = in_phase(&profile, "[overflow: too many phases]");
    assert_eq!(
        overflow.allocated_bytes,
        ((100 - 63) + (1000 - (500 - 63))) * 10
    );
    assert_eq!(
        Saved::sum(profile.heaps.rust()).allocated_bytes,
        profile.totals.allocated_bytes
    );
}

pub(crate) fn racing_for_phases() {
    const THREADS: usize = 2;
    let arrived = AtomicUsize::new(0);
    let work = || {
        for number in 0..450 {
            let name = number.to_string();
            // A barrier that sleeps would let its threads go one at a time.
            arrived.fetch_add(1, Relaxed);
            let mut spins = 0u32;
            while arrived.load(Relaxed) < THREADS * (number + 1) {
                spins += 1;
                spins.is_multiple_of(1 << 16).then(thread::yield_now);
            }
            let _named = heapsift::phase(name);
            drop(Block::new(10));
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
}

pub(crate) fn threads_that_race_for_a_phase_use_one_number() {
    let profile = nameless(racing_for_phases).dense().run().profile();
    let rows = profile.phases.iter().map(|phase| {
        let bytes = in_phase(&profile, &phase.name).allocated_bytes;
        (phase.name.clone(), phase.count, bytes)
    });
    let expected = (0..450).map(|number| (number.to_string(), 2, 20));
    assert_eq!(Vec::from_iter(rows), Vec::from_iter(expected));
}

/// Four threads meet each heap at once, which must not use up numbers.
pub(crate) fn many_heaps() {
    let heap = |number: usize| Heap::new(number.to_string().leak());
    let heaps: Vec<_> = (0..100).map(heap).collect();
    let barrier = Barrier::new(4);
    let work = |address| {
        for heap in &heaps {
            barrier.wait();
            heap.record_alloc(address, 10);
        }
    };
    thread::scope(|scope| (0..4).for_each(|address| drop(scope.spawn(move || work(address)))));
    heaps.iter().for_each(|heap| heap.record_free(0));
}

pub(crate) fn heaps_past_the_limit_share_a_row() {
    let profile = nameless(many_heaps).dense().run().profile();
    let named = profile
        .heaps
        .iter()
        .filter(|heap| heap.kind == heapsift_profile::HeapKind::Named);
    let rows = named.map(|heap| {
        let sum = Saved::sum(&heap.sites);
        (heap.name.clone(), sum.allocated_bytes, sum.live_bytes)
    });
    let overflow = ("[overflow: too many heaps]".to_owned(), 36 * 40, 0);
    let named = (0..64).map(|number| (number.to_string(), 40, 30));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        named.chain([overflow]).collect::<Vec<_>>()
    );
}

pub(crate) fn repeating() {
    let mut blocks = Vec::with_capacity(1024);
    for _ in 0..case().parse().unwrap() {
        for path in 0..1024 {
            along(path % 64, 6, &mut || blocks.push(Block::new(100)));
        }
        blocks.clear();
    }
}

pub(crate) fn ten_times_the_run_takes_no_more_memory() {
    let run = |rounds| {
        nameless(repeating)
            .env("TEST_CASE", rounds)
            .dense()
            .run()
            .profile()
    };
    let (short, long) = (run("05"), run("50"));
    assert_eq!(long.cost.memory_bytes, short.cost.memory_bytes);
    assert!(long.timeline.len() <= 600);
}
