//! Puts resolved frames into a profile's call paths, and takes them out again.

use heapsift_profile::{Frame, FrameRules, Marker, Node, Profile, Symbols};

use crate::budget::{MemoryBudget, OverBudget};

/// Replaces each frame by those `found` for it, outermost first, and ends each path where it
/// enters the profiler. `mains` are added on no path.
pub(crate) fn splice(
    profile: &mut Profile,
    found: Vec<Vec<Frame>>,
    mains: Vec<Frame>,
    rules: FrameRules,
    budget: &MemoryBudget<'_>,
) -> Result<(), OverBudget> {
    // One more of each may stand for the paths that lie wholly in the profiler.
    let length = |frames: &Vec<Frame>| frames.len().max(1);
    let most_frames = 1 + mains.len() + found.iter().map(length).sum::<usize>();
    let lengths = profile
        .nodes
        .iter()
        .map(|node| length(&found[node.frame as usize]));
    let most_nodes = 1 + lengths.sum::<usize>();
    let working = 12 * (profile.frames.len() + profile.nodes.len());
    // An allocator may round each of these few blocks up to a power of two.
    budget.require(
        2 * (most_frames * size_of::<Frame>() + most_nodes * size_of::<Node>() + working) as u64,
    )?;

    let mut frames = Vec::with_capacity(most_frames);
    let mut expand = |(unnamed, found): (Frame, Vec<Frame>)| {
        let start = frames.len() as u32;
        let (module, offset) = (unnamed.module, unnamed.offset);
        let mut ends_path = false;
        if found.is_empty() {
            frames.push(unnamed);
        }
        for (depth, frame) in found.into_iter().enumerate() {
            ends_path |= (rules.enters_profiler)(&frame);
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

    let mut nodes = Vec::with_capacity(most_nodes);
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
    for node in profile.node_indices_mut() {
        *node = places[*node as usize].0.unwrap_or_else(|| {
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
    frames.extend(mains);
    (profile.frames, profile.nodes) = (frames, nodes);
    Ok(())
}

/// Takes a module's frames back to bare offsets, one for each call.
pub fn forget_symbols(profile: &mut Profile, module: u32) {
    profile.modules[module as usize].symbols = Symbols::Unread;
    let mut frames = Vec::new();
    let mut keep = |frame: &Frame| {
        frames.push(
            match frame.module == Some(module) && frame.offset.is_some() {
                true => Frame {
                    module: frame.module,
                    offset: frame.offset,
                    ..Frame::default()
                },
                false => frame.clone(),
            },
        );
        frames.len() as u32 - 1
    };
    let (mut nodes, mut new_node, mut new_frame) =
        (Vec::new(), Vec::new(), vec![None; profile.frames.len()]);
    for node in &profile.nodes {
        let frame = &profile.frames[node.frame as usize];
        new_node.push(match node.parent.map(|parent| new_node[parent as usize]) {
            Some(outer) if frame.inlined && frame.module == Some(module) => outer,
            parent => {
                let frame = *new_frame[node.frame as usize].get_or_insert_with(|| keep(frame));
                nodes.push(Node { frame, parent });
                nodes.len() as u32 - 1
            }
        });
    }
    for node in profile.node_indices_mut() {
        *node = new_node[*node as usize];
    }
    (profile.frames, profile.nodes) = (frames, nodes);
}
