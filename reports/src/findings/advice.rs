//! What the figures of one call say should change.

use super::Figures;
use crate::{Function, Origin, Site};

/// A cause that the data shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Advice {
    /// Most blocks were a `realloc` of a smaller one.
    Regrown,
    /// Most blocks were freed soon after they were allocated.
    ShortLived {
        /// Their mean size.
        mean_bytes: f64,
        /// The time within which most were freed.
        within_ns: u64,
    },
}

/// Of the standard library's calls, only those named so fill a buffer that the caller could have
/// sized. Others, such as `format!` and `Path::join`, regrow one of their own.
const FILLS: &[&str] = &[
    "push", "extend", "insert", "append", "add", "write", "read", "collect", "resize", "reserve",
    "grow", "realloc",
];

const MIN_SAMPLES: u64 = 4;
const MIN_SHORT_LIVES: f64 = 100.0;
const SHORT_LIFE_NS: u64 = 1_000_000;

impl Advice {
    pub(super) fn regrown(figures: &Figures, call: Option<&Function>) -> Option<Self> {
        let can_reserve = call.is_none_or(|call| {
            call.origin > Origin::Std || FILLS.iter().any(|verb| call.call.contains(verb))
        });
        let regrown = figures.regrown_blocks > 0.6 * figures.blocks;
        (figures.samples >= MIN_SAMPLES && regrown && can_reserve).then_some(Self::Regrown)
    }

    pub(super) fn short_lived(figures: &Figures) -> Option<Self> {
        let mut freed = 0.0;
        let (within_ns, _) = Site::LIFETIME_BOUNDS_NS
            .into_iter()
            .zip(figures.lifetimes)
            .find(|(_, blocks)| {
                freed += blocks;
                freed >= 0.75 * figures.blocks
            })?;
        let mean_bytes = figures.allocated.bytes as f64 / figures.blocks;
        (figures.samples >= MIN_SAMPLES
            && figures.blocks >= MIN_SHORT_LIVES
            && within_ns <= SHORT_LIFE_NS)
            .then_some(Self::ShortLived {
                mean_bytes,
                within_ns,
            })
    }
}
