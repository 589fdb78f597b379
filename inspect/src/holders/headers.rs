//! Tells the slots of a collection that are in use from those that only have left-overs.
//!
//! A removed item leaves its bytes behind. The words beside the pointer that owns the block say
//! which slots count: a `Vec`'s length, a `VecDeque`'s head and length, or a table's control bytes.

use std::ops::Range;

use heapsift_profile::Collection;

use super::graph::{Edge, Graph, Id, Kind, Node, SlotUse};
use crate::pages::Pages;

/// Other words can look like a smaller capacity, such as the counts of an `Arc`.
const MIN_CAPACITY: u64 = 4;
/// A smaller capacity divides a size by chance too often.
const SURE_CAPACITY: u64 = 32;
/// Too many lengths and counts that lie beside a pointer would fit a smaller block of no exact size.
const MIN_UNSAMPLED_BYTES: u64 = 128;
/// A table has a control byte for each bucket, and at least this many more.
const GROUP_BYTES: u64 = 8;
/// An allocator adds at most a quarter to a block, and this.
const MAX_ROUNDING_BYTES: u64 = 32;

#[derive(Clone, Copy)]
pub(super) enum Header {
    /// The buckets lie before the control bytes, in reverse order.
    Table { control: u64, entry_bytes: u64 },
    /// `next` has a `Vec`'s length, or a `VecDeque`'s head and length. The size of an item is known
    /// only from `item_bytes[0]` to `item_bytes[1]`, unless the block is a sample.
    Buffer {
        capacity: u64,
        item_bytes: [u64; 2],
        next: [u64; 2],
    },
}

impl Header {
    /// The header around `slot`, if that still has `pointer` and the words there fit the block.
    pub(super) fn read(
        pages: &mut Pages<'_>,
        slot: u64,
        pointer: u64,
        block: &Node,
    ) -> Option<Self> {
        let [capacity, found, next, after] = pages.words(slot.checked_sub(8)?)?;
        let (size, offset) = (block.size(), pointer.checked_sub(block.range.start)?);
        (found == pointer && offset < size).then_some(())?;
        if offset > 0 {
            return Self::table(pointer, next, block.range.clone());
        }
        ((MIN_CAPACITY..=size).contains(&capacity) && next <= capacity).then_some(())?;
        let item_bytes = match block.kind {
            Kind::Sample(..) => [size.is_multiple_of(capacity).then_some(size / capacity)?; 2],
            _ if size < MIN_UNSAMPLED_BYTES => return None,
            // An enum's tag can look like a small capacity, so its items must be words that fill the block.
            _ if capacity < SURE_CAPACITY => {
                let bytes = size / capacity / 8 * 8;
                [(bytes > 0 && size - bytes * capacity <= (size / 5).max(15)).then_some(bytes)?; 2]
            }
            _ => [
                (size - size / 5)
                    .saturating_sub(24)
                    .div_ceil(capacity)
                    .max(1),
                size / capacity,
            ],
        };
        (item_bytes[0] <= item_bytes[1]).then_some(Self::Buffer {
            capacity,
            item_bytes,
            next: [next, after],
        })
    }

    fn table(control: u64, bucket_mask: u64, block: Range<u64>) -> Option<Self> {
        let (size, offset) = (block.end - block.start, control.checked_sub(block.start)?);
        let buckets = bucket_mask
            .checked_add(1)
            .filter(|it| it.is_power_of_two() && *it >= 4)?;
        let slack = size
            .checked_sub(offset)?
            .checked_sub(buckets.checked_add(GROUP_BYTES)?)?;
        let fits =
            offset > 0 && offset.is_multiple_of(buckets) && slack <= size / 4 + MAX_ROUNDING_BYTES;
        fits.then_some(Self::Table {
            control,
            entry_bytes: offset / buckets,
        })
    }

    pub(super) fn is_table(
        pages: &mut Pages<'_>,
        slot: u64,
        pointer: u64,
        block: Range<u64>,
    ) -> bool {
        (pages.words(slot + 8)).is_some_and(|[mask]| Self::table(pointer, mask, block).is_some())
    }

    fn use_of(self, pages: &mut Pages<'_>, slot: u64, block: &Node) -> SlotUse {
        match self {
            Self::Table { control, .. } if slot >= control => SlotUse::Stale,
            Self::Table {
                control,
                entry_bytes,
            } => match pages.words(control + (control - 1 - slot) / entry_bytes) {
                // The byte of a full bucket has its top bit clear.
                Some([bytes]) if bytes.to_ne_bytes()[0] >= 0x80 => SlotUse::Stale,
                _ => SlotUse::Used,
            },
            Self::Buffer {
                capacity,
                item_bytes,
                next: [first, second],
            } => {
                let [last, least] = item_bytes.map(|bytes| (slot - block.range.start) / bytes);
                let is_in_vec = least < first;
                let may_be_deque = first < capacity && second <= capacity;
                let is_in_deque = may_be_deque
                    && second > 0
                    && (least < first + second && last >= first
                        || least + capacity < first + second);
                match (is_in_vec, is_in_deque) {
                    (true, false) if may_be_deque => SlotUse::UnusedIf(Collection::VecDeque),
                    (true, _) => SlotUse::Used,
                    (false, true) => SlotUse::UnusedIf(Collection::Vec),
                    // While a `Vec` is drained, its length leaves out items that it still owns.
                    (false, false) if block.may_be_draining => SlotUse::Doubtful,
                    (false, false) => SlotUse::Stale,
                }
            }
        }
    }
}

