//! Per-byte Poisson sampling of allocations, for heapsift.
