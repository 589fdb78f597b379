//! From a stack to its site: one lock-free lookup by hash, and a call-path tree for new ones.
//!
//! Two stacks with the same 64-bit hash would share a site. With a full table, the chance that any
//! two do is under 1 in 10⁹.
//!
//! The tree is a row of words. Each new stack appends one run: a header that names the node it
//! branches from, then its new frames, each the child of the word before. A node is the index of
//! its word, and node 0 is the root. The lock guards the tree, and the making of sites.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::index::{Index, Writer};
use super::{mix, sites};
use crate::capture::Path;
use crate::lock::{Lock, RawLock};
use crate::mapped::MappedVec;

/// In place of an address: the frames further out are unknown.
pub const CUT: u64 = 1;
/// In place of an address: the frames further out found no room.
pub const OVERFLOW: u64 = 2;

const MAX_WORDS: usize = 1200 << 10;
const BRANCH_HEADS: usize = 64 << 10;
/// A small program uses only so many of them, and so touches 4 pages and not 64.
const FIRST_BRANCH_HEADS: usize = 4 << 10;
pub(super) const MAX_BYTES: usize =
    MAX_WORDS * 8 + BRANCH_HEADS * 4 + Index::max_bytes(sites::MAX_SITES);

/// How much of a stack is kept. As the table fills, new stacks keep less, so that a leak which
/// starts late is still named.
#[derive(Clone, Copy)]
struct Detail {
    frames: usize,
    keeps_phase: bool,
    max_sites: usize,
    max_words: usize,
}

const WHOLE: Detail = Detail {
    frames: usize::MAX,
    keeps_phase: true,
    max_sites: 106_000,
    max_words: MAX_WORDS - (120 << 10),
};
const INNERMOST: Detail = Detail {
    frames: 24,
    keeps_phase: true,
    max_sites: sites::MAX_SITES - 1024,
    max_words: MAX_WORDS - 16,
};
const PHASE_ONLY: Detail = Detail {
    frames: 0,
    keeps_phase: true,
    max_sites: sites::MAX_SITES - 128,
    max_words: MAX_WORDS,
};
const HEAP_ONLY: Detail = Detail {
    frames: 0,
    keeps_phase: false,
    max_sites: sites::MAX_SITES,
    max_words: MAX_WORDS,
};

static SITE_BY_HASH: Index = Index::new();
/// For each level of detail, whether it has run out of room.
static IS_FULL: [AtomicBool; 4] = [const { AtomicBool::new(false) }; _];
pub(crate) static TREE: Lock<Tree> = Lock::new(Tree {
    words: MappedVec::new(),
    sites: 0,
    writer: Writer::new(),
    uses_all_heads: false,
    branches: [0; _],
});

#[repr(C)]
pub(crate) struct Tree {
    pub(crate) words: MappedVec<u64>,
    sites: usize,
    writer: Writer,
    uses_all_heads: bool,
    /// The first header of each chain of runs, by the hash of parent and first frame.
    branches: [u32; BRANCH_HEADS],
}

/// The word that starts a run.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) parent: u32,
    next: u32,
}

impl Header {
    const FLAG: u64 = 1 << 63;

    fn word(self) -> u64 {
        Self::FLAG | u64::from(self.next) << 32 | u64::from(self.parent)
    }

    pub(crate) fn from_word(word: u64) -> Option<Self> {
        (word & Self::FLAG != 0).then_some(Self {
            parent: word as u32,
            next: ((word & !Self::FLAG) >> 32) as u32,
        })
    }
}

impl Tree {
    fn branch_head(&mut self, parent: u32, frame: u64) -> &mut u32 {
        let heads = match self.uses_all_heads {
            true => BRANCH_HEADS,
            false => FIRST_BRANCH_HEADS,
        };
        &mut self.branches[mix(u64::from(parent) << 32, frame) as usize & (heads - 1)]
    }

    /// Each new head starts with the whole chain that its runs were in.
    fn spread_over_all_heads(&mut self) {
        for start in (0..BRANCH_HEADS).step_by(FIRST_BRANCH_HEADS) {
            self.branches.copy_within(..FIRST_BRANCH_HEADS, start);
        }
        self.uses_all_heads = true;
    }

