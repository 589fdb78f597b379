//! The recorder's tree of addresses, as a profile's nodes, frames and modules.

use std::collections::HashMap;

use heapsift_allocator::recorder::{CUT, FullSize, OVERFLOW, Reader};
use heapsift_allocator::unwind;
use heapsift_profile::{Frame, Marker, Module, Node, Profile, Symbols};

use super::executable;
use crate::{os, settings};

/// In place of an address: live bytes that no site answers for.
pub(super) const LIVE_OVERFLOW: u64 = OVERFLOW + 1;
/// In place of an address: the start of the executable's thread-locals.
pub(super) const THREAD_LOCALS: u64 = 1 << 60;

/// The profile's node for a reader's number.
pub(super) fn index_of(number: u32) -> u32 {
    number.saturating_sub(1)
}

/// Each node, with its frame's address if no earlier node has that frame. Only `max_known` addresses
/// are remembered, and the others get a new frame each time.
pub(super) fn numbered(
    reader: &Reader<'_, FullSize>,
    max_known: usize,
) -> impl Iterator<Item = (Node, Option<u64>)> {
    let (mut known, mut frames) = (HashMap::<u64, u32>::new(), 0);
    reader.nodes().map(move |node| {
        let (earlier, parent) = (
            known.get(&node.address).copied(),
            node.parent.checked_sub(1),
        );
        let frame = earlier.unwrap_or(frames);
        if earlier.is_none() {
            frames += 1;
            if known.len() < max_known {
                known.insert(node.address, frame);
            }
        }
        (
            Node { frame, parent },
            earlier.is_none().then_some(node.address),
        )
    })
}

/// Gives the profile all the reader's call paths.
pub(super) fn add_to(profile: &mut Profile, reader: &Reader<'_, FullSize>) {
    let modules = Modules::now();
    profile.nodes.reserve_exact(reader.node_count());
    for (node, new) in numbered(reader, usize::MAX) {
        profile.nodes.push(node);
        profile
            .frames
            .extend(new.map(|address| modules.frame(address)));
    }
    profile.frames.shrink_to_fit();
    profile.modules = modules.convert();
}

/// Whether the file may have been changed or put in place since the program started.
fn may_be_newer(path: &[u8]) -> bool {
    #[cfg(unix)]
    let changed = |file: std::fs::Metadata| {
        use std::os::unix::fs::MetadataExt;
        let since_epoch = std::time::Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
        std::time::UNIX_EPOCH.checked_add(since_epoch)
    };
    #[cfg(not(unix))]
    let changed = |file: std::fs::Metadata| file.modified().ok();
    let changed = os::path_of(path).metadata().ok().and_then(changed);
    let started = settings::get().map(|settings| settings.started);
    changed
        .zip(started)
        .is_none_or(|(changed, started)| changed >= started)
}

/// The modules of all stacks that have been read so far, the executable first.
pub(super) struct Modules(Vec<unwind::Module>);

fn build_id(module: &unwind::Module) -> Option<String> {
    Some(heapsift_symbols::hex(&module.build_id)).filter(|hex| !hex.is_empty())
}

impl Modules {
    pub(super) fn now() -> Self {
        let mut modules = heapsift_allocator::modules();
        if let Some(index) = modules.iter().position(|module| module.is_executable) {
            modules[..=index].rotate_right(1);
        }
        Self(modules)
    }

    pub(super) fn executable_path(&self) -> String {
        let executable = self.0.first().filter(|module| module.is_executable);
        executable::path(executable.and_then(build_id).as_deref())
    }

    pub(super) fn frame(&self, address: u64) -> Frame {
        let place = (0..).zip(&self.0).find_map(|(index, module)| {
            Some((index, module.address_of(address)?.wrapping_sub(module.bias)))
        });
        let thread_local = address
            .checked_sub(THREAD_LOCALS)
            .filter(|&offset| offset < Frame::THREAD_LOCALS);
        let has_executable = self.0.first().is_some_and(|module| module.is_executable);
        let place = place.or(thread_local
            .filter(|_| has_executable)
            .map(|it| (0, Frame::THREAD_LOCALS + it)));
        match address {
            CUT => Marker::CutStack.frame(),
            OVERFLOW => Marker::StackOverflow.frame(),
            LIVE_OVERFLOW => Marker::LiveOverflow.frame(),
            _ => Frame {
                module: place.map(|(index, _)| index),
                // One byte back from the return address is inside the call.
                offset: Some(place.map_or(address, |(_, offset)| offset).wrapping_sub(1)),
                ..Frame::default()
            },
        }
    }

    pub(super) fn convert(&self) -> Vec<Module> {
        let convert = |(index, module): (usize, &unwind::Module)| {
            let later = &self.0[index + 1..];
            // With no build id, nothing would show that the file is now another library.
            let is_replaced = module.build_id.is_empty()
                && !module.is_executable
                && (may_be_newer(&module.path)
                    || later.iter().any(|later| later.path == module.path));
            Module {
                path: match module.is_executable {
                    true => self.executable_path(),
                    false => String::from_utf8_lossy(&module.path).into(),
                },
                build_id: build_id(module),
                bias: module.bias,
                start: module.range.start,
                end: module.range.end,
                symbols: match is_replaced {
                    true => Symbols::Missing,
                    false => Symbols::Unread,
                },
            }
        };
        self.0.iter().enumerate().map(convert).collect()
    }
}
