//! Our own list of the modules that stacks have passed through, kept after they are unloaded.
//!
//! A library that may be unloaded is identified by a fingerprint, which every walk checks. Its
//! frames carry its number. So a library that is later loaded at the same address inherits neither
//! its rules nor its names.

#![deny(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use super::cfi::UnwindTables;
use super::image::{Image, Loader};
use crate::memory::{Chains, LazyArray, UpdateIf, mix, zeroable};
use crate::unwind::trace::Module;

/// Past either limit, a stack is cut where it enters a new module.
const MAX_MODULES: u32 = 1024;
const MAX_TEXT: u32 = 128 << 10;

zeroable! {
    struct Entry {
        fingerprint: AtomicU64,
        next: AtomicU32,
        is_executable: AtomicBool,
        is_permanent: AtomicBool,
        /// Its bias, its first address and its end.
        addresses: [AtomicU64; 3],
        /// Where its path starts, where its build id starts, and where that ends.
        text: [AtomicU32; 3],
    }
}

pub(super) struct ModuleList {
    by_fingerprint: Chains,
    /// By id, from 1.
    entries: LazyArray<Entry>,
    last_id: AtomicU32,
    text: LazyArray<AtomicU8>,
    text_len: AtomicU32,
}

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
}

/// Adds `more` to `used` if that stays within `limit`. Returns the previous value.
fn take(used: &AtomicU32, more: usize, limit: u32) -> Option<u32> {
    let add = |used: u32| (more <= (limit - used) as usize).then(|| used + more as u32);
    used.update_if(Relaxed, Relaxed, add).ok()
}

impl ModuleList {
    pub(super) const MAX_BYTES: usize =
        (MAX_MODULES as usize + 1) * (size_of::<Entry>() + size_of::<u32>()) + MAX_TEXT as usize;

    pub(super) const fn new() -> Self {
        Self {
            by_fingerprint: Chains::new(),
            entries: LazyArray::new(),
            last_id: AtomicU32::new(0),
            text: LazyArray::new(),
            text_len: AtomicU32::new(0),
        }
    }

    /// What the module's frames are tagged with: 0 if it stays loaded.
    pub(super) fn tag_of(&self, image: &Image, loader: &Loader) -> Option<u64> {
        let fingerprint = fingerprint(image);
        let id = (self.find(fingerprint))
            .or_else(|| self.add(&loader.with_path(*image), fingerprint))?;
        self.tag(id)
    }

    fn tag(&self, id: u32) -> Option<u64> {
        let is_permanent = self
            .entries
            .get()
            .get(id as usize)?
            .is_permanent
            .load(Relaxed);
        Some(if is_permanent { 0 } else { id.into() })
    }

    fn find(&self, fingerprint: u64) -> Option<u32> {
        (self.by_fingerprint).find(fingerprint, |id| self.inspect(id, fingerprint))
    }

    fn inspect(&self, id: u32, fingerprint: u64) -> Option<(bool, u32)> {
        let entry = self.entries.get().get(id as usize)?;
        Some((
            entry.fingerprint.load(Relaxed) == fingerprint,
            entry.next.load(Relaxed),
        ))
    }

    fn add(&self, image: &Image, fingerprint: u64) -> Option<u32> {
        let (path, build_id) = (image.known_path(), image.build_id().unwrap_or_default());
        let entries = self.entries.get_or_map(MAX_MODULES as usize + 1).ok()?;
        let text = self.text.get_or_map(MAX_TEXT as usize).ok()?;
        let start = take(&self.text_len, path.len() + build_id.len(), MAX_TEXT)?;
        let id = take(&self.last_id, 1, MAX_MODULES)? + 1;
        for (place, &byte) in text[start as usize..]
            .iter()
            .zip(path.iter().chain(build_id))
        {
            place.store(byte, Relaxed);
        }
        let (entry, range) = (&entries[id as usize], image.range());
        entry.fingerprint.store(fingerprint, Relaxed);
        entry.is_executable.store(image.is_executable(), Relaxed);
        entry.is_permanent.store(image.is_permanent(), Relaxed);
        for (place, address) in entry
            .addresses
            .iter()
            .zip([image.bias, range.start, range.end])
        {
            place.store(address, Relaxed);
        }
        for (place, offset) in entry
            .text
            .iter()
            .zip([0, path.len(), path.len() + build_id.len()])
        {
            place.store(start + offset as u32, Relaxed);
        }
        let set_link = |next| entry.next.store(next, Relaxed);
        let inspect = |id| self.inspect(id, fingerprint);
        let chains = MAX_MODULES as usize;
        (self
            .by_fingerprint
            .insert(chains, fingerprint, id, set_link, inspect))
        .ok()
    }

    /// The modules in the order in which they were met.
    pub(super) fn to_vec(&self) -> Vec<Module> {
        let module = |id: u32| {
            let entry = self.entries.get().get(id as usize)?;
            // An entry may be unfinished, or another thread may have published one for the same
            // module first.
            (self.find(entry.fingerprint.load(Relaxed)) == Some(id)).then_some(())?;
            let [bias, start, end] = entry.addresses.each_ref().map(|word| word.load(Relaxed));
            let offsets = entry
                .text
                .each_ref()
                .map(|word| word.load(Relaxed) as usize);
            let text = |part: usize| {
                let bytes = self.text.get()[offsets[part]..offsets[part + 1]].iter();
                bytes.map(|byte| byte.load(Relaxed)).collect()
            };
            Some(Module {
                is_executable: entry.is_executable.load(Relaxed),
                path: text(0),
                build_id: text(1),
                bias,
                range: start..end,
                tag: self.tag(id)?,
            })
        };
        (1..=self.last_id.load(Relaxed))
            .filter_map(module)
            .collect()
    }
}
