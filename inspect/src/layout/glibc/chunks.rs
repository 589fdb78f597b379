//! Walks the chunks of one of glibc's heaps, to learn which bytes are free.
//!
//! `mallinfo2` would say, but it holds each arena's lock while it follows every free list. That
//! stalls the program, and hangs if a signal handler has interrupted `malloc`. It also knows nothing
//! of which pages are resident. So this reads copies of the headers while the program runs on, and
//! trusts none of them.
//!
//! A chunk starts 16 bytes before its block. Its second word has its size, and three flags.

use std::ops::{AddAssign, Range};

use crate::pages::Pages;
use crate::ranges::item_at;

pub(crate) const HEADER_BYTES: u64 = 16;
const MIN_CHUNK: u64 = 32;
const PREVIOUS_IN_USE: u64 = 1;
pub(crate) const IS_MAPPED: u64 = 2;
/// Sizes are multiples of 16, and a heap has no mapped chunks.
const NEVER_SET: u64 = 8 | IS_MAPPED;
/// The largest chunk that a thread's cache takes.
const MAX_CACHED: u64 = 1040;
/// The largest that the fast bins take.
const MAX_FAST: u64 = 128;

const WINDOW_WORDS: Range<usize> = 512..8192;
/// A walk that meets an invalid header goes back by about this many bytes. It may retry `RETRIES`
/// times, and once more each time that it advances this far.
const RETRY_BYTES: u64 = 64 << 10;
const RETRIES: u64 = 4;
/// All walks of one report read no more than this.
const MAX_READ_BYTES: u64 = 4 << 30;

/// The size of the chunk that glibc takes from a heap for a block.
pub(crate) fn chunk_bytes(size: u64) -> u64 {
    (size + 8).next_multiple_of(16).max(MIN_CHUNK)
}

/// A block's last word may be the first word of the next chunk, and glibc points to that.
pub(crate) fn bytes_before_next_chunk(size: u64) -> u64 {
    size.min(chunk_bytes(size) - HEADER_BYTES)
}

/// The size in a chunk's second word, if it is a valid one.
pub(crate) fn size_in(head: u64) -> Option<u64> {
    Some(head & !7).filter(|&size| head & NEVER_SET == 0 && size >= MIN_CHUNK)
}

/// What lies at an address of a heap. A cached chunk counts as in use, since caching can't be detected for certain.
pub(crate) enum Chunk {
    Free,
    /// With the addresses of its block.
    InUse(Range<u64>),
}

/// Resident bytes of what has been walked.
#[derive(Clone, Copy, Default)]
pub(crate) struct WalkedBytes {
    pub(crate) all: u64,
    pub(crate) free: u64,
    /// The free bytes that fill whole pages, which `malloc_trim` gives back.
    pub(crate) trimmable: u64,
}

impl AddAssign for WalkedBytes {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.free += other.free;
        self.trimmable += other.trimmable;
    }
}

/// Addresses that glibc divides into chunks.
pub(crate) struct ArenaHeap {
    pub(crate) range: Range<u64>,
    /// The address of its arena, or 0 for the main one.
    pub(crate) arena: u64,
}

/// The heap that contains the address. `heaps` are in order of address.
pub(crate) fn heap_of(heaps: &[ArenaHeap], address: u64) -> Option<&ArenaHeap> {
    item_at(heaps, |heap| &heap.range, address)
}

pub(crate) struct Walker<'a, 'm> {
    pub(crate) pages: &'a mut Pages<'m>,
    /// In order of address.
    heaps: &'a [ArenaHeap],
    pub(crate) window: Window,
}

/// A copy of `filled` words from `start` on.
#[derive(Default)]
pub(crate) struct Window {
    words: Vec<[u8; 8]>,
    start: u64,
    filled: usize,
    bytes_read: u64,
}

impl<'a, 'm> Walker<'a, 'm> {
    pub(crate) fn new(pages: &'a mut Pages<'m>, heaps: &'a [ArenaHeap]) -> Self {
        Self::resume(pages, heaps, Window::default())
    }

