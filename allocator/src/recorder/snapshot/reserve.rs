//! Allocation that reports a refusal instead of aborting.

/// Rust aborts when an allocation fails, so a step that allocates first asks for what it may need.
pub fn has_memory_for(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_granted =
        usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(probe);
    is_granted
}

/// Makes `items` at least `len` long.
pub(super) fn grow<T: Clone + Default>(items: &mut Vec<T>, len: usize) -> Option<()> {
    if len > items.len() {
        items.try_reserve(len - items.len()).ok()?;
        items.resize(len, T::default());
    }
    Some(())
}
