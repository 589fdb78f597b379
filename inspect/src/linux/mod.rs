//! The calling process, as Linux shows it in `/proc`.
//!
//! Paths go through `/proc/thread-self`, since `/proc/self` shows no memory once the main thread
//! has ended.

mod mappings;
mod pagemap;
mod threads;

use crate::process::{CLibrary, Mapping, PageReader, ProcessView, Status, Threads};
use crate::status::status_bytes;

pub(crate) struct ThisProcess;

impl ProcessView for ThisProcess {
    fn mappings(&self) -> Option<Vec<Mapping>> {
        mappings::mappings()
    }

    fn threads(&self) -> Option<Threads> {
        threads::threads()
    }

    fn stack_pointers(&self) -> Vec<u64> {
        threads::stack_pointers()
    }

    fn status(&self) -> Status {
        let [rss_bytes, file_bytes, shared_bytes, swapped_bytes] =
            status_bytes(["VmRSS:", "RssFile:", "RssShmem:", "VmSwap:"]);
        Status {
            rss_bytes,
            file_bytes,
            shared_bytes,
            swapped_bytes,
        }
    }

    #[cfg(all(target_env = "gnu", target_pointer_width = "64"))]
    fn c_library(&self) -> Option<CLibrary> {
        let get_version = libc::gnu_get_libc_version;
        // SAFETY: the function returns a static C string.
        let version = unsafe { std::ffi::CStr::from_ptr(get_version()) };
        Some(CLibrary {
            name: "glibc",
            version: version.to_str().ok()?,
            code_address: get_version as *const () as u64,
        })
    }

    #[cfg(not(all(target_env = "gnu", target_pointer_width = "64")))]
    fn c_library(&self) -> Option<CLibrary> {
        None
    }

    fn open_pages(&self) -> Option<Box<dyn PageReader + '_>> {
        Some(Box::new(pagemap::Pagemap::open()?))
    }
}
