//! Puts resolved frames into a profile's call paths, and takes them out again.

use std::mem;

use heapsift_profile::{Frame, FrameRules, Marker, Node, Profile, Symbols};

/// What has been looked up for the frames of one profile.
#[derive(Clone, Debug)]
pub struct Names {
    /// For each frame, those that replace it, outermost first.
    pub(crate) frames: Vec<Vec<Frame>>,
    /// The functions called `main`, which are added on no path.
    pub(crate) mains: Vec<Frame>,
    /// By index, what each module that had frames was symbolized from.
    pub(crate) modules: Vec<(usize, Symbols)>,
}

impl Names {
    pub(crate) fn of(frames: Vec<Vec<Frame>>) -> Self {
        Self {
            frames,
            mains: Vec::new(),
            modules: Vec::new(),
        }
    }

    /// Whether no module had to be left for lack of memory.
    pub fn is_complete(&self) -> bool {
        (self.modules.iter()).all(|&(_, symbols)| symbols != Symbols::Unread)
    }

    /// Puts the names into the profile that they were looked up for.
    pub fn add_to(self, profile: &mut Profile, rules: FrameRules) {
        let paths = (
            mem::take(&mut profile.frames),
            mem::take(&mut profile.nodes),
        );
        splice(profile, (&paths.0, &paths.1), self, rules);
    }

    /// A copy of that profile, with the names.
    pub fn add_to_copy(self, profile: &Profile, rules: FrameRules) -> Profile {
        let mut copy = profile.without_paths();
        splice(&mut copy, (&profile.frames, &profile.nodes), self, rules);
        copy
    }
}

/// Gives `profile` the old paths with each frame replaced by its names. A path ends where it enters
/// the profiler.
fn splice(
    profile: &mut Profile,
    (old_frames, old_nodes): (&[Frame], &[Node]),
    names: Names,
    rules: FrameRules,
) {
    let Names {
        frames: found,
        mains,
        modules,
    } = names;
    // One more of each may stand for the paths that lie wholly in the profiler.
    let length = |frames: &Vec<Frame>| frames.len().max(1);
    let most_frames = 1 + mains.len() + found.iter().map(length).sum::<usize>();
    let lengths = old_nodes
        .iter()
        .map(|node| length(&found[node.frame as usize]));
    let most_nodes = 1 + lengths.sum::<usize>();

    let mut frames = Vec::with_capacity(most_frames);
    let mut expand = |(unnamed, found): (&Frame, Vec<Frame>)| {
        let start = frames.len() as u32;
        let (module, offset) = (unnamed.module, unnamed.offset);
        let mut ends_path = false;
        if found.is_empty() {
            frames.push(unnamed.clone());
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
    let expansions: Vec<_> = old_frames.iter().zip(found).map(&mut expand).collect();

    let mut nodes = Vec::with_capacity(most_nodes);
    // For each old node: its innermost new one, and whether the path has ended.
    let mut places: Vec<(Option<u32>, bool)> = Vec::with_capacity(old_nodes.len());
    for node in old_nodes {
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
    nodes.shrink_to_fit();
    (profile.frames, profile.nodes) = (frames, nodes);
    for (index, symbols) in modules {
        profile.modules[index].symbols = symbols;
    }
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
