//! Which pages are present, and what is in them.
//!
//! `pagemap` and `mem` are closed to a process that is not dumpable, as after a change of user, and
//! some sandboxes lack them. `mincore` and `process_vm_readv` serve there.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use crate::process::{MAX_PAGES_AT_ONCE, PageReader, PageState};

const PRESENT: u64 = 1 << 63;
/// No other process has the page. The kernel's shared page of zeros never has this bit.
const EXCLUSIVE: u64 = 1 << 56;

/// `_IOWR('f', 16, struct pm_scan_arg)`, from Linux 6.7.
const PAGEMAP_SCAN: u32 = 0xc060_6610;
const PAGE_IS_PFNZERO: u64 = 1 << 5;

/// The kernel's `pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
struct ScanRequest {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    vec: u64,
    vec_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

pub(super) struct Pagemap<'a> {
    pagemap: Option<&'a File>,
    memory: Option<&'a File>,
    on_read: fn(),
    page_size: u64,
}

impl<'a> Pagemap<'a> {
    /// `None` if the system won't tell which pages are present.
    pub(super) fn new([pagemap, memory]: &'a [Option<File>; 2], on_read: fn()) -> Option<Self> {
        let mut pages = Self {
            pagemap: pagemap.as_ref(),
            memory: memory.as_ref(),
            on_read,
            // SAFETY: it takes no pointers.
            page_size: u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?,
        };
        let (address, mut state) = ((&raw const pages).addr() as u64, [PageState::Absent]);
        pages.states(address - address % pages.page_size, &mut state);
        (state != [PageState::Absent]).then_some(pages)
    }
}

impl PageReader for Pagemap<'_> {
    fn page_size(&self) -> u64 {
        self.page_size
    }

    fn states(&mut self, start: u64, states: &mut [PageState]) {
        (self.on_read)();
        let Some(pagemap) = self.pagemap else {
            let mut flags = [0_u8; MAX_PAGES_AT_ONCE];
            let length = states.len().min(flags.len()) * self.page_size as usize;
            // SAFETY: there is a flag for each page. A range that has been unmapped only fails.
            unsafe { libc::mincore(start as _, length, flags.as_mut_ptr()) };
            for (state, flag) in states.iter_mut().zip(flags) {
                *state = [PageState::Absent, PageState::MaybeShared][usize::from(flag & 1)];
            }
            return;
        };
        let entries = &mut [[0; 8]; MAX_PAGES_AT_ONCE][..states.len()];
        _ = pagemap.read_at(entries.as_flattened_mut(), start / self.page_size * 8);
        for (state, entry) in states.iter_mut().zip(entries) {
            *state = match u64::from_ne_bytes(*entry) & (PRESENT | EXCLUSIVE) {
                ..PRESENT => PageState::Absent,
                PRESENT => PageState::MaybeShared,
                _ => PageState::Resident,
            };
        }
    }

    fn for_each_zero_run(&mut self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) -> bool {
        let Some(pagemap) = self.pagemap else {
            return false;
        };
        // Each has a start, an end and its categories. At most every other page starts one.
        let mut runs = [[0_u64; 3]; MAX_PAGES_AT_ONCE / 2];
        let mut request = ScanRequest {
            size: size_of::<ScanRequest>() as u64,
            start: range.start,
            end: range.end,
            vec: runs.as_mut_ptr().expose_provenance() as u64,
            vec_len: runs.len() as u64,
            category_mask: PAGE_IS_PFNZERO,
            return_mask: PAGE_IS_PFNZERO,
            ..ScanRequest::default()
        };
        // SAFETY: the request and its runs are writable. With no flags, the call changes no page.
        let count =
            unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut request) };
        for &[start, end, _] in runs.iter().take(count.max(0) as usize) {
            visit(start.clamp(range.start, range.end)..end.clamp(range.start, range.end));
        }
        count >= 0
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        (self.on_read)();
        if let Some(memory) = self.memory {
            return memory.read_at(bytes, address).unwrap_or(0);
        }
        let iov_len = bytes.len();
        let [to, from] = [bytes.as_mut_ptr().cast(), address as _]
            .map(|iov_base| libc::iovec { iov_base, iov_len });
        // SAFETY: `to` is writable, and the kernel checks `from`. A thread's id serves as a process's,
        // even when the main thread has ended.
        let count = unsafe {
            let thread = libc::syscall(libc::SYS_gettid) as libc::pid_t;
            libc::process_vm_readv(thread, &to, 1, &from, 1, 0)
        };
        count.max(0) as usize
    }

    fn can_read(&mut self) -> bool {
        let (probe, mut copy) = (std::hint::black_box(u64::MAX), [0; 8]);
        let address = (&raw const probe).expose_provenance() as u64;
        self.read(address, &mut copy) == 8 && copy == probe.to_ne_bytes()
    }
}
