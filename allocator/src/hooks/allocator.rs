//! The four allocator calls. Each passes its arguments to `inner` unchanged.
//!
//! The inlined part of a call adds its size to a counter and, for a free, loads one byte of the
//! filter. Anything that needs the slow path sets the counter's limit so that the call reaches it:
//! a sample, a flush, a thread's first call, or `measure`.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;

use super::process::{self, PROCESS, is_started};
use super::scratch;
use super::start::{Host, start};
use super::thread::{self, Callers};
use crate::recorder::{Block, Detached};
use crate::sys::prefetch;
use crate::unwind::WalkStart;

/// [`GlobalAlloc::alloc`].
///
/// # Safety
/// As for that method.
#[inline(always)]
pub unsafe fn alloc<H: Host>(layout: Layout, inner: &impl GlobalAlloc, host: &H) -> *mut u8 {
    // SAFETY: the caller upholds the same contract.
    unsafe {
        if thread::counters().allocated.try_add(layout.size()) {
            inner.alloc(layout)
        } else {
            alloc_slowly::<false>(layout.size(), layout.align(), inner, host)
        }
    }
}

/// [`GlobalAlloc::alloc_zeroed`].
///
/// # Safety
/// As for that method.
#[inline(always)]
pub unsafe fn alloc_zeroed<H: Host>(layout: Layout, inner: &impl GlobalAlloc, host: &H) -> *mut u8 {
    // SAFETY: the caller upholds the same contract.
    unsafe {
        if thread::counters().allocated.try_add(layout.size()) {
            inner.alloc_zeroed(layout)
        } else {
            alloc_slowly::<true>(layout.size(), layout.align(), inner, host)
        }
    }
}

/// [`GlobalAlloc::dealloc`].
///
/// # Safety
/// As for that method.
#[inline(always)]
pub unsafe fn dealloc(block: *mut u8, layout: Layout, inner: &impl GlobalAlloc) {
    // SAFETY: the caller upholds the same contract.
    unsafe {
        if !is_near_sample(block) && thread::counters().freed.try_add(layout.size()) {
            inner.dealloc(block, layout);
        } else {
            dealloc_slowly(block, layout.size(), layout.align(), inner);
        }
    }
}

/// [`GlobalAlloc::realloc`].
///
/// # Safety
/// As for that method.
#[inline(always)]
pub unsafe fn realloc<H: Host>(
    block: *mut u8,
    layout: Layout,
    new_size: usize,
    inner: &impl GlobalAlloc,
    host: &H,
) -> *mut u8 {
    let counters = thread::counters();
    if !counters.allocated.has_room_for(new_size)
        || !counters.freed.has_room_for(layout.size())
        || (is_near_sample(block) && may_be_sampled(block))
    {
        // SAFETY: the caller upholds the same contract.
        return unsafe { realloc_slowly(block, layout, new_size, inner, host) };
    }
    // SAFETY: the caller upholds the same contract.
    let moved = unsafe { inner.realloc(block, layout, new_size) };
    if !moved.is_null() {
        counters.allocated.add(new_size);
        counters.freed.add(layout.size());
    }
    moved
}

#[inline(always)]
fn is_near_sample(block: *mut u8) -> bool {
    (PROCESS.recorder.address_filter()).is_near_sample(block.addr() as u64)
}

#[inline(always)]
fn may_be_sampled(block: *mut u8) -> bool {
    process::may_be_sampled(block.addr() as u64)
}

