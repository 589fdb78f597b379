//! The one sort and the one map of this crate.
//!
//! The standard library's are compiled again for each type, into every program that uses heapsift.
//! So all code here shares these, or uses a vector that is indexed by a small number.

use std::collections::BTreeMap;

/// From an address, or another 64-bit key, to an index.
pub(crate) type IndexMap = BTreeMap<u64, u32>;

#[inline(never)]
pub(crate) fn sort_pairs(pairs: &mut [(u64, u64)]) {
    pairs.sort_unstable();
}

/// Puts the lowest key first. Items with equal keys keep their order.
pub(crate) fn sort_by_key<T>(items: &mut [T], key: impl Fn(&T) -> u64) {
    let mut order = Vec::from_iter(
        items
            .iter()
            .enumerate()
            .map(|(at, it)| (key(it), at as u64)),
    );
    sort_pairs(&mut order);
    for place in 0..order.len() {
        // Follows one cycle of the permutation, and marks each place as done.
        let mut to = place;
        loop {
            let from = std::mem::replace(&mut order[to].1, to as u64) as usize;
            if from == place {
                break;
            }
            items.swap(to, from);
            to = from;
        }
    }
}

#[test]
fn every_short_list_is_sorted_stably() {
    for code in 0..5_u64.pow(5) {
        let mut items = [0, 1, 2, 3, 4].map(|place| (code / 5_u64.pow(place) % 5, place));
        let mut expected = items;
        expected.sort_unstable();
        sort_by_key(&mut items, |item| item.0);
        assert_eq!(items, expected);
    }
}
