//! Keeps resolved addresses from one report to the next.
//!
//! A report's heap may be unmapped when the report ends, so the tables rest, compressed, in pages
//! of their own. The lock is only ever tried: a thread that finds it taken goes without the cache,
//! and so does the child of a `fork` that came while it was held.

use std::io::{Read, Write};
use std::sync::RwLock;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use memmap2::MmapMut;

use crate::table::Table;

/// What stays between reports. Past this or [`MAX_JSON_BYTES`], the addresses that came last are
/// not kept.
const MAX_BYTES: usize = 2 << 20;
const MAX_JSON_BYTES: usize = 16 << 20;

/// The frames of addresses that have been resolved before, in at most 2 MiB.
#[derive(Debug, Default)]
pub struct Cache(RwLock<Option<Packed>>);

#[derive(Debug)]
struct Packed {
    deflated: MmapMut,
    json_bytes: usize,
}

impl Cache {
    /// An empty one.
    pub const fn new() -> Self {
        Self(RwLock::new(None))
    }

    /// Gives its pages back.
    pub fn clear(&self) {
        self.replace(None);
    }

    fn replace(&self, packed: Option<Packed>) {
        let old = (self.0.try_write()).map(|mut held| std::mem::replace(&mut *held, packed));
        drop(old);
    }

    pub(crate) fn load(&self) -> Vec<Table> {
        let unpack = || {
            // Nothing is allocated under the lock, so it is taken once for the size and once to copy.
            let size = self.0.try_read().ok()?.as_ref()?.deflated.len();
            let mut deflated = vec![0; size];
            let held = self.0.try_read().ok()?;
            let packed = held.as_ref().filter(|it| it.deflated.len() == size)?;
            deflated.copy_from_slice(&packed.deflated);
            let json_bytes = packed.json_bytes;
            drop(held);
            let mut json = vec![0; json_bytes];
            (DeflateDecoder::new(&deflated[..]).read_exact(&mut json)).ok()?;
            serde_json::from_slice(&json).ok()
        };
        unpack().unwrap_or_default()
    }

    pub(crate) fn store(&self, mut tables: Vec<Table>) {
        loop {
            if let Some((bytes, json_bytes)) = pack(&tables) {
                // If the system refuses the pages, the cache keeps what it had.
                if let Ok(mut deflated) = MmapMut::map_anon(bytes.len()) {
                    deflated.copy_from_slice(&bytes);
                    self.replace(Some(Packed {
                        deflated,
                        json_bytes,
                    }));
                }
                return;
            }
            match tables.iter_mut().max_by_key(|table| table.len()) {
                Some(largest) if largest.len() > 0 => largest.truncate(largest.len() * 3 / 4),
                _ => return,
            }
        }
    }
}

/// The compressed JSON, and its size before that. It is `None` if the tables are too large.
fn pack(tables: &[Table]) -> Option<(Vec<u8>, usize)> {
    let deflated = Limited::new(Vec::new(), MAX_BYTES);
    let json = Limited::new(
        DeflateEncoder::new(deflated, Compression::new(2)),
        MAX_JSON_BYTES,
    );
    let mut json = std::io::BufWriter::new(json);
    serde_json::to_writer(&mut json, tables).ok()?;
    let json = json.into_inner().ok()?;
    Some((json.inner.finish().ok()?.inner, json.written))
}

/// A writer that fails past a limit.
struct Limited<W> {
    inner: W,
    written: usize,
    limit: usize,
}

impl<W> Limited<W> {
    fn new(inner: W, limit: usize) -> Self {
        Self {
            inner,
            written: 0,
            limit,
        }
    }
}

impl<W: Write> Write for Limited<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if bytes.len() > self.limit - self.written {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.inner
            .write(bytes)
            .inspect(|count| self.written += count)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use heapsift_profile::Module;

    use super::*;

    /// Each name has 256 bytes that can't be compressed.
    fn table(addresses: u64) -> Table {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let mut table = Table::new(&Module::default());
        let mut writer = table.writer();
        for offset in 0..addresses {
            let words = (0..32).map(|word| format!("{:016x}", hasher.hash_one((offset, word))));
            let name: String = words.collect();
            let call = ([Some(&*name), Some("src/main.rs"), None], Some(7));
            writer.add(offset, [call].into_iter());
        }
        table
    }

    #[test]
    fn a_full_cache_keeps_the_addresses_that_came_first() {
        let cache = Cache::new();
        cache.store(vec![table(9000)]);
        let held = cache.0.read().unwrap().as_ref().unwrap().deflated.len();
        assert!((MAX_BYTES / 2..=MAX_BYTES).contains(&held), "{held}");
        let kept = cache.load();
        assert!(kept == [table(kept[0].len() as u64)]);
    }

    /// In the child of a `fork` that came while the lock was held, it stays locked.
    #[test]
    fn a_cache_that_is_locked_is_passed_by() {
        let cache = Cache::new();
        cache.store(vec![table(1)]);
        let held = cache.0.write().unwrap();
        assert_eq!(cache.load(), []);
        cache.store(vec![table(2)]);
        cache.clear();
        drop(held);
        assert_eq!(cache.load(), [table(1)]);
    }
}
