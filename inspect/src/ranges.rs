//! Lists of ranges that are in order of address.

use std::ops::Range;

use crate::collections::sort_by_key;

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

/// The same addresses in order, in ranges that don't touch.
pub(crate) fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    sort_by_key(&mut ranges, |range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// The parts of `ranges` that lie in `bounds`. The ranges must not overlap.
pub(crate) fn clipped(
    ranges: &[Range<u64>],
    bounds: Range<u64>,
) -> impl Iterator<Item = Range<u64>> {
    let Range { start, end } = bounds;
    let from_first = &ranges[ranges.partition_point(|it| it.end <= start)..];
    let overlapping = from_first
        .iter()
        .take_while(move |it| it.start < end && start < end);
    overlapping.map(move |it| it.start.max(start)..it.end.min(end))
}

/// The parts of `range` that lie in none of `holes`, which must not overlap.
pub(crate) fn without(range: Range<u64>, holes: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let (mut start, last) = (range.start, range.end..range.end);
    let before = move |hole: Range<u64>| std::mem::replace(&mut start, hole.end)..hole.start;
    (clipped(holes, range).chain([last]).map(before)).filter(|part| !part.is_empty())
}

#[test]
fn ranges_are_merged_clipped_and_cut() {
    let ranges = merged(vec![20..30, 1..4, 9..9, 2..3, 4..8, 25..40]);
    assert_eq!(ranges, [1..8, 20..40]);
    assert_eq!(Vec::from_iter(clipped(&ranges, 5..25)), [5..8, 20..25]);
    assert_eq!(Vec::from_iter(without(0..30, &ranges)), [0..1, 8..20]);
}
