//! Symbolizing through the `backtrace` crate, on targets where the modules are unknown.

use heapsift_profile::{Frame, Profile};

use crate::splice::Names;

/// What each frame stands for, in a profile of this very process whose offsets are plain addresses.
/// The `backtrace` crate keeps its own cache, on the heap.
pub fn resolve_in_process(profile: &Profile) -> Names {
    Names::of(profile.frames.iter().map(frames_at).collect())
}

/// heapsift's own stack walker knows the modules, so there is nothing to do.
#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_endian = "little",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(heapsift_portable)
))]
fn frames_at(_: &Frame) -> Vec<Frame> {
    Vec::new()
}

/// Outermost first.
#[cfg(not(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_endian = "little",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(heapsift_portable)
)))]
fn frames_at(frame: &Frame) -> Vec<Frame> {
    let mut frames = Vec::new();
    if let Some(offset) = frame.offset {
        // `resolve` steps back from a return address itself.
        let address = std::ptr::without_provenance_mut((offset as usize).wrapping_add(1));
        backtrace::resolve(address, |symbol| {
            let name = symbol
                .name()
                .map(|name| String::from_utf8_lossy(name.as_bytes()));
            let file = symbol.filename().map(|file| file.to_string_lossy());
            frames.push(crate::demangle::named_frame(
                name.as_deref(),
                file.as_deref(),
                symbol.lineno(),
            ));
        });
    }
    frames.reverse();
    frames
}
