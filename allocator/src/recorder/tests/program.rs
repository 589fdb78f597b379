//! A pretend program: threads that call a recorder as the hooks do, a clock, and addresses.

use heapsift_sampler::Interval;
use rand::{RngExt, SeedableRng};

use super::Random;
use crate::recorder::{
    Block, CUT, Config, Context, Limits, RUST_HEAP, Recorder, Snapshot, ThreadState,
};
use crate::tables::counters::{Counter, Counters};
use crate::unwind::StackTrace;

pub(super) const THREADS: usize = 4;

/// A place that allocates.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Caller {
    pub(super) context: Context,
    pub(super) frames: Vec<u64>,
    pub(super) is_cut: bool,
}

impl Caller {
    /// A caller in the Rust heap. Its innermost frame is its own, and the others are shared.
    pub(super) fn numbered(number: usize, depth: u64) -> Self {
        Self {
            context: Context::default(),
            frames: (5000..5000 + depth).chain([9000 + number as u64]).collect(),
            is_cut: false,
        }
    }

    /// The one that frees a block.
    pub(super) fn freeing(block: Block) -> Self {
        Self::numbered(block.size % 3, block.size as u64 % 5 * 15)
    }

    /// The path of a site that has the whole stack.
    pub(super) fn path(&self) -> Vec<u64> {
        let marker = self.is_cut.then_some(CUT);
        marker.into_iter().chain(self.frames.clone()).collect()
    }

    fn origin(&self) -> (u16, StackTrace<'_>) {
        let trace = StackTrace::new(&self.frames, self.is_cut);
        (self.context.phase, trace)
    }
}

#[derive(Default)]
struct Thread<'r> {
    state: ThreadState<'r>,
    /// The bytes that it has reported in named heaps, and the count at which it must call again.
    heap_bytes: u64,
    heap_limit: u64,
}

pub(super) struct Program<'r, L: Limits> {
    pub(super) recorder: &'r Recorder<L>,
    pub(super) random: Random,
    pub(super) now_ns: u64,
    threads: [Thread<'r>; THREADS],
    /// The thread that makes the next call.
    current: usize,
    last_address: usize,
    freed_addresses: Vec<usize>,
}

impl<'r, L: Limits> Program<'r, L> {
    pub(super) fn new(recorder: &'r Recorder<L>, interval: Interval, seed: u64) -> Self {
        let config = Config {
            interval,
            enabled: true,
            seed: Some(seed),
            exact_blocks: 0,
        };
        recorder.configure(config, 0);
        let mut threads: [Thread<'r>; THREADS] = Default::default();
        for thread in &mut threads {
            recorder.register(&mut thread.state);
        }
        Self {
            recorder,
            random: Random::seed_from_u64(!seed),
            now_ns: 0,
            threads,
            current: 0,
            last_address: 0x7000_0000,
            freed_addresses: Vec::new(),
        }
    }

    /// Lets up to `most_ns` pass, and picks the thread that runs next.
    pub(super) fn tick(&mut self, most_ns: u64) {
        self.now_ns += self.random.random_range(1..=most_ns);
        self.current = self.random.random_range(0..THREADS);
    }

    /// Addresses lie close together and are soon reused, which is hardest on the filter.
    fn new_block(&mut self, size: usize) -> Block {
        let reused = self.freed_addresses.pop_if(|_| self.random.random());
        let address = reused.unwrap_or_else(|| {
            self.last_address += 4 << self.random.random_range(0..7);
            self.last_address
        });
        Block { address, size }
    }

    pub(super) fn allocate(&mut self, caller: &Caller, size: usize) -> Block {
        let block = self.new_block(size);
        let (thread, clock) = (&mut self.threads[self.current], &mut self.now_ns);
        let (state, heap) = (&mut thread.state, caller.context.heap);
        if heap == RUST_HEAP {
            if !(state.counters())
                .is_some_and(|counters| passes(counters, &counters.allocated, size))
            {
                (self.recorder).allocated(state, block, caller.origin(), clock);
            }
            return block;
        }
        let at = (heap, thread.heap_bytes);
        thread.heap_bytes += size as u64;
        if thread.heap_bytes >= thread.heap_limit {
            let room = (self.recorder).heap_allocated(state, at, block, caller.origin(), clock);
            thread.heap_limit = thread.heap_bytes + room;
        }
        block
    }

    pub(super) fn free(&mut self, heap: u16, block: Block) {
        let (state, clock) = (&mut self.threads[self.current].state, &mut self.now_ns);
        self.freed_addresses.push(block.address);
        if heap != RUST_HEAP {
            return self.recorder.heap_freed(state, heap, block.address, clock);
        }
        if (self.recorder.address_filter()).is_near_sample(block.address as u64)
            || !(state.counters())
                .is_some_and(|counters| passes(counters, &counters.freed, block.size))
        {
            (self.recorder).freed(state, block, Caller::freeing(block).origin(), clock);
        }
    }

    /// Half of all blocks stay where they are.
    pub(super) fn reallocate(&mut self, old: Block, caller: &Caller, size: usize) -> Block {
        self.freed_addresses.push(old.address);
        let block = self.new_block(size);
        let (state, clock) = (&mut self.threads[self.current].state, &mut self.now_ns);
        let old = (old.size, self.recorder.detach(old.address));
        (self.recorder).reallocated(state, old, block, caller.origin(), clock);
        block
    }

    pub(super) fn fail_to_reallocate(&mut self, block: Block) {
        let detached = self.recorder.detach(block.address);
        self.recorder.reattach(detached);
    }

    pub(super) fn reset(&mut self, heap: u16) {
        let state = &self.threads[self.current].state;
        self.recorder.heap_reset(state, heap, &mut self.now_ns);
    }

    pub(super) fn register(&mut self) {
        (self.recorder).register(&mut self.threads[self.current].state);
    }

    /// The thread goes on without counters, as it does in its last destructors.
    pub(super) fn unregister(&mut self) {
        let state = &mut self.threads[self.current].state;
        self.recorder.unregister(state, &mut self.now_ns);
    }

    /// The thread ends, and a new one that is not yet registered takes its place.
    pub(super) fn replace_thread(&mut self) {
        self.unregister();
        self.threads[self.current] = Thread::default();
    }

    /// Switches sampling, and makes every thread follow at once.
    pub(super) fn set_enabled(&mut self, enabled: bool) {
        self.recorder.set_enabled(enabled);
        for thread in &mut self.threads {
            self.recorder.flush(&mut thread.state, &mut self.now_ns);
            let room = (self.recorder).heap_room(&mut thread.state, thread.heap_bytes);
            thread.heap_limit = thread.heap_bytes + room;
        }
    }

    pub(super) fn snapshot(&mut self) -> Snapshot {
        self.recorder.snapshot(&mut self.now_ns)
    }
}

/// Whether a hook would count `bytes` without an event.
fn passes(counters: &Counters, counter: &Counter, bytes: usize) -> bool {
    counter.try_add(bytes) || (counters.renew() && counter.try_add(bytes))
}