    fn child(&mut self, parent: u32, frame: u64) -> Option<u32> {
        if self.words.get(parent as usize + 1) == Some(&frame) {
            return Some(parent + 1);
        }
        let mut run = *self.branch_head(parent, frame);
        while run != 0 {
            let header = Header::from_word(*self.words.get(run as usize)?)?;
            if header.parent == parent && self.words.get(run as usize + 1) == Some(&frame) {
                return Some(run + 1);
            }
            run = header.next;
        }
        None
    }

    /// The node of a path, outermost frame first, which is added if there is room.
    fn node_of(
        &mut self,
        frames: impl Iterator<Item = u64> + Clone,
        max_words: usize,
    ) -> Option<u32> {
        if self.words.is_empty() {
            // Pages cost nothing until written, and moving the words would hold the lock for long.
            self.words.grow_to(MAX_WORDS)?;
            self.words.push(Header::FLAG)?;
        }
        if self.sites >= FIRST_BRANCH_HEADS && !self.uses_all_heads {
            self.spread_over_all_heads();
        }
        let (mut frames, mut parent) = (frames.peekable(), 0);
        while let Some(child) = frames.peek().and_then(|&frame| self.child(parent, frame)) {
            parent = child;
            frames.next();
        }
        let Some(&first) = frames.peek() else {
            return Some(parent);
        };
        self.words.reserve(1 + frames.clone().count(), max_words)?;
        let run = self.words.len() as u32;
        let next = std::mem::replace(self.branch_head(parent, first), run);
        self.words.push(Header { parent, next }.word())?;
        frames.try_for_each(|frame| self.words.push(frame))?;
        Some(self.words.len() as u32 - 1)
    }
}

#[inline]
fn key_of(hash: u64, phase: u32, heap: u16) -> u64 {
    mix(hash, u64::from(phase) << 16 | u64::from(heap)).max(1)
}

/// The site of a stack. `None` only if the system gives no memory, or after a raw `clone`.
#[inline]
pub(crate) fn site_of(path: Path<'_>, phase: u32, heap: u16) -> Option<u32> {
    match SITE_BY_HASH.get(key_of(path.hash(), phase, heap)) {
        Some(site) => Some(site as u32),
        None => new_site(path, phase, heap),
    }
}

#[cold]
fn new_site(path: Path<'_>, phase: u32, heap: u16) -> Option<u32> {
    let mut details = [WHOLE, INNERMOST, PHASE_ONLY, HEAP_ONLY]
        .into_iter()
        .zip(&IS_FULL);
    details.find_map(|(detail, is_full)| {
        let phase = if detail.keeps_phase {
            phase
        } else {
            crate::NO_PHASE
        };
        let frames = path.frames();
        let dropped = frames.len().saturating_sub(detail.frames);
        let is_whole = detail.frames == WHOLE.frames;
        let marker = if is_whole {
            path.is_cut().then_some(CUT)
        } else {
            Some(OVERFLOW)
        };
        let frames = marker.into_iter().chain(frames.skip(dropped));
        let hash = if is_whole {
            path.hash()
        } else {
            frames.clone().fold(0, mix)
        };
        let key = key_of(hash, phase, heap);
        let known = || SITE_BY_HASH.get(key).map(|site| site as u32);
        if is_full.load(Relaxed) {
            return known();
        }
        let tree = &mut *TREE.lock()?;
        known().or_else(|| {
            let has_room = tree.sites < detail.max_sites;
            let Some(node) = has_room
                .then(|| tree.node_of(frames, detail.max_words))
                .flatten()
            else {
                is_full.store(true, Relaxed);
                return None;
            };
            let site = tree.sites as u32;
            sites::create(site, node, phase as u16, heap)?;
            tree.sites += 1;
            SITE_BY_HASH.insert(&mut tree.writer, key, site.into(), sites::MAX_SITES);
            Some(site)
        })
    })
}

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    [&TREE.raw].into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_node_when_the_heads_are_spread() {
        let tree = &mut *TREE.lock().unwrap();
        let nodes = |tree: &mut Tree| {
            let paths = (0..3000).map(|path| [10 + path / 100, 10 + path / 10, 10 + path]);
            Vec::from_iter(paths.map(|path| tree.node_of(path.into_iter(), MAX_WORDS).unwrap()))
        };
        let before = (nodes(tree), tree.words.len());
        tree.sites = FIRST_BRANCH_HEADS;
        assert!((nodes(tree), tree.words.len()) == before && tree.uses_all_heads);
    }
}
