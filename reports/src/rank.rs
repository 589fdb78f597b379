//! Orders rows by size.

use std::cmp::Reverse;

/// Puts the heaviest first. Equal items keep their order.
///
/// Every caller sorts the same type of key, so the sort is compiled once and not for each of them.
pub fn heaviest_first<T, W: Weight>(items: &mut [T], weight: impl Fn(&T) -> W) {
    items.sort_by_cached_key(|item| Reverse(weight(item).key()));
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
    fn ties_keep_their_order() {
        let mut rows = [("a", (1, 9)), ("b", (2, 0)), ("c", (1, 9)), ("d", (2, 1))];
        heaviest_first(&mut rows, |row| row.1);
        assert_eq!(rows.map(|row| row.0), ["d", "b", "a", "c"]);
    }
}
