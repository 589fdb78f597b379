//! Gives a profile's frames their names: once for each distinct address, with nothing kept after.
//!
//! The command includes this module too, so it uses nothing else of the crate.

pub(crate) mod elf;

use std::path::PathBuf;

use heapsift_reports::{Frame, Marker, Node, Profile, Symbols};

/// Names the frames of each module from the file at the same index, unless they have been named
/// already. A file that is absent, or is another build, leaves them as they are.
pub(crate) fn from_files(profile: &mut Profile, files: &[PathBuf]) {
    let mut wanted = vec![Vec::new(); profile.modules.len()];
    for (index, frame) in profile.frames.iter().enumerate() {
        if let (Some(module), Some(offset), None) = (frame.module, frame.offset, &frame.function) {
            wanted[module as usize].push((index, offset));
        }
    }
    let mut found = vec![Vec::new(); profile.frames.len()];
    for ((module, file), wanted) in profile.modules.iter_mut().zip(files).zip(wanted) {
        if module.symbols != Symbols::Unread || wanted.is_empty() {
            continue;
        }
        let Some(file) = elf::File::open(file, module.build_id.as_deref()) else {
            module.symbols = Symbols::Missing;
            continue;
        };
        module.symbols = if file.is_stripped {
            Symbols::Stripped
        } else {
            Symbols::Names
        };
        for (index, offset) in wanted {
            found[index] = file.frames_at(offset);
            if found[index].iter().any(has_own_line) {
                module.symbols = Symbols::Lines;
            }
        }
    }
    splice(profile, found);
}

/// The standard library comes with lines however the program is built.
fn has_own_line(frame: &Frame) -> bool {
    frame
        .file
        .as_deref()
        .is_some_and(|file| !file.starts_with("/rustc/") && !file.starts_with("/rust/deps/"))
}

/// Names a profile of this very process, where its modules are unknown.
pub(crate) fn in_process(profile: &mut Profile) {
    let frames_at = |frame: &Frame| {
        let mut frames = Vec::new();
        if let Some(offset) = frame.offset {
            // `resolve` steps back from a return address itself.
            backtrace::resolve(
                std::ptr::without_provenance_mut(offset as usize + 1),
                |symbol| {
                    let name = symbol.name().and_then(|name| name.as_str());
                    let file = symbol.filename().map(|file| file.to_string_lossy());
                    frames.push(named_frame(name, file.as_deref(), symbol.lineno()));
                },
            );
        }
        frames
    };
    let found = profile.frames.iter().map(frames_at).collect();
    splice(profile, found);
}

fn named_frame(name: Option<&str>, file: Option<&str>, line: Option<u32>) -> Frame {
    let demangled = name.and_then(|name| rustc_demangle::try_demangle(name).ok());
    Frame {
        function: demangled
            .as_ref()
            .map(|name| format!("{name:#}"))
            .or_else(|| name.map(Into::into)),
        symbol: demangled.and(name).map(Into::into),
        file: file.map(Into::into),
        line: line.filter(|&line| line != 0),
        ..Frame::default()
    }
}

/// Whether a frame is the profiler's, or the compiler's shim that calls it.
fn is_ours(frame: &Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default();
    let short_name = name.rsplit("::").next().unwrap_or(name);
    let is_in = |file| {
        frame
            .file
            .as_deref()
            .is_some_and(|path| path.ends_with(file))
    };
    matches!(
        short_name,
        "__rust_alloc" | "__rust_alloc_zeroed" | "__rust_realloc"
    ) || (name.starts_with("heapsift_allocator::")
        && !name.contains("::measure::")
        && !name.contains("side_stack"))
        || (name.trim_start_matches('<').starts_with("heapsift::")
            && name.contains("::profiler::Profiler"))
        || (short_name == "record_alloc"
            && (name.contains("heapsift::") || is_in("src/heap.rs") || is_in("src/api/heap.rs")))
}

/// Replaces each frame by those `found` for it, innermost first, and ends each path where it
/// enters the profiler.
fn splice(profile: &mut Profile, found: Vec<Vec<Frame>>) {
    let mut frames = Vec::new();
    let mut expand = |(unnamed, found): (Frame, Vec<Frame>)| {
        let start = frames.len() as u32;
        let (module, offset) = (unnamed.module, unnamed.offset);
        let mut ends_path = false;
        if found.is_empty() {
            frames.push(unnamed);
        }
        for (depth, frame) in found.into_iter().rev().enumerate() {
            ends_path |= is_ours(&frame);
            if !ends_path {
                frames.push(Frame {
                    module,
                    offset,
                    inlined: depth > 0,
                    ..frame
                });
            }
        }
        (start..frames.len() as u32, ends_path)
    };
    let expansions: Vec<_> = std::mem::take(&mut profile.frames)
        .into_iter()
        .zip(found)
        .map(&mut expand)
        .collect();

    let mut nodes = Vec::new();
    // For each old node: its innermost new one, and whether the path has ended.
    let mut places: Vec<(Option<u32>, bool)> = Vec::with_capacity(profile.nodes.len());
    for node in &profile.nodes {
        let (mut parent, mut has_ended) = node
            .parent
            .map_or((None, false), |parent| places[parent as usize]);
        if !has_ended {
            let (range, ends_path) = expansions[node.frame as usize].clone();
            has_ended = ends_path;
            for frame in range {
                nodes.push(Node { frame, parent });
                parent = Some(nodes.len() as u32 - 1);
            }
        }
        places.push((parent, has_ended));
    }

    let mut unknown = None;
    let heap_sites = profile.heaps.iter_mut().flat_map(|heap| &mut heap.sites);
    for site in profile.sites.iter_mut().chain(heap_sites) {
        site.node = places[site.node as usize].0.unwrap_or_else(|| {
            *unknown.get_or_insert_with(|| {
                frames.push(Marker::CutStack.frame());
                nodes.push(Node {
                    frame: frames.len() as u32 - 1,
                    parent: None,
                });
                nodes.len() as u32 - 1
            })
        });
    }
    (profile.frames, profile.nodes) = (frames, nodes);
}
