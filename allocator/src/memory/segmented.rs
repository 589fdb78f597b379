//! An array that grows by segments of doubling size, so that no item ever moves.

use super::{InsertError, LazyArray, Zeroable};

const SEGMENTS: usize = 16;

/// The first segment has `FIRST` items, which is a power of two.
pub(crate) struct Segmented<T: Zeroable, const FIRST: usize>([LazyArray<T>; SEGMENTS]);

impl<T: Zeroable, const FIRST: usize> Segmented<T, FIRST> {
    pub(crate) const fn new() -> Self {
        Self([const { LazyArray::new() }; _])
    }

    /// An index's segment, and its offset in that.
    #[inline]
    fn locate(index: u32) -> (usize, usize) {
        let position = index as usize + FIRST;
        let segment = (position / FIRST).ilog2();
        (segment as usize, position - (FIRST << segment))
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let (segment, offset) = Self::locate(index);
        self.0.get(segment)?.get().get(offset)
    }

    #[inline]
    pub(crate) fn get_or_map(&self, index: u32) -> Result<&T, InsertError> {
        let (segment, offset) = Self::locate(index);
        let array = self.0.get(segment).ok_or(InsertError::Full)?;
        (array.get_or_map(FIRST << segment)?.get(offset)).ok_or(InsertError::Full)
    }
}

#[test]
fn every_index_has_an_item_of_its_own() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    let array = Segmented::<AtomicU32, 4>::new();
    assert!(array.get(0).is_none());
    (0..1000).for_each(|index| array.get_or_map(index).unwrap().store(index, Relaxed));
    assert!((0..1000).all(|index| array.get(index).unwrap().load(Relaxed) == index));
    assert_eq!(
        array.get_or_map(4 << SEGMENTS).err(),
        Some(InsertError::Full)
    );
}
