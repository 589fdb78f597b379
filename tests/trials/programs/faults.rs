//! The faults for which a check is expected to fail. Delete each one here once it is mended.

pub(super) const STACK_AS_HOLDER: &str =
    "over jemalloc and mimalloc, a thread's stack is wrongly named as a holder";
pub(super) const ALLOCATORS_STATIC: &str = "a static of mimalloc's own is named as a holder";
