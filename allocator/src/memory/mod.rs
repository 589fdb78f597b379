//! The containers that the tables are built from.
//!
//! Their pages come straight from the system, so the program's allocator never sees them. Each
//! container is all zeros when new, and none makes a thread wait for another.

mod callback;
mod chains;
mod free_list;
mod lazy_array;
mod mapped_vec;
mod segmented;
mod try_cell;
mod update;
mod update_if;
mod zeroable;

pub(crate) use callback::Callback;
pub(crate) use chains::Chains;
pub(crate) use free_list::FreeList;
pub(crate) use lazy_array::LazyArray;
pub(crate) use mapped_vec::MappedVec;
pub(crate) use segmented::Segmented;
pub(crate) use try_cell::{TryCell, TryGuard};
pub(crate) use update::{Increase, Update};
pub(crate) use update_if::UpdateIf;
pub(crate) use zeroable::{Zeroable, zeroable};

/// Why a table could not take an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InsertError {
    /// The table is at its limit.
    Full,
    /// The system refused memory.
    OutOfMemory,
}

/// Folds `value` into `hash`, through both halves of a full product.
#[inline(always)]
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
