//! Finding this program's own file.

use std::fs::File;
use std::path::{Path, PathBuf};

use heapsift_allocator::holding;
use heapsift_symbols::Identity;

/// A path that opens the running executable, even after its file has been replaced or deleted.
pub(super) fn file(build_id: Option<&str>) -> Option<PathBuf> {
    // The first link stops working when the main thread ends. Both lead to the loader if the
    // program was started through it, and a `chroot` may have neither.
    let links = ["/proc/self/exe", "/proc/thread-self/exe"].map(PathBuf::from);
    let started_as = std::env::args_os().next().filter(|_| build_id.is_some());
    let is_this_build = |path: &PathBuf| {
        // Opening a pipe would block.
        let file = path.is_file().then(|| File::open(path).ok()).flatten();
        (file.and_then(|file| holding(file, Identity::of)))
            .is_some_and(|file| file.build_id.as_deref() == build_id)
    };
    links
        .into_iter()
        .chain(started_as.map(PathBuf::from))
        .find(is_this_build)
}

/// The path that the program is known by.
pub(super) fn path(build_id: Option<&str>) -> String {
    let resolve = |file: PathBuf| {
        file.read_link()
            .ok()
            .filter(|_| file.starts_with("/proc"))
            .unwrap_or(file)
    };
    let found = file(build_id)
        .map(resolve)
        .or_else(|| std::env::current_exe().ok());
    let path = found
        .as_deref()
        .map(Path::to_string_lossy)
        .unwrap_or_default();
    // Linux adds this once the file has been deleted or replaced.
    path.strip_suffix(" (deleted)").unwrap_or(&path).to_owned()
}
