//! Reads the live process: `/proc`, cgroups, the parts of RSS, and what holds the live blocks.
//!
//! [`split_rss`] and [`find_holders`] take the live samples as plain data. They reach the process,
//! the profiler and the time only through traits, so a test can pass fakes.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.
//!
//! # Rules
//!
//! - The program keeps running. Nothing here stops a thread, or takes one of the program's locks.
//! - The program's memory is copied through the kernel and never dereferenced, so it can't fault.
//! - No result contains anything that was read from the program's memory.
//! - The caller provides scratch memory and a large stack, and may abandon a call at any allocation.
//!   So every file that is open during an allocation belongs to a [`ThisProcess`].

// Each group uses only the groups after it.
#[cfg(test)]
mod torn_read_tests;

#[cfg(test)]
mod glibc_tests;
mod holders;
mod resident;

#[cfg(test)]
mod fake;
#[cfg(test)]
mod fake_slabs;

mod ground;

mod address_space;

mod layout;

#[cfg(target_os = "linux")]
mod linux;
mod pages;

mod cgroup;

mod status;

mod clock;
mod process;
mod profiler;

mod collections;
mod lines;
mod ranges;

pub use cgroup::{Cgroups, Headroom};
pub use clock::ScanClock;
pub use holders::{HolderTally, SampleHolder, ScanResult, find_holders};
pub use process::{
    Backing, CLibrary, HugePages, LinkedAllocator, Mapping, PageReader, PageState, ProcessView,
    Status, Threads,
};
pub use profiler::{CSampling, FreedBytes, LiveSamples, ProfilerView, SampledBlock};
pub use resident::{RssSplit, SiteBytes, split_rss};
pub use status::{AddressRoom, rss_and_file_bytes, rss_bytes};

/// Notes what can't be asked safely during a report. Call it once, at start-up.
#[inline]
pub fn prepare() {
    #[cfg(target_os = "linux")]
    {
        linux::allocators::read_jemalloc_options();
        linux::thread_locals::find();
    }
}

/// The calling process, with the files through which it is being read. Dropping it closes them.
#[derive(Debug)]
pub struct ThisProcess(#[cfg(target_os = "linux")] linux::ProcFiles);

impl ThisProcess {
    /// `on_read` is called now and then during long work. This opens nothing yet.
    #[inline]
    pub fn new(on_read: fn()) -> Self {
        _ = on_read;
        Self(
            #[cfg(target_os = "linux")]
            linux::ProcFiles::new(on_read),
        )
    }

    /// `None` unless the system lets a process read its own memory safely. Only Linux does.
    #[inline]
    pub fn view(&self) -> Option<&dyn ProcessView> {
        #[cfg(target_os = "linux")]
        return Some(&self.0);
        #[cfg(not(target_os = "linux"))]
        None
    }
}
