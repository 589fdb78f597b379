//! Recognises the profiler's own frames.

use heapsift_profile::Frame;

use super::name::Name;
use super::source::normalize;

/// The compiler's shims that call the global allocator. They have the file and line of
/// `#[global_allocator]`, and so look like the user's code.
const SHIMS: &[&str] = &[
    "__rust_alloc",
    "__rust_alloc_zeroed",
    "__rust_realloc",
    "__rust_dealloc",
];

/// What the feature `malloc` defines. Being C's, these have no crate in their names.
const MALLOC_FAMILY: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "valloc",
    "pvalloc",
];

/// Whether the program enters the profiler here to allocate or free. A call path ends before such a frame.
pub(super) fn enters_profiler(frame: &Frame) -> bool {
    let name = Name::parse(frame.function.as_deref().unwrap_or_default());
    let is_in = |end| (frame.file.as_deref()).is_some_and(|file| normalize(file).ends_with(end));
    let has = |module| name.path.contains(&module);
    match name.krate {
        // These two call back into the program.
        Some("heapsift_allocator") => !has("measure") && !has("side_stack"),
        Some("heapsift") => has("profiler") || name.last() == "record_alloc",
        // An inlined function may have only its short name.
        None if name.last() == "record_alloc" => is_in("src/api/heap.rs"),
        None if is_in("src/hooks/malloc/exports.rs") => true,
        None if MALLOC_FAMILY.contains(&name.last()) => !frame.inlined,
        None | Some("__rustc") => SHIMS.contains(&name.last()),
        Some(_) => false,
    }
}

/// Whether a crate is a part of the profiler that can be on a program's stack.
pub(super) fn is_profiler_crate(krate: &str) -> bool {
    matches!(krate, "heapsift" | "heapsift_allocator")
}

/// Whether the name alone shows a function to be the profiler's, or a shim.
pub(super) fn is_profiler_name(name: &Name<'_>) -> bool {
    match name.krate {
        Some(krate) => krate == "__rustc" || is_profiler_crate(krate),
        None => name.last().starts_with("__rust_"),
    }
}
