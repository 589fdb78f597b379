//! Gives each location an address of its own that is the same in every snapshot of a run.
//!
//! A collector knows a stack by its addresses, and subtracts one scrape from the next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use heapsift_profile::{Frame, Module, Symbols};

use crate::base::Interner;

/// No process has code in these ranges, and they stay positive for readers with signed integers.
const MOVED_MODULES: u64 = 0x4000 << 48;
const ROOM_FOR_A_MODULE: u64 = 1 << 36;
const MADE_UP: u64 = 0x7000 << 48;

/// pprof and Parca take a mapping of this range to have the file's own addresses. So they need none of
/// its segments, whose offsets a debug file has lost.
const FILE_ADDRESSES: Range<u64> = 0..u64::MAX;

/// Whether the module has no names, and a reader can find them by its build id.
pub(super) fn is_left_to_reader(module: &Module) -> bool {
    module.build_id.is_some() && !matches!(module.symbols, Symbols::Names | Symbols::Lines)
}

pub(super) struct Addresses {
    /// Each module's range and bias.
    places: Vec<(Range<u64>, u64)>,
    used: Interner<u64>,
}

impl Addresses {
    /// A module keeps its place unless an earlier one has it: one that was unloaded, or that
    /// belongs to another process of a merged profile.
    pub(super) fn new(modules: &[Module]) -> Self {
        // In order of address.
        let mut taken = Vec::<Range<u64>>::new();
        let place = |(index, module): (u64, &Module)| {
            if is_left_to_reader(module) {
                return (FILE_ADDRESSES, 0);
            }
            let above = taken.partition_point(|range| range.start < module.end);
            let below = taken[..above].last();
            if module.start < module.end && below.is_none_or(|range| range.end <= module.start) {
                taken.insert(above, module.start..module.end);
                return (module.start..module.end, module.bias);
            }
            let start = MOVED_MODULES + index * ROOM_FOR_A_MODULE;
            let bias = module.bias.wrapping_sub(module.start).wrapping_add(start);
            (start..start + ROOM_FOR_A_MODULE, bias)
        };
        Self {
            places: (0..).zip(modules).map(place).collect(),
            used: Interner::from_iter([0]),
        }
    }

    pub(super) fn range(&self, module: usize) -> Range<u64> {
        self.places[module].0.clone()
    }

    /// The address of a new location, and the module that it lies in. `frames` are the function
    /// and those inlined into it.
    pub(super) fn assign(&mut self, frames: &[&Frame]) -> (u64, Option<u32>) {
        let (module, offset) = (frames[0].module, frames[0].offset);
        let real = match module.map(|module| &self.places[module as usize]) {
            Some((range, bias)) => offset
                .map(|offset| offset.wrapping_add(*bias))
                .filter(|address| range.contains(address)),
            None => offset,
        };
        if let Some(address) = real.filter(|&address| self.used.insert(address)) {
            return (address, module);
        }
        let mut hasher = DefaultHasher::new();
        for frame in frames {
            (&frame.function, &frame.file, frame.line, frame.offset).hash(&mut hasher);
        }
        loop {
            let address = MADE_UP | hasher.finish() >> 4;
            if self.used.insert(address) {
                return (address, None);
            }
            hasher.write_usize(self.used.values().len());
        }
    }
}
