//! Measures how much of glibc's memory is in use, and how much is free.

use std::ops::Range;

use super::chunks::{HEADER_BYTES, WalkedBytes, Walker};
use super::regions::Regions;
use crate::collections::sort_pairs;
use crate::layout::interface::HeapUsage;
use crate::pages::Pages;

/// Sampled blocks show where chunks start. They divide a heap into pieces of at least this size.
const MIN_PIECE_BYTES: u64 = 32 << 10;
/// Of the pieces up to this size, or a thousandth of the heaps, only an even sample of about `SAMPLED_BYTES` is walked.
const SHORT_PIECE_BYTES: u64 = 1 << 20;
const SAMPLED_BYTES: u64 = 64 << 20;
/// A walk that has lost its way in a long piece looks this far for a chunk. Larger blocks are mostly mapped apart.
const SEARCHED_BYTES: u64 = 128 << 10;

/// `blocks` are the addresses of some of glibc's live blocks, in order. It is `None` if over a
/// tenth of the heaps could not be walked.
pub(super) fn measure(
    regions: &Regions,
    pages: &mut Pages<'_>,
    blocks: &[u64],
) -> Option<HeapUsage> {
    let mut resident = |range: &Range<u64>| pages.resident_bytes(range.clone());
    let mapped: u64 = regions.mapped.iter().map(&mut resident).sum();
    let in_heaps: u64 = regions.heaps.iter().map(|heap| resident(&heap.range)).sum();
    let short_bytes = SHORT_PIECE_BYTES.max(in_heaps / 1024);
    let gaps = blocks.windows(2).map(|pair| pair[1] - pair[0]);
    let in_short: u64 = gaps.filter(|&gap| gap <= short_bytes).sum();
    let stride = in_short.min(in_heaps).div_ceil(SAMPLED_BYTES).max(1);

    let mut walker = Walker::new(pages, &regions.heaps);
    let (mut long, mut short) = (WalkedBytes::default(), WalkedBytes::default());
    let (mut short_pieces, mut skipped) = (0_u64, 0);
    let mut free_by_heap = Vec::with_capacity(regions.heaps.len());
    for heap in &regions.heaps {
        let Range { start, end } = heap.range;
        let chunk_from = |least: u64| {
            let block = blocks.get(blocks.partition_point(|&it| it < least + HEADER_BYTES));
            block.map_or(end, |block| end.min(block - HEADER_BYTES))
        };
        let mut heap_free = 0;
        let mut at = walker
            .first_chunk(heap)
            .unwrap_or_else(|| chunk_from(start));
        while at < end {
            let piece = at..chunk_from(at + MIN_PIECE_BYTES);
            let is_short = |end: u64| end - piece.start <= short_bytes;
            short_pieces += u64::from(is_short(piece.end));
            let is_chosen = !is_short(piece.end) || short_pieces.is_multiple_of(stride);
            // A sampled block may have been freed since, and merged into another.
            let (reached, tally) = match is_chosen && walker.is_chunk(heap, at) {
                true => walker.walk(heap, piece.clone()),
                false => (at, WalkedBytes::default()),
            };
            // Where samples are few, too much would be lost with the rest of a piece.
            let later = reached + MIN_PIECE_BYTES;
            let resumed = (!is_short(piece.end))
                .then(|| walker.first_chunk_in(heap, later..piece.end.min(later + SEARCHED_BYTES)));
            at = resumed.flatten().unwrap_or(reached.max(piece.end));
            let weight = if is_short(at) {
                skipped += walker.pages.resident_bytes(reached..at);
                short += tally;
                stride
            } else {
                long += tally;
                1
            };
            heap_free += weight * tally.free;
        }
        free_by_heap.push((heap.arena, heap_free));
    }
    let lost = in_heaps.saturating_sub(long.all + short.all + skipped);
    let scale = 1.0 + skipped as f64 / short.all.max(1) as f64;
    let whole = |part: fn(WalkedBytes) -> u64| part(long) + (part(short) as f64 * scale) as u64;
    let free = whole(|tally| tally.free).min(in_heaps);
    let is_representative = short.all >= skipped / (8 * stride) || skipped <= in_heaps / 50;
    (is_representative && lost <= in_heaps / 10 + (256 << 10)).then(|| HeapUsage {
        in_use: mapped + (in_heaps - free).saturating_sub(lost),
        free,
        trimmable: whole(|tally| tally.trimmable).min(free),
        arenas: count_arenas(free_by_heap, free / 128),
        is_complete: regions.is_complete(),
    })
}

/// The number of arenas with over `least` free bytes. `by_heap` has each heap's arena and free bytes.
fn count_arenas(mut by_heap: Vec<(u64, u64)>, least: u64) -> u32 {
    sort_pairs(&mut by_heap);
    let arenas = by_heap.chunk_by(|a, b| a.0 == b.0);
    arenas
        .filter(|heaps| heaps.iter().map(|heap| heap.1).sum::<u64>() > least)
        .count() as u32
}
