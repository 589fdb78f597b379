//! Follows a container from each of its blocks to the next, whichever line allocated that.
//!
//! A block is taken to replace another if both were recorded exactly, it came as the other went,
//! and it is 2, 4, 8 or 16 times as large. The container then counts as one block that grew, and
//! belongs to the site that regrew it last.

use std::collections::BTreeSet;
use std::iter;

use heapsift_profile::Span;

use super::groups::Member;
use crate::base::lightest_first;

/// Smaller blocks are too many to tell apart, and too small to matter.
const MIN_BYTES: u64 = 16 << 10;

/// One span of one member.
#[derive(Clone, Copy)]
struct Block {
    member: usize,
    index: usize,
    span: Span,
    /// The block that it replaced.
    before: Option<usize>,
}

pub(super) fn join(members: &mut [Member<'_>]) {
    let mut blocks = Vec::new();
    for (member, Member { spans, .. }) in members.iter().enumerate() {
        let is_block = |(_, span): &(_, &Span)| span.variance == 0.0 && span.bytes >= MIN_BYTES;
        let own = spans.iter().enumerate().filter(is_block);
        blocks.extend(own.map(|(index, &span)| Block {
            member,
            index,
            span,
            before: None,
        }));
    }
    lightest_first(&mut blocks, |block| {
        (block.span.from.into(), block.span.bytes)
    });

    // The end, the size and the number of each one's latest block.
    let mut containers = BTreeSet::<(u16, u64, usize)>::new();
    for number in 0..blocks.len() {
        let block = blocks[number];
        let Span {
            from, to, bytes, ..
        } = block.span;
        let was_reallocated = members[block.member].site.regrown_count > 0.0;
        // A hash table lives beside its successor while it is copied, which may take in a checkpoint.
        let ends = [from, from.saturating_add(1)]
            .into_iter()
            .filter(|&end| end < to);
        let replaced = ends
            .flat_map(|end| [2, 4, 8, 16].map(|factor| (end, factor)))
            .find_map(|(end, factor)| {
                // A hash table has a few bytes that don't double. Without those, or a `realloc`, two
                // lines' buffers of round sizes would pass for one.
                let size = bytes / factor;
                let &key = containers
                    .range((end, size, 0)..(end, size + size / 500 + 1, 0))
                    .next_back()?;
                let is_same_site = blocks[key.2].member == block.member;
                (was_reallocated || is_same_site || (1..=16).contains(&(key.1 - size)))
                    .then_some(key)
            });
        blocks[number].before = replaced
            .and_then(|key| containers.take(&key))
            .map(|key| key.2);
        containers.insert((to, bytes, number));
    }

    let latest_blocks = containers.iter().map(|key| blocks[key.2]);
    for latest in latest_blocks.filter(|block| block.before.is_some()) {
        let before = |block: &Block| block.before.map(|number| blocks[number]);
        for block in iter::successors(Some(latest), before) {
            members[block.member].spans.to_mut()[block.index].bytes = 0;
            let regrower = members[block.member].site.node;
            let holder = &mut members[latest.member];
            let bytes = block.span.bytes - before(&block).map_or(0, |before| before.span.bytes);
            holder.spans.to_mut().push(Span {
                to: latest.span.to,
                bytes,
                ..block.span
            });
            holder.regrown_at.push(regrower);
        }
    }
}
