//! What all threads share for walking, and what each keeps.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::backend::{Code, StackBounds, WalkCache, WalkStart};
use super::trace::{Module, StackTrace};
use crate::memory::{Segmented, TryCell, TryGuard};

/// The caches that threads take turns with. One more is added only when all are in use, as happens
/// when threads are descheduled in the middle of their walks.
const FIRST_CACHES: u32 = 32;

pub(crate) struct Unwinder {
    code: Code,
    caches: Segmented<TryCell<WalkCache>, { FIRST_CACHES as usize }>,
    added_caches: AtomicU32,
    /// Where the next search for a free cache starts.
    cursor: AtomicU32,
}

/// What one thread keeps between walks.
pub(crate) struct StackWalker {
    /// The cache that it used last, which may still have its outer frames.
    cache: Option<u32>,
    bounds: StackBounds,
}

impl StackWalker {
    pub(crate) const NEW: Self = Self {
        cache: None,
        bounds: StackBounds::UNKNOWN,
    };

    /// For walks from inside the C library. Asking it for the stack's bounds takes a lock under
    /// which it calls `malloc`. So unless they are known, the stack is walked as a foreign one.
    #[allow(dead_code, reason = "only the feature `malloc` has such walks")]
    pub(crate) fn without_locks<R>(&mut self, walk: impl FnOnce(&mut Self) -> R) -> R {
        let was_asked = self.bounds.replace_asked(true);
        let result = walk(self);
        self.bounds.replace_asked(was_asked);
        result
    }
}

impl Unwinder {
    /// The most memory that it takes, apart from added caches.
    pub(crate) const MAX_BYTES: usize =
        FIRST_CACHES as usize * size_of::<TryCell<WalkCache>>() + Code::MAX_BYTES;

    pub(crate) const fn new() -> Self {
        Self {
            code: Code::new(),
            caches: Segmented::new(),
            added_caches: AtomicU32::new(0),
            cursor: AtomicU32::new(0),
        }
    }

    /// Looks up what makes later walks quicker. It may take the loader's lock.
    pub(crate) fn prepare(&self) {
        self.code.prepare();
    }

    /// Calls `visit` with the callers of the function that made `start`.
    #[inline(always)]
    pub(crate) fn walk<R>(
        &self,
        walker: &mut StackWalker,
        start: &WalkStart,
        visit: impl FnOnce(StackTrace<'_>) -> R,
    ) -> R {
        let mut cache = self.usual_cache(walker).or_else(|| self.find_cache(walker));
        visit(match &mut cache {
            Some(cache) => self.code.walk(cache, start, &mut walker.bounds),
            None => StackTrace::new(&[], true),
        })
    }

    #[inline(always)]
    pub(super) fn usual_cache(&self, walker: &StackWalker) -> Option<TryGuard<'_, WalkCache>> {
        self.caches.get(walker.cache?)?.try_borrow()
    }

    /// It is `None` only if the system refuses memory.
    #[cold]
    #[inline(never)]
    fn find_cache(&self, walker: &mut StackWalker) -> Option<TryGuard<'_, WalkCache>> {
        loop {
            let added = self.added_caches.load(Relaxed);
            let len = FIRST_CACHES + added;
            let first = self.cursor.load(Relaxed) % len;
            for index in (first..len).chain(0..first) {
                if let Some(cache) = self.caches.get_or_map(index).ok()?.try_borrow() {
                    self.cursor.store(index + 1, Relaxed);
                    walker.cache = Some(index);
                    return Some(cache);
                }
            }
            self.caches.get_or_map(len).ok()?;
            self.cursor.store(len, Relaxed);
            _ = (self.added_caches).compare_exchange(added, added + 1, Relaxed, Relaxed);
        }
    }

    pub(crate) fn modules(&self) -> Vec<Module> {
        self.code.modules()
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.added_caches.load(Relaxed) as usize * size_of::<TryCell<WalkCache>>()
            + self.code.used_bytes()
    }
}

#[test]
fn a_walk_goes_on_when_every_cache_is_taken() {
    let unwinder = Unwinder::new();
    let mut walker = StackWalker::NEW;
    let taken: Vec<_> = (0..100)
        .map(|_| unwinder.find_cache(&mut walker).unwrap())
        .collect();
    let frames = unwinder.walk(&mut walker, &WalkStart::here(), |trace| {
        trace.frames().len()
    });
    assert!(frames > 0);
    assert_eq!(
        FIRST_CACHES + unwinder.added_caches.load(Relaxed),
        taken.len() as u32 + 1
    );
}
