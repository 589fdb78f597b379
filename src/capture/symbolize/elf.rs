//! Names from an ELF file.

use std::fmt::Write;
use std::path::Path;

use addr2line::Loader;
use heapsift_reports::Frame;
use object::{Object, ReadCache};

use super::named_frame;

pub(super) struct File {
    loader: Loader,
    pub(super) is_stripped: bool,
}

/// What an ELF file's headers say.
pub(crate) struct Identity {
    pub(crate) build_id: Option<String>,
    is_stripped: bool,
}

impl Identity {
    /// `None` if it isn't a readable object file.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        // Opening a pipe would block.
        path.is_file().then_some(())?;
        let contents = ReadCache::new(std::fs::File::open(path).ok()?);
        let file = object::File::parse(&contents).ok()?;
        Some(Self {
            build_id: file.build_id().ok()?.map(hex),
            is_stripped: file.symbols().next().is_none(),
        })
    }
}

/// A build id as profiles spell it.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

impl File {
    pub(super) fn open(path: &Path, build_id: Option<&str>) -> Option<Self> {
        let identity =
            Identity::of(path).filter(|identity| identity.build_id.as_deref() == build_id)?;
        Some(Self {
            loader: Loader::new(path).ok()?,
            is_stripped: identity.is_stripped,
        })
    }

    /// Innermost first; empty if nothing is known of the address.
    pub(super) fn frames_at(&self, offset: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Ok(mut inlined) = self.loader.find_frames(offset) {
            while let Ok(Some(frame)) = inlined.next() {
                let name = frame
                    .function
                    .as_ref()
                    .and_then(|function| function.raw_name().ok());
                let (file, line) = frame
                    .location
                    .map_or((None, None), |place| (place.file, place.line));
                frames.push(named_frame(name.as_deref(), file, line));
            }
        }
        // Line tables give only short names; the symbol table has the real function's whole path.
        if frames
            .last()
            .is_none_or(|outermost| outermost.symbol.is_none())
            && let Some(symbol) = self.loader.find_symbol(offset)
        {
            let place = frames.pop().unwrap_or_default();
            frames.push(named_frame(Some(symbol), place.file.as_deref(), place.line));
        }
        frames
    }
}
