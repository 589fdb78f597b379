//! The four allocator calls. Each passes its arguments to `inner` unchanged.
//!
//! The inlined part of a call adds its size to a counter, and checks the result for null or, for a
//! free, loads one byte of the filter. Anything that needs the slow path sets the counter's limit so
//! that the call reaches it: a sample, a flush, a thread's first call, or `measure`.

use std::alloc::{GlobalAlloc, Layout};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::process::{self, PROCESS, is_started};
use super::start::{Host, start};
use super::thread::{self, Callers};
use super::{ceiling, refusal, scratch};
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
            pass_on::<false>(layout, inner, host)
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
            pass_on::<true>(layout, inner, host)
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
            dealloc_after_second_look(block, layout.size(), layout.align(), inner);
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
        return unsafe { realloc_slowly(block, layout, new_size, false, inner, host) };
    }
    counters.allocated.add(new_size);
    counters.freed.add(layout.size());
    let (moved, arguments) = aside((block, layout, new_size), || {
        // SAFETY: the caller upholds the same contract.
        unsafe { inner.realloc(block, layout, new_size) }
    });
    let Some((block, layout, new_size)) = arguments else {
        return moved;
    };
    let counters = thread::counters();
    counters.allocated.add(new_size.wrapping_neg());
    counters.freed.add(layout.size().wrapping_neg());
    // SAFETY: the caller upholds the same contract, and the block is as it was.
    unsafe { realloc_slowly(block, layout, new_size, true, inner, host) }
}

/// Makes the call, and gives `arguments` back if it was refused. They wait on the stack, which
/// takes half the instructions of keeping them in registers.
#[inline(always)]
fn aside<T: Copy>(arguments: T, call: impl FnOnce() -> *mut u8) -> (*mut u8, Option<T>) {
    let mut place = MaybeUninit::<T>::uninit();
    // SAFETY: `place` is writable.
    unsafe { place.as_mut_ptr().write_volatile(arguments) };
    let block = call();
    // SAFETY: it has just been written.
    let read = || unsafe { place.as_ptr().read_volatile() };
    (block, block.is_null().then(read))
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
/// As for [`GlobalAlloc::alloc`].
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn from_inner<const ZEROED: bool>(layout: Layout, inner: &impl GlobalAlloc) -> *mut u8 {
    // SAFETY: the caller upholds the same contract.
    unsafe {
        match ZEROED {
            true => inner.alloc_zeroed(layout),
            false => inner.alloc(layout),
        }
    }
}

/// Passes on a call that has been counted already.
///
/// # Safety
/// As for [`GlobalAlloc::alloc`].
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn pass_on<const ZEROED: bool>(
    layout: Layout,
    inner: &impl GlobalAlloc,
    host: &impl Host,
) -> *mut u8 {
    // SAFETY: the caller upholds the same contract.
    let (block, refused) = aside(layout, || unsafe { from_inner::<ZEROED>(layout, inner) });
    let Some(layout) = refused else {
        return block;
    };
    // SAFETY: the caller upholds the same contract.
    unsafe { alloc_again::<ZEROED>(layout.size(), layout.align(), true, inner, host) }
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
    let counters = thread::counters();
    if counters.renew() && counters.allocated.try_add(size) {
        // SAFETY: the caller upholds the same contract.
        return unsafe { pass_on::<ZEROED>(layout, inner, host) };
    }
    if let Some(block) = scratch::alloc(layout, ZEROED) {
        return block;
    }
    let is_first = !is_started();
    if is_first {
        start(host);
    }
    if refusal::is_refusal_pending() {
        refusal::follow_up(host);
    }
    ceiling::wait_for_room(size);
    let block = match scratch::is_crowded_out(size) {
        true => ptr::null_mut(),
        // SAFETY: the caller upholds the same contract.
        false => unsafe { from_inner::<ZEROED>(layout, inner) },
    };
    if block.is_null() {
        // SAFETY: the caller upholds the same contract.
        return unsafe { alloc_again::<ZEROED>(size, align, false, inner, host) };
    }
    if is_first {
        PROCESS.first_block.store(block.addr(), Relaxed);
    }
    // The program is about to write the block, so fetch its cache line during the walk.
    prefetch(block);
    record_alloc(block.addr(), size, &WalkStart::here());
    block
}

/// Follows a refusal by `inner`.
///
/// # Safety
/// `size` and `align` are a layout that `alloc` may be given.
#[cold]
#[inline(never)]
unsafe fn alloc_again<const ZEROED: bool>(
    size: usize,
    align: usize,
    was_counted: bool,
    inner: &impl GlobalAlloc,
    host: &impl Host,
) -> *mut u8 {
    if was_counted {
        thread::counters().allocated.add(size.wrapping_neg());
    }
    // SAFETY: the two come from a `Layout`, and the caller upholds the same contract.
    let block = scratch::retry_after_reports(size, &mut || unsafe {
        from_inner::<ZEROED>(Layout::from_size_align_unchecked(size, align), inner)
    });
    let start = WalkStart::here();
    match block.addr() {
        0 => refusal::record(size, &start, host),
        address => record_alloc(address, size, &start),
    }
    block
}

#[inline(never)]
fn record_alloc(address: usize, size: usize, start: &WalkStart) {
    thread::enter(|inside, clock| {
        let (block, callers) = (Block { address, size }, Callers(&mut inside.walker, start));
        (PROCESS.recorder).allocated(&mut inside.state, block, callers, clock);
    });
}

/// Most blocks that get here only lie near a sample. It needs no frame to let those pass.
///
/// # Safety
/// `size` and `align` are the layout with which `dealloc` may be given `block`.
#[cold]
#[inline(never)]
unsafe fn dealloc_after_second_look(
    block: *mut u8,
    size: usize,
    align: usize,
    inner: &impl GlobalAlloc,
) {
    // SAFETY: the caller upholds the same contract.
    unsafe {
        if !may_be_sampled(block) && thread::counters().freed.try_add(size) {
            inner.dealloc(block, Layout::from_size_align_unchecked(size, align));
        } else {
            dealloc_slowly(block, size, align, inner);
        }
    }
}

/// # Safety
/// As for [`dealloc_after_second_look`].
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
    was_refused: bool,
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
    ceiling::wait_for_room(new_size.saturating_sub(layout.size()));
    // The sample leaves the table first, because `inner` may give the address to another thread.
    let detached = may_be_sampled(block).then(|| detach(block.addr()));
    // SAFETY: the caller upholds the same contract.
    let mut call = || unsafe { inner.realloc(block, layout, new_size) };
    let may_fit = !was_refused && !scratch::is_crowded_out(new_size);
    let first = may_fit.then(&mut call).filter(|it| !it.is_null());
    let moved = first.unwrap_or_else(|| scratch::retry_after_reports(new_size, &mut call));
    let old = (layout.size(), detached.flatten().unwrap_or(Detached(None)));
    let start = WalkStart::here();
    record_realloc(old, moved.addr(), new_size, &start);
    if moved.is_null() {
        refusal::record(new_size, &start, host);
    }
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
