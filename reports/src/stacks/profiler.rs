//! Recognises the profiler's own frames.

use super::name::Name;
use crate::Frame;

/// The compiler's shims that call the global allocator. They have the file and line of
/// `#[global_allocator]`, and so look like the user's code.
const SHIMS: &[&str] = &["__rust_alloc", "__rust_alloc_zeroed", "__rust_realloc"];

impl Frame {
    /// Whether the program enters the profiler here to allocate. A call path ends before such a frame.
    pub fn enters_profiler(&self) -> bool {
        let name = Name::parse(self.function.as_deref().unwrap_or_default());
        let is_in =
            |end| (self.file.as_deref()).is_some_and(|file| file.replace('\\', "/").ends_with(end));
        let has = |module| name.path.contains(&module);
        match name.krate {
            // These two call back into the program.
            Some("heapsift_allocator") => !has("measure") && !has("side_stack"),
            Some("heapsift") => has("Profiler") || name.last() == "record_alloc",
            // An inlined function may have only its short name.
            None if name.last() == "record_alloc" => is_in("src/api/heap.rs"),
            None | Some("__rustc") => SHIMS.contains(&name.last()),
            Some(_) => false,
        }
    }
}

/// Whether a crate is the profiler, or holds the compiler's shims.
pub(super) fn is_profiler_crate(krate: &str) -> bool {
    matches!(krate, "heapsift" | "heapsift_allocator" | "__rustc")
}

/// Whether the name alone shows a function to be the profiler's, or a shim.
pub(super) fn is_profiler_name(name: &Name<'_>) -> bool {
    (name.krate).map_or_else(|| name.last().starts_with("__rust_"), is_profiler_crate)
}
