//! Our own list of the modules that stacks have passed through, kept after they are unloaded.
//!
//! A library that may be unloaded is known by a fingerprint, checked at every walk, and its frames
//! carry its number. One that is later loaded at the same address gets neither its rules nor its
//! names.

use super::image::{self, Image};
use crate::capture::Module;
use crate::lock::{Lock, RawLock};
use crate::mapped::MappedVec;
use crate::snapshot::copy_out;
use crate::tables::index::{Index, Writer};
use crate::tables::mix;

/// Past either limit, a stack is cut where it enters a new module.
const MAX_MODULES: usize = 1024;
const MAX_TEXT: usize = 128 << 10;
pub(super) const MAX_BYTES: usize =
    MAX_MODULES * size_of::<Entry>() + MAX_TEXT + Index::max_bytes(MAX_MODULES);

#[derive(Clone, Copy)]
struct Entry {
    is_executable: bool,
    bias: u64,
    start: u64,
    end: u64,
    tag: u64,
    /// Where its path starts, where its build id starts, and where that ends.
    text: [usize; 3],
}

struct Registry {
    entries: MappedVec<Entry>,
    text: MappedVec<u8>,
    writer: Writer,
}

static TAG_BY_FINGERPRINT: Index = Index::new();
static REGISTRY: Lock<Registry> = Lock::new(Registry {
    entries: MappedVec::new(),
    text: MappedVec::new(),
    writer: Writer::new(),
});

fn mix_bytes(hash: u64, bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|&word| u64::from_ne_bytes(word));
    words
        .chain(rest.iter().map(|&byte| byte.into()))
        .fold(hash, mix)
}

fn fingerprint(image: &Image) -> u64 {
    // With no build id, the start of the table of functions tells one build from another.
    let table = || {
        image
            .eh_frame_hdr()
            .map(|table| &table[..table.len().min(2048)])
    };
    let build = image.build_id().or_else(table).unwrap_or_default();
    let range = image.range();
    mix_bytes(
        mix_bytes(mix(mix(0, range.start), range.end), build),
        image.known_path(),
    )
    .max(1)
}

/// What the module's frames are tagged with: 0 if it stays loaded.
pub(super) fn tag_of(image: &Image) -> Option<u64> {
    let fingerprint = fingerprint(image);
    TAG_BY_FINGERPRINT
        .get(fingerprint)
        .or_else(|| register(&image.with_path(), fingerprint))
}

fn register(image: &Image, fingerprint: u64) -> Option<u64> {
    let (path, build_id) = (image.known_path(), image.build_id().unwrap_or_default());
    let (range, is_permanent) = (image.range(), image.is_permanent());
    let Registry {
        entries,
        text,
        writer,
    } = &mut *REGISTRY.lock()?;
    if let Some(tag) = TAG_BY_FINGERPRINT.get(fingerprint) {
        return Some(tag);
    }
    entries.reserve(1, MAX_MODULES)?;
    text.reserve(path.len() + build_id.len(), MAX_TEXT)?;
    let start = text.len();
    path.iter()
        .chain(build_id)
        .try_for_each(|&byte| text.push(byte))?;
    let tag = if is_permanent {
        0
    } else {
        entries.len() as u64 + 1
    };
    entries.push(Entry {
        is_executable: image.is_executable(),
        bias: image.bias,
        start: range.start,
        end: range.end,
        tag,
        text: [start, start + path.len(), text.len()],
    })?;
    TAG_BY_FINGERPRINT.insert(writer, fingerprint, tag, MAX_MODULES)?;
    Some(tag)
}

pub(crate) fn modules() -> Option<Vec<Module>> {
    // The executable is listed even if no stack has passed through it.
    Image::containing(image::entry_point())
        .as_ref()
        .and_then(tag_of);
    let entries = copy_out(&REGISTRY, |registry| &registry.entries, |_| ())?;
    let text = copy_out(&REGISTRY, |registry| &registry.text, |_| ())?;
    let module = |entry: Entry| Module {
        is_executable: entry.is_executable,
        path: text[entry.text[0]..entry.text[1]].to_vec(),
        build_id: text[entry.text[1]..entry.text[2]].to_vec(),
        bias: entry.bias,
        range: entry.start..entry.end,
        tag: entry.tag,
    };
    Some(entries.into_iter().map(module).collect())
}

pub(super) fn lock() -> &'static RawLock {
    &REGISTRY.raw
}
