//! Searches in lists that are in order of address.

use std::ops::Range;

/// The item whose range contains the address. The ranges must not overlap.
#[inline]
pub(crate) fn item_at<T>(
    items: &[T],
    range_of: impl Fn(&T) -> &Range<u64>,
    address: u64,
) -> Option<&T> {
    let item = items.get(items.partition_point(|item| range_of(item).end <= address));
    item.filter(|item| range_of(item).start <= address)
}

/// The range that contains the address. The ranges must not overlap.
pub(crate) fn range_at(ranges: &[Range<u64>], address: u64) -> Option<&Range<u64>> {
    item_at(ranges, |range| range, address)
}