/// # Safety
/// `size` and `align` are a layout that `alloc` may be given.
#[cold]
#[inline(never)]
unsafe fn alloc_slowly<const ZEROED: bool>(
    size: usize,
    align: usize,
    inner: &impl GlobalAlloc,
    host: &impl Host,
) -> *mut u8 {
    // SAFETY: the two come from a `Layout`.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    // SAFETY: the caller upholds the same contract.
    let from_inner = || unsafe {
        if ZEROED {
            inner.alloc_zeroed(layout)
        } else {
            inner.alloc(layout)
        }
    };
    let counters = thread::counters();
    if counters.renew() && counters.allocated.try_add(size) {
        return from_inner();
    }
    if let Some(block) = scratch::alloc(layout, ZEROED) {
        return block;
    }
    let is_first = !is_started();
    if is_first {
        start(host);
    }
    let block = from_inner();
    if is_first {
        PROCESS.first_block.store(block.addr(), Relaxed);
    }
    // The program is about to write the block, so fetch its cache line during the walk.
    prefetch(block);
    record_alloc(block.addr(), size, &WalkStart::here());
    block
}

#[inline(never)]
fn record_alloc(address: usize, size: usize, start: &WalkStart) {
    if address == 0 {
        return record_refusal(size);
    }
    thread::enter(|inside, clock| {
        let (block, callers) = (Block { address, size }, Callers(&mut inside.walker, start));
        (PROCESS.recorder).allocated(&mut inside.state, block, callers, clock);
    });
}

#[cold]
#[inline(never)]
fn record_refusal(size: usize) {
    thread::enter(|inside, clock| PROCESS.recorder.refused(&mut inside.state, size, clock));
}

/// # Safety
/// `size` and `align` are the layout with which `dealloc` may be given `block`.
#[cold]
#[inline(never)]
unsafe fn dealloc_slowly(block: *mut u8, size: usize, align: usize, inner: &impl GlobalAlloc) {
    // SAFETY: the two come from a `Layout`.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    let counters = thread::counters();
    let try_count = || counters.freed.try_add(size);
    if may_be_sampled(block) || !(try_count() || (counters.renew() && try_count())) {
        // SAFETY: the caller gives the block up.
        if unsafe { scratch::dealloc(block, layout) } {
            return;
        }
        // Most allocators keep a header here, so fetch its cache line during the search for the sample.
        prefetch(block.wrapping_sub(size_of::<usize>()));
        // Record first, because another thread may reuse the address once `inner` has it back.
        record_free(block.addr(), size, &WalkStart::here());
    }
    // SAFETY: the caller upholds the same contract.
    unsafe { inner.dealloc(block, layout) };
}

#[inline(never)]
fn record_free(address: usize, size: usize, start: &WalkStart) {
    thread::enter(|inside, clock| {
        let (block, callers) = (Block { address, size }, Callers(&mut inside.walker, start));
        (PROCESS.recorder).freed(&mut inside.state, block, callers, clock);
    });
}

/// # Safety
/// As for [`GlobalAlloc::realloc`].
#[cold]
#[inline(never)]
unsafe fn realloc_slowly(
    block: *mut u8,
    layout: Layout,
    new_size: usize,
    inner: &impl GlobalAlloc,
    host: &impl Host,
) -> *mut u8 {
    // SAFETY: the caller upholds the same contract.
    if let Some(moved) = unsafe { scratch::realloc(block, layout, new_size) } {
        return moved;
    }
    if !is_started() {
        start(host);
    }
    // The sample leaves the table first, because `inner` may give the address to another thread.
    let detached = may_be_sampled(block).then(|| detach(block.addr()));
    // SAFETY: the caller upholds the same contract.
    let moved = unsafe { inner.realloc(block, layout, new_size) };
    let old = (layout.size(), detached.flatten().unwrap_or(Detached(None)));
    record_realloc(old, moved.addr(), new_size, &WalkStart::here());
    moved
}

#[inline(never)]
fn detach(address: usize) -> Option<Detached> {
    thread::enter(|_, _| PROCESS.recorder.detach(address))
}

#[inline(never)]
fn record_realloc(old: (usize, Detached), address: usize, size: usize, start: &WalkStart) {
    thread::enter(|inside, clock| {
        if address == 0 {
            return PROCESS.recorder.reattach(old.1);
        }
        let (block, callers) = (Block { address, size }, Callers(&mut inside.walker, start));
        (PROCESS.recorder).reallocated(&mut inside.state, old, block, callers, clock);
    });
}
