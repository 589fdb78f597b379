//! The arenas that a thread must search when it frees a block.

use std::alloc::Layout;
use std::cell::Cell;
use std::iter;
use std::ptr::{self, NonNull};

use super::arena::Arena;
use crate::hooks::process::PROCESS;
use crate::hooks::thread::{self, Counting};

thread_local! {
    /// The start of the list of this thread's arenas.
    static NEWEST: Cell<Option<&'static Arena>> = const { Cell::new(None) };
    /// The arena of a `PagedArc`, while this thread is dropping a clone that may be the last.
    static SHARED: Cell<Option<NonNull<Arena>>> = const { Cell::new(None) };
}

/// Lets `work` free blocks of an arena that is in no thread's list.
///
/// # Safety
/// If `work` frees any block, the arena is mapped and no other thread changes it.
pub(super) unsafe fn with_shared<T>(arena: NonNull<Arena>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<NonNull<Arena>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SHARED.set(self.0);
        }
    }
    let _restore = Restore(SHARED.replace(Some(arena)));
    work()
}

/// A new arena in this thread's list. Each step has its own, so one that a signal handler starts
/// never finds an arena half changed.
pub(super) struct Scope {
    arena: Option<&'static Arena>,
    _uncounted: Counting,
}

impl Scope {
    /// `None` if the system refuses the arena.
    pub(super) fn open() -> Option<(Self, &'static Arena)> {
        let arena = Arena::create()?;
        let scope = Self {
            arena: Some(arena),
            _uncounted: Counting::off(),
        };
        link(arena);
        Some((scope, arena))
    }

    /// Takes the arena away from this thread, with the blocks that are in it.
    pub(super) fn detach(mut self) -> Option<&'static Arena> {
        self.arena.take().inspect(|arena| unlink(arena))
    }

    /// Ends the scope after its arena has left the list, and has been unmapped.
    pub(super) fn forget(mut self) {
        self.arena = None;
    }

    /// Unmaps the arena, and those of any inner scopes that were never closed.
    ///
    /// # Safety
    /// None of their blocks is used again, and no inner scope is dropped.
    pub(super) unsafe fn discard(mut self) {
        let Some(own) = self.arena.take() else { return };
        // Destroying an arena here is safe, because the iterator has already read its link.
        for arena in arenas().filter(|arena| !arena.is_closed.get()) {
            let is_own = ptr::eq(arena, own);
            unlink(arena);
            // SAFETY: the caller gives it up.
            unsafe { Arena::destroy(arena.into()) };
            if is_own {
                break;
            }
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.arena.inspect(|arena| arena.is_closed.set(true));
        for arena in arenas().filter(|arena| arena.is_closed.get()) {
            if arena.is_empty() {
                unlink(arena);
                // SAFETY: it has no block, and nothing refers to it any more.
                unsafe { Arena::destroy(arena.into()) };
            } else {
                // Only the slow path recognises the blocks that were left behind, so send every
                // call there.
                let _counted = Counting::on();
                thread::enter(|inside, clock| {
                    inside.state.see_every_call();
                    PROCESS.recorder.flush(&mut inside.state, clock);
                });
            }
        }
    }
}

#[inline]
fn arenas() -> impl Iterator<Item = &'static Arena> {
    iter::successors(NEWEST.get(), |arena| arena.older.get())
}

pub(super) fn link(arena: &'static Arena) {
    arena.older.set(NEWEST.get());
    NEWEST.set(Some(arena));
}

pub(super) fn unlink(arena: &'static Arena) {
    let is_before = |newer: &&Arena| newer.older.get().is_some_and(|it| ptr::eq(it, arena));
    match arenas().find(is_before) {
        Some(newer) => newer.older.set(arena.older.get()),
        None => NEWEST.set(arena.older.get()),
    }
}

/// `None` unless the block is scratch memory.
#[inline]
pub(super) fn owner(block: *mut u8, layout: Layout) -> Option<&'static Arena> {
    #[cold]
    fn search(block: *mut u8, layout: Layout) -> Option<&'static Arena> {
        // SAFETY: the caller of `with_shared` has promised that it is mapped.
        let shared = SHARED.get().map(|arena| unsafe { arena.as_ref() });
        (shared.into_iter().chain(arenas())).find(|arena| arena.owns(block, layout))
    }
    (NEWEST.get().is_some() || SHARED.get().is_some()).then(|| search(block, layout))?
}

/// Returns whether the block was scratch memory.
///
/// # Safety
/// As for `GlobalAlloc::dealloc`.
#[inline]
pub(crate) unsafe fn dealloc(block: *mut u8, layout: Layout) -> bool {
    // SAFETY: the arena gave the block out, and the caller gives it up.
    (owner(block, layout).map(|arena| unsafe { arena.dealloc(block, layout) })).is_some()
}
