//! Checkpoints of the live heap and of its largest sites, in bounded memory.
//!
//! They are spread by two clocks: wall time, for the timeline, and blocks allocated, by which a
//! leak still looks like one after a long tear-down or one huge batch. Each clock is cut into at
//! most 64 steps, which double as the run does, and the first checkpoint in each step is kept.
//!
//! A hook only ever tries the lock, so a snapshot that holds it delays nobody.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::sites::{STRIPE_COUNT, STRIPES};
use crate::control;
use crate::ledger::LEDGER;
use crate::lock::{Lock, RawLock};

const STEPS: u64 = 64;
pub(crate) const MAX_MOMENTS: usize = 2 * STEPS as usize;
pub(crate) const MAX_SHARES: usize = 1024;
/// log₂ of each clock's first step: about a millisecond, and 64 blocks.
const FIRST_STEP_BITS: [u32; 2] = [20, 6];

pub(super) const STATIC_BYTES: usize = size_of_val(&HISTORY);

/// The heap at one checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// Since recording started.
    pub at_ns: u64,
    /// Estimated blocks allocated so far.
    pub blocks: u64,
    /// Counted live bytes.
    pub live_bytes: u64,
    /// The most that were live since the checkpoint before.
    pub highest_bytes: u64,
}

/// What one site held at a checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// The site's number.
    pub site: u32,
    /// Its live bytes.
    pub bytes: f32,
}

const NO_SHARE: Share = Share {
    site: 0,
    bytes: 0.0,
};

#[derive(Clone, Copy)]
struct Entry {
    moment: Moment,
    /// How many of the shares are its own.
    shares: usize,
}

#[repr(C)]
pub(crate) struct History {
    entries: [Entry; MAX_MOMENTS],
    len: usize,
    shares_len: usize,
    /// The highest of the checkpoints dropped after the last entry.
    dropped_highest: u64,
    doublings: [u32; 2],
    /// Each entry's in turn, with room after them to choose the next one's in.
    shares: [Share; (MAX_MOMENTS + 1) * MAX_SHARES],
}

pub(crate) static HISTORY: Lock<History> = Lock::new(History {
    entries: [Entry {
        moment: Moment {
            at_ns: 0,
            blocks: 0,
            live_bytes: 0,
            highest_bytes: 0,
        },
        shares: 0,
    }; _],
    len: 0,
    shares_len: 0,
    dropped_highest: 0,
    doublings: [0; 2],
    shares: [NO_SHARE; _],
});

/// Where each clock's next step starts.
#[repr(align(64))]
struct Due([AtomicU64; 2]);
static DUE: Due = Due([const { AtomicU64::new(0) }; 2]);

/// Called before a sampled event, so that a checkpoint after an idle stretch shows that stretch.
#[inline]
pub(crate) fn note_time(now_ns: u64) {
    if now_ns >= DUE.0[0].load(Relaxed) {
        checkpoint();
    }
}

#[inline]
pub(crate) fn note_blocks(blocks: u64) {
    if blocks >= DUE.0[1].load(Relaxed) {
        checkpoint();
    }
}

#[cold]
#[inline(never)]
fn checkpoint() {
    if let Some(mut history) = HISTORY.try_lock() {
        history.add(Moment {
            at_ns: control::elapsed_ns(),
            blocks: LEDGER.blocks(),
            live_bytes: LEDGER.live(),
            highest_bytes: LEDGER.take_highest(),
        });
    }
}

impl History {
    fn step_bits(&self, clock: usize) -> u32 {
        FIRST_STEP_BITS[clock] + self.doublings[clock]
    }

    fn steps_of(&self, moment: &Moment) -> [u64; 2] {
        [
            moment.at_ns >> self.step_bits(0),
            moment.blocks >> self.step_bits(1),
        ]
    }

    fn add(&mut self, mut moment: Moment) {
        let doublings = self.doublings;
        for (clock, due) in DUE.0.iter().enumerate() {
            while self.steps_of(&moment)[clock] >= STEPS {
                self.doublings[clock] += 1;
            }
            let next_step = self.steps_of(&moment)[clock] + 1;
            due.store(
                next_step.saturating_mul(1 << self.step_bits(clock)),
                Relaxed,
            );
        }
        if self.doublings != doublings || self.len == MAX_MOMENTS {
            self.thin();
        }

        if self.len < MAX_MOMENTS {
            moment.highest_bytes = moment
                .highest_bytes
                .max(std::mem::take(&mut self.dropped_highest));
            let shares = find_largest(&mut self.shares[self.shares_len..][..2 * MAX_SHARES]);
            self.entries[self.len] = Entry { moment, shares };
            self.shares_len += shares;
            self.len += 1;
        }
    }

    /// Drops each entry that is in the same step as the one before it, by both clocks.
    fn thin(&mut self) {
        let (mut last_steps, mut highest, mut shares_read) = (None, 0, 0);
        self.shares_len = 0;
        for index in 0..std::mem::take(&mut self.len) {
            let mut entry = self.entries[index];
            let shares = shares_read..shares_read + entry.shares;
            shares_read = shares.end;
            highest = entry.moment.highest_bytes.max(highest);
            let steps = Some(self.steps_of(&entry.moment));
            if std::mem::replace(&mut last_steps, steps) != steps {
                entry.moment.highest_bytes = std::mem::take(&mut highest);
                self.shares.copy_within(shares, self.shares_len);
                self.shares_len += entry.shares;
                self.entries[self.len] = entry;
                self.len += 1;
            }
        }
        self.dropped_highest = self.dropped_highest.max(highest);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Moment, &[Share])> {
        let mut shares = &self.shares[..];
        let entries = self.entries[..self.len].iter();
        entries.map_while(move |entry| Some((entry.moment, shares.split_off(..entry.shares)?)))
    }

    /// The most that were live since the last entry.
    pub(crate) fn highest_since(&self) -> u64 {
        self.dropped_highest.max(LEDGER.highest())
    }
}

/// Puts the largest sites at the start of `room`, in one pass, and gives their number.
fn find_largest(room: &mut [Share]) -> usize {
    fn keep_largest(shares: &mut [Share]) -> u64 {
        // Positive floats are ordered like their bits.
        let by_size = |share: &Share| Reverse(share.bytes.to_bits());
        shares
            .select_nth_unstable_by_key(MAX_SHARES - 1, by_size)
            .1
            .bytes as u64
    }
    let (mut len, mut floor) = (0, 0);
    for (first_site, stripe) in STRIPES.iter().enumerate() {
        let Some(stripe) = stripe.lock() else {
            continue;
        };
        for (index, &bytes) in stripe.live_bytes.iter().enumerate() {
            if bytes <= floor {
                continue;
            }
            room[len] = Share {
                site: (index * STRIPE_COUNT + first_site) as u32,
                bytes: bytes as f32,
            };
            len += 1;
            if len == room.len() {
                (len, floor) = (MAX_SHARES, keep_largest(room));
            }
        }
    }
    if len > MAX_SHARES {
        keep_largest(&mut room[..len]);
    }
    len.min(MAX_SHARES)
}

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    [&HISTORY.raw].into_iter()
}
