//! A dump for a trigger or at the end: the largest report that fits, for each output.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use heapsift_allocator::side_stack::{self, StackSpace};

use super::round::Round;
use crate::capture::{self, Budget, Ending, Extent, Priority, Turn};
use crate::settings::ActiveSettings;

#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    Trigger,
    /// It follows [`dump_bare_at_once`], and replaces that dump.
    Limit,
    /// A signal will end the process once the dump is written.
    FatalSignal,
    End(Ending),
}

/// Nothing may replace the last report, or be left half written after it.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);
/// Counts the dumps that couldn't wait for their turn. An earlier dump must not replace one.
static URGENT_DUMPS: AtomicU64 = AtomicU64::new(0);

/// Call it with counting off, on a large stack.
pub(crate) fn dump(settings: &ActiveSettings, occasion: Occasion) {
    if !heapsift_allocator::was_enabled() {
        return;
    }
    let is_abort = matches!(occasion, Occasion::End(Ending::Abort(_)));
    URGENT_DUMPS.fetch_add(is_abort.into(), SeqCst);
    let (turn, is_end) = (Turn::take(), matches!(occasion, Occasion::End(_)));
    let had_ended = HAS_ENDED.fetch_or(is_end, SeqCst);
    if let (Occasion::End(ending), StackSpace::None) = (occasion, side_stack::space()) {
        Round::new(settings, Some(ending), false).finish();
    } else if is_end || !had_ended {
        // A panic in the profiler must not change the program's exit status.
        _ = catch_unwind(AssertUnwindSafe(|| write(settings, occasion, turn)));
    }
    if is_abort {
        // The program's own handler may let it go on.
        HAS_ENDED.store(had_ended, SeqCst);
    }
}

/// It is not inlined, since it takes more stack than a thread with no side stack may have.
#[inline(never)]
fn write(settings: &ActiveSettings, occasion: Occasion, turn: Turn) {
    let (ending, first, last) = match occasion {
        Occasion::End(ending) => (Some(ending), Priority::Final, Priority::Final),
        _ => (None, Priority::Optional, Priority::Essential),
    };
    let (may_yield, urgent_dumps) = (
        matches!(occasion, Occasion::Trigger | Occasion::Limit),
        URGENT_DUMPS.load(SeqCst),
    );
    let is_outdated = || may_yield && URGENT_DUMPS.load(SeqCst) != urgent_dumps;
    let budget = Budget::new(&turn, first).until(&is_outdated);
    let is_abort = ending.and_then(Ending::refusal).is_some();
    if is_abort {
        // The system may kill the process before a whole report is done.
        Round::new(settings, ending, false).save_ahead(&budget);
    }
    let mut round = Round::new(
        settings,
        ending,
        is_abort || matches!(occasion, Occasion::Limit),
    );
    capture::offer(&budget, Extent::Whole, ending, &mut |profile| {
        round.write(&budget, &profile)
    });
    drop(budget);
    if round.lacks_files() && !is_outdated() {
        // A new turn lets a waiting program go first.
        drop(turn);
        let turn = Turn::take();
        let is_late = || is_outdated() || ending.is_none() && HAS_ENDED.load(SeqCst);
        round.save_bare(&Budget::new(&turn, last).until(&is_late));
    }
    if !is_outdated() {
        round.finish();
    }
}

/// Saves a bare dump without waiting for any other report, since the process may soon be killed.
/// Call it with counting off.
pub(crate) fn dump_bare_at_once(settings: &ActiveSettings) {
    if !heapsift_allocator::was_enabled() || settings.outputs.files().next().is_none() {
        return;
    }
    URGENT_DUMPS.fetch_add(1, SeqCst);
    let (turn, has_ended) = (Turn::skip_queue(), || HAS_ENDED.load(SeqCst));
    let budget = Budget::new(&turn, Priority::Essential).until(&has_ended);
    _ = catch_unwind(AssertUnwindSafe(|| {
        Round::new(settings, None, false).save_ahead(&budget);
    }));
}
