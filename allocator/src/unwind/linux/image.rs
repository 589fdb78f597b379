//! An ELF module as it lies in memory, and finding the one that holds an address.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ptr, slice};

use libc::{Elf64_Ehdr, Elf64_Phdr};

use super::cfi::UnwindTables;
use crate::sys::process;

unsafe extern "C" {
    /// The linker's name for the header of the module that this code is in.
    static __ehdr_start: Elf64_Ehdr;
}

/// A loaded module. It is used only while a frame of it is on this thread's stack, which keeps it
/// loaded.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub(super) bias: u64,
    segments: &'static [Elf64_Phdr],
    /// Null if the loader wasn't asked.
    name: *const c_char,
}

/// glibc's `struct dl_find_object` on x86-64 and aarch64.
#[repr(C)]
struct FoundObject {
    flags: u64,
    map_start: *const Elf64_Ehdr,
    map_end: *const c_void,
    link_map: *const LinkMap,
    rest: [u64; 8],
}

/// The public start of `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
}

type FindObject = unsafe extern "C" fn(*const c_void, *mut FoundObject) -> c_int;

/// An address in the executable.
pub(super) fn entry_point() -> u64 {
    // SAFETY: it only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_ENTRY) }
}

impl Image {
    /// # Safety
    /// `header` is the start of a loaded module's first page.
    unsafe fn from_header(header: *const Elf64_Ehdr) -> Option<Self> {
        // SAFETY: the caller upholds the same contract.
        let Elf64_Ehdr {
            e_ident,
            e_phoff,
            e_phnum,
            ..
        } = unsafe { header.read() };
        let size = u64::from(e_phnum) * size_of::<Elf64_Phdr>() as u64;
        if !e_ident.starts_with(b"\x7fELF")
            || e_phoff % 8 != 0
            || e_phoff.saturating_add(size) > 4096
        {
            return None;
        }
        let first = ptr::with_exposed_provenance(header.expose_provenance() + e_phoff as usize);
        // SAFETY: the program headers lie in that same page.
        let segments: &[Elf64_Phdr] = unsafe { slice::from_raw_parts(first, e_phnum.into()) };
        let lowest = segments
            .iter()
            .find(|segment| segment.p_type == libc::PT_LOAD)?;
        Some(Self {
            bias: (header.addr() as u64).wrapping_sub(lowest.p_vaddr.wrapping_sub(lowest.p_offset)),
            segments,
            name: ptr::null(),
        })
    }

    fn executable(bias: u64) -> Self {
        // SAFETY: the auxiliary vector gives the executable's program headers, which stay mapped.
        let segments = unsafe {
            let first = ptr::with_exposed_provenance(libc::getauxval(libc::AT_PHDR) as usize);
            slice::from_raw_parts(first, libc::getauxval(libc::AT_PHNUM) as usize)
        };
        Self {
            bias,
            segments,
            name: ptr::null(),
        }
    }

    fn ranges(&self, kind: u32) -> impl Iterator<Item = (Range<u64>, &Elf64_Phdr)> {
        let segments = self
            .segments
            .iter()
            .filter(move |segment| segment.p_type == kind);
        segments.map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr);
            (start..start.saturating_add(segment.p_memsz), segment)
        })
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        self.ranges(libc::PT_LOAD)
            .any(|(range, _)| range.contains(&address))
    }

    pub(super) fn range(&self) -> Range<u64> {
        let ranges = self.ranges(libc::PT_LOAD).map(|(range, _)| range);
        ranges
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(0..0)
    }

    fn contents(&self, kind: u32) -> impl Iterator<Item = (&[u8], &Elf64_Phdr)> {
        self.ranges(kind).filter_map(|(range, segment)| {
            Some((
                self.bytes_from(range.start)?
                    .get(..segment.p_memsz as usize)?,
                segment,
            ))
        })
    }

    pub(super) fn build_id(&self) -> Option<&[u8]> {
        const NT_GNU_BUILD_ID: usize = 3;
        self.contents(libc::PT_NOTE)
            .find_map(|(mut notes, segment)| {
                let align = if segment.p_align == 8 { 8 } else { 4 };
                loop {
                    let word = |at: usize| {
                        Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize)
                    };
                    let (name_end, size, kind) = (12 + word(0)?, word(4)?, word(8)?);
                    let start = name_end.next_multiple_of(align);
                    if kind == NT_GNU_BUILD_ID && notes.get(12..name_end)? == b"GNU\0" {
                        return notes.get(start..start + size);
                    }
                    notes = notes.get((start + size).next_multiple_of(align)..)?;
                }
            })
    }

    pub(super) fn is_executable(&self) -> bool {
        self.contains(entry_point())
    }

    /// Whether it stays loaded for as long as the tables exist.
    pub(super) fn is_permanent(&self) -> bool {
        let ours = (&raw const __ehdr_start).addr() as u64;
        let libcs = libc::getauxval as *const () as u64;
        self.contains(ours) || self.contains(libcs) || self.is_executable()
    }

    /// The path, if the loader has already been asked.
    pub(super) fn known_path(&self) -> &[u8] {
        if self.name.is_null() {
            return &[];
        }
        // SAFETY: the loader keeps the name, a C string, while the module is loaded.
        unsafe { CStr::from_ptr(self.name) }.to_bytes()
    }
}

