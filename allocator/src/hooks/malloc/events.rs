//! Turns C's calls into the recorder's events. The C library may hold any of its locks meanwhile.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use crate::hooks::process::{self, PROCESS};
use crate::hooks::thread::{self, Callers};
use crate::hooks::{heaps, scratch};
use crate::recorder::{Block, Detached};
use crate::unwind::WalkStart;

/// It is read before any thread-local, since the loader allocates before those are set up.
static IS_SAMPLING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether the Rust heap's inner allocator is the caller.
    static IS_FOR_RUST_HEAP: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn start_sampling() {
    IS_SAMPLING.store(true, Relaxed);
}

/// Whether the C heap is being sampled.
#[inline(always)]
pub fn is_sampling() -> bool {
    IS_SAMPLING.load(Relaxed)
}

/// Runs a call of the Rust heap's inner allocator. What it takes from `malloc` is not counted in
/// the C heap.
#[inline(always)]
pub fn for_rust_heap<R>(call: impl FnOnce() -> R) -> R {
    let outer = IS_FOR_RUST_HEAP.replace(true);
    // The compiler assumes that `malloc` reads none of the program's memory, and could drop the store.
    compiler_fence(SeqCst);
    let result = call();
    compiler_fence(SeqCst);
    IS_FOR_RUST_HEAP.set(outer);
    result
}

#[inline(always)]
fn passes_unseen(size: usize) -> bool {
    !is_sampling() || IS_FOR_RUST_HEAP.get() || heaps::passes_unseen(size)
}

#[inline(always)]
fn may_be_sampled(block: *mut c_void) -> bool {
    let (filter, key) = (PROCESS.recorder.address_filter(), block.addr() as u64);
    filter.is_near_sample(key) && process::may_be_sampled(key) && is_sampling()
}

/// Makes the call, and repeats it if a report had the memory. The Rust heap's hooks do that themselves.
#[inline(always)]
fn retrying(size: usize, mut call: impl FnMut() -> *mut c_void) -> *mut c_void {
    let may_retry = || size != 0 && is_sampling() && !IS_FOR_RUST_HEAP.get();
    let block = match scratch::is_crowded_out(size) && may_retry() {
        true => std::ptr::null_mut(),
        false => call(),
    };
    if block.is_null() && may_retry() {
        return scratch::retry_after_reports(size, &mut || call().cast()).cast();
    }
    block
}

/// `call` gives a block of `size`, or null.
#[inline(always)]
pub(super) fn allocate(size: usize, call: impl FnMut() -> *mut c_void) -> *mut c_void {
    let call = || retrying(size, call);
    match passes_unseen(size) {
        true => call(),
        false => allocate_slowly(size, false, call),
    }
}

#[cold]
#[inline(never)]
fn allocate_slowly(size: usize, regrown: bool, call: impl FnOnce() -> *mut c_void) -> *mut c_void {
    let block = call();
    if !block.is_null() && thread::is_counting() {
        let address = block.addr();
        record_alloc(Block { address, size }, regrown, &WalkStart::here());
    }
    block
}

#[inline(never)]
fn record_alloc(block: Block, regrown: bool, start: &WalkStart) {
    thread::enter_from_c(|inside, clock| {
        let (state, counter) = (&mut inside.state, &thread::current().heap_bytes);
        let room = inside.walker.without_locks(|walker| {
            let (block, callers) = ((block, regrown), Callers(walker, start));
            (PROCESS.recorder).malloc_allocated(state, counter.total(), block, callers, clock)
        });
        counter.add(block.size);
        counter.allow(room);
    });
}

/// `call` frees the block.
#[inline(always)]
pub(super) fn free(block: *mut c_void, call: impl FnOnce()) {
    #[cold]
    #[inline(never)]
    fn free_slowly(block: *mut c_void, call: impl FnOnce()) {
        // Record first, because another thread may reuse the address once `call` has freed it.
        thread::enter_from_c(|inside, clock| {
            let detached = PROCESS.recorder.malloc_detach(block.addr());
            (PROCESS.recorder).malloc_freed(&inside.state, detached, clock);
        });
        call();
    }
    match may_be_sampled(block) {
        true => free_slowly(block, call),
        false => call(),
    }
}

/// `call` resizes `old`, which may be null, to `size`.
#[inline(always)]
pub(super) fn reallocate(
    old: *mut c_void,
    size: usize,
    call: impl FnMut() -> *mut c_void,
) -> *mut c_void {
    let call = || retrying(size, call);
    let call = || match may_be_sampled(old) {
        true => end_sample_if_moved(old, size, call),
        false => call(),
    };
    match passes_unseen(size) {
        true => call(),
        // The old size is unknown. Nearly every `realloc` of a block grows it.
        false => allocate_slowly(size, !old.is_null(), call),
    }
}

#[cold]
#[inline(never)]
fn end_sample_if_moved(
    old: *mut c_void,
    size: usize,
    call: impl FnOnce() -> *mut c_void,
) -> *mut c_void {
    // The sample leaves the table first, because `call` may give the address to another thread.
    let detached = thread::enter_from_c(|_, _| PROCESS.recorder.malloc_detach(old.addr()));
    let block = call();
    if let Some(detached @ Detached(Some(_))) = detached {
        // With a size of 0, null means that the block was freed.
        thread::enter_from_c(|inside, clock| match block.is_null() && size != 0 {
            true => PROCESS.recorder.malloc_reattach(detached),
            false => (PROCESS.recorder).malloc_freed(&inside.state, detached, clock),
        });
    }
    block
}
