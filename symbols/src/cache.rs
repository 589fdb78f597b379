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

use crate::budget::{MemoryBudget, OverBudget};
use crate::table::Table;

/// What stays between reports. Past this or [`MAX_JSON_BYTES`], the addresses that came last are
/// not kept.
const MAX_BYTES: usize = 2 << 20;
const MAX_JSON_BYTES: usize = 16 << 20;

/// The text, and the tables that are made of it.
const HEAP_PER_JSON_BYTE: u64 = 8;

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

    pub(crate) fn load(&self, budget: &MemoryBudget<'_>) -> Result<Vec<Table>, OverBudget> {
        let held = self.0.try_read().ok();
        let Some(packed) = held.as_ref().and_then(|held| held.as_ref()) else {
            return Ok(Vec::new());
        };
        budget.require(HEAP_PER_JSON_BYTE * packed.json_bytes as u64)?;
        let mut json = vec![0; packed.json_bytes];
        let inflated = DeflateDecoder::new(&packed.deflated[..]).read_exact(&mut json);
        drop(held);
        let tables = inflated
            .ok()
            .and_then(|()| serde_json::from_slice(&json).ok());
        Ok(tables.unwrap_or_default())
    }

    /// With no room to pack them, it keeps what it had.
    pub(crate) fn store(&self, mut tables: Vec<Table>, budget: &MemoryBudget<'_>) {
        // The compressed bytes gather in a vector that doubles, and are then copied.
        while budget.require(4 * MAX_BYTES as u64).is_ok() {
            if let Some(packed) = pack(&tables) {
                return self.replace(Some(packed));
            }
            match tables.iter_mut().max_by_key(|table| table.len()) {
                Some(largest) if largest.len() > 0 => largest.truncate(largest.len() * 3 / 4),
                _ => return,
            }
        }
    }
}

/// `None` if the tables are too large, or the system refuses the pages.
fn pack(tables: &[Table]) -> Option<Packed> {
    let deflated = Limited::new(Vec::new(), MAX_BYTES);
    let json = Limited::new(
        DeflateEncoder::new(deflated, Compression::new(2)),
        MAX_JSON_BYTES,
    );
    let mut json = std::io::BufWriter::new(json);
    serde_json::to_writer(&mut json, tables).ok()?;
    let json = json.into_inner().ok()?;
    let (json_bytes, bytes) = (json.written, json.inner.finish().ok()?.inner);
    let mut deflated = MmapMut::map_anon(bytes.len()).ok()?;
    deflated.copy_from_slice(&bytes);
    Some(Packed {
        deflated,
        json_bytes,
    })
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

    fn budget() -> MemoryBudget<'static> {
        MemoryBudget::new(&|_| true)
    }

    /// Each name has 256 bytes that can't be compressed.
    fn table(addresses: u64) -> Table {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let mut table = Table::new(&Module::default());
        let budget = budget();
        let mut writer = table.writer(&budget).unwrap();
        for offset in 0..addresses {
            let words = (0..32).map(|word| format!("{:016x}", hasher.hash_one((offset, word))));
            let name: String = words.collect();
            let call = ([Some(&*name), Some("src/main.rs"), None], Some(7));
            writer.add(offset, [call].into_iter()).unwrap();
        }
        table
    }

    #[test]
    fn a_full_cache_keeps_the_addresses_that_came_first() {
        let cache = Cache::new();
        cache.store(vec![table(9000)], &budget());
        let held = cache.0.read().unwrap().as_ref().unwrap().deflated.len();
        assert!((MAX_BYTES / 2..=MAX_BYTES).contains(&held), "{held}");
        let kept = cache.load(&budget()).unwrap();
        assert!(kept == [table(kept[0].len() as u64)]);
    }

    /// So it is for ever in the child of a `fork` that came at that moment.
    #[test]
    fn a_cache_that_is_locked_is_passed_by() {
        let cache = Cache::new();
        cache.store(vec![table(1)], &budget());
        let held = cache.0.write().unwrap();
        assert_eq!(cache.load(&budget()), Ok(Vec::new()));
        cache.store(vec![table(2)], &budget());
        cache.clear();
        drop(held);
        assert_eq!(cache.load(&budget()), Ok(vec![table(1)]));
    }
}
