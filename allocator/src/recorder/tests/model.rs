//! What really happened: a list of every block, with no limits and no cleverness.

use std::collections::BTreeMap;

use crate::recorder::{Block, RUST_HEAP};

/// One block's life.
#[derive(Clone, Copy, Debug)]
pub(super) struct Life {
    /// An index into the test's callers.
    pub(super) caller: usize,
    pub(super) heap: u16,
    pub(super) block: Block,
    pub(super) born_ns: u64,
    /// `u64::MAX` while it is live.
    pub(super) died_ns: u64,
    pub(super) regrown: bool,
    /// Whether sampling was on at its birth.
    pub(super) is_seen: bool,
    /// Whether it was seen, and found room in the live table.
    pub(super) is_followed: bool,
}

impl Life {
    pub(super) fn new(caller: usize, heap: u16, block: Block, born_ns: u64) -> Self {
        Self {
            caller,
            heap,
            block,
            born_ns,
            died_ns: u64::MAX,
            regrown: false,
            is_seen: true,
            is_followed: true,
        }
    }

    pub(super) fn size(&self) -> u64 {
        self.block.size as u64
    }

    /// Whether it is live once the event at `ns` is over. No two events have the same time.
    pub(super) fn is_live_after(&self, ns: u64) -> bool {
        (self.born_ns..self.died_ns).contains(&ns)
    }

    /// The Rust heap counts every block, and a named heap only those that it follows.
    fn level_bytes(&self) -> u64 {
        self.size() * u64::from(self.heap == RUST_HEAP || self.is_followed)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub(super) allocated: u64,
    pub(super) live: u64,
    pub(super) peak: u64,
    pub(super) peak_at_ns: u64,
}

#[derive(Default)]
pub(super) struct Model {
    pub(super) lives: Vec<Life>,
    /// Indexes into `lives`, in no order.
    pub(super) live: Vec<usize>,
    levels: BTreeMap<u16, Level>,
}

impl Model {
    pub(super) fn add(&mut self, life: Life) {
        self.live.push(self.lives.len());
        self.lives.push(life);
        let level = self.levels.entry(life.heap).or_default();
        level.allocated += life.size();
        level.live += life.level_bytes();
        if level.live > level.peak {
            (level.peak, level.peak_at_ns) = (level.live, life.born_ns);
        }
    }

    /// Ends the life at this place in `live`.
    pub(super) fn remove(&mut self, place: usize, now_ns: u64) -> Life {
        let life = &mut self.lives[self.live.swap_remove(place)];
        life.died_ns = now_ns;
        self.levels.entry(life.heap).or_default().live -= life.level_bytes();
        *life
    }

    pub(super) fn reset(&mut self, heap: u16, now_ns: u64) {
        for place in (0..self.live.len()).rev() {
            if self.at(place).heap == heap {
                self.remove(place, now_ns);
            }
        }
    }

    /// The life at this place in `live`.
    pub(super) fn at(&self, place: usize) -> Life {
        self.lives[self.live[place]]
    }

    pub(super) fn level(&self, heap: u16) -> Level {
        self.levels.get(&heap).copied().unwrap_or_default()
    }

    pub(super) fn bytes(&self, is_counted: impl Fn(&Life) -> bool) -> u64 {
        let counted = self.lives.iter().filter(|life| is_counted(life));
        counted.map(Life::size).sum()
    }
}