/// What the pointers to a block say of it.
#[derive(Clone)]
struct Referrers {
    headers: Vec<Header>,
    /// Whether none points to it any more, so that it has most likely been freed.
    have_left: bool,
}

impl Referrers {
    fn read(pages: &mut Pages<'_>, graph: &mut Graph, node: Id) -> Self {
        let (block, referrers) = (&graph[node], &graph[node].referrers);
        let mut read = |wants_stack: bool| {
            let chosen = referrers
                .iter()
                .filter(|it| (graph[it.from].kind == Kind::Stack) == wants_stack);
            Vec::from_iter(chosen.filter_map(|it| Header::read(pages, it.slot, it.pointer, block)))
        };
        // A stack may have old copies of a header that has moved on.
        let headers = Some(read(false))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| read(true));
        // The profiler knows whether a sample has been freed.
        let may_leave = headers.is_empty() && !referrers.is_empty() && block.site().is_none();
        let have_left = may_leave
            && referrers
                .iter()
                .all(|it| pages.words(it.slot) != Some([it.pointer]));
        let found = Self { headers, have_left };
        found.watch(pages, &mut graph[node]);
        found
    }

    /// Notes the signs of a drain: a length that has changed, or a pointer that may be a cursor.
    fn watch(&self, pages: &mut Pages<'_>, block: &mut Node) {
        let Some(&Header::Buffer { next, .. }) = self.headers.first() else {
            return;
        };
        let has_cursor = block.has_unknown_referrer
            || (block.referrers.iter())
                .any(|it| Header::read(pages, it.slot, it.pointer, block).is_none());
        let has_changed = *block.lengths.get_or_insert(next) != next;
        block.may_be_draining |= has_cursor || has_changed;
    }

    /// Whether the pointer lacks a header that another has, and is no boxed slice's either.
    fn exclude(
        &self,
        pages: &mut Pages<'_>,
        Edge { slot, pointer, .. }: Edge,
        block: &Node,
    ) -> bool {
        let has_own = |pages: &mut Pages<'_>| Header::read(pages, slot, pointer, block).is_some();
        let is_sure =
            |header: &Header| block.site().is_some() || matches!(header, Header::Table { .. });
        let is_length = |[length]: [u64; 1]| length > 0 && block.size().is_multiple_of(length);
        self.headers.iter().any(is_sure)
            && !has_own(pages)
            && !pages.words(slot + 8).is_some_and(is_length)
    }
}

/// Checks the edges out of each block whose referrers are known, and the stale ones again if
/// `rechecks`. An edge that was once in use stays so, since the program may be moving its items.
pub(super) fn review(pages: &mut Pages<'_>, graph: &mut Graph, rechecks: bool) {
    let mut known = vec![None::<Referrers>; graph.ids().len()];
    let mut is_changed = false;
    for index in 0..graph.edges.len() {
        let edge = graph.edges[index];
        let is_due =
            edge.slot_use == SlotUse::Unchecked || rechecks && edge.slot_use >= SlotUse::Stale;
        if !is_due || !graph[edge.from].is_searched {
            continue;
        }
        let of_block = known[edge.from as usize]
            .get_or_insert_with(|| Referrers::read(pages, graph, edge.from));
        if edge.slot_use == SlotUse::SetAside {
            continue;
        }
        let uses = of_block
            .headers
            .iter()
            .map(|it| it.use_of(pages, edge.slot, &graph[edge.from]));
        let is_lost = of_block.have_left || edge.slot_use == SlotUse::Stale;
        let mut slot_use = uses.min().unwrap_or(if is_lost {
            SlotUse::Doubtful
        } else {
            SlotUse::Used
        });
        if slot_use < SlotUse::Borrowed && graph[edge.to].referrers.len() > 1 {
            let of_target = known[edge.to as usize]
                .get_or_insert_with(|| Referrers::read(pages, graph, edge.to));
            if of_target.exclude(pages, edge, &graph[edge.to]) {
                slot_use = SlotUse::Borrowed;
            }
        }
        is_changed |= slot_use != SlotUse::Used || edge.slot_use == SlotUse::Stale;
        graph.edges[index].slot_use = slot_use;
    }
    if is_changed {
        graph.reattach();
    }
}

/// The standard library promises no order of fields.
#[test]
fn the_collections_have_the_headers_that_are_expected() {
    use std::collections::{HashMap, VecDeque};
    use std::mem::transmute_copy;
    let mut deque = VecDeque::with_capacity(9);
    deque.extend([0_u64; 5]);
    deque.drain(..2);
    let (vec, map) = (
        Vec::<u64>::with_capacity(7),
        HashMap::<u64, u64>::with_capacity(20),
    );
    // SAFETY: each value has at least that many words, and no padding.
    let ([capacity, _, length], [deque_capacity, _, head, deque_length], [_, mask]): (
        [usize; 3],
        [usize; 4],
        [usize; 2],
    ) = unsafe {
        (
            transmute_copy(&vec),
            transmute_copy(&deque),
            transmute_copy(&map),
        )
    };
    assert_eq!(
        [capacity, length, deque_capacity, head, deque_length, mask],
        [7, 0, 9, 2, 3, 31]
    );
}
