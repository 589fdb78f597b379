//! Plays a history to a recorder, and makes a profile of its snapshot.

use std::sync::atomic::AtomicU8;

use heapsift_allocator::recorder::{
    Block, Config, LIVE_SEGMENTS, Limits, Recorder, Snapshot, ThreadState,
};
use heapsift_allocator::unwind::StackTrace;
use heapsift_profile::{Checkpoint, Frame, Node, Profile, Run, Site, Span, Totals};
use heapsift_sampler::Interval;

use crate::history::{Ending, History, INTERVAL, KEPT, MAIN};

/// A line's return address is its number plus this.
const CODE: u64 = 1 << 20;

/// The history of freed samples is as large as a process's, since it is thinned when it is full.
struct Small;

impl Limits for Small {
    type Filter = [AtomicU8; 4096];
    #[allow(
        clippy::declare_interior_mutable_const,
        reason = "it is an initial value"
    )]
    const EMPTY_FILTER: Self::Filter = [const { AtomicU8::new(0) }; _];
    const WHOLE_SITES: u32 = 4096;
    const WHOLE_FRAMES: u32 = 16_384;
    const SHORT_SITES: u32 = 2;
    const HELD_STACKS: usize = 8;
    const LIVE_SEGMENTS: [u32; LIVE_SEGMENTS] = [4096; _];
    const LIVE_UNDER_AUTO: u32 = 4096 * LIVE_SEGMENTS as u32;
    const HISTORY_BUCKETS: usize = heapsift_allocator::recorder::FullSize::HISTORY_BUCKETS;
    const GROUND_SLOTS: usize = 4;
    const LABEL_SETS: usize = 2;
}

fn name_of(line: u32) -> String {
    match line {
        MAIN => "app::main".to_owned(),
        _ => format!("app::f{line}"),
    }
}

pub(crate) fn profile(history: &History) -> Profile {
    convert(&record(history, None).1, history.ending != Ending::Running)
}

/// A dump after this share of the work, and the last one.
pub(crate) fn two_profiles(history: &History, share: f64) -> [Profile; 2] {
    let (earlier, later) = record(history, Some(share));
    [earlier.unwrap(), later].map(|it| convert(&it, false))
}

/// The time at which so much of the work is done. Beyond 1 lie the idle time and the tear-down.
fn time_ns(history: &History, work: f64) -> u64 {
    let parts = work * history.pace.len() as f64;
    let done = history
        .pace
        .iter()
        .zip(0..)
        .map(|(ns, part)| ns * (parts - f64::from(part)).clamp(0.0, 1.0));
    let idle = if work >= 1.0 { history.idle } else { 0.0 };
    (done.sum::<f64>() * (work.max(1.0) + idle)) as u64
}

fn record(history: &History, mut dump_at: Option<f64>) -> (Option<Snapshot>, Snapshot) {
    let lives = &history.lives;
    let tear_down = match history.ending {
        Ending::TearDown(share) => share,
        _ => 0.0,
    };
    let mut is_regrown = vec![false; lives.len()];
    lives
        .iter()
        .filter_map(|life| life.regrows)
        .for_each(|old| is_regrown[old] = true);
    let mut events = Vec::with_capacity(2 * lives.len());
    for (index, life) in lives.iter().enumerate() {
        events.push((life.born, false, index));
        if life.died != KEPT && !is_regrown[index] {
            events.push((life.died, true, index));
        } else if tear_down > 0.0 && !is_regrown[index] {
            events.push((
                1.0 + tear_down * (index + 1) as f64 / lives.len() as f64,
                true,
                index,
            ));
        }
    }
    events.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));

    let recorder = Box::new(Recorder::<Small>::new());
    let config = Config {
        exact_blocks: 0,
        interval: match history.is_steered {
            true => Interval::AUTO,
            false => Interval::bytes(INTERVAL),
        },
        enabled: true,
        seed: Some(history.seed),
    };
    recorder.configure(config, 0);
    let thread = &mut ThreadState::new();
    let addresses =
        |path: &Vec<u32>| Vec::from_iter(path.iter().map(|&line| CODE + u64::from(line)));
    let stacks: Vec<_> = history.paths.iter().map(addresses).collect();
    let block = |index: usize| Block {
        address: (index + 1) << 8,
        size: lives[index].size as usize,
    };
    let mut dump = None;
    for (work, is_free, index) in events {
        if let Some(at) = dump_at.take_if(|at| *at < work) {
            dump = Some(recorder.snapshot(&mut time_ns(history, at)));
        }
        let (clock, life) = (&mut time_ns(history, work), lives[index]);
        let origin = || (0, StackTrace::new(&stacks[life.path], false));
        match life.regrows.map(block) {
            _ if is_free => recorder.freed(thread, block(index), origin(), clock),
            None => recorder.allocated(thread, block(index), origin(), clock),
            Some(old) => {
                let old = (old.size, recorder.detach(old.address));
                recorder.reallocated(thread, old, block(index), origin(), clock);
            }
        }
    }
    (
        dump,
        recorder.snapshot(&mut time_ns(history, 1.0 + tear_down)),
    )
}

/// It has only what the verdict reads. Nodes keep their numbers, and each has a frame of its own.
fn convert(raw: &Snapshot, at_exit: bool) -> Profile {
    let mut profile = Profile {
        run: Run {
            id: "run".to_owned(),
            program: "app".to_owned(),
            at_exit,
            duration_ns: raw.summary.timeline.last().unwrap().at_ns,
            max_interval: raw.summary.max_interval(),
            growth_interval: raw.summary.growth_interval(),
            ..Run::default()
        },
        totals: Totals {
            allocated_bytes: raw.summary.totals.allocated,
            live_bytes: raw.summary.totals.live,
            peak_bytes: raw.summary.totals.peak,
        },
        ..Profile::default()
    };
    for (frame, node) in (0..).zip(&raw.nodes) {
        let line = node.address.saturating_sub(CODE) as u32;
        profile.nodes.push(Node {
            frame,
            parent: Some(node.parent).filter(|&parent| parent != 0),
        });
        profile.frames.push(Frame {
            function: Some(name_of(line)),
            file: Some("/app/src/main.rs".to_owned()),
            line: Some(line + 1),
            ..Frame::default()
        });
    }
    profile
        .timeline
        .extend(raw.summary.timeline.iter().map(|checkpoint| Checkpoint {
            at_ns: checkpoint.at_ns,
            blocks: checkpoint.blocks,
            work: checkpoint.work,
            live_bytes: checkpoint.live_bytes,
            highest_bytes: checkpoint.highest_bytes,
        }));
    profile
        .heaps
        .rust_mut()
        .extend(raw.sites.iter().map(|site| Site {
            node: site.node,
            samples: site.samples,
            allocated_bytes: site.allocated.bytes,
            allocated_count: site.allocated.count,
            allocated_bytes_variance: site.allocated.variance,
            live_bytes: site.live.bytes,
            live_bytes_variance: site.live.variance,
            peak_bytes: site.at_peak.bytes,
            peak_bytes_variance: site.at_peak.variance,
            regrown_count: site.regrown_count,
            ..Site::default()
        }));
    for span in &raw.spans {
        profile.heaps.rust_mut()[span.site as usize]
            .spans
            .push(Span {
                from: span.checkpoints.start,
                to: span.checkpoints.end,
                bytes: span.bytes.round() as u64,
                variance: span.variance as f32,
            });
    }
    profile.heaps.rust_mut().retain(|site| site.samples > 0);
    profile
}
