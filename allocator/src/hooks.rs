//! The four allocator calls. Each passes its arguments to `inner` unchanged.
//!
//! The inlined parts are a countdown and, for frees, one load from the filter. All else is cold.

use std::alloc::{GlobalAlloc, Layout};

use crate::capture::Here;
use crate::local::Block;
use crate::tables::live::{self, FILTER};
use crate::{control, scratch, thread};

/// What the recorder needs from the allocator that it is wired into.
pub trait Host {
    /// Called once, inside the first allocation. Other threads wait, so it must not block.
    fn configure(&self) -> control::Config;

    /// Called once after that, when no thread waits.
    fn started(&self);
}

/// [`GlobalAlloc::alloc`].
///
/// # Safety
/// As for that method.
#[inline(always)]
pub unsafe fn alloc<H: Host>(layout: Layout, inner: &impl GlobalAlloc, host: &H) -> *mut u8 {
    // SAFETY: the caller's promises go on unchanged.
    unsafe {
        if thread::current().allocs.take(layout.size()) {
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
    // SAFETY: the caller's promises go on unchanged.
    unsafe {
        if thread::current().allocs.take(layout.size()) {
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
    // SAFETY: the caller's promises go on unchanged.
    unsafe {
        if thread::current().frees.take(layout.size()) && !FILTER.is_near_sample(block.addr()) {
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
    let thread = thread::current();
    if new_size > thread.allocs.left()
        || layout.size() > thread.frees.left()
        || (FILTER.is_near_sample(block.addr()) && FILTER.may_be_sampled(block.addr()))
    {
        // SAFETY: the caller's promises go on unchanged.
        return unsafe { realloc_slowly(block, layout, new_size, inner, host) };
    }
    // SAFETY: likewise.
    let moved = unsafe { inner.realloc(block, layout, new_size) };
    // `&`, so that both are taken. They run out here only if `inner` itself allocated.
    if !moved.is_null() && !(thread.allocs.take(new_size) & thread.frees.take(layout.size())) {
        post_overdrawn();
    }
    moved
}

#[cold]
fn post_overdrawn() {
    thread::enter(|local| local.post());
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
    thread::current().allocs.refund(size);
    // SAFETY: the two come from a `Layout`.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    if let Some(block) = scratch::alloc(layout, ZEROED) {
        return block;
    }
    if !control::is_started() {
        control::start(host);
    }
    // SAFETY: the caller's promises go on unchanged.
    let block = unsafe {
        if ZEROED {
            inner.alloc_zeroed(layout)
        } else {
            inner.alloc(layout)
        }
    };
    record_alloc(block.addr(), size, &Here::new());
    block
}

#[inline(never)]
fn record_alloc(address: usize, size: usize, here: &Here) {
    thread::enter(|local| match address {
        0 => local.refused(size),
        _ => local.allocated(Block { address, size }, false, here),
    });
}

/// # Safety
/// `size` and `align` are the layout with which `dealloc` may be given `block`.
#[cold]
#[inline(never)]
unsafe fn dealloc_slowly(block: *mut u8, size: usize, align: usize, inner: &impl GlobalAlloc) {
    // SAFETY: the two come from a `Layout`.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    let frees = &thread::current().frees;
    frees.refund(size);
    if size <= frees.left() && !FILTER.may_be_sampled(block.addr()) {
        frees.take(size);
    // SAFETY: the caller gives the block up.
    } else if unsafe { scratch::dealloc(block, layout) } {
        return;
    } else {
        // First, because the address is anyone's once `inner` has it back.
        record_free(block.addr(), size);
    }
    // SAFETY: the caller's promises go on unchanged.
    unsafe { inner.dealloc(block, layout) };
}

#[inline(never)]
fn record_free(address: usize, size: usize) {
    thread::enter(|local| {
        local.freed(size, live::remove(address));
        local.post_if_due();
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
    // SAFETY: the caller's promises go on unchanged.
    if let Some(moved) = unsafe { scratch::realloc(block, layout, new_size) } {
        return moved;
    }
    if !control::is_started() {
        control::start(host);
    }
    // The record leaves the table first: `inner` may give the address to another thread.
    let record = detach(block.addr());
    // SAFETY: the caller's promises go on unchanged.
    let moved = unsafe { inner.realloc(block, layout, new_size) };
    let new = Block {
        address: moved.addr(),
        size: new_size,
    };
    record_realloc(layout.size(), record, new, &Here::new());
    moved
}

fn detach(address: usize) -> Option<live::Record> {
    if !FILTER.may_be_sampled(address) {
        return None;
    }
    thread::enter(|_| live::remove(address))?
}

#[inline(never)]
fn record_realloc(old_size: usize, record: Option<live::Record>, new: Block, here: &Here) {
    thread::enter(|local| {
        if new.address != 0 {
            local.freed(old_size, record);
            local.allocated(new, new.size > old_size, here);
        } else if let Some(record) = record {
            local.reinstate(record);
        }
    });
}
