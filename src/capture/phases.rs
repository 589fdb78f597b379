//! The number of each phase, and the times of its runs. There is no lock, so no thread waits here.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64};

use heapsift_allocator::Counting;
use heapsift_allocator::recorder::NO_PHASE;
use heapsift_reports::AtomicHistogram;
use once_cell::race::OnceBox;

const MAX_PHASES: u16 = 500;
/// Stands for every phase past the limit.
pub(crate) const OVERFLOW: u16 = MAX_PHASES + 1;
/// The longest chain of phases, each inside the last. One chain must not fill the table.
pub(crate) const MAX_DEPTH: u8 = 63;
const MAX_NAME: usize = 128;
const INDEX_SLOTS: usize = 1024;

pub(crate) const MAX_BYTES: usize =
    size_of_val(&TIMES) + size_of_val(&INDEX) + MAX_PHASES as usize * (MAX_NAME + 64);

struct Known {
    parent: u16,
    /// 1 for a phase that has no parent.
    depth: u8,
    name: Box<str>,
    /// Whether a future that was made for it has run in another phase instead.
    was_passed_over: AtomicBool,
}

#[repr(C, align(64))]
struct Times {
    total_ns: AtomicU64,
    /// The total time less the exclusive time. It is zero for most runs, so they need not write it.
    other_ns: AtomicU64,
    durations: AtomicHistogram,
}

/// By number, from 1. A phase takes the first free place, so threads that race for one phase all
/// find it there, and no number is wasted.
static KNOWN: [OnceBox<Known>; MAX_PHASES as usize] = [const { OnceBox::new() }; _];
/// The numbers, by the hash of parent and name, with open addressing.
static INDEX: [AtomicU16; INDEX_SLOTS] = [const { AtomicU16::new(0) }; _];
static INDEXED: AtomicU16 = AtomicU16::new(0);
/// By number, from 1; the overflow is last.
static TIMES: [Times; OVERFLOW as usize] = [const {
    Times {
        total_ns: AtomicU64::new(0),
        other_ns: AtomicU64::new(0),
        durations: AtomicHistogram::new(),
    }
}; _];

#[inline]
fn known(phase: u16) -> Option<&'static Known> {
    KNOWN.get(usize::from(phase).wrapping_sub(1))?.get()
}

#[inline]
fn times(phase: u16) -> Option<&'static Times> {
    TIMES.get(usize::from(phase).wrapping_sub(1))
}

impl Known {
    #[inline]
    fn is(&self, parent: u16, name: &str) -> bool {
        self.parent == parent && *self.name == *name
    }
}

/// The phase called `name` inside `parent`.
pub(crate) fn child(parent: u16, name: &str) -> u16 {
    let name = &name[..name.floor_char_boundary(MAX_NAME)];
    let add_byte = |hash: u64, byte| hash.rotate_left(7) ^ u64::from(byte);
    let hash = name
        .bytes()
        .fold(parent.into(), add_byte)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let has_no_more = parent == OVERFLOW || INDEXED.load(Acquire) == MAX_PHASES;
    // Under half of the slots are ever filled, so the search ends.
    let mut slot = (hash >> (64 - INDEX_SLOTS.ilog2())) as usize;
    loop {
        match INDEX[slot].load(Acquire) {
            0 if has_no_more => return OVERFLOW,
            0 => match register(parent, name) {
                OVERFLOW => return OVERFLOW,
                phase => add_to_index(slot, phase),
            },
            phase if known(phase).is_some_and(|known| known.is(parent, name)) => return phase,
            _ => slot = (slot + 1) % INDEX_SLOTS,
        }
    }
}

#[cold]
fn register(parent: u16, name: &str) -> u16 {
    let depth = known(parent).map_or(0, |parent| parent.depth) + 1;
    if depth > MAX_DEPTH {
        return OVERFLOW;
    }
    let _uncounted = Counting::off();
    let new = || {
        Box::new(Known {
            parent,
            depth,
            name: name.into(),
            was_passed_over: AtomicBool::new(false),
        })
    };
    let is_ours = |place: &OnceBox<Known>| place.get_or_init(new).is(parent, name);
    KNOWN
        .iter()
        .position(is_ours)
        .map_or(OVERFLOW, |index| index as u16 + 1)
}

fn add_to_index(slot: usize, phase: u16) {
    if INDEX[slot]
        .compare_exchange(0, phase, AcqRel, Acquire)
        .is_ok()
    {
        INDEXED.fetch_add(1, AcqRel);
    }
}

/// If `parent` lies inside the current parent of `phase`, returns the phase of the same name inside
/// `parent`. Otherwise returns `phase`.
pub(crate) fn moved_inside(phase: u16, parent: u16) -> u16 {
    let Some(own) = known(phase) else {
        return phase;
    };
    let parent_of = |&phase: &u16| Some(known(phase)?.parent);
    if !std::iter::successors(parent_of(&parent), parent_of).any(|outer| outer == own.parent) {
        return phase;
    }
    own.was_passed_over.store(true, Relaxed);
    child(parent, &own.name)
}

#[inline]
pub(crate) fn add_run(phase: u16, total_ns: u64, exclusive_ns: u64) {
    let Some(times) = times(phase) else { return };
    times.total_ns.fetch_add(total_ns, Relaxed);
    if exclusive_ns < total_ns {
        times.other_ns.fetch_add(total_ns - exclusive_ns, Relaxed);
    }
    times.durations.add(total_ns);
}

/// The phases, parents first, and for each number its index among them. `charged` gives the
/// numbers that sites have.
pub(super) fn snapshot(
    charged: impl Iterator<Item = u16>,
) -> (Vec<heapsift_profile::Phase>, Vec<Option<u32>>) {
    let mut is_shown = vec![false; usize::from(OVERFLOW) + 1];
    charged.for_each(|phase| is_shown[usize::from(phase)] = true);
    for phase in (1..=OVERFLOW).rev() {
        let has_run = times(phase).is_some_and(|times| times.durations.count() > 0);
        let is_entered = known(phase).is_some_and(|known| !known.was_passed_over.load(Relaxed));
        is_shown[usize::from(phase)] |= has_run || is_entered;
        let parent = known(phase).map_or(NO_PHASE, |known| known.parent);
        is_shown[usize::from(parent)] |= is_shown[usize::from(phase)];
    }

    let (mut phases, mut index_of) = (Vec::new(), vec![None; is_shown.len()]);
    for (phase, times) in (1..)
        .zip(&TIMES)
        .filter(|&(phase, _)| is_shown[usize::from(phase)])
    {
        let (parent, name) = known(phase)
            .map_or((NO_PHASE, "[overflow: too many phases]"), |known| {
                (known.parent, &known.name)
            });
        let other_ns = times.other_ns.load(Relaxed);
        let total_ns = times.total_ns.load(Relaxed);
        index_of[usize::from(phase)] = Some(phases.len() as u32);
        phases.push(heapsift_profile::Phase {
            name: name.to_owned(),
            parent: index_of[usize::from(parent)],
            count: times.durations.count(),
            total_ns,
            exclusive_ns: total_ns.saturating_sub(other_ns),
            durations: times.durations.distribution(),
        });
    }
    (phases, index_of)
}
