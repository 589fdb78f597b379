//! The allocator hooks, stack walker and tables of heapsift.
