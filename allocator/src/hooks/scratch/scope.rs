//! Which arena a thread's new blocks come from, and which arenas to search when it frees one.

use std::alloc::Layout;
use std::cell::Cell;
use std::iter;
use std::ptr::{self, NonNull};

use super::arena::Arena;
use crate::hooks::process::PROCESS;
use crate::hooks::thread::{self, Counting};

#[derive(Clone, Copy)]
enum Source {
    /// The program's allocator.
    Program,
    /// `None` if the system refused even the arena, so that every allocation fails.
    Scratch(Option<&'static Arena>),
}

thread_local! {
    static SOURCE: Cell<Source> = const { Cell::new(Source::Program) };
    /// The start of the list of this thread's arenas.
    static NEWEST: Cell<Option<&'static Arena>> = const { Cell::new(None) };
    /// The arena of a `PagedArc`, while this thread is dropping a clone that may be the last.
    static SHARED: Cell<Option<NonNull<Arena>>> = const { Cell::new(None) };
}

/// Puts a thread-local back as it was.
struct Restore<T: Copy + 'static>(&'static std::thread::LocalKey<Cell<T>>, T);

impl<T: Copy> Drop for Restore<T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

fn with_source<T>(source: Source, work: impl FnOnce() -> T) -> T {
    let _restore = Restore(&SOURCE, SOURCE.replace(source));
    work()
}

/// Runs `work` with new blocks from the program's allocator, as a call back into the program needs.
pub fn use_program_memory<T>(work: impl FnOnce() -> T) -> T {
    with_source(Source::Program, work)
}

/// Lets `work` free blocks of an arena that is in no thread's list.
///
/// # Safety
/// If `work` frees any block, the arena is mapped and no other thread changes it.
pub(super) unsafe fn with_shared<T>(arena: NonNull<Arena>, work: impl FnOnce() -> T) -> T {
    let _restore = Restore(&SHARED, SHARED.replace(Some(arena)));
    work()
}

/// A new arena in this thread's list. Each piece of work has its own, so one that a signal handler
/// starts never finds an arena half changed.
pub(super) struct Scope {
    arena: Option<&'static Arena>,
    _uncounted: Counting,
}

impl Scope {
    pub(super) fn open() -> Self {
        let arena = Arena::create();
        if let Some(arena) = arena {
            arena.older.set(NEWEST.get());
            NEWEST.set(Some(arena));
        }
        Self {
            arena,
            _uncounted: Counting::off(),
        }
    }

    pub(super) fn has_arena(&self) -> bool {
        self.arena.is_some()
    }

    /// Runs `work` with new blocks from the arena.
    pub(super) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        with_source(Source::Scratch(self.arena), work)
    }

    /// Takes the arena away from this thread, with the blocks that are in it.
    pub(super) fn detach(mut self) -> Option<&'static Arena> {
        self.arena.take().inspect(|arena| unlink(arena))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.arena.inspect(|arena| arena.is_closed.set(true));
        // Destroying an arena here is safe, because the iterator has already read its link.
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

fn unlink(arena: &'static Arena) {
    let is_before = |newer: &&Arena| newer.older.get().is_some_and(|it| ptr::eq(it, arena));
    match arenas().find(is_before) {
        Some(newer) => newer.older.set(arena.older.get()),
        None => NEWEST.set(arena.older.get()),
    }
}

#[inline]
fn owner(block: *mut u8, layout: Layout) -> Option<&'static Arena> {
    #[cold]
    fn search(block: *mut u8, layout: Layout) -> Option<&'static Arena> {
        // SAFETY: the caller of `with_shared` has promised that it is mapped.
        let shared = SHARED.get().map(|arena| unsafe { arena.as_ref() });
        (shared.into_iter().chain(arenas())).find(|arena| arena.owns(block, layout))
    }
    (NEWEST.get().is_some() || SHARED.get().is_some()).then(|| search(block, layout))?
}

/// `None` unless this thread is on scratch memory.
#[inline]
pub(crate) fn alloc(layout: Layout, zeroed: bool) -> Option<*mut u8> {
    match SOURCE.get() {
        Source::Scratch(arena) if !std::thread::panicking() => {
            Some(arena.map_or(ptr::null_mut(), |arena| arena.alloc(layout, zeroed)))
        }
        _ => None,
    }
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

/// `None` unless the block is scratch memory.
///
/// # Safety
/// As for `GlobalAlloc::realloc`.
#[inline]
pub(crate) unsafe fn realloc(block: *mut u8, layout: Layout, new_size: usize) -> Option<*mut u8> {
    // SAFETY: the arena gave the block out, and the caller upholds the same contract.
    owner(block, layout).map(|arena| unsafe { arena.realloc(block, layout, new_size) })
}