    /// Goes on with the window of an earlier walker.
    pub(crate) fn resume(
        pages: &'a mut Pages<'m>,
        heaps: &'a [ArenaHeap],
        mut window: Window,
    ) -> Self {
        window.words.resize(WINDOW_WORDS.end, [0; 8]);
        Self {
            pages,
            heaps,
            window,
        }
    }

    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        let window = &mut self.window;
        let index = address.wrapping_sub(window.start) / 8;
        if index < window.filled as u64 {
            return Some(u64::from_ne_bytes(window.words[index as usize]));
        }
        // The window grows while chunks are small, and shrinks after a jump.
        let words = match index < 2 * window.filled as u64 {
            true => (2 * window.filled).clamp(WINDOW_WORDS.start, WINDOW_WORDS.end),
            false => WINDOW_WORDS.start,
        };
        (window.bytes_read < MAX_READ_BYTES).then_some(())?;
        window.filled = self.pages.read(address, &mut window.words[..words]);
        window.start = address;
        window.bytes_read += 8 * window.filled as u64;
        (window.filled > 0).then(|| u64::from_ne_bytes(window.words[0]))
    }

    /// Whether a chunk seems to start at `first`: four valid headers follow each other, or fewer
    /// reach the end of the heap.
    pub(crate) fn is_chunk(&mut self, heap: &ArenaHeap, first: u64) -> bool {
        let (mut at, end) = (first, heap.range.end);
        for _ in 0..4 {
            match self.word(at + 8).and_then(size_in) {
                Some(size) if size == end - at => break,
                Some(size) if size < end - at => at += size,
                _ => return false,
            }
        }
        first.is_multiple_of(16)
    }

    /// The heap's first chunk. What lies before it differs from one version of glibc to the next.
    pub(crate) fn first_chunk(&mut self, heap: &ArenaHeap) -> Option<u64> {
        let Range { start, end } = heap.range;
        self.first_chunk_in(heap, start..end.min(start + (16 << 10)))
    }

    /// The first address in `range` at which a chunk seems to follow one that is in use.
    pub(crate) fn first_chunk_in(&mut self, heap: &ArenaHeap, range: Range<u64>) -> Option<u64> {
        range.step_by(16).find(|&at| {
            let head = self.word(at + 8);
            head.is_some_and(|head| head & PREVIOUS_IN_USE != 0) && self.is_chunk(heap, at)
        })
    }

    /// Walks from the chunk at `at` to the one whose block may contain `address`, and passes the
    /// start of each to `visit`. A block ends with the first word of the next chunk.
    pub(crate) fn chunk_with(
        &mut self,
        heap: &ArenaHeap,
        mut at: u64,
        address: u64,
        mut visit: impl FnMut(u64),
    ) -> Option<Chunk> {
        loop {
            let size = self.word(at + 8).and_then(size_in)?;
            let next = at.checked_add(size)?;
            visit(at);
            if next.saturating_add(MIN_CHUNK) > heap.range.end {
                return next
                    .is_multiple_of(self.pages.size())
                    .then_some(Chunk::Free);
            }
            if address <= next {
                return Some(match self.word(next + 8)? & PREVIOUS_IN_USE == 0 {
                    true => Chunk::Free,
                    false => Chunk::InUse(at + HEADER_BYTES..next + 8),
                });
            }
            at = next;
        }
    }

    /// Walks the chunks that start in `piece`, from the one at its start. Returns the address that
    /// it reached, which is inside the piece if it gave up.
    pub(crate) fn walk(&mut self, heap: &ArenaHeap, piece: Range<u64>) -> (u64, WalkedBytes) {
        let (mut at, mut tally, mut retries) = (piece.start, WalkedBytes::default(), 0);
        let mut before = (at, tally);
        while at < piece.end {
            match self.walk_segment(heap, at..piece.end.min(at + RETRY_BYTES)) {
                Some((next, found)) => {
                    before = (at, tally);
                    tally += found;
                    at = next;
                }
                // The program has merged or split a chunk meanwhile.
                None if retries < RETRIES + (at - piece.start) / RETRY_BYTES => {
                    (retries, self.window.filled) = (retries + 1, 0);
                    (at, tally) = before;
                }
                None => break,
            }
        }
        tally.all = self.pages.resident_bytes(piece.start..at);
        (at, tally)
    }

    /// Also returns the first chunk past `segment`.
    fn walk_segment(
        &mut self,
        heap: &ArenaHeap,
        segment: Range<u64>,
    ) -> Option<(u64, WalkedBytes)> {
        let (mut at, mut tally) = (segment.start, WalkedBytes::default());
        let mut free_from = at;
        let mut head = self.word(at + 8)?;
        // A heap that has a successor ends with two dummy headers.
        while at < segment.end && at + MIN_CHUNK < heap.range.end {
            let size = size_in(head)?;
            let next = at.checked_add(size)?;
            if next.saturating_add(MIN_CHUNK) > heap.range.end {
                // The last chunk is free, and ends on a page boundary. The heap may have grown meanwhile.
                (next.is_multiple_of(self.pages.size()) && size < 1 << 40).then_some(())?;
                let mut top = self.free_bytes(free_from..heap.range.end);
                top.trimmable *= u64::from(heap.arena == 0);
                tally += top;
                return Some((heap.range.end, tally));
            }
            let is_cached = size <= MAX_CACHED && self.is_cached(at + HEADER_BYTES, size);
            head = self.word(next + 8)?;
            if head & PREVIOUS_IN_USE != 0 && !is_cached {
                if free_from < at {
                    tally += self.free_bytes(free_from..at);
                }
                free_from = next;
            }
            at = next;
        }
        tally += self.free_bytes(free_from..at);
        Some((at.max(segment.end), tally))
    }

    /// A chunk in a thread's cache or a fast bin is marked as in use. But since glibc 2.32 it starts
    /// with a link that is masked with its own address, and a program's data rarely looks like that.
    /// The link stays in a block that is handed out, until the program writes there. The cache's key
    /// after it is cleared then, but a fast bin has none.
    #[inline]
    fn is_cached(&mut self, block: u64, size: u64) -> bool {
        let link = self.word(block).map(|word| word ^ (block >> 12));
        link.is_some_and(|link| {
            link == 0 || link.is_multiple_of(16) && heap_of(self.heaps, link).is_some()
        }) && (size <= MAX_FAST || self.word(block + 8) != Some(0))
    }

    fn free_bytes(&mut self, run: Range<u64>) -> WalkedBytes {
        let page = self.pages.size();
        let whole_pages =
            (run.start + 3 * HEADER_BYTES).next_multiple_of(page)..run.end / page * page;
        WalkedBytes {
            all: 0,
            trimmable: self.pages.resident_bytes(whole_pages),
            free: self.pages.resident_bytes(run),
        }
    }
}
