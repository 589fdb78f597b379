//! The calling process, as Linux shows it in `/proc`.
//!
//! Paths go through `/proc/thread-self`, since `/proc/self` shows no memory once the main thread
//! has ended.

mod mappings;
mod pagemap;
mod threads;

use std::cell::{OnceCell, RefCell};
use std::fs::File;

use crate::process::{CLibrary, Mapping, PageReader, ProcessView, Status, Threads};
use crate::status::status_bytes;

#[derive(Debug)]
pub(crate) struct ProcFiles {
    /// `pagemap` and `mem`.
    pages: OnceCell<Option<[File; 2]>>,
    /// Any other file, while it is being read.
    other: RefCell<Option<File>>,
    on_read: fn(),
}

impl ProcFiles {
    pub(crate) fn new(on_read: fn()) -> Self {
        Self {
            pages: OnceCell::new(),
            other: RefCell::new(None),
            on_read,
        }
    }

    fn read<T>(&self, path: &str, read: fn(&File) -> Option<T>) -> Option<T> {
        self.other.replace(File::open(path).ok());
        let result = self.other.borrow().as_ref().and_then(read);
        self.other.take();
        result
    }
}

impl ProcessView for ProcFiles {
    fn mappings(&self) -> Option<Vec<Mapping>> {
        self.read("/proc/thread-self/maps", mappings::mappings)
    }

    fn threads(&self) -> Option<Threads> {
        self.read("/proc/self/task", threads::threads)
    }

    fn stack_pointers(&self) -> Vec<u64> {
        (self.read("/proc/self/task", threads::stack_pointers)).unwrap_or_default()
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
        let open = || {
            let pagemap = File::open("/proc/thread-self/pagemap").ok()?;
            Some([pagemap, File::open("/proc/thread-self/mem").ok()?])
        };
        let files = self.pages.get_or_init(open).as_ref()?;
        Some(Box::new(pagemap::Pagemap::new(files, self.on_read)?))
    }
}
