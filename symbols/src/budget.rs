//! Asking for memory before it is used. Rust aborts when an allocation fails.

use std::cell::Cell;

/// There was too little memory to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OverBudget;

/// The memory that a step is about to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// What it allocates.
    pub heap_bytes: u64,
    /// The files that it maps. They take addresses, but the system can drop their pages.
    pub file_bytes: u64,
}

/// Covers the small allocations between one question and the next, and a decompressor's state.
const SLACK_BYTES: u64 = 1 << 20;

/// An answer costs several system calls, so this much more is asked for, to serve later steps.
const CREDIT_BYTES: u64 = 16 << 20;

/// What a step takes of the credit, however small it is.
const STEP_BYTES: u64 = 128 << 10;

pub(crate) struct MemoryBudget<'a> {
    can_take: &'a dyn Fn(Need) -> bool,
    credit: Cell<u64>,
}

impl<'a> MemoryBudget<'a> {
    pub(crate) fn new(can_take: &'a dyn Fn(Need) -> bool) -> Self {
        Self {
            can_take,
            credit: Cell::new(0),
        }
    }

    pub(crate) fn require(&self, heap_bytes: u64) -> Result<(), OverBudget> {
        self.require_with_file(heap_bytes, 0)
    }

    pub(crate) fn require_with_file(
        &self,
        heap_bytes: u64,
        file_bytes: u64,
    ) -> Result<(), OverBudget> {
        // An allocator may round a block up to a power of two.
        let parts = [heap_bytes, heap_bytes, file_bytes];
        let cost = parts.into_iter().fold(STEP_BYTES, u64::saturating_add);
        let is_granted_with = |credit: u64| {
            let heap_bytes = heap_bytes.saturating_add(SLACK_BYTES + credit);
            (self.can_take)(Need {
                heap_bytes,
                file_bytes,
            })
        };
        let credit = (self.credit.take().checked_sub(cost)).or_else(|| {
            [CREDIT_BYTES, 0]
                .into_iter()
                .find(|&it| is_granted_with(it))
        });
        credit
            .map(|credit| self.credit.set(credit))
            .ok_or(OverBudget)
    }
}

/// Asks for room on behalf of many small allocations, a stretch at a time.
pub(crate) struct Allowance<'a> {
    budget: &'a MemoryBudget<'a>,
    taken: u64,
    granted: u64,
}

impl<'a> Allowance<'a> {
    pub(crate) fn new(budget: &'a MemoryBudget<'a>) -> Self {
        Self {
            budget,
            taken: 0,
            granted: 0,
        }
    }

    pub(crate) fn take(&mut self, bytes: usize) -> Result<(), OverBudget> {
        const STRETCH_BYTES: u64 = 256 << 10;
        self.taken += bytes as u64;
        if self.taken > self.granted {
            self.granted = self.taken + STRETCH_BYTES;
            // The container of all that was taken so far may double at any moment.
            self.budget.require(2 * self.granted)?;
        }
        Ok(())
    }
}
