//! A copy of the tables, taken while the program runs.
//!
//! Each lock is held for one short batch, and never while allocating.

use std::sync::atomic::Ordering::Relaxed;

use crate::ledger::{LEDGER, Totals};
use crate::lock::Lock;
pub use crate::tables::bins::Bins;
use crate::tables::history::{HISTORY, MAX_MOMENTS, MAX_SHARES};
pub use crate::tables::history::{Moment, Share};
pub use crate::tables::sites::{GLOBAL_HEAP, Held, Site};
use crate::tables::sites::{STRIPE_COUNT, STRIPES};
pub use crate::tables::stacks::{CUT, OVERFLOW};
use crate::tables::stacks::{Header, TREE};
use crate::{capture, control, heaps, mapped, thread};

/// The sites, and what is needed to name them.
#[derive(Debug)]
pub struct Stacks {
    /// By number. One that was being made just then, or only measured, has no samples.
    pub sites: Vec<Site>,
    /// The modules that addresses lie in.
    pub modules: Vec<capture::Module>,
    words: Vec<u64>,
}

/// All that the recorder knows.
#[derive(Debug)]
pub struct Snapshot {
    /// The sites.
    pub stacks: Stacks,
    /// The counted figures.
    pub totals: Totals,
    /// When the heap peaked.
    pub peak_at_ns: u64,
    /// Earlier checkpoints, each with the number of its entries in `shares`.
    pub history: Vec<(Moment, usize)>,
    /// The largest sites of each checkpoint in turn.
    pub shares: Vec<Share>,
    /// The snapshot's own moment.
    pub now: Moment,
    /// The global heap's blocks by size.
    pub sizes: Box<Bins>,
    /// Its freed blocks by nanoseconds lived.
    pub lifetimes: Box<Bins>,
    /// Whether a sample of the global heap ever found the live table full.
    pub untracked: bool,
    /// For each named heap from number 1, the bytes that found it full since the last reset.
    pub untracked_heap_bytes: Vec<u64>,
    /// The finest and the coarsest interval used.
    pub intervals: (u64, u64),
    /// Whether sampling has ever been off.
    pub paused: bool,
    /// Whether sampling stopped for want of memory.
    pub out_of_memory: bool,
    /// What the growing tables take.
    pub memory_bytes: usize,
}

/// Rust aborts when an allocation fails, so a step that allocates first asks for what it may need.
pub fn has_memory_for(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_granted =
        usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(probe);
    is_granted
}

/// For all that is small beside the tables: the list of modules, the histograms, the checkpoints.
fn require_small_change() -> Option<()> {
    has_memory_for(512 << 10).then_some(())
}

/// Copies what an append-only table has now.
pub(crate) fn copy_out<T, Item: Copy>(
    table: &Lock<T>,
    items: impl Fn(&T) -> &[Item],
    mut adjust: impl FnMut(&mut Item),
) -> Option<Vec<Item>> {
    let len = items(&*table.lock()?).len();
    let mut copy = Vec::new();
    copy.try_reserve_exact(len).ok()?;
    while copy.len() < len {
        let (start, end) = (
            copy.len(),
            len.min(copy.len() + (16 << 10) / size_of::<Item>()),
        );
        let table = table.lock()?;
        copy.extend_from_slice(&items(&table)[start..end]);
        copy[start..].iter_mut().for_each(&mut adjust);
    }
    Some(copy)
}

impl Stacks {
    /// See [`Snapshot::take`].
    pub fn take() -> Option<Self> {
        thread::enter_even_uncounted(|_| Self::copy())?
    }

    fn copy() -> Option<Self> {
        let catch_up = |site: &mut Site| {
            let heap = heaps::find(site.heap);
            site.catch_up(heap.map_or(LEDGER.peak(), |heap| heap.peak_bytes.load(Relaxed)));
        };
        let mut sites = Vec::new();
        let most = STRIPES[0].lock()?.sites.len() + 1;
        sites.try_reserve_exact(most * STRIPE_COUNT).ok()?;
        for (first, stripe) in STRIPES.iter().enumerate() {
            let copy = copy_out(stripe, |stripe| &stripe.sites, catch_up)?;
            let len = sites.len().max(copy.len() * STRIPE_COUNT);
            sites.try_reserve_exact(len - sites.len()).ok()?;
            sites.resize(len, Site::default());
            for (site, copy) in sites.iter_mut().skip(first).step_by(STRIPE_COUNT).zip(copy) {
                *site = copy;
            }
        }
        // In this order, so that each has all that the one before refers to.
        let words = copy_out(&TREE, |tree| &tree.words, |_| ())?;
        require_small_change()?;
        let modules = capture::modules()?;
        Some(Self {
            sites,
            modules,
            words,
        })
    }

    /// One more than the highest node. A parent is always lower than its child.
    pub fn node_limit(&self) -> usize {
        self.words.len()
    }

    /// A node's return address, or [`CUT`] or [`OVERFLOW`]; and its parent.
    ///
    /// # Panics
    /// If `node` is not the node of a site that was used, or one of its ancestors.
    pub fn node(&self, node: u32) -> (u64, Option<u32>) {
        let before = Header::from_word(self.words[node as usize - 1]);
        let parent = before.map_or(node - 1, |header| header.parent);
        (self.words[node as usize], (parent != 0).then_some(parent))
    }
}

impl Snapshot {
    /// Call it, and drop the result, with counting off. Gives `None` if memory is refused, or if a
    /// signal handler has interrupted the recorder on this thread.
    pub fn take() -> Option<Self> {
        thread::enter_even_uncounted(|_| Self::copy())?
    }

    fn copy() -> Option<Self> {
        require_small_change()?;
        let (mut history, mut shares) = (Vec::with_capacity(MAX_MOMENTS), Vec::new());
        shares.try_reserve_exact(MAX_MOMENTS * MAX_SHARES).ok()?;
        let highest_bytes = {
            let checkpoints = HISTORY.lock()?;
            for (moment, row) in checkpoints.iter() {
                history.push((moment, row.len()));
                shares.extend_from_slice(row);
            }
            checkpoints.highest_since()
        };
        let totals = LEDGER.totals();
        let stacks = Stacks::copy()?;
        let (mut sizes, mut lifetimes) = (Box::new(Bins::EMPTY), Box::new(Bins::EMPTY));
        let mut untracked = false;
        for stripe in &STRIPES {
            let stripe = stripe.lock()?;
            sizes.merge(&stripe.sizes);
            lifetimes.merge(&stripe.lifetimes);
            untracked |= stripe.untracked;
        }
        let unused_words = TREE
            .lock()
            .map(|tree| tree.words.capacity() - tree.words.len())?;
        let named_heaps = (1..).map_while(heaps::find);
        Some(Self {
            stacks,
            totals,
            peak_at_ns: LEDGER.peak_at_ns(),
            history,
            shares,
            now: Moment {
                at_ns: control::elapsed_ns(),
                blocks: LEDGER.blocks(),
                live_bytes: totals.live,
                highest_bytes: highest_bytes.max(totals.live),
            },
            sizes,
            lifetimes,
            untracked,
            untracked_heap_bytes: named_heaps
                .map(|heap| heap.untracked_bytes.load(Relaxed))
                .collect(),
            intervals: control::interval_range(),
            memory_bytes: mapped::bytes().saturating_sub(unused_words * size_of::<u64>()),
            paused: control::was_disabled(),
            out_of_memory: control::is_out_of_memory(),
        })
    }
}
