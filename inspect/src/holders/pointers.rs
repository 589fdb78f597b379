//! Separates the pointers that may own a block from those that only point into it.
//!
//! The unused parts of live blocks are full of stale pointers, and a large block is hit by many. Nearly
//! all of those point somewhere into its middle, where few owners do.

/// `Arc::into_raw` and many C libraries point just past a header.
const MAX_HEADER_BYTES: u64 = 32;
/// A hash table has a control byte for each bucket, and a group of 8 or 16 more.
const MIN_GROUP_BYTES: u64 = 8;
/// That group, plus the allocator's rounding of a small block or of a mapped one.
const MAX_SLACK_BYTES: u64 = 64;
const MAX_MAPPED_SLACK_BYTES: u64 = 4096 + MAX_SLACK_BYTES;

/// Whether an owner may point `offset` bytes into a block of about this size. Flags in a pointer's
/// lowest bits can take it past the end.
pub(super) fn may_own(offset: u64, size: u64) -> bool {
    offset <= MAX_HEADER_BYTES || is_control_bytes(offset, size.saturating_sub(offset))
}

/// The standard library's hash table points to its control bytes, which follow its buckets.
fn is_control_bytes(offset: u64, rest: u64) -> bool {
    let counts = (2..u64::BITS).map(|bits| 1_u64 << bits);
    counts
        .take_while(|buckets| buckets + MIN_GROUP_BYTES <= rest)
        .any(|buckets| {
            let slack = if buckets >= 1024 {
                MAX_MAPPED_SLACK_BYTES
            } else {
                MAX_SLACK_BYTES
            };
            rest - buckets <= slack && offset.is_multiple_of(buckets.max(8))
        })
}

#[test]
fn a_table_is_owned_through_its_control_bytes_and_a_buffer_only_through_its_start() {
    for (buckets, entry, rounding) in [(4, 24, 0), (8, 56, 20), (512, 16, 8), (1 << 20, 72, 4064)] {
        assert!(may_own(
            buckets * entry,
            buckets * (entry + 1) + 16 + rounding
        ));
    }
    let owning = (0..56 << 10)
        .step_by(16)
        .filter(|&offset| may_own(offset, 56 << 10));
    assert!(owning.count() <= 20);
}
