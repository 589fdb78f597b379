//! The calling process, as Linux shows it in `/proc`.
//!
//! Paths go through `/proc/thread-self`, since `/proc/self` shows no memory once the main thread
//! has ended.

pub(crate) mod allocators;
mod mappings;
mod pagemap;
pub(crate) mod thread_locals;
mod threads;

use std::cell::{OnceCell, RefCell};
use std::fs::File;

use heapsift_profile::Allocator;

use crate::lines::{fields, for_each_line};
use crate::process::{
    CLibrary, HugePages, LinkedAllocator, Mapping, PageReader, ProcessView, Status, Threads,
};
use crate::status::status_bytes;

#[derive(Debug)]
pub(crate) struct ProcFiles {
    /// `pagemap` and `mem`.
    pages: OnceCell<[Option<File>; 2]>,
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

    fn read<T>(&self, path: &str, read: impl FnOnce(&File) -> Option<T>) -> Option<T> {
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
            huge_pages: huge_pages(),
        }
    }

    #[cfg(target_env = "gnu")]
    fn c_library(&self) -> Option<CLibrary> {
        let get_version = libc::gnu_get_libc_version;
        // SAFETY: the function returns a static C string.
        let version = unsafe { std::ffi::CStr::from_ptr(get_version()) };
        Some(CLibrary {
            allocator: Allocator::Glibc,
            version: version.to_str().ok()?,
            code_address: get_version as *const () as u64,
        })
    }

    #[cfg(not(target_env = "gnu"))]
    fn c_library(&self) -> Option<CLibrary> {
        cfg!(target_env = "musl").then_some(CLibrary {
            allocator: Allocator::Musl,
            version: "",
            code_address: libc::getpid as *const () as u64,
        })
    }

    fn allocators(&self) -> Vec<LinkedAllocator> {
        let has_thread = |name: &[u8]| {
            self.read("/proc/self/task", |tasks| {
                threads::has_one_named(tasks, name)
            }) == Some(true)
        };
        let found = [allocators::jemalloc(has_thread), allocators::mimalloc()];
        found.into_iter().flatten().collect()
    }

    fn open_pages(&self) -> Option<Box<dyn PageReader + '_>> {
        let paths = ["/proc/thread-self/pagemap", "/proc/thread-self/mem"];
        let files = (self.pages).get_or_init(|| paths.map(|path| File::open(path).ok()));
        Some(Box::new(pagemap::Pagemap::new(files, self.on_read)?))
    }
}

fn huge_pages() -> HugePages {
    let (path, mut mode) = (
        b"/sys/kernel/mm/transparent_hugepage/enabled",
        HugePages::Never,
    );
    for_each_line(&[path], &mut [0; 80], &mut |line| {
        mode = match line.split(|&byte| byte == b'[').nth(1) {
            Some([b'a', ..]) => HugePages::Always,
            Some([b'm', ..]) => HugePages::OnRequest,
            _ => HugePages::Never,
        };
    });
    let [is_allowed] = fields(&[b"/proc/thread-self/status"], ["THP_enabled:"]);
    if is_allowed == Some(0) {
        HugePages::Never
    } else {
        mode
    }
}
