//! RSS by part.

/// Where a process's resident memory goes. The seven parts add up to `rss_bytes` plus `excess_bytes`.
///
/// A part is `None` if it can't be measured on this system or with this allocator. Its bytes are
/// then in `other_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Memory {
    /// The resident set size.
    pub rss_bytes: u64,
    /// The Rust heap's resident bytes.
    pub heap_bytes: Option<u64>,
    /// The C heap's resident bytes: the blocks that C code has from `malloc`.
    pub malloc_bytes: Option<u64>,
    /// Free bytes that the allocator has not returned to the system.
    pub kept_bytes: Option<u64>,
    /// Threads' stacks.
    pub stack_bytes: Option<u64>,
    /// Code and mapped files.
    pub file_bytes: Option<u64>,
    /// The profiler's tables, and its reports.
    pub profiler_bytes: Option<u64>,
    /// All the rest.
    pub other_bytes: u64,
    /// The threads that were running.
    pub threads: u32,
    /// By how much the parts exceed `rss_bytes`, since the program runs on while they are measured.
    pub excess_bytes: u64,
    /// The Rust heap's allocator, if it is `"glibc"`, `"jemalloc"`, `"mimalloc"` or `"musl"`.
    pub allocator: Option<&'static str>,
}

impl Memory {
    pub(super) fn new(memory: heapsift_profile::Memory) -> Self {
        Self {
            rss_bytes: memory.rss_bytes,
            heap_bytes: memory.heap_bytes,
            malloc_bytes: memory.malloc_bytes,
            kept_bytes: memory.kept_bytes,
            stack_bytes: memory.stack_bytes,
            file_bytes: memory.file_bytes,
            profiler_bytes: memory.profiler_bytes,
            other_bytes: memory.other_bytes,
            threads: memory.threads,
            excess_bytes: memory.excess_bytes,
            allocator: memory.allocator.map(|it| it.name()),
        }
    }
}
