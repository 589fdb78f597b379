//! The number of each phase, and the times of its runs. There is no lock, so a fork can't catch
//! one held.

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use heapsift_allocator::Counting;
use heapsift_reports::{self as reports, AtomicHistogram};
use once_cell::race::OnceBox;

use super::Phase;

const MAX_PHASES: u16 = 500;
const MAX_NAME: usize = 128;
const SLOTS: usize = 1024;

pub(crate) const MAX_BYTES: usize =
    size_of_val(&TIMES) + size_of_val(&KNOWN) + MAX_PHASES as usize * (MAX_NAME + 64);

struct Known {
    parent: Phase,
    name: Box<str>,
    phase: Phase,
}

#[repr(C, align(64))]
struct Times {
    total_ns: AtomicU64,
    /// Kept in place of the exclusive time, since it is zero, and so not written, for most runs.
    other_ns: AtomicU64,
    durations: AtomicHistogram,
}

/// Open addressing, by parent and name.
static KNOWN: [OnceBox<Known>; SLOTS] = [const { OnceBox::new() }; _];
static LAST_NUMBER: AtomicU16 = AtomicU16::new(0);
/// By number, from 1; the overflow is last.
static TIMES: [Times; MAX_PHASES as usize + 1] = [const {
    Times {
        total_ns: AtomicU64::new(0),
        other_ns: AtomicU64::new(0),
        durations: AtomicHistogram::new(),
    }
}; _];

impl Phase {
    pub(super) const OVERFLOW: Self = Self(MAX_PHASES + 1);

    /// The phase called `name` inside this one.
    pub(super) fn child(self, name: &str) -> Self {
        let name = &name[..name.floor_char_boundary(MAX_NAME)];
        let add_byte = |hash: u64, byte| hash.rotate_left(7) ^ u64::from(byte);
        let hash = name
            .bytes()
            .fold(self.0.into(), add_byte)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // Under half of the slots are ever filled, so the search ends.
        let mut slot = (hash >> (64 - SLOTS.ilog2())) as usize;
        loop {
            let Some(known) = KNOWN[slot].get().or_else(|| self.register(name, slot)) else {
                return Self::OVERFLOW;
            };
            if known.parent == self && *known.name == *name {
                return known.phase;
            }
            slot = (slot + 1) % SLOTS;
        }
    }

    /// Gives what the slot then holds, which is another phase if another thread was first.
    #[cold]
    fn register(self, name: &str, slot: usize) -> Option<&'static Known> {
        let next = |last| (last < MAX_PHASES && self != Self::OVERFLOW).then_some(last + 1);
        let _ours = Counting::off();
        let known = KNOWN[slot].get_or_try_init(|| {
            let phase = Self(LAST_NUMBER.fetch_update(Relaxed, Relaxed, next)? + 1);
            Ok::<_, u16>(Box::new(Known {
                parent: self,
                name: name.into(),
                phase,
            }))
        });
        known.ok()
    }

    #[inline]
    fn times(self) -> Option<&'static Times> {
        TIMES.get(usize::from(self.0).wrapping_sub(1))
    }

    #[inline]
    pub(super) fn add_run(self, total_ns: u64, exclusive_ns: u64) {
        let Some(times) = self.times() else { return };
        times.total_ns.fetch_add(total_ns, Relaxed);
        if exclusive_ns < total_ns {
            times.other_ns.fetch_add(total_ns - exclusive_ns, Relaxed);
        }
        times.durations.add(total_ns);
    }
}

/// The phases, parents first, and for each number its index among them. `charged` gives the
/// numbers that sites have.
pub(crate) fn snapshot(
    mut charged: impl Iterator<Item = u16>,
) -> (Vec<reports::Phase>, Vec<Option<u32>>) {
    let known = KNOWN.iter().filter_map(OnceBox::get);
    let mut known: Vec<_> = known
        .map(|known| (known.phase, known.parent, &*known.name))
        .collect();
    known.sort_unstable_by_key(|(phase, ..)| phase.0);
    let overflow_is_charged = charged.any(|number| number == Phase::OVERFLOW.0);
    if overflow_is_charged || TIMES[usize::from(MAX_PHASES)].durations.count() > 0 {
        known.push((Phase::OVERFLOW, Phase::NONE, "[overflow: too many phases]"));
    }
    let (mut phases, mut index_of) = (Vec::new(), vec![None; TIMES.len() + 1]);
    for (phase, parent, name) in known {
        let Some(times) = phase.times() else { continue };
        let other_ns = times.other_ns.load(Relaxed);
        let total_ns = times.total_ns.load(Relaxed);
        index_of[usize::from(phase.0)] = Some(phases.len() as u32);
        phases.push(reports::Phase {
            name: name.to_owned(),
            parent: index_of[usize::from(parent.0)],
            count: times.durations.count(),
            total_ns,
            exclusive_ns: total_ns.saturating_sub(other_ns),
            durations: times.durations.distribution(),
        });
    }
    (phases, index_of)
}
