//! The files that a lookup maps. The caller owns them, so it can unmap them if the lookup is abandoned.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use memmap2::Mmap;

/// Files that stay mapped until this is dropped.
pub struct MappedFiles<'a> {
    mappings: RefCell<Vec<Mmap>>,
    may_map: &'a dyn Fn(u64) -> bool,
    was_refused: Cell<bool>,
}

impl fmt::Debug for MappedFiles<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MappedFiles").finish_non_exhaustive()
    }
}

impl<'a> MappedFiles<'a> {
    /// `may_map` is asked before each file, with its size.
    pub fn new(may_map: &'a dyn Fn(u64) -> bool) -> Self {
        Self {
            mappings: RefCell::default(),
            may_map,
            was_refused: Cell::new(false),
        }
    }

    /// Whether a file was passed over for lack of memory.
    pub fn was_refused(&self) -> bool {
        self.was_refused.get()
    }

    /// `None` if it isn't a readable file, or there is no room for it.
    #[allow(unsafe_code, reason = "reading would take memory for the whole file")]
    pub(crate) fn map(&self, path: &Path) -> Option<&[u8]> {
        // Opening a pipe would block.
        let size = path.metadata().ok().filter(|file| file.is_file())?.len();
        // Nothing may be allocated while the file is open, or its mapping is not yet in the list.
        let mut mappings = self.mappings.borrow_mut();
        mappings.reserve(1);
        let mapped = match (self.may_map)(size) {
            // SAFETY: as for the loader and every debugger, the file must not be written in place
            // while it is mapped. Linkers and package managers put a new file in its place.
            true => File::open(path).and_then(|file| unsafe { Mmap::map(&file) }),
            false => Err(ErrorKind::OutOfMemory.into()),
        };
        let is_refused = (mapped.as_ref()).is_err_and(|it| it.kind() == ErrorKind::OutOfMemory);
        self.was_refused.update(|earlier| earlier | is_refused);
        mappings.push(mapped.ok()?);
        // SAFETY: a mapping never moves, and stays in the list for as long as `self` lives.
        Some(unsafe { &*std::ptr::from_ref(&mappings.last()?[..]) })
    }
}
