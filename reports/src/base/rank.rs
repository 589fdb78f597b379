//! Stable sorts that share one compiled copy.

use std::cmp::Ordering;

/// Puts the heaviest first. Equal items keep their order.
pub fn heaviest_first<T, W: Weight>(items: &mut [T], weight: impl Fn(&T) -> W) {
    let order = order_by_key(items.len(), &|index| !weight(&items[index]).key());
    arrange(order, &mut |a, b| items.swap(a, b));
}

/// Puts the lightest first. Equal items keep their order.
pub(crate) fn lightest_first<T, W: Weight>(items: &mut [T], weight: impl Fn(&T) -> W) {
    heaviest_first(items, |item| !weight(item).key());
}

/// Sorts by any order. Equal items keep theirs.
pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let order = order(items.len(), &|a, b| compare(&items[a], &items[b]));
    arrange(order, &mut |a, b| items.swap(a, b));
}

#[inline(never)]
fn order_by_key(count: usize, key: &dyn Fn(usize) -> u128) -> Vec<usize> {
    let keys = Vec::from_iter((0..count).map(key));
    order(count, &|a, b| keys[a].cmp(&keys[b]))
}

/// The indices of `count` items, in sorted order.
#[inline(never)]
fn order(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    order
}

/// Moves item `order[i]` to place `i`, one cycle at a time.
#[inline(never)]
fn arrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        while order[place] != start {
            let from = std::mem::replace(&mut order[place], place);
            swap(place, from);
            place = from;
        }
        order[place] = place;
    }
}

/// A figure that rows are ranked by.
pub trait Weight {
    /// A number in the same order as the figures.
    fn key(self) -> u128;
}

impl Weight for u128 {
    fn key(self) -> u128 {
        self
    }
}

impl Weight for u64 {
    fn key(self) -> u128 {
        self.into()
    }
}

/// The second figure breaks ties.
impl Weight for (u64, u64) {
    fn key(self) -> u128 {
        u128::from(self.0) << 64 | u128::from(self.1)
    }
}

impl Weight for f64 {
    fn key(self) -> u128 {
        // A float's bits rise with its magnitude, so those of a negative one are turned over.
        let bits = self.to_bits();
        u128::from(match self.is_sign_negative() {
            true => !bits,
            false => bits | 1 << 63,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_their_order() {
        let rising = [f64::MIN, -1.5, -0.0, 0.0, 1e-300, 1.0, 1.5, f64::INFINITY];
        assert!(rising.map(Weight::key).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn every_arrangement_is_sorted() {
        for code in 0..5_u64.pow(5) {
            let mut digits = [0, 1, 2, 3, 4].map(|place| code / 5_u64.pow(place) % 5);
            let mut expected = digits;
            expected.sort_unstable();
            lightest_first(&mut digits, |&digit| digit);
            assert_eq!(digits, expected);
        }
    }

    #[test]
    fn ties_keep_their_order() {
        let mut rows = [("a", (1, 9)), ("b", (2, 0)), ("c", (1, 9)), ("d", (2, 1))];
        heaviest_first(&mut rows, |row| row.1);
        assert_eq!(rows.map(|row| row.0), ["d", "b", "a", "c"]);
    }
}
