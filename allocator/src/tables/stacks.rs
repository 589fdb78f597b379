//! Finds the site of a stack and a context, by one lookup of their hash.
//!
//! Two stacks with the same 64-bit hash would share a site. With a full table, the chance that any
//! two do is under 1 in 10⁹.
//!
//! A site is never removed, so its sums never fall. When the table is full, a new stack is folded
//! into the site of its innermost frames. Each length of shortened stack has a quota of its own, so
//! a recursion that uses up the longer ones leaves room in the shorter ones for other lines.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::limits::Limits;
use super::site::{Context, SiteSums};
use super::tree::{CUT, OVERFLOW, Tree};
use crate::memory::{Chains, InsertError, Segmented, UpdateIf, mix};

/// The frames that a shortened stack keeps. After these, a site keeps only its heap.
const SHORT_LENGTHS: [usize; 6] = [24, 16, 12, 8, 4, 0];
/// More than there are heaps, so that there is always room.
const HEAP_ONLY_SITES: u32 = 1024;
const CHAINS: usize = 32 << 10;

/// Return addresses, outermost first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stack<'a> {
    pub(crate) frames: &'a [u64],
    /// [`CUT`] or [`OVERFLOW`], if there were more frames further out.
    pub(crate) marker: Option<u64>,
    pub(crate) hash: u64,
}

impl<'a> Stack<'a> {
    #[inline]
    pub(crate) fn new(frames: &'a [u64], is_cut: bool, hash: u64) -> Self {
        Self {
            frames,
            marker: is_cut.then_some(CUT),
            hash,
        }
    }

    /// The same stack with at most `len` frames.
    pub(super) fn innermost(self, len: usize) -> Self {
        if self.frames.len() <= len {
            return self;
        }
        let frames = &self.frames[self.frames.len() - len..];
        Self {
            frames,
            marker: Some(OVERFLOW),
            hash: frames.iter().copied().fold(mix(0, OVERFLOW), mix),
        }
    }

    pub(super) fn path(self) -> impl Iterator<Item = u64> + Clone {
        self.marker.into_iter().chain(self.frames.iter().copied())
    }

    #[inline]
    pub(super) fn key(self, context: Context) -> u64 {
        mix(self.hash, context.bits().into())
    }
}

/// The site that a stack is charged to.
#[derive(Clone, Copy)]
pub(crate) struct FoundSite<'a> {
    pub(crate) id: u32,
    pub(crate) sums: &'a SiteSums,
    /// Whether the site has the whole stack, and the whole context.
    pub(crate) is_whole: bool,
}

pub(crate) struct StackTable<L> {
    by_key: Chains,
    /// By id, from 1.
    sites: Segmented<SiteSums, 128>,
    last_site: AtomicU32,
    /// The sites made for whole stacks, for each of the short lengths, and for heaps alone.
    quotas_used: [AtomicU32; SHORT_LENGTHS.len() + 2],
    pub(crate) tree: Tree,
    limits: PhantomData<fn() -> L>,
}

impl<L: Limits> StackTable<L> {
    const MAX_SITES: u32 =
        L::WHOLE_SITES + SHORT_LENGTHS.len() as u32 * L::SHORT_SITES + HEAP_ONLY_SITES;
    /// A shortened stack takes a word for each frame, one for its marker and one for its header.
    const MAX_WORDS: u32 = {
        let (mut words, mut index) = (L::WHOLE_FRAMES + 2 * HEAP_ONLY_SITES, 0);
        while index < SHORT_LENGTHS.len() {
            words += (SHORT_LENGTHS[index] as u32 + 2) * L::SHORT_SITES;
            index += 1;
        }
        words
    };
    pub(crate) const MAX_BYTES: usize = (Self::MAX_SITES as usize + 1) * size_of::<SiteSums>()
        + CHAINS * size_of::<AtomicU32>()
        + Tree::max_bytes(Self::MAX_WORDS);

