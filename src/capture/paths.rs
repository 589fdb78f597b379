//! The recorder's tree of addresses, as a profile's nodes, frames and modules.

use std::collections::HashMap;

use heapsift_allocator::recorder::{self, CUT, OVERFLOW, Snapshot};
use heapsift_allocator::unwind;
use heapsift_profile::{Frame, Marker, Module, Node, Profile, Symbols};

use super::executable;
use crate::{os, settings};

/// Collects the nodes that sites ask for, and their ancestors.
pub(super) struct Paths<'a> {
    raw_nodes: &'a [recorder::Node],
    /// The executable first.
    modules: Vec<&'a unwind::Module>,
    frames: Vec<Frame>,
    nodes: Vec<Node>,
    frame_by_address: HashMap<u64, u32>,
    /// One more than the profile's node; 0 until it has one.
    node_by_raw: Vec<u32>,
    missing: Vec<(u32, u64)>,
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

impl<'a> Paths<'a> {
    pub(super) fn new(raw: &'a Snapshot) -> Self {
        let mut modules: Vec<_> = raw.modules.iter().collect();
        modules.sort_by_key(|module| !module.is_executable);
        Self {
            raw_nodes: &raw.nodes,
            modules,
            frames: Vec::new(),
            nodes: Vec::with_capacity(raw.nodes.len()),
            frame_by_address: HashMap::new(),
            node_by_raw: vec![0; raw.nodes.len()],
            missing: Vec::new(),
        }
    }

    /// The profile's node for one of the recorder's.
    pub(super) fn node(&mut self, raw: u32) -> u32 {
        let mut next = Some(raw);
        while let Some(node) = next.filter(|&node| self.node_by_raw[node as usize] == 0) {
            let recorder::Node { address, parent } = self.raw_nodes[node as usize];
            self.missing.push((node, address));
            next = (parent != 0).then_some(parent);
        }
        let mut parent = next.map(|node| self.node_by_raw[node as usize] - 1);
        while let Some((node, address)) = self.missing.pop() {
            let frame = self.frame(address);
            parent = Some(self.push_node(frame, parent));
            self.node_by_raw[node as usize] = self.nodes.len() as u32;
        }
        parent.unwrap_or_default()
    }

    /// A new root that stands for no stack.
    pub(super) fn marker(&mut self, marker: Marker) -> u32 {
        self.frames.push(marker.frame());
        self.push_node(self.frames.len() as u32 - 1, None)
    }

    /// A new root whose frame has the address of a static variable. The symbol table will name it.
    pub(super) fn variable(&mut self, address: u64) -> u32 {
        // `frame` subtracts one, since it expects a return address.
        let frame = self.frame(address + 1);
        self.push_node(frame, None)
    }

    fn push_node(&mut self, frame: u32, parent: Option<u32>) -> u32 {
        self.nodes.push(Node { frame, parent });
        self.nodes.len() as u32 - 1
    }

    fn frame(&mut self, address: u64) -> u32 {
        *self.frame_by_address.entry(address).or_insert_with(|| {
            let place = (0..).zip(&self.modules).find_map(|(index, module)| {
                Some((index, module.address_of(address)?.wrapping_sub(module.bias)))
            });
            self.frames.push(match address {
                CUT => Marker::CutStack.frame(),
                OVERFLOW => Marker::StackOverflow.frame(),
                _ => Frame {
                    module: place.map(|(index, _)| index),
                    // One byte back from the return address is inside the call.
                    offset: Some(place.map_or(address, |(_, offset)| offset).wrapping_sub(1)),
                    ..Frame::default()
                },
            });
            self.frames.len() as u32 - 1
        })
    }

    pub(super) fn finish(self, profile: &mut Profile) {
        let module = |(index, module): (usize, &&unwind::Module)| {
            let later = &self.modules[index + 1..];
            // With no build id, nothing would show that the file is now another library.
            let is_replaced = module.build_id.is_empty()
                && !module.is_executable
                && (may_be_newer(&module.path)
                    || later.iter().any(|later| later.path == module.path));
            let build_id =
                Some(heapsift_symbols::hex(&module.build_id)).filter(|hex| !hex.is_empty());
            Module {
                path: match module.is_executable {
                    true => executable::path(build_id.as_deref()),
                    false => String::from_utf8_lossy(&module.path).into(),
                },
                build_id,
                bias: module.bias,
                start: module.range.start,
                end: module.range.end,
                symbols: if is_replaced {
                    Symbols::Missing
                } else {
                    Symbols::Unread
                },
            }
        };
        profile.modules = self.modules.iter().enumerate().map(module).collect();
        (profile.frames, profile.nodes) = (self.frames, self.nodes);
    }
}
