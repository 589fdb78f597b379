//! The one home for whose code a frame is, which frames are shown, and which frame answers for an
//! allocation.

mod block_type;
mod call;
mod classify;
mod function;
mod layout;
mod name;
mod native;
mod ownership;
mod pointers;
mod profiler;
mod program;
mod reading;
mod rules;
mod source;
mod type_name;

use std::iter;
use std::num::NonZeroU32;

use heapsift_profile::{Frame, Profile};

use crate::base::Interner;
pub use function::{Function, Origin};
pub(crate) use ownership::Ownership;
pub(crate) use pointers::Pointers;
pub use rules::FRAME_RULES;

/// A profile's call paths, read as a person would. Making it takes time linear in the profile, and
/// it then answers for any node in constant time.
#[derive(Debug)]
pub struct Stacks<'a> {
    profile: &'a Profile,
    functions: Vec<Function>,
    /// One for each of the profile's nodes.
    steps: Vec<Step>,
}

/// What is known of the path that ends at one node. Other nodes are given by index.
#[derive(Clone, Copy, Debug)]
struct Step {
    function: u32,
    /// The innermost node of the best [`Origin`].
    home: u32,
    /// The node that `home` called. Being called, it is never node 0, which keeps a step small.
    callee: Option<NonZeroU32>,
    /// The innermost dependency's node below `callee`.
    inner: Option<NonZeroU32>,
}

/// A line of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The function.
    pub function: Function,
    /// The line in its file.
    pub line: Option<u32>,
}

impl Place {
    /// Such as `src/key.rs:9`, or as much of that as is known.
    pub fn location(&self) -> String {
        match (&self.function.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (file, _) => file.clone().unwrap_or_default(),
        }
    }

    /// The same without a package's version.
    pub(crate) fn brief_location(&self) -> String {
        let location = self.location();
        match location.split_once('/') {
            Some((package, rest)) if self.function.origin != Origin::User => {
                format!("{}/{rest}", source::without_version(package))
            }
            _ => location,
        }
    }
}

/// A closure passed in a call is written on that call's line or within this many after it.
const CLOSURE_REACH: u32 = 20;

impl<'a> Stacks<'a> {
    /// Reads the paths of `profile`.
    pub fn new(profile: &'a Profile) -> Self {
        let mut distinct: Vec<&Frame> = Vec::new();
        let mut ids = Interner::default();
        let function_of_frame: Vec<u32> = (profile.frames.iter())
            .map(|frame| {
                let address = frame.offset.filter(|_| frame.function.is_none());
                let key = (
                    &frame.function,
                    &frame.file,
                    frame.module,
                    address,
                    frame.marker,
                    frame.skipped,
                );
                let id = ids.number(key);
                if id as usize == distinct.len() {
                    distinct.push(frame);
                }
                id
            })
            .collect();
        let mut stacks = Self {
            profile,
            functions: classify::classify(profile, &distinct),
            steps: Vec::with_capacity(profile.nodes.len()),
        };
        for (index, node) in (0..).zip(&profile.nodes) {
            let step = stacks.step(index, function_of_frame[node.frame as usize]);
            stacks.steps.push(step);
        }
        stacks
    }

    fn step(&self, node: u32, id: u32) -> Step {
        let own = Step {
            function: id,
            home: node,
            callee: None,
            inner: None,
        };
        let Some(parent) = self.profile.nodes[node as usize].parent else {
            return own;
        };
        let above = self.steps[parent as usize];
        let function = &self.functions[id as usize];
        if function.origin >= self.function(above.home).origin {
            if function.name == Function::CLOSURE
                && above.home != parent
                && self.encloses(above.home, node)
            {
                return Step {
                    function: self.steps[above.home as usize].function,
                    ..own
                };
            }
            return own;
        }
        // The macro stands on the line of `home`, so what it calls is what that line calls.
        if function.origin == Origin::Expanded {
            return Step {
                home: above.home,
                ..own
            };
        }
        // An adapter's `next` says nothing: the call that matters is the iterator's behind it.
        let is_adapter = |callee: &NonZeroU32| {
            let callee = self.function(callee.get());
            callee.origin == Origin::Containers && callee.call.ends_with("::next")
        };
        let is_dependency = function.origin == Origin::Dependency;
        let callee = above
            .callee
            .filter(|callee| !(is_dependency && is_adapter(callee)));
        let is_inner = is_dependency && callee.is_some();
        Step {
            function: id,
            home: above.home,
            callee: callee.or(NonZeroU32::new(node).filter(|_| function.origin > Origin::Marker)),
            inner: NonZeroU32::new(node).filter(|_| is_inner).or(above.inner),
        }
    }

    /// Whether a closure that has only its short name was written in the call that `caller` made.
    fn encloses(&self, caller: u32, closure: u32) -> bool {
        let (caller, closure) = (self.frame(caller), self.frame(closure));
        let distance = closure
            .line
            .zip(caller.line)
            .and_then(|(closure, call)| closure.checked_sub(call));
        caller.file == closure.file && distance.is_some_and(|distance| distance <= CLOSURE_REACH)
    }

    /// The profile that was read.
    pub fn profile(&self) -> &'a Profile {
        self.profile
    }

    /// Every function, some more than once. [`Stacks::function_index`] points into these.
    pub(crate) fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Where the function of `node` is in [`Stacks::functions`].
    pub(crate) fn function_index(&self, node: u32) -> usize {
        self.steps[node as usize].function as usize
    }

    /// The function that `node` lies in.
    pub fn function(&self, node: u32) -> &Function {
        &self.functions[self.function_index(node)]
    }

    /// The line of `node`.
    pub fn line(&self, node: u32) -> Option<u32> {
        self.frame(node).line.filter(|&line| line > 0)
    }

    /// The function and line of `node`.
    pub fn place(&self, node: u32) -> Place {
        Place {
            function: self.function(node).clone(),
            line: self.line(node),
        }
    }

    /// The node that answers for an allocation at `node`: the innermost of the user's on its path,
    /// or else of a dependency's, and so on down [`Origin`].
    pub fn home(&self, node: u32) -> u32 {
        self.steps[node as usize].home
    }

    /// What the home of `node` called, unless it called the allocator itself.
    pub fn callee(&self, node: u32) -> Option<&Function> {
        self.steps[node as usize]
            .callee
            .map(|callee| self.function(callee.get()))
    }

    /// The dependency's function, deeper than the callee, that made the allocation at `node`.
    pub fn inner(&self, node: u32) -> Option<&Function> {
        self.steps[node as usize]
            .inner
            .map(|inner| self.function(inner.get()))
    }

    /// `node`, its caller, and so on outwards.
    pub fn outwards(&self, node: u32) -> impl Iterator<Item = u32> {
        iter::successors(Some(node), |&node| self.profile.nodes[node as usize].parent)
    }

    /// `home`, and those of its callers that a report shows. It looks at no more than `max_nodes`.
    pub(crate) fn shown_outwards(&self, home: u32, max_nodes: usize) -> impl Iterator<Item = u32> {
        let nodes = self.outwards(home).take(max_nodes);
        nodes.filter(move |&node| node == home || self.function(node).origin.is_shown())
    }

    /// The frame of `node`, as it was recorded.
    pub(crate) fn frame(&self, node: u32) -> &'a Frame {
        &self.profile.frames[self.profile.nodes[node as usize].frame as usize]
    }
}
