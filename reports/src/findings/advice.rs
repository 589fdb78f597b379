//! What the figures of one call say should change.

use heapsift_profile::{HeapKind, Metric, Site};

use super::figures::Figures;
use super::growth;
use super::rows::Row;
use crate::stacks::{Function, Origin, Stacks};

/// What the data shows of a call, and what would help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Advice {
    /// What the data shows.
    pub cause: Cause,
    /// What would help, where that is true of the call.
    pub cure: Option<Cure>,
}

/// A pattern in the blocks of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Most were a `realloc` of a smaller one.
    Regrown,
    /// Likewise, inside a dependency.
    RegrownInside,
    /// Likewise, and what they grew to was held to the end.
    NeverShrank,
    /// Most were freed soon after they were allocated.
    ShortLived {
        /// The time within which most were freed.
        within_ns: u64,
    },
}

/// A change to the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    /// Size the buffer before it is filled.
    Reserve,
    /// The line does reserve, but a little at a time.
    ReserveOnce,
    /// Give back the room that is no longer used.
    Shrink,
    /// Keep one buffer for all the calls.
    ReuseBuffer,
    /// Make the call less often.
    KeepOrBorrow,
}

/// Of the standard library's calls, only those with these words fill a buffer that the caller could have
/// sized. Others, such as `format!` and `Path::join`, regrow one of their own.
const FILLS: &[&str] = &[
    "push", "extend", "insert", "append", "add", "write", "read", "collect", "resize", "reserve",
    "grow", "realloc",
];

/// How the standard library's calls start that make a buffer. A `Box` or an `Arc` is none.
const BUFFERS: &[&str] = &[
    "Vec",
    "RawVec",
    "String::",
    "Hash",
    "Path",
    "OsS",
    "BufReader::",
    "BufWriter::",
    "str::",
    "slice::",
    "fs::read",
    "Read::",
    "ToString::",
    "ToOwned::",
    "Iterator::collect",
    "format!",
    "vec!",
];

/// How the names of functions start that make a value from their arguments.
const MAKES: &[&str] = &[
    "new",
    "with_",
    "build",
    "clone",
    "from",
    "to_",
    "parse",
    "deserialize",
    "compile",
];

const MIN_SAMPLES: u64 = 4;
const MIN_SHORT_LIVES: f64 = 100.0;
const SHORT_LIFE_NS: u64 = 1_000_000;

impl Advice {
    /// For the row's largest call. `is_deeper` says that a function inside that call allocated.
    pub(super) fn of(
        stacks: &Stacks<'_>,
        row: &Row<'_>,
        call: Option<&Function>,
        is_deeper: bool,
    ) -> Option<Self> {
        let makes_call = |site: &&Site| {
            stacks.callee(site.node).map(|callee| &callee.call) == call.map(|call| &call.call)
        };
        let sites: Vec<_> = row.sites.iter().copied().filter(makes_call).collect();
        let figures = Figures::of(sites.iter().copied());
        if figures.samples < MIN_SAMPLES {
            return None;
        }
        // What a dependency or a skipped function does inside is not this line's to change.
        let is_foreign = |call: &Function| {
            matches!(
                call.origin,
                Origin::Dependency | Origin::Executor | Origin::Generated | Origin::Skipped
            )
        };
        let is_inside = is_deeper || call.is_some_and(is_foreign);
        let (cause, cure) = if is_regrown(&figures, call) {
            // A buffer that doubles allocates twice what it ends with.
            let allocated = figures.bytes(Metric::Allocated).bytes;
            let is_kept = growth::held_at_the_end(stacks.profile(), &sites) > allocated / 3;
            let reserves = call.is_some_and(|call| call.call.contains("reserve"));
            match (is_kept, is_inside) {
                (true, _) => (Cause::NeverShrank, (!is_inside).then_some(Cure::Shrink)),
                (false, true) => (Cause::RegrownInside, None),
                (false, false) if reserves => (Cause::Regrown, Some(Cure::ReserveOnce)),
                (false, false) => (Cause::Regrown, Some(Cure::Reserve)),
            }
        } else {
            let is_buffer =
                |call: &&Function| BUFFERS.iter().any(|start| call.call.starts_with(start));
            let cure = match is_inside {
                true => call.filter(makes_a_value).map(|_| Cure::KeepOrBorrow),
                false => call.filter(is_buffer).map(|_| Cure::ReuseBuffer),
            };
            (short_lived(&figures)?, cure)
        };
        // Each cure is a change to the program's own Rust code.
        let home = stacks.function(row.home).origin;
        let is_own = !matches!(home, Origin::Dependency | Origin::Executor);
        let cure = cure.filter(|_| is_own && row.heap != HeapKind::C);
        Some(Self { cause, cure })
    }

    /// Whether it bears on what a row holds, and not only on how often it allocates.
    pub(super) fn is_about_capacity(&self) -> bool {
        !matches!(self.cause, Cause::ShortLived { .. })
    }
}

/// Whether the caller gets a value that it could keep. A task, a span or a transfer is none.
fn makes_a_value(call: &&Function) -> bool {
    let function = call.call.rsplit("::").next().unwrap_or_default();
    call.origin != Origin::Executor
        && call.krate != "tracing"
        && MAKES.iter().any(|start| function.starts_with(start))
}

fn is_regrown(figures: &Figures, call: Option<&Function>) -> bool {
    let fills_a_buffer = call.is_none_or(|call| {
        call.origin > Origin::Std || FILLS.iter().any(|verb| call.call.contains(verb))
    });
    fills_a_buffer && figures.regrown_blocks > 0.6 * figures.blocks.count
}

fn short_lived(figures: &Figures) -> Option<Cause> {
    let mut freed = 0.0;
    let (within_ns, _) = Site::LIFETIME_BOUNDS_NS
        .into_iter()
        .zip(figures.lifetimes)
        .find(|(_, blocks)| {
            freed += blocks;
            freed >= 0.75 * figures.blocks.count
        })?;
    (figures.blocks.count >= MIN_SHORT_LIVES && within_ns <= SHORT_LIFE_NS)
        .then_some(Cause::ShortLived { within_ns })
}