    pub(crate) const fn new() -> Self {
        Self {
            by_key: Chains::new(),
            sites: Segmented::new(),
            last_site: AtomicU32::new(0),
            quotas_used: [const { AtomicU32::new(0) }; _],
            tree: Tree::new(),
            limits: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn site(&self, id: u32) -> Option<&SiteSums> {
        self.sites.get(id)
    }

    /// One more than the highest id.
    pub(crate) fn id_limit(&self) -> u32 {
        self.last_site.load(Relaxed) + 1
    }

    #[inline]
    pub(crate) fn prefetch(&self, stack: Stack<'_>, context: Context) {
        self.by_key.prefetch(stack.key(context));
    }

    #[inline]
    pub(crate) fn intern(
        &self,
        stack: Stack<'_>,
        context: Context,
    ) -> Result<FoundSite<'_>, InsertError> {
        let (id, is_whole) = match self.find(stack.key(context)) {
            Some(id) => (id, true),
            None => self.add(stack, context)?,
        };
        let sums = self.site(id).ok_or(InsertError::Full)?;
        Ok(FoundSite { id, sums, is_whole })
    }

    #[inline]
    fn find(&self, key: u64) -> Option<u32> {
        self.by_key.find(key, |id| self.inspect(id, key))
    }

    #[inline]
    fn inspect(&self, id: u32, key: u64) -> Option<(bool, u32)> {
        let site = self.site(id)?;
        site.prefetch();
        Some((site.key.load(Relaxed) == key, site.next.load(Relaxed)))
    }

    /// Returns the site with the most detail that there is room for, and whether that is all of it.
    #[cold]
    #[inline(never)]
    fn add(&self, stack: Stack<'_>, context: Context) -> Result<(u32, bool), InsertError> {
        for (rank, used) in self.quotas_used.iter().enumerate() {
            let (kept, kept_context, sites, words) = Self::quota(rank, stack, context);
            let key = kept.key(kept_context);
            let is_whole = key == stack.key(context);
            if let Some(id) = self.find(key) {
                return Ok((id, is_whole));
            }
            let take_one = |used| (used < sites).then_some(used + 1);
            if used.update_if(Relaxed, Relaxed, take_one).is_ok() {
                match self.create(kept, kept_context, words) {
                    // Mark the quota as used up, so that later stacks don't search the tree in vain.
                    Err(InsertError::Full) => used.store(sites, Relaxed),
                    Err(InsertError::OutOfMemory) => {
                        used.fetch_sub(1, Relaxed);
                        return Err(InsertError::OutOfMemory);
                    }
                    Ok(id) => return Ok((id, is_whole)),
                }
            }
        }
        Err(InsertError::Full)
    }

    /// What the quota of that rank keeps of a stack and its context, and its limits on sites and words.
    fn quota(rank: usize, stack: Stack<'_>, context: Context) -> (Stack<'_>, Context, u32, u32) {
        let heap_only = Context {
            phase: 0,
            ..context
        };
        match rank.checked_sub(1).map(|short| SHORT_LENGTHS.get(short)) {
            None => (stack, context, L::WHOLE_SITES, L::WHOLE_FRAMES),
            Some(Some(&len)) => (
                stack.innermost(len),
                context,
                L::SHORT_SITES,
                Self::MAX_WORDS,
            ),
            Some(None) => (
                stack.innermost(0),
                heap_only,
                HEAP_ONLY_SITES,
                Self::MAX_WORDS,
            ),
        }
    }

    /// If two threads create one site at once, both get the same id, and one slot stays unused.
    fn create(
        &self,
        stack: Stack<'_>,
        context: Context,
        word_limit: u32,
    ) -> Result<u32, InsertError> {
        // Map first, so that a refusal uses up no id and no words.
        self.sites.get_or_map(self.id_limit())?;
        let node = self
            .tree
            .insert(stack.path(), word_limit, Self::MAX_WORDS)?;
        let id = self.last_site.fetch_add(1, Relaxed) + 1;
        let (site, key) = (self.sites.get_or_map(id)?, stack.key(context));
        site.key.store(key, Relaxed);
        site.node.store(node, Relaxed);
        site.context.store(context.bits(), Relaxed);
        let set_link = |next| site.next.store(next, Relaxed);
        (self.by_key).insert(CHAINS, key, id, set_link, |id| self.inspect(id, key))
    }

    /// Whether the site has been published. Its node is then in any later copy of the tree.
    pub(crate) fn is_published(&self, id: u32) -> bool {
        self.site(id)
            .is_some_and(|site| self.find(site.key.load(Relaxed)) == Some(id))
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.id_limit() as usize * size_of::<SiteSums>()
            + self.by_key.mapped_bytes()
            + self.tree.used_bytes()
    }
}