impl UnwindTables for Image {
    fn eh_frame_hdr(&self) -> Option<&[u8]> {
        Some(self.contents(libc::PT_GNU_EH_FRAME).next()?.0)
    }

    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let (range, _) = self.ranges(libc::PT_LOAD).find(|(range, segment)| {
            range.contains(&address) && segment.p_flags & libc::PF_R != 0
        })?;
        let start = ptr::with_exposed_provenance(address as usize);
        // SAFETY: the loader mapped the whole segment, readable.
        Some(unsafe { slice::from_raw_parts(start, (range.end - address) as usize) })
    }
}

/// Finds the module that holds an address.
pub(super) struct Loader {
    /// `_dl_find_object`, which takes no lock. It is null before glibc 2.35.
    find_object: AtomicPtr<c_void>,
}

impl Loader {
    pub(super) const fn new() -> Self {
        Self {
            find_object: AtomicPtr::new(ptr::null_mut()),
        }
    }

    pub(super) fn prepare(&self) {
        if cfg!(all(target_env = "gnu", not(target_feature = "crt-static"))) {
            // SAFETY: the name is a C string. `dlerror` takes away the message of a failed lookup.
            unsafe {
                let function = libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr());
                if function.is_null() {
                    libc::dlerror();
                }
                self.find_object.store(function, Relaxed);
            }
        }
    }

    pub(super) fn image_containing(&self, address: u64) -> Option<Image> {
        // SAFETY: our own header is mapped for as long as this code is.
        let own = unsafe { Image::from_header(&raw const __ehdr_start) };
        own.filter(|own| own.contains(address))
            .or_else(|| self.ask(address))
    }

    /// The same module, with its path: none for the executable.
    pub(super) fn with_path(&self, image: Image) -> Image {
        if image.is_executable() {
            Image {
                name: ptr::null(),
                ..image
            }
        } else if image.name.is_null() {
            self.ask(image.range().start).unwrap_or(image)
        } else {
            image
        }
    }

    fn ask(&self, address: u64) -> Option<Image> {
        let find_object = self.find_object.load(Relaxed);
        if find_object.is_null() {
            return Self::search_all(address);
        }
        let mut found = std::mem::MaybeUninit::<FoundObject>::zeroed();
        // SAFETY: the symbol has this signature, and on success fills `found` with the module's
        // first address and its link map.
        unsafe {
            let find_object = std::mem::transmute::<*mut c_void, FindObject>(find_object);
            if find_object(
                ptr::without_provenance(address as usize),
                found.as_mut_ptr(),
            ) != 0
            {
                return None;
            }
            let found = found.assume_init();
            let (name, bias) = ((*found.link_map).name, (*found.link_map).bias);
            // An executable with gaps between its segments is reported a segment at a time.
            let image = if name.is_null() || *name == 0 {
                Image::executable(bias)
            } else {
                Image::from_header(found.map_start)?
            };
            Some(Image { name, ..image })
        }
    }

    /// Takes a loader lock. A forked child skips the search, since a thread that it lacks may hold
    /// that lock.
    fn search_all(address: u64) -> Option<Image> {
        unsafe extern "C" fn visit(
            info: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes a module, and `search` is the pair passed below.
            let (image, (address, found)) = unsafe {
                let info = &*info;
                if info.dlpi_phdr.is_null() {
                    return 0;
                }
                let image = Image {
                    bias: info.dlpi_addr,
                    segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                    name: info.dlpi_name,
                };
                (image, &mut *search.cast::<(u64, Option<Image>)>())
            };
            *found = Some(image).filter(|image| image.contains(*address));
            found.is_some().into()
        }
        let mut search = (address, None);
        if !process::is_child() {
            // SAFETY: `visit` takes `search` for what it is.
            unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        }
        search.1
    }
}
